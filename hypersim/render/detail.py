"""Levels of detail: each view draws the coarsest form of a body that it cannot tell from the finest."""

import math
from collections.abc import Sequence

import numpy as np

from hypersim.geometry.mesh import Mesh
from hypersim.simd.lanes import inline

TOLERANCES = (0.0, 0.0004, 0.0011, 0.003)
"""How far, in metres, each level may stray from the finest."""
UNSEEN_ERROR = 0.5
"""A level is drawn if it strays by less than this many pixels where the body is nearest to the camera."""


def levels_of_detail(meshes: Sequence[Mesh]) -> list[tuple[Mesh, ...]]:
    """A body's meshes for each of `TOLERANCES`."""
    return [tuple(mesh.coarsest_within(tolerance) for mesh in meshes) for tolerance in TOLERANCES]


def bounding_sphere(meshes: Sequence[Mesh]) -> np.ndarray:
    """The centre's x, y and z, and the radius, of a sphere that holds the meshes at every level."""
    points = np.concatenate([np.zeros((0, 3), np.float32), *(mesh.vertices for mesh in meshes)]).T.copy()
    if not points.size:
        return np.zeros(4)
    low, high = points.min(axis=1), points.max(axis=1)
    return np.array([*(low + high) / 2, math.dist(low, high) / 2 + 2 * TOLERANCES[-1]])


@inline
def choose_level(screen_from_body: np.ndarray, sphere: np.ndarray, pixel_width: float) -> int:
    """The index in `TOLERANCES` for a view, whose pixels are `pixel_width` metres wide where w is 1.

    `screen_from_body` is the 4 × 4 matrix that gives a vertex's (x, y, w, d), as `render.canvas` describes.
    """
    w = screen_from_body[2]
    centre = w[0] * sphere[0] + w[1] * sphere[1] + w[2] * sphere[2] + w[3]
    nearest = centre - sphere[3] * math.sqrt(w[0] * w[0] + w[1] * w[1] + w[2] * w[2])
    level = 0
    while level + 1 < len(TOLERANCES) and TOLERANCES[level + 1] <= UNSEEN_ERROR * pixel_width * nearest:
        level += 1
    return level
