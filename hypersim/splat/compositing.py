"""Alpha blending of one strip, front to back, and its gradient. A `Lanes` is the 4 × 4 pixels of a block.

A tile takes its splats 64 at a time, and finds exactly which blocks each one touches. Each block then keeps its
pixels in registers while it runs through its own splats, and drops out once it is opaque.
"""

import math

import numpy as np

from hypersim.geometry.lanes import WIDTH, Lanes, bits, clamp, floats, lowest_bit, maximum, minimum, step, where
from hypersim.splat.culling import BLOCK, TILE
from hypersim.splat.projection import (
    BLUE,
    FAINTEST,
    FRONT,
    GREEN,
    NEAR,
    PEAK,
    RED,
    SLOPE_X,
    SLOPE_Y,
    XX,
    XY,
    YY,
    X,
    Y,
    Z,
)
from hypersim.splat.vectors import (
    allocating_kernel,
    bit_column,
    quick_exp2,
    read,
    read_square,
    sums,
    write,
    write_square,
)

DEPTH, ALPHA, ERROR = 3, 4, 5
"""An image's planes after red, green and blue. All are sums weighted by alpha. Only gradients have `ERROR`."""

MOST_ALPHA = 0.999
OPAQUE = 1e-4
"""A pixel takes no splat that would bring its transmittance down to this."""

_BATCH = 64
_LIGHT = 5
_COLUMN = np.tile(np.arange(BLOCK, dtype=np.float32), BLOCK)
_ROW = np.repeat(np.arange(BLOCK, dtype=np.float32), BLOCK)


@step
def _exponent(splats: np.ndarray, row: int, dx: Lanes, dy: Lanes) -> Lanes:
    """log2 alpha."""
    return (splats[row, XX] * dx + splats[row, XY] * dy) * dx + (splats[row, YY] * dy * dy + splats[row, PEAK])


@step
def _touched_blocks(splats: np.ndarray, row: int, left: Lanes, top: Lanes, far: Lanes) -> int:
    """A bit for each block. Alpha is greatest on one of the block's two edges that face the splat's centre."""
    x0, y0 = left - splats[row, X], top - splats[row, Y]
    x1, y1 = x0 + (BLOCK - 1), y0 + (BLOCK - 1)
    x, y, skew = clamp(0.0, x0, x1), clamp(0.0, y0, y1), np.float32(-0.5) * splats[row, XY]
    upright = _exponent(splats, row, x, clamp(x * (skew / splats[row, YY]), y0, y1))
    level = _exponent(splats, row, clamp(y * (skew / splats[row, XX]), x0, x1), y)
    return bits((maximum(upright, level) >= FAINTEST) & (far > splats[row, FRONT]))


@step
def _take_batch(
    splats: np.ndarray, members: np.ndarray, entries: np.ndarray, x: int, y: int, far: Lanes, batch: tuple
) -> None:
    """Copies splats next to each other, and notes the blocks that each touches in the tile at (x, y)."""
    near, touched = batch
    for i in range(len(entries)):
        write(near, i, read(splats, members[entries[i]]))
    left, top = read(_COLUMN, 0) * BLOCK + (x + 0.5), read(_ROW, 0) * BLOCK + (y + 0.5)
    for i in range(len(entries)):
        touched[i] = _touched_blocks(near, i, left, top, far)
    for i in range(len(entries), _BATCH):
        touched[i] = 0


@step
def _corner(x: int, y: int, block: int) -> tuple[int, int]:
    return x + block % BLOCK * BLOCK, y + block // BLOCK * BLOCK


@step
def _sample(splats: np.ndarray, row: int, x: Lanes, y: Lanes, far: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A splat's alpha and depth at some pixels, and their offsets from its centre."""
    dx, dy = x - splats[row, X], y - splats[row, Y]
    exponent = _exponent(splats, row, dx, dy)
    depth = splats[row, SLOPE_X] * dx + (splats[row, SLOPE_Y] * dy + splats[row, Z])
    alpha = where((exponent >= FAINTEST) & (depth < far), quick_exp2(minimum(exponent, math.log2(MOST_ALPHA))), 0.0)
    return alpha, depth, dx, dy


@step
def _absorb(light: Lanes, alpha: Lanes, dark: float) -> tuple[Lanes, Lanes]:
    """A splat's weight, and the transmittance behind it."""
    weight = light * alpha
    behind = light - weight
    return where((behind > OPAQUE) & (light > dark), weight, 0.0), behind


@step
def _blend(
    near: np.ndarray, todo: int, x: int, y: int, far: Lanes, dark: float, state: np.ndarray, block: int
) -> Lanes:
    """Adds some splats of the batch to the block at (x, y), and returns its transmittance."""
    px, py = read(_COLUMN, 0) + (x + 0.5), read(_ROW, 0) + (y + 0.5)
    red, green, blue = read(state, (block, 0)), read(state, (block, 1)), read(state, (block, 2))
    distance, cover, light = read(state, (block, DEPTH)), read(state, (block, ALPHA)), read(state, (block, _LIGHT))
    while todo:
        row, todo = lowest_bit(todo), todo & (todo - 1)
        alpha, depth, _, _ = _sample(near, row, px, py, far)
        weight, light = _absorb(light, alpha, dark)
        red += weight * near[row, RED]
        green += weight * near[row, GREEN]
        blue += weight * near[row, BLUE]
        distance += weight * depth
        cover += weight
    planes = red, green, blue, distance, cover, where(light > OPAQUE, light, 0.0)
    for plane in range(6):
        write(state, (block, plane), planes[plane])
    return light


@allocating_kernel
def blend_strip(
    splats: np.ndarray, lists: tuple, strip: int, far: np.ndarray, block_far: np.ndarray, dark: float, image: np.ndarray
) -> None:
    """Draws a strip of the (5, H, W) image. A pixel takes no more once its transmittance is down to `dark`."""
    members, entries, ends = lists
    near, touched = np.empty((_BATCH, WIDTH), np.float32), np.empty(_BATCH, np.uint16)
    state = np.empty((WIDTH, 6, WIDTH), np.float32)
    for tile in range(image.shape[2] // TILE):
        tile_x, tile_y, limit = tile * TILE, strip * TILE, read(block_far, (strip, tile))
        for block in range(WIDTH):
            x, y = _corner(tile_x, tile_y, block)
            write(state, (block, _LIGHT), where(read_square(far, (y, x)) > NEAR, 1.0, 0.0))
            for plane in range(5):
                write(state, (block, plane), floats(0.0))
        unfinished = bits(limit > NEAR)
        for start in range(ends[tile - 1] if tile else 0, ends[tile], _BATCH):
            if not unfinished:
                break
            batch = entries[start : min(start + _BATCH, ends[tile])]
            _take_batch(splats, members, batch, tile_x, tile_y, limit, (near, touched))
            for block in range(WIDTH):
                todo = bit_column(touched, 1 << block)
                if todo and unfinished >> block & 1:
                    x, y = _corner(tile_x, tile_y, block)
                    if not bits(_blend(near, todo, x, y, read_square(far, (y, x)), dark, state, block) > dark):
                        unfinished ^= 1 << block
        for block in range(WIDTH):
            x, y = _corner(tile_x, tile_y, block)
            for plane in range(5):
                write_square(image, (plane, y, x), read(state, (block, plane)))


@step
def _unblend(
    near: np.ndarray, todo: int, x: int, y: int, state: np.ndarray, block: int, batch: np.ndarray, moments: np.ndarray
) -> Lanes:
    """Adds the block at (x, y) to some splats' moments, and returns its transmittance.

    A splat's `value` is what the loss gains from a unit of its weight, and `rest` is what all behind it gave.
    """
    px, py = read(_COLUMN, 0) + (x + 0.5), read(_ROW, 0) + (y + 0.5)
    d_red, d_green, d_blue = read(state, (block, 0)), read(state, (block, 1)), read(state, (block, 2))
    d_depth, d_alpha, error = read(state, (block, DEPTH)), read(state, (block, ALPHA)), read(state, (block, ERROR))
    rest, light = read(state, (block, 6)), read(state, (block, 7))
    while todo:
        row, todo = lowest_bit(todo), todo & (todo - 1)
        alpha, depth, dx, dy = _sample(near, row, px, py, np.inf)
        weight, light = _absorb(light, alpha, OPAQUE)
        value = d_alpha + d_red * near[row, RED] + d_green * near[row, GREEN] + d_blue * near[row, BLUE]
        gain = weight * (value + d_depth * depth)
        rest -= gain
        free = (weight > 0) & (alpha < MOST_ALPHA - 1e-6)
        g = where(free, gain - rest * alpha / (1 - alpha), 0.0)
        gx, gy, h = g * dx, g * dy, weight * d_depth
        color = weight * d_red, weight * d_green, weight * d_blue
        added = sums((gx, gy, gx * dx, gx * dy, gy * dy, g, *color, h, h * dx, h * dy, weight * error, weight))
        write(moments, batch[row], read(moments, batch[row]) + added)
    write(state, (block, 6), rest)
    write(state, (block, 7), where(light > OPAQUE, light, 0.0))
    return light


@allocating_kernel
def unblend_strip(splats: np.ndarray, lists: tuple, strip: int, image: np.ndarray, d_image: np.ndarray) -> np.ndarray:
    """The moments of a strip's members, (members, 16), from the loss's gradient (6, H, W) at the image.

    With g the gradient at log alpha, h that at a pixel's depth and w the weight, these are the sums over pixels of
    g dx, g dy, g dx², g dx dy, g dy², g, the three colours' gradients, h, h dx, h dy, w × the error plane, and w.
    """
    members, entries, ends = lists
    near, touched = np.empty((_BATCH, WIDTH), np.float32), np.empty(_BATCH, np.uint16)
    state, moments = np.empty((WIDTH, 8, WIDTH), np.float32), np.zeros((len(members), WIDTH), np.float32)
    for tile in range(image.shape[2] // TILE):
        tile_x, tile_y, unfinished = tile * TILE, strip * TILE, 2**WIDTH - 1
        for block in range(WIDTH):
            (x, y), rest = _corner(tile_x, tile_y, block), floats(0.0)
            for plane in range(6):
                write(state, (block, plane), read_square(d_image, (plane, y, x)))
            for plane in range(5):
                rest += read(state, (block, plane)) * read_square(image, (plane, y, x))
            write(state, (block, 6), rest)
            write(state, (block, 7), floats(1.0))
        for start in range(ends[tile - 1] if tile else 0, ends[tile], _BATCH):
            batch = entries[start : min(start + _BATCH, ends[tile])]
            _take_batch(splats, members, batch, tile_x, tile_y, floats(np.inf), (near, touched))
            for block in range(WIDTH):
                todo = bit_column(touched, 1 << block)
                if todo and unfinished >> block & 1:
                    x, y = _corner(tile_x, tile_y, block)
                    if not bits(_unblend(near, todo, x, y, state, block, batch, moments) > OPAQUE):
                        unfinished ^= 1 << block
            if not unfinished:
                break
    return moments
