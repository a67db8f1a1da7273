"""Small copies of frames, and how well two of them agree."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe

SIZE = 200
"""Pixels on a probe's longer side, at most."""
_POINTS = 400


@dataclass(frozen=True, eq=False)
class Probe:
    """Depth in metres and brightness, on an ideal camera's pixels."""

    camera: Camera
    depth: np.ndarray
    grey: np.ndarray

    @classmethod
    def of(cls, camera: Camera, color: np.ndarray, depth: np.ndarray) -> "Probe":
        """An odd factor keeps the probe's pixel centres on the frame's."""
        factor = -(-max(camera.width, camera.height) // SIZE) | 1
        size = max(camera.width // factor, 1), max(camera.height // factor, 1)
        small = Camera(*size, *(value / factor for value in (camera.fx, camera.fy, camera.cx, camera.cy)))
        grey = reframe(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), camera, small)
        return cls(small, reframe(depth, camera, small, nearest=True), cv2.blur(grey, (3, 3)).astype(np.float32))

    @cached_property
    def pixels(self) -> np.ndarray:
        """The flat indices of some pixels that have depth."""
        measured = np.flatnonzero(self.depth)
        return np.random.default_rng(0).choice(measured, min(_POINTS, len(measured)), replace=False)

    @cached_property
    def points(self) -> np.ndarray:
        """(N, 3): those pixels in the camera's frame."""
        return self.camera.rays().reshape(-1, 3)[self.pixels] * self.depth.ravel()[self.pixels, None]

    def compare(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (..., 3) points in this camera's frame: the pixel that each falls on, and its relative depth error.

        The error is positive behind the measured surface, and NaN where this probe measured nothing.
        """
        camera, z = self.camera, np.maximum(points[..., 2], 1e-9)
        x, y = points[..., 0] / z * camera.fx + camera.cx, points[..., 1] / z * camera.fy + camera.cy
        within = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        pixels = np.where(within, np.floor(y) * camera.width + np.floor(x), 0).astype(np.intp)
        measured = self.depth.ravel()[pixels]
        return pixels, z / np.where(within & (measured > 0), measured, np.nan) - 1
