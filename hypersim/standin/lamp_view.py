"""Shadows, from what a lamp sees of the part of the room that a camera sees."""

import math

import numpy as np

from hypersim.geometry.transforms import invert, look_at
from hypersim.simd.cache import njit
from hypersim.standin.shading import LIGHT, POINT, between
from hypersim.standin.visibility import MeshBounds, VisibilityBuffer, scan

WIDEST = 3.0
"""The tangent of the angle from a lamp's axis beyond which it casts no shadow."""
_SLACK = 1.0
_PROBE_STEP = 6
_STEPS_A_WINDOW = 8
_kernel = njit(cache=True, nogil=True, fastmath={"contract", "arcp"}, error_model="numpy")

Window = tuple[float, float, float, float]
"""Left, top, right and bottom, as tangents in a lamp's frame."""


class LampView:
    """One lamp's depth map for one camera. What stands still is drawn again only when the map's window moves."""

    def __init__(self, position: np.ndarray, aim: np.ndarray, size: int) -> None:
        self._lamp_from_room = invert(look_at(position, aim, (0.6, 0.8, 0)))[:3]
        self._size = size
        self._window: Window | None = None

    def draw(
        self,
        bounds: MeshBounds,
        still: np.ndarray,
        moving: np.ndarray,
        poses: np.ndarray,
        seen: np.ndarray,
        room_from_grid: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The map's (3, 4) projection from the room, and its nearness.

        Args:
            bounds: All meshes.
            still: The indices of those that have not moved since this object was made.
            moving: Those of the rest.
            poses: Each body's pose in the room.
            seen: The nearness of the camera's visibility buffer.
            room_from_grid: (4, 4), the inverse of that buffer's projection.
        """
        window = _rounded(_window_around(seen, self._lamp_from_room @ room_from_grid))
        left, top, right, bottom = window
        across, down = (self._size - 1) / (right - left), (self._size - 1) / (bottom - top)
        projection = np.array([[across, 0, -left * across], [0, down, -top * down], [0, 0, 1]]) @ self._lamp_from_room
        projections = projection @ poses
        if window != self._window:
            self._window = window
            self._still = VisibilityBuffer.empty(self._size, self._size, len(bounds.corners))
            scan(bounds, still, projections, _SLACK, self._still)
        buffer = self._still.copy()
        scan(bounds, moving, projections, _SLACK, buffer)
        return projection.astype(np.float32), buffer.nearness


@_kernel
def add_light(
    image: np.ndarray,
    samples: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
    projections: np.ndarray,
    maps: np.ndarray,
) -> None:
    """Adds weighted `shade` samples to their pixels of an (N, 3) image, less each lamp's light where it is hidden."""
    light = samples[LIGHT : LIGHT + 3].copy()
    for lamp in range(len(maps)):
        shares = _lit_shares(projections[lamp], maps[lamp], samples)
        for c in range(3):
            total, from_lamp = light[c], samples[LIGHT + 3 + 3 * lamp + c]
            for i in range(len(shares)):
                total[i] += shares[i] * from_lamp[i]
    for i in range(len(pixels)):
        for c in range(3):
            image[pixels[i], c] += weights[i] * light[c, i]


@_kernel
def _lit_shares(to: np.ndarray, depth_map: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """For each sample, how many of the map's four points around it lie behind it, weighted by their closeness."""
    count, last, one = samples.shape[1], np.float32(len(depth_map) - 1), np.uint32(1)
    projected = np.empty((3, count), np.float32)
    for axis in range(3):
        a, b, c, d = to[axis, 0], to[axis, 1], to[axis, 2], to[axis, 3]
        for i in range(count):
            projected[axis, i] = a * samples[POINT, i] + b * samples[POINT + 1, i] + c * samples[POINT + 2, i] + d
    shares = np.ones(count, np.float32)
    for i in range(count):
        nearness = np.float32(1) / projected[2, i]
        column, row = projected[0, i] * nearness, projected[1, i] * nearness
        if min(nearness, column, row) > 0 and max(column, row) < last:
            left, top = np.uint32(column), np.uint32(row)
            across, down = column - np.float32(left), row - np.float32(top)
            upper = between(depth_map[top, left] < nearness, depth_map[top, left + one] < nearness, across)
            lower = between(depth_map[top + one, left] < nearness, depth_map[top + one, left + one] < nearness, across)
            shares[i] = between(upper, lower, down)
    return shares


@_kernel
def _window_around(seen: np.ndarray, lamp_from_grid: np.ndarray) -> Window:
    """The window that holds a sparse grid of the points that a camera sees."""
    height, width = seen.shape
    left, top, right, bottom = WIDEST, WIDEST, -WIDEST, -WIDEST
    to = lamp_from_grid
    for row in range(0, height + _PROBE_STEP, _PROBE_STEP):
        for column in range(0, width + _PROBE_STEP, _PROBE_STEP):
            x, y = min(column, width - 1), min(row, height - 1)
            nearness = seen[y, x]
            ahead = to[2, 0] * x + to[2, 1] * y + to[2, 2] + to[2, 3] * nearness
            if nearness > 0 and ahead > 0:
                across = (to[0, 0] * x + to[0, 1] * y + to[0, 2] + to[0, 3] * nearness) / ahead
                down = (to[1, 0] * x + to[1, 1] * y + to[1, 2] + to[1, 3] * nearness) / ahead
                left, right = min(left, across), max(right, across)
                top, bottom = min(top, down), max(bottom, down)
    return max(left, -WIDEST), max(top, -WIDEST), min(right, WIDEST), min(bottom, WIDEST)


def _rounded(window: Window) -> Window:
    """A window grown to round numbers, so that it stays the same while the view hardly changes."""
    left, top, right, bottom = window
    if left >= right or top >= bottom:
        return -WIDEST, -WIDEST, WIDEST, WIDEST
    step = 2.0 ** math.floor(math.log2(max(right - left, bottom - top) / _STEPS_A_WINDOW))
    left, top = (step * math.floor(side / step - 0.25) for side in (left, top))
    right, bottom = (step * math.ceil(side / step + 0.25) for side in (right, bottom))
    return left, top, right, bottom
