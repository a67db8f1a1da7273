"""A scan in the one form that every later stage reads."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import View


@dataclass(frozen=True, eq=False)
class Frame:
    """One undistorted photograph with its depth. The pixels stay on disk until they are asked for."""

    view: View
    color_path: Path
    depth_path: Path
    mask_path: Path | None = None
    name: str = ""
    """What the user's capture calls it, which is mostly its photograph's file."""
    time: float | None = None
    """The second at which it was taken, if it is from a ROS bag."""

    def color(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        return _decode(self.color_path, cv2.IMREAD_COLOR_RGB)

    def depth(self) -> np.ndarray:
        """(H, W) float32 metres along z, on the colour's pixels; zero where there is no measurement."""
        return _decode(self.depth_path, cv2.IMREAD_UNCHANGED) / np.float32(1000)

    def mask(self) -> np.ndarray:
        """(H, W) bool: true where the frame is to be used, which without a mask is everywhere."""
        if self.mask_path is None:
            return np.ones((self.view.camera.height, self.view.camera.width), bool)
        return _decode(self.mask_path, cv2.IMREAD_GRAYSCALE) > 0


@dataclass(frozen=True, eq=False)
class Capture:
    """Posed RGB-D frames in the scan's own metric frame, or splats that were fitted elsewhere."""

    frames: tuple[Frame, ...]
    up: np.ndarray | None = None
    """The unit vector against gravity, where the scanner measured it."""
    splats_path: Path | None = None
    """The `.ply` or `.splat` file of a capture that has no frames."""
    splats_scale: float = 1.0
    """Metres in one unit of that file."""
    mesh_path: Path | None = None
    """The `.ply` file of a capture that is a mesh, in which case the frames are renderings of it."""
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """(3,) metres: where this capture's origin lies in the user's files. It is zero except in survey coordinates."""

    def local_view(self, view: View) -> View:
        """An undistorted view in this capture's frame, from one in the user's coordinates or already in this frame."""
        pose = view.world_from_camera.copy()
        if np.linalg.norm(pose[:3, 3] - self.origin) < np.linalg.norm(pose[:3, 3]):
            pose[:3, 3] -= self.origin
        return View(view.camera.ideal(), pose)


def _decode(path: Path, flags: int) -> np.ndarray:
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if image is None:
        raise InputError(f"{path} is damaged")
    return image
