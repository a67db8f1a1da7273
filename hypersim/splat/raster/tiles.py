"""What alpha blending and its gradient share. A `Lanes` is the 4 × 4 pixels of a block.

A tile takes its splats 64 at a time, and finds exactly which blocks each one touches. Each block then keeps its
pixels in registers while it runs through its own splats, and drops out once it is opaque.
"""

import math

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, bits, clamp, floats, inline, maximum, minimum, where
from hypersim.simd.math import allocating_kernel, log2, quick_exp2, read, write
from hypersim.splat.raster.culling import BLOCK
from hypersim.splat.raster.projection import (
    FAINTEST,
    FRONT,
    PEAK,
    SLOPE_X,
    SLOPE_Y,
    XX,
    XY,
    YY,
    X,
    Y,
    Z,
)

DEPTH, ALPHA, ERROR = 3, 4, 5
"""An image's planes after red, green and blue. All are sums weighted by alpha. Only gradients have `ERROR`."""

MOST_ALPHA = 0.999
OPAQUE = 1e-4
"""A pixel takes no splat that would bring its transmittance down to this."""

BATCH = 64
LIGHT = 6
"""Where a block's state has the transmittance, after the planes."""
COLUMN = np.tile(np.arange(BLOCK, dtype=np.float32), BLOCK)
ROW = np.repeat(np.arange(BLOCK, dtype=np.float32), BLOCK)


@allocating_kernel
def lined_up(rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 16) of uninitialised memory in which no `Lanes` straddles two cache lines."""
    memory = np.empty((rows * columns + 1) * WIDTH, np.float32)
    start = -np.int64(memory.ctypes.data) // 4 % WIDTH
    return memory[start : start + rows * columns * WIDTH].reshape(rows, columns, WIDTH)


@inline
def exponent_at(splats: np.ndarray, row: int, dx: Lanes, dy: Lanes) -> Lanes:
    """log2 alpha."""
    return (splats[row, XX] * dx + splats[row, XY] * dy) * dx + (splats[row, YY] * dy * dy + splats[row, PEAK])


@inline
def depth_at(splats: np.ndarray, row: int, dx: Lanes, dy: Lanes) -> Lanes:
    return splats[row, SLOPE_X] * dx + (splats[row, SLOPE_Y] * dy + splats[row, Z])


@inline
def _touched_blocks(splats: np.ndarray, row: int, left: Lanes, top: Lanes, far: Lanes, faintest: Lanes) -> int:
    """A bit for each block. Alpha is greatest on one of the block's two edges that face the splat's centre."""
    x0, y0 = left - splats[row, X], top - splats[row, Y]
    x1, y1 = x0 + (BLOCK - 1), y0 + (BLOCK - 1)
    x, y, skew = clamp(0.0, x0, x1), clamp(0.0, y0, y1), np.float32(-0.5) * splats[row, XY]
    upright = exponent_at(splats, row, x, clamp(x * (skew / splats[row, YY]), y0, y1))
    level = exponent_at(splats, row, clamp(y * (skew / splats[row, XX]), x0, x1), y)
    return bits((maximum(upright, level) >= faintest) & (far > splats[row, FRONT]))


@inline
def faintest_wanted(lights: np.ndarray, negligible: float) -> Lanes:
    """For each block, the log2 alpha under which a splat's weight is `negligible`, given its most transmittance."""
    return maximum(log2(maximum(floats(negligible) / maximum(read(lights, 0), OPAQUE), OPAQUE)), FAINTEST)


@inline
def take_batch(
    splats: np.ndarray,
    members: np.ndarray,
    entries: np.ndarray,
    x: int,
    y: int,
    far: Lanes,
    faintest: Lanes,
    batch: tuple,
) -> None:
    """Copies splats next to each other, and notes the blocks that each touches in the tile at (x, y).

    `far` and `faintest` are each block's limits on a splat's depth and log2 alpha.
    """
    near, touched = batch
    for i in range(len(entries)):
        write(near, i, read(splats, members[entries[i]]))
    left, top = read(COLUMN, 0) * BLOCK + (x + 0.5), read(ROW, 0) * BLOCK + (y + 0.5)
    for i in range(len(entries)):
        touched[i] = _touched_blocks(near, i, left, top, far, faintest)
    for i in range(len(entries), BATCH):
        touched[i] = 0


@inline
def corner(x: int, y: int, block: int) -> tuple[int, int]:
    return x + block % BLOCK * BLOCK, y + block // BLOCK * BLOCK


@inline
def sample(splats: np.ndarray, row: int, x: Lanes, y: Lanes, far: Lanes) -> tuple[Lanes, Lanes]:
    """A splat's alpha and depth at some pixels."""
    dx, dy = x - splats[row, X], y - splats[row, Y]
    exponent = exponent_at(splats, row, dx, dy)
    depth = depth_at(splats, row, dx, dy)
    alpha = where((exponent >= FAINTEST) & (depth < far), quick_exp2(minimum(exponent, math.log2(MOST_ALPHA))), 0.0)
    return alpha, depth


@inline
def absorb(light: Lanes, alpha: Lanes, dark: float) -> tuple[Lanes, Lanes]:
    """A splat's weight, and the transmittance behind it."""
    weight = light * alpha
    behind = light - weight
    return where((behind > OPAQUE) & (light > dark), weight, 0.0), behind
