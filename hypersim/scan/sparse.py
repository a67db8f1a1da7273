"""Uses of the few points that structure from motion saw in an image, given as rows of pixel x, pixel y and depth."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import Delaunay, QhullError

from hypersim.geometry.camera import Camera
from hypersim.scan.raw import RawFrame, UnusableFrame

_WIDTH = 320
_SPREAD = 1.25
"""A triangle whose corners' depths differ by a larger ratio is taken to bridge two surfaces."""


def depth_ratios(frame: RawFrame, features: np.ndarray) -> np.ndarray:
    """The frame's measured depth over each feature's, where it has one."""
    try:
        depth = frame.depth() if frame.depth else np.zeros((1, 1))
    except UnusableFrame:
        return np.empty(0)
    size = np.array(depth.shape[::-1])
    x, y = (features[:, :2] / (frame.camera.width, frame.camera.height) * size).astype(int).clip(0, size - 1).T
    return (depth[y, x] / features[:, 2])[depth[y, x] > 0]


def depth_between(
    camera: Camera, load: Callable[[], np.ndarray], width: int = _WIDTH, spread: float = _SPREAD
) -> np.ndarray:
    """A coarse depth image that is flat between neighbouring features, and zero elsewhere."""
    features, grid = load(), camera.resized(width, max(round(width * camera.height / camera.width), 1))
    depth = np.zeros(grid.height * grid.width, np.float32)
    try:
        triangles = Delaunay(features[:, :2])
    except (QhullError, ValueError):
        return depth.reshape(grid.height, grid.width)
    pixels = camera.project(grid.rays()).reshape(-1, 2)
    found = triangles.find_simplex(pixels)
    corners, affine = features[triangles.simplices[found], 2], triangles.transform[found]
    weights = np.einsum("nij,nj->ni", affine[:, :2], pixels - affine[:, 2])
    inverse = (np.c_[weights, 1 - weights.sum(axis=1)] / corners).sum(axis=1)
    flat = (found >= 0) & (corners.max(axis=1) < spread * corners.min(axis=1))
    depth[flat] = 1 / inverse[flat]
    return depth.reshape(grid.height, grid.width)
