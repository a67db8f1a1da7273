"""Draws a camera's tiles. Each face that shows in a pixel is shaded once, at the pixel's centre."""

from typing import NamedTuple

import numpy as np

from hypersim.render.canvas import (
    TILE,
    Canvas,
    block_corner,
    grid,
    plane,
)
from hypersim.render.coverage import NO_FACE, PER_PIXEL, Coverage, cover_tile, least_depth, next_face
from hypersim.render.light import AMBIENT_FROM_LIGHT, FACING, MAP_HEIGHT, MAP_X, MAP_Y, Light, U, V, sunlit
from hypersim.render.mipmaps import sample
from hypersim.render.packing import Materials
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    aligned,
    bits,
    clamp,
    floats,
    inline,
    ints,
    kernel,
    maximum,
    minimum,
    smallest,
    store_square,
    where,
)

NOWHERE = 1 << 30

Two = tuple[Lanes, Lanes]
Three = tuple[Lanes, Lanes, Lanes]
Reach = tuple[Lanes, Lanes, Lanes, Lanes]
"""Bounds on the first of the 3 × 3 shadow texels read: the least column and row, then minus the greatest."""


class Framebuffer(NamedTuple):
    """A camera's image, padded to whole tiles."""

    colors: np.ndarray
    """(H, W) int32: bytes of red, green, blue and the number of covered samples."""
    depths: np.ndarray
    """(H, W) float32: the depth of the nearest sample, or 0 where none is covered. It may be empty."""
    reach: np.ndarray
    """(tiles down, tiles across, 4) int32: the left, top, right and bottom shadow tile that each tile has read."""


def blank_picture(canvas: Canvas, with_depths: bool) -> Framebuffer:
    """A picture for this canvas, of which every tile is still to be drawn."""
    down, across = canvas.stale.shape
    colors, depths = (
        aligned(down * TILE, across * TILE, dtype=np.int32),
        aligned(down * TILE * with_depths, across * TILE),
    )
    return Framebuffer(colors, depths, np.zeros((down, across, 4), np.int32))


class Shading(NamedTuple):
    """All that gives a face its colour."""

    faces: np.ndarray
    materials: Materials
    light: Light


@kernel
def draw_picture(picture: Framebuffer, canvas: Canvas, coverage: Coverage, shading: Shading, near: float) -> None:
    """Draws the tiles that are stale or whose shadows may have changed."""
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            if canvas.stale[row, column] or _any_within(shading.light.changed, picture.reach[row, column]):
                canvas.stale[row, column] = False
                contested = cover_tile(coverage, canvas, row, column, np.float32(1 / near))
                _shade_tile(picture, canvas, coverage, shading, row, column, contested)


@inline
def _shade_tile(
    picture: Framebuffer, canvas: Canvas, coverage: Coverage, shading: Shading, row: int, column: int, contested: int
) -> None:
    reach, stride = (ints(NOWHERE), ints(NOWHERE), ints(NOWHERE), ints(NOWHERE)), picture.colors.shape[1]
    for block in range(WIDTH):
        (left, top), mixed = block_corner(row, column, block), bool(contested >> block & 1)
        packed, reach = _shade_block(canvas, coverage, shading, block, mixed, grid(left + 0.5, top + 0.5, 1), reach)
        store_square(picture.colors, top * stride + left, stride, packed)
        if len(picture.depths):
            depths = least_depth(coverage, canvas, block, mixed, grid(left, top, 1))
            store_square(picture.depths, top * stride + left, stride, depths)
    _record(picture.reach[row, column], reach)


@inline
def _any_within(flags: np.ndarray, box: np.ndarray) -> bool:
    for row in range(box[1], box[3] + 1):
        for column in range(box[0], box[2] + 1):
            if flags[row, column]:
                return True
    return False


@inline
def _record(box: np.ndarray, reach: Reach) -> None:
    box[0], box[1] = smallest(reach[0]) // TILE, smallest(reach[1]) // TILE
    box[2], box[3] = (2 - smallest(reach[2])) // TILE, (2 - smallest(reach[3])) // TILE


@inline
def _shade_block(
    canvas: Canvas, coverage: Coverage, shading: Shading, block: int, contested: bool, centres: Two, reach: Reach
) -> tuple[Lanes, Reach]:
    """Sums each face's colour, weighted by the samples that it owns."""
    red = green = blue = covered = floats(0)
    done, background = 0, shading.light.colors[2]
    while ~done:
        face, share, samples = next_face(coverage, block, contested, done)
        done |= samples
        if face == NO_FACE:
            color = floats(background[0]), floats(background[1]), floats(background[2])
        else:
            color, reach = _color(shading, canvas.triangles[face], shading.faces[face], centres, share > 0, reach)
            covered += share
        red, green, blue = red + share * color[0], green + share * color[1], blue + share * color[2]
    return _byte(red) | _byte(green) << 8 | _byte(blue) << 16 | ints(covered * PER_PIXEL) << 24, reach


@inline
def _color(
    shading: Shading, triangle: np.ndarray, face: np.ndarray, centres: Two, shows: Lanes, reach: Reach
) -> tuple[Three, Reach]:
    light, corners = shading.light, _corners(shading.light, face)
    weights, scale = _weights(triangle, centres[0], centres[1])
    facing = _interpolate(corners, FACING, weights)
    direct, ambient = maximum(facing, 0), facing * AMBIENT_FROM_LIGHT + (1 - AMBIENT_FROM_LIGHT)
    sunny = shows & (direct > 0)
    if len(light.heights) and bits(sunny):
        direct, reach = _shadowed(light.heights, corners, weights, direct, sunny, reach)
    red, green, blue = _albedo(shading.materials, face[3], triangle, corners, weights, scale)
    red, green = _lit(red, light.colors, 0, direct, ambient), _lit(green, light.colors, 1, direct, ambient)
    return (red, green, _lit(blue, light.colors, 2, direct, ambient)), reach


@inline
def _corners(light: Light, face: np.ndarray) -> tuple[np.ndarray, ...]:
    return light.corners[face[0]], light.corners[face[1]], light.corners[face[2]]


@inline
def _weights(triangle: np.ndarray, x: Lanes, y: Lanes) -> tuple[Three, Lanes]:
    """Perspective-correct weights of the corners, kept inside the triangle, and what turned its edges into them."""
    a, b = maximum(plane(triangle, 0, x, y), 1e-20), maximum(plane(triangle, 3, x, y), 1e-20)
    c = maximum(plane(triangle, 6, x, y), 1e-20)
    scale = 1 / (a + b + c)
    return (a * scale, b * scale, c * scale), scale


@inline
def _interpolate(corners: tuple[np.ndarray, ...], field: int, weights: Three) -> Lanes:
    return weights[0] * corners[0][field] + weights[1] * corners[1][field] + weights[2] * corners[2][field]


@inline
def _shadowed(
    heights: np.ndarray, corners: tuple[np.ndarray, ...], weights: Three, direct: Lanes, sunny: Lanes, reach: Reach
) -> tuple[Lanes, Reach]:
    x, y = _interpolate(corners, MAP_X, weights), _interpolate(corners, MAP_Y, weights)
    share, column, row = sunlit(heights, x, y, _interpolate(corners, MAP_HEIGHT, weights))
    low = where(sunny, minimum(reach[0], column), reach[0]), where(sunny, minimum(reach[1], row), reach[1])
    high = where(sunny, minimum(reach[2], 0 - column), reach[2]), where(sunny, minimum(reach[3], 0 - row), reach[3])
    return direct * share, low + high


@inline
def _albedo(
    materials: Materials,
    material: int,
    triangle: np.ndarray,
    corners: tuple[np.ndarray, ...],
    weights: Three,
    scale: Lanes,
) -> Three:
    color, start = materials.colors[material], materials.textures[material, 0]
    if start < 0:
        return floats(color[0]), floats(color[1]), floats(color[2])
    u, v = _interpolate(corners, U, weights), _interpolate(corners, V, weights)
    footprint = maximum(_stride(triangle, 0, corners, u, v), _stride(triangle, 1, corners, u, v)) * scale * scale
    red, green, blue = sample(materials.texels, start, materials.textures[material, 1], u, v, footprint)
    return red * color[0] * (1 / 255), green * color[1] * (1 / 255), blue * color[2] * (1 / 255)


@inline
def _stride(triangle: np.ndarray, axis: int, corners: tuple[np.ndarray, ...], u: Lanes, v: Lanes) -> Lanes:
    """How far one pixel along an axis moves in (u, v), times the sum of the edges, squared."""
    a, b, c = triangle[axis], triangle[3 + axis], triangle[6 + axis]
    du = (corners[0][U] - u) * a + (corners[1][U] - u) * b + (corners[2][U] - u) * c
    dv = (corners[0][V] - v) * a + (corners[1][V] - v) * b + (corners[2][V] - v) * c
    return du * du + dv * dv


@inline
def _lit(albedo: Lanes, colors: np.ndarray, channel: int, direct: Lanes, ambient: Lanes) -> Lanes:
    return minimum(albedo * (direct * colors[0, channel] + ambient * colors[1, channel]), 1)


@inline
def _byte(value: Lanes) -> Lanes:
    return ints(clamp(value, 0, 1) * 255 + 0.5)
