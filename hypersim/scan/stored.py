"""A capture on disk: a `transforms.json` of ideal cameras, with JPEG colour and 16-bit depth in millimetres."""

import json
from pathlib import Path

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.scan.cameras import Transforms, views_of
from hypersim.scan.capture import Capture, Frame
from hypersim.scan.files import inside, read_json
from hypersim.scan.raw import OPENGL_FROM_OPENCV

INDEX = "transforms.json"
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


class _StoredTransforms(Transforms):
    up: tuple[float, float, float] | None = None
    splats_path: str | None = None
    splats_scale: float = 1.0


def open_capture(folder: Path) -> Capture:
    """The capture that `ingest` wrote to `folder`."""
    stored = read_json(folder / INDEX, _StoredTransforms)
    frames = tuple(
        Frame(view, inside(folder, name), inside(folder, entry.depth_file_path or ""))
        for entry, (name, view) in zip(stored.frames, views_of(stored, folder / INDEX), strict=True)
    )
    up = None if stored.up is None else np.array(stored.up)
    splats = inside(folder, stored.splats_path) if stored.splats_path else None
    return Capture(frames, up, splats, stored.splats_scale)


class CaptureWriter:
    """Writes frames as they come, and keeps none in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._frames: list[dict[str, object]] = []
        self._lenses: list[dict[str, float]] = []
        folder.mkdir(parents=True, exist_ok=True)

    def __len__(self) -> int:
        return len(self._frames)

    def add(self, view: View, color: np.ndarray, depth: np.ndarray) -> None:
        """One frame of RGB, and of depth in metres."""
        color_name, depth_name = f"images/{len(self):05d}.jpg", f"depth/{len(self):05d}.png"
        self._write(color_name, cv2.imencode(".jpg", cv2.cvtColor(color, cv2.COLOR_RGB2BGR), _JPEG)[1])
        self._write(depth_name, cv2.imencode(".png", np.rint(depth * 1000).astype(np.uint16))[1])
        pose, c = view.world_from_camera @ OPENGL_FROM_OPENCV, view.camera
        self._frames.append({"file_path": color_name, "depth_file_path": depth_name, "transform_matrix": pose.tolist()})
        self._lenses.append({"w": c.width, "h": c.height, "fl_x": c.fx, "fl_y": c.fy, "cx": c.cx, "cy": c.cy})

    def finish(self, **extra: object) -> None:
        """Writes the index, with `extra` at its top. A frame has its own intrinsics if they are not the first's."""
        shared = self._lenses[0] if self._lenses else {}
        frames = [f if lens == shared else f | lens for f, lens in zip(self._frames, self._lenses, strict=True)]
        (self._folder / INDEX).write_text(json.dumps({"camera_model": "OPENCV", **shared, **extra, "frames": frames}))

    def _write(self, name: str, encoded: np.ndarray) -> None:
        (self._folder / name).parent.mkdir(exist_ok=True)
        encoded.tofile(self._folder / name)
