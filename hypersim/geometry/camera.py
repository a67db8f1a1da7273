"""The pinhole camera. OpenCV axes: x right, y down, z forward. The first pixel's centre is (0.5, 0.5)."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Camera:
    """Intrinsics. Only `reframe` applies the distortion; everything else works on ideal images."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2[, k3[, k4, k5, k6]], or k1 to k4 for a fisheye."""
    fisheye: bool = False

    @classmethod
    def from_fov(cls, width: int, height: int, horizontal: float, vertical: float | None = None) -> "Camera":
        """A centred camera with these fields of view in radians; pixels are square if `vertical` is left out."""
        fx = width / 2 / math.tan(horizontal / 2)
        fy = fx if vertical is None else height / 2 / math.tan(vertical / 2)
        return cls(width, height, fx, fy, width / 2, height / 2)

    @property
    def matrix(self) -> np.ndarray:
        """The 3 × 3 intrinsic matrix K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def ideal(self) -> "Camera":
        """The same camera without lens distortion."""
        return replace(self, distortion=(), fisheye=False)

    def resized(self, width: int, height: int) -> "Camera":
        """The same view on another grid of pixels."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixel coordinates (..., 2) of camera-frame points (..., 3)."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self) -> np.ndarray:
        """(height, width, 3) directions through the pixel centres, with z = 1: times depth, they are points."""
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) + 0.5 - self.cx) / self.fx
        rays[..., 1] = ((np.arange(self.height) + 0.5 - self.cy) / self.fy)[:, None]
        return rays


@dataclass(frozen=True, eq=False)
class View:
    """A camera at a pose."""

    camera: Camera
    world_from_camera: np.ndarray
