"""The gradient of alpha blending. It runs front to back too, taking each splat's part from the known total."""

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, floats, inline, lowest_bit, where
from hypersim.simd.math import allocating_kernel, bit_column, largest, read, read_square, sums, write
from hypersim.splat.raster.culling import TILE
from hypersim.splat.raster.projection import (
    BLUE,
    GREEN,
    RED,
    X,
    Y,
)
from hypersim.splat.raster.table import triple
from hypersim.splat.raster.tiles import (
    ALPHA,
    BATCH,
    COLUMN,
    DEPTH,
    ERROR,
    LIGHT,
    MOST_ALPHA,
    OPAQUE,
    ROW,
    absorb,
    corner,
    faintest_wanted,
    lined_up,
    sample,
    take_batch,
)

_REST, _X, _Y = range(LIGHT + 1, LIGHT + 4)


@inline
def _backward_block(
    near: np.ndarray, todo: int, state: np.ndarray, block: int, dark: float, pairs: np.ndarray
) -> Lanes:
    """Notes some splats' weights in a block and the gradients at their log alpha; returns its transmittance.

    A splat's `gain` is its part of the loss, to first order, and `rest` is the part of all behind it.
    """
    px, py = read(state, (block, _X)), read(state, (block, _Y))
    d_red, d_green, d_blue = triple(state, block, 0)
    d_depth, d_alpha = read(state, (block, DEPTH)), read(state, (block, ALPHA))
    rest, light = read(state, (block, _REST)), read(state, (block, LIGHT))
    while todo:
        row, todo = lowest_bit(todo), todo & (todo - 1)
        alpha, depth = sample(near, row, px, py, np.inf)
        weight, light = absorb(light, alpha, dark)
        value = d_alpha + d_red * near[row, RED] + d_green * near[row, GREEN] + d_blue * near[row, BLUE]
        gain = weight * (value + d_depth * depth)
        rest -= gain
        free = (weight > 0) & (alpha < MOST_ALPHA - 1e-6)
        write(pairs, (row, 2 * block), weight)
        write(pairs, (row, 2 * block + 1), where(free, gain - rest * (alpha / (1 - alpha)), 0.0))
    write(state, (block, _REST), rest)
    write(state, (block, LIGHT), where(light > OPAQUE, light, 0.0))
    return light


@inline
def _moments(near: np.ndarray, row: int, blocks: int, state: np.ndarray, pairs: np.ndarray) -> Lanes:
    """One splat's moments over some blocks of a tile."""
    g_x = g_y = g_xx = g_xy = g_yy = g_1 = red = green = blue = h_1 = h_x = h_y = error = area = floats(0.0)
    while blocks:
        block, blocks = lowest_bit(blocks), blocks & (blocks - 1)
        weight, g = read(pairs, (row, 2 * block)), read(pairs, (row, 2 * block + 1))
        dx, dy = read(state, (block, _X)) - near[row, X], read(state, (block, _Y)) - near[row, Y]
        gx, gy, h = g * dx, g * dy, weight * read(state, (block, DEPTH))
        g_1, g_x, g_y = g_1 + g, g_x + gx, g_y + gy
        g_xx, g_xy, g_yy = g_xx + gx * dx, g_xy + gx * dy, g_yy + gy * dy
        h_1, h_x, h_y = h_1 + h, h_x + h * dx, h_y + h * dy
        red += weight * read(state, (block, 0))
        green += weight * read(state, (block, 1))
        blue += weight * read(state, (block, 2))
        error += weight * read(state, (block, ERROR))
        area += weight
    return sums((g_x, g_y, g_xx, g_xy, g_yy, g_1, red, green, blue, h_1, h_x, h_y, error, area))


@inline
def _start_block(image: np.ndarray, d_image: np.ndarray, x: int, y: int, state: np.ndarray, block: int) -> None:
    rest = floats(0.0)
    for plane in range(6):
        write(state, (block, plane), read_square(d_image, (plane, y, x)))
    for plane in range(5):
        rest += read(state, (block, plane)) * read_square(image, (plane, y, x))
    write(state, (block, _REST), rest)
    write(state, (block, LIGHT), floats(1.0))
    write(state, (block, _X), read(COLUMN, 0) + (x + 0.5))
    write(state, (block, _Y), read(ROW, 0) + (y + 0.5))


@allocating_kernel
def backward_strip(
    splats: np.ndarray, lists: tuple, strip: int, image: np.ndarray, d_image: np.ndarray, dark: float, negligible: float
) -> np.ndarray:
    """The moments of a strip's members, (members, 16), from the loss's gradient (6, H, W) at the image.

    `dark` and `negligible` are those with which the image was drawn.

    With g the gradient at log alpha, h that at a pixel's depth and w the weight, these are the sums over pixels of
    g dx, g dy, g dx², g dx dy, g dy², g, the three colours' gradients, h, h dx, h dy, w × the error plane, and w.
    """
    members, entries, ends = lists
    near, touched = lined_up(1, BATCH)[0], np.empty(BATCH, np.uint16)
    state, moments = lined_up(WIDTH, _Y + 1), np.zeros((len(members), WIDTH), np.float32)
    pairs = lined_up(BATCH, 2 * WIDTH + 1)  # An odd stride spreads the splats over the cache's sets.
    lights = np.empty(WIDTH, np.float32)
    for tile in range(image.shape[2] // TILE):
        tile_x, tile_y, unfinished = tile * TILE, strip * TILE, 2**WIDTH - 1
        for block in range(WIDTH):
            x, y = corner(tile_x, tile_y, block)
            _start_block(image, d_image, x, y, state, block)
        write(lights, 0, floats(1.0))
        for start in range(ends[tile - 1] if tile else 0, ends[tile], BATCH):
            batch, active = entries[start : min(start + BATCH, ends[tile])], unfinished
            faintest = faintest_wanted(lights, negligible)
            take_batch(splats, members, batch, tile_x, tile_y, floats(np.inf), faintest, (near, touched))
            for block in range(WIDTH):
                todo = bit_column(touched, 1 << block)
                if todo and active >> block & 1:
                    lights[block] = largest(_backward_block(near, todo, state, block, dark, pairs))
                    if lights[block] <= dark:
                        unfinished ^= 1 << block
            for row, member in enumerate(batch):
                if touched[row] & active:
                    write(
                        moments,
                        member,
                        read(moments, member) + _moments(near, row, touched[row] & active, state, pairs),
                    )
            if not unfinished:
                break
    return moments
