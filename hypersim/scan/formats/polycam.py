"""Polycam's "raw data" export, as its maker describes it in the `polyform` repository."""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveFloat, PositiveInt

from hypersim.errors import InputError
from hypersim.scan.archives import visible_children
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import existing, image_size, inside, read_color, read_confident_depth, read_frame_json
from hypersim.scan.lens import opencv_camera, stated_camera
from hypersim.scan.raw import ARKIT_UP, Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame, rigid_pose

CORRECTED_BORDER = 1 / 64
"""Undistorting leaves a black border on the corrected images. This share of their width removes it."""


class _CameraFile(BaseModel):
    """A frame's intrinsics. Its pose is in the fields `t_00` to `t_23`, by row and column."""

    model_config = ConfigDict(extra="allow")

    width: PositiveInt
    height: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: FiniteFloat
    cy: FiniteFloat

    def pose(self, name: str) -> np.ndarray:
        try:
            rows = np.array([[getattr(self, f"t_{row}{column}") for column in range(4)] for row in range(3)], float)
        except (AttributeError, TypeError, ValueError) as error:
            raise UnusableFrame("bad_pose", f"{name}: it lacks the numbers t_00 to t_23") from error
        return rigid_pose(rows, name)


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` holds `keyframes/`. The app's optimised poses and undistorted images are used where it made them."""
    cameras = "corrected_cameras" if _listed(source, "corrected_cameras") else "cameras"
    images = "corrected_images" if cameras == "corrected_cameras" and _listed(source, "corrected_images") else "images"
    for folder in (cameras, images, "depth"):
        if not _listed(source, folder):
            raise InputError(
                f"{source / 'keyframes' / folder} is missing or empty. Polycam exports raw data with depth only from "
                "its LiDAR and Room modes"
            )
    photographs = {path.stem: path.name for path in _listed(source, images)}

    def read_frame(stem: str) -> RawFrame:
        name = f"keyframes/{images}/{photographs.get(stem, f'{stem}.jpg')}"
        color = existing(source, name)
        depth = existing(source, f"keyframes/depth/{stem}.png")
        confidence = inside(source, f"keyframes/confidence/{stem}.png")
        camera_path = existing(source, f"keyframes/{cameras}/{stem}.json")
        record = read_frame_json(camera_path, _CameraFile)
        if settings.intrinsics:
            camera = stated_camera(settings.intrinsics, image_size(color))
        else:
            camera = opencv_camera((record.width, record.height), record.fx, record.fy, record.cx, record.cy)
        return RawFrame(
            name,
            camera,
            record.pose(str(camera_path)),
            partial(read_color, color, name, camera, settings.exif),
            partial(read_confident_depth, depth, confidence),
            border=CORRECTED_BORDER if images == "corrected_images" else 0.0,
        )

    # A frame's files are named after its time in microseconds.
    stems = sorted((path.stem for path in _listed(source, cameras)), key=lambda stem: (len(stem), stem))
    dropped = DroppedFrames()
    frames = dropped.usable(read_frame, stems)
    convention = Convention(axes="opengl").overridden(settings)
    return RawScan(source, frames, convention, dropped, ARKIT_UP, notes={"poses": cameras})


def _listed(source: Path, name: str) -> list[Path]:
    folder = inside(source, f"keyframes/{name}")
    return visible_children(folder) if folder.is_dir() else []
