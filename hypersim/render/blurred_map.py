"""A square height map and its blur, kept up to date tile by tile. Contact shadows and soft shadows each use one."""

import math
from typing import NamedTuple

import numpy as np

from hypersim.render.canvas import TILE
from hypersim.render.shadows import HIGHEST
from hypersim.simd.lanes import (
    ALL_LANES,
    Lanes,
    aligned,
    bits,
    blend,
    clamp,
    floats,
    gather_pairs,
    inline,
    ints,
    kernel,
    load,
    store,
)

RADIUS = 7
"""Of the blur, in texels. It reaches no further than the next tile."""
OFFSETS = np.arange(-RADIUS, RADIUS + 1)


class BlurredMap(NamedTuple):
    """Heights are whole numbers up to `HIGHEST`."""

    heights: np.ndarray
    """(side, side) int32."""
    blurred: np.ndarray
    """(side, side) int32: a texel's blurred height in the low half, and that of the texel below it in the high half."""
    changed: np.ndarray
    """Which tiles of `blurred` this frame has changed. Those at the border stay empty."""
    kernel: np.ndarray
    """The weights of the texels at `OFFSETS` along each axis."""
    rows: np.ndarray
    """Room for a tile that is blurred across and not yet down."""


def side_for(span: float, texel: float) -> int:
    """The texels a side, in whole tiles, of a map that spans at least `span`."""
    return TILE * math.ceil(span / texel / TILE)


def blank_blurred_map(side: int, weights: np.ndarray) -> BlurredMap:
    """A map with nothing on it."""
    return BlurredMap(
        aligned(side, side, dtype=np.int32),
        aligned(side, side, dtype=np.int32),
        np.zeros((side // TILE, side // TILE), bool),
        weights.astype(np.float32),
        aligned(TILE + 2 * RADIUS + 1, TILE),
    )


@kernel
def blur_heights(blurred_map: BlurredMap, stale: np.ndarray) -> None:
    """Blurs again the tiles that are `stale` or next to one that is, and leaves none stale."""
    tiles = len(stale)
    for row in range(tiles):
        for column in range(tiles):
            if stale[row, column]:
                stale[row, column] = False
                for near_row in range(max(row - 1, 1), min(row + 2, tiles - 1)):
                    for near_column in range(max(column - 1, 1), min(column + 2, tiles - 1)):
                        blurred_map.changed[near_row, near_column] = True
    for row in range(tiles):
        for column in range(tiles):
            if blurred_map.changed[row, column]:
                blurred_map.changed[row, column] = _blur_tile(blurred_map, row * TILE, column * TILE)


@inline
def _blur_tile(blurred_map: BlurredMap, top: int, left: int) -> bool:
    """Returns whether any texel has changed."""
    side = len(blurred_map.heights)
    for row in range(len(blurred_map.rows)):
        total = floats(0)
        for tap in range(2 * RADIUS + 1):
            total += (
                floats(load(blurred_map.heights, (top + row - RADIUS) * side + left + tap - RADIUS))
                * blurred_map.kernel[tap]
            )
        store(blurred_map.rows, row * TILE, total)
    upper, unchanged = _blur_down(blurred_map, 0), ALL_LANES
    for row in range(TILE):
        lower = _blur_down(blurred_map, row + 1)
        pairs, start = upper | lower << 16, (top + row) * side + left
        unchanged &= bits(pairs == load(blurred_map.blurred, start))
        store(blurred_map.blurred, start, pairs)
        upper = lower
    return unchanged != ALL_LANES


@inline
def _blur_down(blurred_map: BlurredMap, first: int) -> Lanes:
    total = floats(0)
    for tap in range(2 * RADIUS + 1):
        total += load(blurred_map.rows, (first + tap) * TILE) * blurred_map.kernel[tap]
    return ints(total)


@inline
def read_blurred(blurred: np.ndarray, across: Lanes, down: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Interpolated heights from 0 to 1, and the column and row of the first texel read for each.

    `across` and `down` are in texels from the map's middle.
    """
    side = len(blurred)
    across = clamp(across + (side / 2 - 0.5), 0, side - 2)
    down = clamp(down + (side / 2 - 0.5), 0, side - 2)
    column, row = ints(across), ints(down)
    left, right = gather_pairs(blurred, row * side + column)
    rightwards = across - floats(column)
    upper = blend(floats(left & HIGHEST), floats(right & HIGHEST), rightwards)
    lower = blend(floats(left >> 16 & HIGHEST), floats(right >> 16 & HIGHEST), rightwards)
    return blend(upper, lower, down - floats(row)) * (1 / HIGHEST), column, row
