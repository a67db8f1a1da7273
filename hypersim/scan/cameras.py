"""The cameras of a nerfstudio `transforms.json`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, field_validator

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.scan.files import MAX_PIXELS, read_json
from hypersim.scan.lens import with_distortion
from hypersim.scan.raw import Convention, UnusableFrame, rigid_pose

NERFSTUDIO = Convention(axes="opengl")


class Lens(BaseModel):
    """The intrinsics, which stand at the top of the file, in each frame, or partly in both."""

    camera_model: Literal[
        "OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL", "FULL_OPENCV"
    ] = "OPENCV"
    is_fisheye: bool = False
    w: int | None = Field(None, gt=0)
    h: int | None = Field(None, gt=0)
    fl_x: FiniteFloat | None = Field(None, gt=0)
    fl_y: FiniteFloat | None = Field(None, gt=0)
    camera_angle_x: float | None = Field(None, gt=0, lt=math.pi)
    cx: FiniteFloat | None = None
    cy: FiniteFloat | None = None
    k1: FiniteFloat = 0
    k2: FiniteFloat = 0
    k3: FiniteFloat = 0
    k4: FiniteFloat = 0
    k5: FiniteFloat = 0
    k6: FiniteFloat = 0
    p1: FiniteFloat = 0
    p2: FiniteFloat = 0
    distortion_params: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    """k1, k2, k3, k4, p1, p2."""

    @field_validator("camera_model", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return name.strip().upper() if isinstance(name, str) else name


class FrameEntry(Lens):
    """One entry of the file's `frames`."""

    file_path: str = Field(min_length=1, max_length=1024)
    transform_matrix: list[list[float | None]] | None
    depth_file_path: str | None = Field(None, max_length=1024)
    depth_path: str | None = Field(None, max_length=1024)
    """Instant-NGP's name for the same."""
    mask_path: str | None = Field(None, max_length=1024)

    def pose(self) -> np.ndarray:
        """The 4 × 4 pose as stored: camera to world, with OpenGL axes."""
        rows = self.transform_matrix or []
        if len(rows) not in (3, 4) or any(len(row) != 4 for row in rows):
            raise UnusableFrame("bad_pose", f"{self.file_path}: its transform_matrix is not 4 × 4")
        return rigid_pose(np.array(rows, float), self.file_path)


class Transforms(Lens):
    """The whole file."""

    frames: list[FrameEntry]
    depth_unit_scale_factor: FiniteFloat | None = Field(None, gt=0)
    integer_depth_scale: FiniteFloat | None = Field(None, gt=0)
    """Instant-NGP's name for the same."""
    ply_file_path: str | None = None

    def camera(self, entry: FrameEntry, path: Path, size: Callable[[], tuple[int, int]] | None = None) -> Camera:
        """A frame's camera. `size` measures its image, for a file that states no width and height."""
        lens = Lens.model_construct(
            **{name: getattr(entry if name in entry.model_fields_set else self, name) for name in Lens.model_fields}
        )
        width, height = lens.w or 0, lens.h or 0
        if size and not (width and height):
            width, height = size()
        fx = lens.fl_x
        if not fx and lens.camera_angle_x:
            fx = width / 2 / math.tan(lens.camera_angle_x / 2)
        if not (width and fx):
            raise InputError(f"{path}: {entry.file_path} has no intrinsics; give w, h, fl_x, fl_y, cx and cy")
        if width * height > MAX_PIXELS:
            raise InputError(f"{path}: {width} × {height} is more than {MAX_PIXELS // 10**6} megapixels, the limit")
        cx = width / 2 if lens.cx is None else lens.cx
        cy = height / 2 if lens.cy is None else lens.cy
        k1, k2, k3, k4, p1, p2 = lens.distortion_params or (lens.k1, lens.k2, lens.k3, lens.k4, lens.p1, lens.p2)
        fisheye = lens.is_fisheye or lens.camera_model == "OPENCV_FISHEYE"
        coefficients = (k1, k2, k3, k4) if fisheye else (k1, k2, p1, p2, k3, k4, lens.k5, lens.k6)
        return with_distortion(Camera(width, height, fx, lens.fl_y or fx, cx, cy), coefficients, fisheye)


def read_cameras(path: Path) -> list[tuple[str, View]]:
    """Each frame's `file_path` and view. The images need not exist; a camera keeps its distortion."""
    return views_of(read_json(path, Transforms), path)


def views_of(transforms: Transforms, path: Path) -> list[tuple[str, View]]:
    """Like `read_cameras`, for the parsed content of `path`."""
    try:
        return [
            (entry.file_path, View(transforms.camera(entry, path), NERFSTUDIO.world_from_camera(entry.pose())))
            for entry in transforms.frames
        ]
    except UnusableFrame as fault:
        raise InputError(f"{path}: {fault}") from fault
