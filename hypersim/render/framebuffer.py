"""Draws a camera's tiles. Each face that shows in a pixel is shaded once, at the pixel's centre."""

from typing import NamedTuple

import numpy as np

from hypersim.geometry.mesh import Color
from hypersim.render.blocks import block_corner, grid
from hypersim.render.canvas import TILE, Canvas
from hypersim.render.coverage import NO_FACE, PER_PIXEL, Coverage, cover_tile, least_depth, next_face
from hypersim.render.packing import Materials
from hypersim.render.shading import CONTACT_MAP, SHADOW_MAP, Shading, forget_reads, shade, tiles_read
from hypersim.render.srgb import encode
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    Vector,
    aligned,
    clamp,
    floats,
    inline,
    ints,
    kernel,
    maximum,
    store_square,
    times,
)


class Framebuffer(NamedTuple):
    """A camera's image, padded to whole tiles."""

    colors: np.ndarray
    """(H, W) int32: bytes of red, green, blue and the number of covered samples."""
    depths: np.ndarray
    """(H, W) float32: the depth of the nearest sample, or 0 where none is covered. It may be empty."""
    reads: np.ndarray
    """(tiles down, tiles across, 2, 4) int32: the box of tiles that each tile has read of the two maps of shadows."""
    background: np.ndarray
    """(3,) float32 sRGB."""


def blank_framebuffer(canvas: Canvas, background: Color, with_depths: bool) -> Framebuffer:
    """A framebuffer for this canvas, of which every tile is still to be drawn."""
    down, across = canvas.stale.shape
    return Framebuffer(
        aligned(down * TILE, across * TILE, dtype=np.int32),
        aligned(down * TILE if with_depths else 0, across * TILE),
        np.zeros((down, across, 2, 4), np.int32),
        np.array(background, np.float32),
    )


@kernel
def draw_tiles(
    framebuffer: Framebuffer,
    canvas: Canvas,
    coverage: Coverage,
    shading: Shading,
    materials: Materials,
    changed: tuple[np.ndarray, np.ndarray],
    near: float,
) -> None:
    """Draws the tiles that are stale, or that read a `changed` tile of the shadow map or of the contact map."""
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            reads = framebuffer.reads[row, column]
            if (
                canvas.stale[row, column]
                or _any_within(changed[SHADOW_MAP], reads[SHADOW_MAP])
                or _any_within(changed[CONTACT_MAP], reads[CONTACT_MAP])
            ):
                canvas.stale[row, column] = False
                contested = cover_tile(coverage, canvas, row, column, np.float32(1 / near))
                forget_reads(shading)
                _shade_tile(framebuffer, canvas, coverage, shading, materials, (row, column), contested)
                for which_map in (SHADOW_MAP, CONTACT_MAP):
                    box = reads[which_map]
                    box[0], box[1], box[2], box[3] = tiles_read(shading, which_map)


@inline
def _any_within(flags: np.ndarray, box: np.ndarray) -> bool:
    for row in range(box[1], min(box[3] + 1, len(flags))):
        for column in range(box[0], min(box[2] + 1, len(flags))):
            if flags[row, column]:
                return True
    return False


@inline
def _shade_tile(
    framebuffer: Framebuffer,
    canvas: Canvas,
    coverage: Coverage,
    shading: Shading,
    materials: Materials,
    tile: tuple[int, int],
    contested: int,
) -> None:
    stride = framebuffer.colors.shape[1]
    for block in range(WIDTH):
        left, top = block_corner(tile[0], tile[1], block)
        is_contested = bool(contested >> block & 1)
        centres = grid(left + 0.5, top + 0.5, 1)
        light, covered = _shade_block(canvas, coverage, shading, materials, block, is_contested, centres)
        if is_contested:
            light = times(light, 1 / maximum(covered, 1 / PER_PIXEL))
        store_square(framebuffer.colors, top * stride + left, stride, _pack(light, covered, framebuffer.background))
        if len(framebuffer.depths):
            depths = least_depth(coverage, canvas, block, is_contested, grid(left, top, 1))
            store_square(framebuffer.depths, top * stride + left, stride, depths)


@inline
def _shade_block(
    canvas: Canvas,
    coverage: Coverage,
    shading: Shading,
    materials: Materials,
    block: int,
    is_contested: bool,
    centres: tuple[Lanes, Lanes],
) -> tuple[Vector, Lanes]:
    """The sum of the faces' light, each weighted by its share of the pixel, and the sum of those shares."""
    red = green = blue = covered = floats(0)
    done = 0
    while ~done:
        face, share, samples = next_face(coverage, block, is_contested, done)
        done |= samples
        if face != NO_FACE:
            light = shade(shading, materials, canvas.triangles[face], face, centres[0], centres[1], share > 0)
            red += share * light[0]
            green += share * light[1]
            blue += share * light[2]
            covered += share
    return (red, green, blue), covered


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
