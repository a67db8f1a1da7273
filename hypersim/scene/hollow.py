"""Recognises a container among users' objects."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.geometry.box import Box
from hypersim.physics.solid import Convex

_SHALLOWEST = 0.005
_GRID = np.linspace(-1, 1, 9)


def find_interior(parts: Sequence[Convex]) -> Box | None:
    """An empty box that is open above, with a floor below it and walls on its four sides."""
    hulls = [ConvexHull(part.points).equations for part in parts]
    bounds = Box.around(np.concatenate([part.points for part in parts]))
    rim, axes = bounds.high[2], np.eye(3)

    def floor_at(x: float, y: float) -> float:
        return rim + 1 - _distance(hulls, np.array([x, y, rim + 1]), -axes[2])

    floor = floor_at(*bounds.centre[:2])
    if not bounds.low[2] < floor < rim - max(_SHALLOWEST, bounds.size[2] / 3):
        return None
    centre = np.array([*bounds.centre[:2], (floor + rim) / 2])
    for _ in range(2):
        ahead, behind = (np.array([_distance(hulls, centre, sign * axis) for axis in axes[:2]]) for sign in (1, -1))
        if np.isinf([ahead, behind]).any():
            return None
        centre[:2] += (ahead - behind) / 2
    for half in np.outer(np.linspace(0.995, 0.3, 40), (ahead + behind) / 2):
        heights = np.array([floor_at(*(centre[:2] + half * (u, v))) for u in _GRID for v in _GRID])
        if (half < bounds.size[:2] / 8).any():
            break
        if np.abs(heights - floor).max() < max(0.002, (rim - floor) / 20):
            return Box(np.array([*(centre[:2] - half), heights.max()]), np.array([*(centre[:2] + half), rim]))
    return None


def _distance(hulls: Sequence[np.ndarray], origin: np.ndarray, direction: np.ndarray) -> float:
    """Along a ray to the first hull, each given by its planes."""
    nearest = np.inf
    for planes in hulls:
        closing, outside = planes[:, :3] @ direction, planes[:, :3] @ origin + planes[:, 3]
        crossings = -outside / np.where(closing == 0, 1e-30, closing)
        enters, leaves = crossings[closing < 0].max(initial=0), crossings[closing >= 0].min()
        if enters <= leaves:
            nearest = min(nearest, enters)
    return nearest
