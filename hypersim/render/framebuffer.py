"""Draws a camera's tiles. Each face that shows in a pixel is shaded once, at the pixel's centre."""

from typing import NamedTuple

import numpy as np

from hypersim.geometry.mesh import Color
from hypersim.render.blocks import block_corner, grid
from hypersim.render.canvas import TILE, Canvas
from hypersim.render.coarse_shading import interpolated_light, shade_points
from hypersim.render.coverage import PER_PIXEL, Coverage, blocks_showing, cover_tile, least_depth
from hypersim.render.packing import Materials
from hypersim.render.reads import any_changed, forget_reads, tiles_read
from hypersim.render.shading import CONTACT_MAP, PARTLY_LIT, SHADOW_MAP, SOFT_MAP, Shading, shade
from hypersim.render.srgb import encode
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    Vector,
    aligned,
    bit_count,
    clamp,
    floats,
    inline,
    ints,
    kernel,
    load,
    lowest_bit,
    maximum,
    store,
    store_square,
    times,
)

FEWEST_COARSE_BLOCKS = 3
"""A face is shaded coarsely only in a tile where it shows in this many blocks."""


class Framebuffer(NamedTuple):
    """A camera's image, padded to whole tiles."""

    colors: np.ndarray
    """(H, W) int32: bytes of red, green, blue and the number of covered samples."""
    depths: np.ndarray
    """(H, W) float32: the depth of the nearest sample, or 0 where none is covered. It may be empty."""
    reads: np.ndarray
    """(tiles down, tiles across, 3, 4) int32: the box of tiles that each tile has read of each map of shadows."""
    redrawn: np.ndarray
    """(tiles down, tiles across): the tiles that the last frame drew."""
    background: np.ndarray
    """(3,) float32 sRGB."""
    points: np.ndarray
    """(3, 16) float32: room for `coarse_shading`."""
    sums: np.ndarray
    """(block, 4, pixel) float32: the light so far of the tile that is being drawn, then its covered share."""


def blank_framebuffer(canvas: Canvas, background: Color, with_depths: bool) -> Framebuffer:
    """A framebuffer for this canvas, of which every tile is still to be drawn."""
    down, across = canvas.stale.shape
    return Framebuffer(
        aligned(down * TILE, across * TILE, dtype=np.int32),
        aligned(down * TILE if with_depths else 0, across * TILE),
        np.zeros((down, across, 3, 4), np.int32),
        np.ones((down, across), bool),
        np.array(background, np.float32),
        aligned(3, WIDTH),
        aligned(WIDTH, 4, WIDTH),
    )


@kernel
def draw_tiles(
    framebuffer: Framebuffer,
    canvas: Canvas,
    coverage: Coverage,
    shading: Shading,
    materials: Materials,
    changed: tuple[np.ndarray, np.ndarray, np.ndarray],
    near: float,
) -> None:
    """Draws the tiles that are stale, or that read a `changed` tile of one of the maps of shadows."""
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            reads = framebuffer.reads[row, column]
            framebuffer.redrawn[row, column] = (
                canvas.stale[row, column]
                or any_changed(changed[SHADOW_MAP], reads[SHADOW_MAP])
                or any_changed(changed[CONTACT_MAP], reads[CONTACT_MAP])
                or any_changed(changed[SOFT_MAP], reads[SOFT_MAP])
            )
            if framebuffer.redrawn[row, column]:
                canvas.stale[row, column] = False
                rivals, contested = cover_tile(coverage, canvas, row, column, np.float32(1 / near))
                forget_reads(shading.reads)
                for rival in range(rivals):
                    face, blocks = coverage.rivals[rival, 0], blocks_showing(coverage, rival, contested)
                    _shade_face(
                        framebuffer, canvas, coverage, shading, materials, face, blocks, (row, column), contested
                    )
                _resolve_tile(framebuffer, canvas, coverage, row, column, contested)
                for which_map in range(len(reads)):
                    box = reads[which_map]
                    box[0], box[1], box[2], box[3] = tiles_read(shading.reads[which_map])


@inline
def _shade_face(
    framebuffer: Framebuffer,
    canvas: Canvas,
    coverage: Coverage,
    shading: Shading,
    materials: Materials,
    face: int,
    blocks: int,
    tile: tuple[int, int],
    contested: int,
) -> None:
    """Adds a face's light to the tile's sums in the blocks where it shows, weighted by its share of each pixel."""
    triangle, points, sums = canvas.triangles[face], framebuffer.points, framebuffer.sums
    is_coarse, shadow = False, PARTLY_LIT
    if bit_count(blocks) >= FEWEST_COARSE_BLOCKS:
        is_coarse, shadow = shade_points(points, shading, materials, triangle, face, tile)
    while blocks:
        block = lowest_bit(blocks)
        blocks &= blocks - 1
        share = load(coverage.shares, block * WIDTH) if contested >> block & 1 else floats(1)
        left, top = block_corner(tile[0], tile[1], block)
        x, y = grid(left + 0.5, top + 0.5, 1)
        if is_coarse:
            light = interpolated_light(points, shading, materials, triangle, face, block, (x, y))
        else:
            light = shade(shading, materials, triangle, face, (x, y), share > 0, shadow)
        for channel, weighted in enumerate((share * light[0], share * light[1], share * light[2], share)):
            start = (block * 4 + channel) * WIDTH
            store(sums, start, load(sums, start) + weighted)


@inline
def _resolve_tile(
    framebuffer: Framebuffer, canvas: Canvas, coverage: Coverage, row: int, column: int, contested: int
) -> None:
    """Turns the tile's sums into pixels, and empties them."""
    stride = framebuffer.colors.shape[1]
    for block in range(WIDTH):
        sums = framebuffer.sums[block]
        light, covered = (load(sums, 0), load(sums, WIDTH), load(sums, 2 * WIDTH)), load(sums, 3 * WIDTH)
        for start in range(0, 4 * WIDTH, WIDTH):
            store(sums, start, floats(0))
        light = times(light, 1 / maximum(covered, 1 / PER_PIXEL))
        left, top = block_corner(row, column, block)
        store_square(framebuffer.colors, top * stride + left, stride, _pack(light, covered, framebuffer.background))
        if len(framebuffer.depths):
            depths = least_depth(coverage, canvas, block, bool(contested >> block & 1), grid(left, top, 1))
            store_square(framebuffer.depths, top * stride + left, stride, depths)


@inline
def _pack(light: Vector, covered: Lanes, background: np.ndarray) -> Lanes:
    """The foreground's linear light, over the background, as `Framebuffer.colors` holds it."""
    uncovered = 1 - covered
    red = encode(light[0]) * covered + uncovered * background[0]
    green = encode(light[1]) * covered + uncovered * background[1]
    blue = encode(light[2]) * covered + uncovered * background[2]
    return pack_color((red, green, blue)) | ints(covered * PER_PIXEL) << 24


@inline
def pack_color(srgb: Vector) -> Lanes:
    """Three values from 0 to 1 as the low bytes of an integer, with red lowest."""
    return _byte(srgb[0]) | _byte(srgb[1]) << 8 | _byte(srgb[2]) << 16


@inline
def _byte(value: Lanes) -> Lanes:
    return ints(clamp(value, 0, 1) * 255 + 0.5)
