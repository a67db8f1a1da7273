"""Small copies of frames, and how well two of them agree."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.scan.lens import shrunk

SIZE = 200
"""Pixels on a thumbnail's longer side, at most."""
SAME_SURFACE = 0.03
"""Two depths that differ by less than this share of their size measure the same surface."""
_POINTS = 400
_DETAIL = (0.008, 0.04)
"""Brightness is kept between these two blurs, as shares of the image: broad shading would match at any offset."""


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """Depth in metres and detail in brightness, on an ideal camera's pixels."""

    camera: Camera
    depth: np.ndarray
    grey: np.ndarray

    @classmethod
    def of(cls, camera: Camera, color: np.ndarray, depth: np.ndarray) -> "Thumbnail":
        """Shrinks an (H, W, 3) RGB image and its depth. An odd factor keeps pixel centres on the frame's."""
        small = shrunk(camera, math.ceil(max(camera.width, camera.height) / SIZE) | 1)
        grey = reframe(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), camera, small).astype(np.float32)
        fine, coarse = (cv2.GaussianBlur(grey, (0, 0), max(grey.shape) * share) for share in _DETAIL)
        return cls(small, reframe(depth, camera, small, nearest=True), fine - coarse)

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

        The error is positive behind the measured surface, and NaN where this thumbnail measured nothing.
        """
        camera = self.camera
        z = np.maximum(points[..., 2], 1e-9)
        x = points[..., 0] / z * camera.fx + camera.cx
        y = points[..., 1] / z * camera.fy + camera.cy
        within = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
        pixels = np.where(within, np.floor(y) * camera.width + np.floor(x), 0).astype(np.intp)
        measured = self.depth.ravel()[pixels]
        return pixels, z / np.where(within & (measured > 0), measured, np.nan) - 1

    def agreeing_share(self, points: np.ndarray) -> float:
        """Of the (N, 3) points in this camera's view, the share that lie on its surface; NaN if few are in view."""
        _, errors = self.compare(points)
        seen = errors[np.isfinite(errors)]
        return float(np.mean(np.abs(seen) < SAME_SURFACE)) if len(seen) > len(errors) / 4 else np.nan
