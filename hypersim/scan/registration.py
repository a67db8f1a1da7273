"""Moves a depth image from its own camera into the colour camera's view."""

import cv2
import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.geometry.transforms import apply

_COARSER = 0.8
"""The result has this many pixels to each of the depth camera's along a side, so that no pixel is missed."""
_BEYOND_VIEW = 1.5
"""Points this many half-widths from the view's middle are dropped, since a distortion model can fold them back in."""


def register_depth(depth: np.ndarray, source: Camera, target: Camera, target_from_source: np.ndarray) -> np.ndarray:
    """The depth that the camera `target` sees, with its distortion, at about the depth image's own resolution.

    Args:
        depth: (h, w) depth along z, with zero where nothing was measured.
        source: The depth camera.
        target: The colour camera.
        target_from_source: The 4 × 4 transform between their optical frames, in the depth's unit.
    """
    source = source.resized(depth.shape[1], depth.shape[0])
    ideal = reframe(depth, source, source.ideal(), nearest=True)
    points = apply(target_from_source, (source.rays() * ideal[..., None])[ideal > 0])
    reach = _BEYOND_VIEW * np.array([target.width / target.fx, target.height / target.fy]) / 2
    points = points[(np.abs(points[:, :2]) < reach * points[:, 2:]).all(axis=1)]
    factor = _COARSER * source.fx / target.fx
    grid = target.resized(round(factor * target.width), round(factor * target.height))
    columns, rows = np.floor(_project(points, grid)).astype(int).T
    within = (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
    nearest = np.full((grid.height, grid.width), np.inf, np.float32)
    np.minimum.at(nearest, (rows[within], columns[within]), points[within, 2].astype(np.float32))
    return np.where(np.isfinite(nearest), nearest, np.float32(0))


def _project(points: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) pixel coordinates, through the camera's distortion."""
    if not camera.distortion or not len(points):
        return camera.project(points)
    lens = cv2.fisheye if camera.fisheye else cv2
    pixels, _ = lens.projectPoints(
        points[:, None], np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion)
    )
    return pixels.reshape(-1, 2)
