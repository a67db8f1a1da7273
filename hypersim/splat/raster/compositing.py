"""Alpha blending of one strip, front to back."""

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, bits, floats, inline, lowest_bit, maximum, where
from hypersim.simd.math import (
    allocating_kernel,
    bit_column,
    largest,
    read,
    read_square,
    rough_exp2,
    write,
    write_square,
)
from hypersim.splat.raster.culling import TILE
from hypersim.splat.raster.projection import (
    BLUE,
    FRONT,
    GREEN,
    NEAR,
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
    LIGHT,
    OPAQUE,
    ROW,
    absorb,
    corner,
    depth_at,
    exponent_at,
    faintest_wanted,
    lined_up,
    sample,
    take_batch,
)


@inline
def _blend(
    near: np.ndarray, todo: int, x: int, y: int, far: Lanes, dark: float, state: np.ndarray, block: int
) -> Lanes:
    """Adds some splats of the batch to the block at (x, y), and returns its transmittance."""
    px, py = read(COLUMN, 0) + (x + 0.5), read(ROW, 0) + (y + 0.5)
    red, green, blue = triple(state, block, 0)
    distance, cover, light = read(state, (block, DEPTH)), read(state, (block, ALPHA)), read(state, (block, LIGHT))
    while todo:
        row, todo = lowest_bit(todo), todo & (todo - 1)
        alpha, depth = sample(near, row, px, py, far)
        weight, light = absorb(light, alpha, dark)
        red += weight * near[row, RED]
        green += weight * near[row, GREEN]
        blue += weight * near[row, BLUE]
        distance += weight * depth
        cover += weight
    planes = red, green, blue, distance, cover
    for plane in range(5):
        write(state, (block, plane), planes[plane])
    write(state, (block, LIGHT), where(light > OPAQUE, light, 0.0))
    return light


@inline
def _blend_quickly(
    near: np.ndarray, todo: int, x: int, y: int, far: Lanes, dark: float, state: np.ndarray, block: int, test: bool
) -> Lanes:
    """`_blend` for the eye: no depth, a rougher alpha, and faint edges kept to the end of the block.

    The light starts at 1 + `dark` and is used down to `dark`, so an opaque pixel loses no brightness by stopping early.
    """
    px, py = read(COLUMN, 0) + (x + 0.5), read(ROW, 0) + (y + 0.5)
    red, green, blue = triple(state, block, 0)
    light = read(state, (block, LIGHT))
    left = maximum(light, dark)
    while todo:
        row, todo = lowest_bit(todo), todo & (todo - 1)
        dx, dy = px - near[row, X], py - near[row, Y]
        alpha = rough_exp2(exponent_at(near, row, dx, dy))
        if test:
            alpha = where(depth_at(near, row, dx, dy) < far, alpha, 0.0)
        light -= light * alpha
        weight, left = left - maximum(light, dark), maximum(light, dark)
        red += weight * near[row, RED]
        green += weight * near[row, GREEN]
        blue += weight * near[row, BLUE]
    cover = where(far > NEAR, floats(1 + dark) - left, 0.0)
    for plane, value in ((0, red), (1, green), (2, blue), (ALPHA, cover), (LIGHT, light)):
        write(state, (block, plane), value)
    return light


@allocating_kernel
def blend_strip(
    splats: np.ndarray,
    lists: tuple,
    strip: int,
    far: np.ndarray,
    block_far: np.ndarray,
    dark: float,
    negligible: float,
    quick: bool,
    image: np.ndarray,
) -> np.ndarray:
    """Draws a strip of the (5, H, W) image. A pixel takes no more once its transmittance is down to `dark`.

    A block skips the splats whose weight would be under `negligible` in all its pixels.
    A `quick` image has no depth, and its colours are right to about one grey level.
    Tiles that no splat reaches are left as they are. Returns whether each tile was drawn.
    """
    members, entries, ends = lists
    drawn = _reached_tiles(splats, lists, block_far[strip])
    near, touched = lined_up(1, BATCH)[0], np.empty(BATCH, np.uint16)
    state, lights = lined_up(WIDTH, LIGHT + 1), np.empty(WIDTH, np.float32)
    for tile in range(image.shape[2] // TILE):
        if not drawn[tile]:
            continue
        tile_x, tile_y, limit = tile * TILE, strip * TILE, read(block_far, (strip, tile))
        for block in range(WIDTH):
            x, y = corner(tile_x, tile_y, block)
            write(state, (block, LIGHT), where(read_square(far, (y, x)) > NEAR, 1 + dark * quick, 0.0))
            for plane in range(5):
                write(state, (block, plane), floats(0.0))
        unfinished = bits(limit > NEAR)
        write(lights, 0, floats(1.0))
        for start in range(ends[tile - 1] if tile else 0, ends[tile], BATCH):
            if not unfinished:
                break
            batch = entries[start : min(start + BATCH, ends[tile])]
            faintest = faintest_wanted(lights, negligible)
            take_batch(splats, members, batch, tile_x, tile_y, limit, faintest, (near, touched))
            for block in range(WIDTH):
                todo = bit_column(touched, 1 << block)
                if todo and unfinished >> block & 1:
                    x, y = corner(tile_x, tile_y, block)
                    stop = read_square(far, (y, x))
                    if not quick:
                        light = _blend(near, todo, x, y, stop, dark, state, block)
                    elif bits((stop > NEAR) & (stop < np.inf)):
                        light = _blend_quickly(near, todo, x, y, stop, dark, state, block, True)
                    else:
                        light = _blend_quickly(near, todo, x, y, stop, dark, state, block, False)
                    if negligible > 0:
                        lights[block] = largest(light)
                    if not bits(light > dark):
                        unfinished ^= 1 << block
        for block in range(WIDTH):
            x, y = corner(tile_x, tile_y, block)
            for plane in range(5):
                write_square(image, (plane, y, x), read(state, (block, plane)))
    return drawn


@allocating_kernel
def _reached_tiles(splats: np.ndarray, lists: tuple, block_far: np.ndarray) -> np.ndarray:
    """Whether each tile of a strip has a splat that begins in front of some block's limit."""
    members, entries, ends = lists
    is_reached = np.zeros(len(block_far), np.bool_)
    for tile in range(len(block_far)):
        limit = read(block_far, tile)
        if bits(limit > NEAR):
            for entry in range(ends[tile - 1] if tile else 0, ends[tile]):
                if bits((limit > NEAR) & (limit > splats[members[entries[entry]], FRONT])):
                    is_reached[tile] = True
                    break
    return is_reached
