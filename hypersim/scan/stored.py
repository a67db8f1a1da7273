"""A capture on disk: a `transforms.json` of ideal cameras, with JPEG colour and 16-bit depth in millimetres."""

import json
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.camera import View
from hypersim.scan.cameras import FrameEntry, Transforms, views_of
from hypersim.scan.capture import Capture, Frame
from hypersim.scan.files import inside, read_json
from hypersim.scan.raw import OPENGL_FROM_OPENCV

INDEX = "transforms.json"
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


class _StoredFrame(FrameEntry):
    name: str = ""
    time: float | None = None


class _StoredTransforms(Transforms):
    frames: list[_StoredFrame]  # type: ignore[assignment]
    up: tuple[float, float, float] | None = None
    splats_path: str | None = None
    splats_scale: float = 1.0
    mesh_path: str | None = None
    origin: tuple[float, float, float] = (0, 0, 0)


def open_capture(folder: Path) -> Capture:
    """The capture that `ingest` wrote to `folder`."""
    stored = read_json(folder / INDEX, _StoredTransforms)

    def optional_file(name: str | None) -> Path | None:
        return inside(folder, name) if name else None

    frames = tuple(
        Frame(
            view,
            inside(folder, name),
            inside(folder, entry.depth_file_path or ""),
            optional_file(entry.mask_path),
            entry.name,
            entry.time,
        )
        for entry, (name, view) in zip(stored.frames, views_of(stored, folder / INDEX), strict=True)
    )
    return Capture(
        frames,
        up=None if stored.up is None else np.array(stored.up),
        splats_path=optional_file(stored.splats_path),
        splats_scale=stored.splats_scale,
        mesh_path=optional_file(stored.mesh_path),
        origin=np.array(stored.origin, float),
    )


class CaptureWriter:
    """Writes frames as they come, and keeps none in memory. `origin` is subtracted from the cameras' positions."""

    def __init__(self, folder: Path, origin: ArrayLike = (0, 0, 0)) -> None:
        self._folder = folder
        self._origin = np.array(origin, float)
        self._frames: list[dict[str, object]] = []
        self._lenses: list[dict[str, float]] = []
        folder.mkdir(parents=True, exist_ok=True)

    def __len__(self) -> int:
        return len(self._frames)

    def add(
        self,
        view: View,
        color: np.ndarray,
        depth: np.ndarray,
        mask: np.ndarray | None = None,
        name: str = "",
        time: float | None = None,
    ) -> None:
        """Writes one frame: (H, W, 3) RGB, (H, W) depth in metres, and a mask that is true where it is to be used."""
        number = f"{len(self):05d}"
        pose = view.world_from_camera @ OPENGL_FROM_OPENCV
        pose[:3, 3] -= self._origin
        entry: dict[str, object] = {
            "file_path": self._write(f"images/{number}.jpg", cv2.cvtColor(color, cv2.COLOR_RGB2BGR), _JPEG),
            "depth_file_path": self._write(f"depth/{number}.png", np.rint(depth * 1000).astype(np.uint16)),
            "transform_matrix": pose.tolist(),
        }
        if mask is not None:
            entry["mask_path"] = self._write(f"masks/{number}.png", np.where(mask, 255, 0).astype(np.uint8))
        if name:
            entry["name"] = name
        if time is not None:
            entry["time"] = time
        self._frames.append(entry)
        lens = view.camera
        self._lenses.append(
            {"w": lens.width, "h": lens.height, "fl_x": lens.fx, "fl_y": lens.fy, "cx": lens.cx, "cy": lens.cy}
        )

    def finish(self, **extra: object) -> None:
        """Writes the index, with `extra` at its top. A frame has its own intrinsics if they are not the first's."""
        shared = self._lenses[0] if self._lenses else {}
        pairs = zip(self._frames, self._lenses, strict=True)
        frames = [entry if lens == shared else entry | lens for entry, lens in pairs]
        if self._origin.any():
            extra["origin"] = self._origin.tolist()
        (self._folder / INDEX).write_text(json.dumps({"camera_model": "OPENCV", **shared, **extra, "frames": frames}))

    def _write(self, name: str, image: np.ndarray, options: tuple[int, ...] = ()) -> str:
        path = self._folder / name
        path.parent.mkdir(exist_ok=True)
        cv2.imencode(path.suffix, image, options)[1].tofile(path)
        return name
