"""Convex sets of positions. A set is an (N, 3) array of rows (a, b, c), each meaning a x + b y <= c."""

import numpy as np
from numpy.typing import ArrayLike

EVERYWHERE = np.zeros((0, 3))
_FAR = 20.0
_SLACK = 1e-8
"""Gives an exact value, which is a line or a point, an area to draw from."""


def band(direction: ArrayLike, low: float, high: float) -> np.ndarray:
    """The positions p with low <= direction · p <= high."""
    a, b = np.asarray(direction, float)
    return np.array([[a, b, high], [-a, -b, -low]])


def contains(planes: np.ndarray, point: np.ndarray, tolerance: float) -> bool:
    return bool((planes[:, :2] @ point <= planes[:, 2] + tolerance).all())


def corners(planes: np.ndarray) -> np.ndarray:
    """The set's (K, 2) corners, by clipping a large square; none if the set is empty."""
    polygon = [(-_FAR, -_FAR), (_FAR, -_FAR), (_FAR, _FAR), (-_FAR, _FAR)]
    for a, b, c in planes.tolist():
        excess = [a * x + b * y - c - _SLACK for x, y in polygon]
        kept = []
        for i, (x, y) in enumerate(polygon):
            if (excess[i] > 0) != (excess[i - 1] > 0):
                (last_x, last_y), t = polygon[i - 1], excess[i] / (excess[i] - excess[i - 1])
                kept.append((x + t * (last_x - x), y + t * (last_y - y)))
            if excess[i] <= 0:
                kept.append((x, y))
        polygon = kept
    return np.array(polygon).reshape(-1, 2)


def sample(polygon: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2) uniform points in a convex polygon."""
    u, v = polygon[1:-1] - polygon[0], polygon[2:] - polygon[0]
    areas = np.cumsum(np.abs(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]))
    triangle = np.searchsorted(areas, rng.random(count) * areas[-1])
    weights = rng.random((count, 2))
    weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
    return polygon[0] + weights[:, :1] * u[triangle] + weights[:, 1:] * v[triangle]
