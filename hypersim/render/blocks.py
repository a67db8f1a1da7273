"""Tests of one triangle of a canvas against sixteen pixels, or sixteen blocks, at once."""

import numpy as np

from hypersim.render.canvas import BOX, TILE
from hypersim.simd.lanes import Lanes, bits, floats, inline, lane_numbers, minimum


@inline
def grid(left: float, top: float, spacing: int) -> tuple[Lanes, Lanes]:
    """x and y of 4 × 4 points, row by row."""
    return floats(lane_numbers() & 3) * spacing + left, floats(lane_numbers() >> 2) * spacing + top


@inline
def block_corner(row: int, column: int, block: int) -> tuple[int, int]:
    """The left and top pixel of a tile's block."""
    return column * TILE + (block & 3) * 4, row * TILE + (block >> 2) * 4


@inline
def plane(triangle: np.ndarray, first: int, x: Lanes, y: Lanes) -> Lanes:
    """One of the triangle's four functions at these points."""
    return x * triangle[first] + (y * triangle[first + 1] + triangle[first + 2])


@inline
def peak(triangle: np.ndarray, first: int, left: Lanes, top: Lanes) -> Lanes:
    """The most that a function reaches in the blocks with these corners."""
    slope = max(triangle[first], np.float32(0)) + max(triangle[first + 1], np.float32(0))
    return plane(triangle, first, left, top) + slope * np.float32(4)


@inline
def trough(triangle: np.ndarray, first: int, left: Lanes, top: Lanes) -> Lanes:
    """The least that a function reaches in the blocks with these corners."""
    slope = min(triangle[first], np.float32(0)) + min(triangle[first + 1], np.float32(0))
    return plane(triangle, first, left, top) + slope * np.float32(4)


@inline
def touches(triangle: np.ndarray, x: Lanes, y: Lanes) -> int:
    """A bit for each of the blocks with these corners that the triangle may reach."""
    in_box = (
        (x + 3 >= triangle[BOX]) & (y + 3 >= triangle[BOX + 1]) & (x <= triangle[BOX + 2]) & (y <= triangle[BOX + 3])
    )
    return bits(
        in_box & (peak(triangle, 0, x, y) >= 0) & (peak(triangle, 3, x, y) >= 0) & (peak(triangle, 6, x, y) >= 0)
    )


@inline
def inside(triangle: np.ndarray, x: Lanes, y: Lanes) -> Lanes:
    """Which points the triangle covers."""
    return minimum(minimum(plane(triangle, 0, x, y), plane(triangle, 3, x, y)), plane(triangle, 6, x, y)) >= 0
