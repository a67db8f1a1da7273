"""Draws a camera's tiles: first which face is nearest at each sample, then each of those faces' colour once a pixel."""

from typing import NamedTuple

import numpy as np

from hypersim.geometry.lanes import (
    WIDTH,
    Lanes,
    aligned,
    bits,
    clamp,
    floats,
    ints,
    kernel,
    load,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    step,
    store,
    store_square,
    where,
)
from hypersim.render.canvas import (
    NEARNESS,
    SAMPLES,
    TILE,
    Canvas,
    block_corner,
    grid,
    inside,
    plane,
    touched_blocks,
)
from hypersim.render.light import AMBIENT_FROM_LIGHT, FACING, MAP_HEIGHT, MAP_X, MAP_Y, Light, U, V, sunlit
from hypersim.render.mipmaps import sample
from hypersim.render.packing import WORD, Materials

PER_PIXEL = len(SAMPLES)
PER_BLOCK = PER_PIXEL * WIDTH
NOWHERE = 1 << 30

Three = tuple[Lanes, Lanes, Lanes]
Reach = tuple[Lanes, Lanes, Lanes, Lanes]
"""Bounds on the first of the 3 × 3 shadow texels read: the least column and row, then minus the greatest."""


class Picture(NamedTuple):
    """A camera's image, padded to whole tiles, and the samples of the tile being drawn."""

    colors: np.ndarray
    """(H, W) int32: bytes of red, green, blue and the number of covered samples."""
    depths: np.ndarray
    """(H, W) float32: the depth of the nearest sample, or 0 where none is covered."""
    reach: np.ndarray
    """(tiles down, tiles across, 4) int32: the left, top, right and bottom shadow tile that each tile has read."""
    nearness: np.ndarray
    """By block, then sample, then pixel."""
    owners: np.ndarray
    """The face at each of those samples, or -1."""


def blank_picture(canvas: Canvas) -> Picture:
    """A picture for this canvas, of which every tile is still to be drawn."""
    down, across = canvas.stale.shape
    return Picture(
        aligned(down * TILE, across * TILE, dtype=np.int32),
        aligned(down * TILE, across * TILE),
        np.zeros((down, across, 4), np.int32),
        aligned(WIDTH * PER_BLOCK),
        aligned(WIDTH * PER_BLOCK, dtype=np.int32),
    )


@kernel
def draw_picture(
    picture: Picture, canvas: Canvas, faces: np.ndarray, materials: Materials, light: Light, near: float
) -> None:
    """Draws the tiles that are stale or whose shadows may have changed."""
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            if canvas.stale[row, column] or _any_within(light.changed, picture.reach[row, column]):
                canvas.stale[row, column] = False
                _cover_tile(picture, canvas, row, column, np.float32(1 / near))
                reach = ints(NOWHERE), ints(NOWHERE), ints(NOWHERE), ints(NOWHERE)
                for block in range(WIDTH):
                    left, top = block_corner(row, column, block)
                    reach = _shade_block(picture, canvas.triangles, faces, materials, light, block, left, top, reach)
                _record(picture.reach[row, column], reach)


@step
def _any_within(flags: np.ndarray, box: np.ndarray) -> bool:
    for row in range(box[1], box[3] + 1):
        for column in range(box[0], box[2] + 1):
            if flags[row, column]:
                return True
    return False


@step
def _record(box: np.ndarray, reach: Reach) -> None:
    box[0], box[1] = smallest(reach[0]) // TILE, smallest(reach[1]) // TILE
    box[2], box[3] = (2 - smallest(reach[2])) // TILE, (2 - smallest(reach[3])) // TILE


@step
def _cover_tile(picture: Picture, canvas: Canvas, row: int, column: int, nearest: float) -> None:
    for start in range(0, WIDTH * PER_BLOCK, WIDTH):
        store(picture.nearness, start, floats(0))
        store(picture.owners, start, ints(-1))
    for word in range(canvas.rows.shape[1]):
        faces = canvas.rows[row, word] & canvas.columns[column, word]
        while faces:
            face = word * WORD + lowest_bit(faces)
            faces &= faces - 1
            triangle = canvas.triangles[face]
            blocks = touched_blocks(triangle, row, column)
            while blocks:
                block = lowest_bit(blocks)
                blocks &= blocks - 1
                left, top = block_corner(row, column, block)
                _cover_block(picture, triangle, face, block, grid(left, top, 1), nearest)


@step
def _cover_block(
    picture: Picture, triangle: np.ndarray, face: int, block: int, pixels: tuple[Lanes, Lanes], nearest: float
) -> None:
    for index in range(PER_PIXEL):
        x, y, start = pixels[0] + SAMPLES[index][0], pixels[1] + SAMPLES[index][1], block * PER_BLOCK + index * WIDTH
        nearness, before = plane(triangle, NEARNESS, x, y), load(picture.nearness, start)
        wins = inside(triangle, x, y) & (nearness > before) & (nearness <= nearest)
        store(picture.nearness, start, where(wins, nearness, before))
        store(picture.owners, start, where(wins, face, load(picture.owners, start)))


@step
def _shade_block(
    picture: Picture,
    triangles: np.ndarray,
    faces: np.ndarray,
    materials: Materials,
    light: Light,
    block: int,
    left: int,
    top: int,
    reach: Reach,
) -> Reach:
    """Sums each face's colour, weighted by the samples that it owns."""
    x, y = grid(left + 0.5, top + 0.5, 1)
    empty, done = _owned(picture.owners, block, -1)
    background = light.colors[2]
    red, green, blue = empty * background[0], empty * background[1], empty * background[2]
    while ~done:
        face = picture.owners[block * PER_BLOCK + lowest_bit(~done)]
        share, samples = _owned(picture.owners, block, face)
        done |= samples
        triangle, corners = triangles[face], _corners(light, faces[face])
        weights, scale = _weights(triangle, x, y)
        facing = _interpolate(corners, FACING, weights)
        direct = maximum(facing, 0)
        sunny = (direct > 0) & (share > 0)
        if len(light.heights) and bits(sunny):
            direct, reach = _shadowed(light.heights, corners, weights, direct, sunny, reach)
        ambient = facing * AMBIENT_FROM_LIGHT + (1 - AMBIENT_FROM_LIGHT)
        albedo = _albedo(materials, faces[face, 3], triangle, corners, weights, scale)
        red += share * _lit(albedo[0], light.colors, 0, direct, ambient)
        green += share * _lit(albedo[1], light.colors, 1, direct, ambient)
        blue += share * _lit(albedo[2], light.colors, 2, direct, ambient)
    covered, stride = ints((1 - empty) * PER_PIXEL), picture.colors.shape[1]
    packed = _byte(red) | _byte(green) << 8 | _byte(blue) << 16 | covered << 24
    store_square(picture.colors, top * stride + left, stride, packed)
    store_square(picture.depths, top * stride + left, stride, _least_depth(picture.nearness, block))
    return reach


@step
def _owned(owners: np.ndarray, block: int, face: int) -> tuple[Lanes, int]:
    """The share of each pixel that a face owns, and a bit for each of its samples."""
    share, samples = floats(0), 0
    for index in range(PER_PIXEL):
        owns = load(owners, block * PER_BLOCK + index * WIDTH) == face
        share = where(owns, share + 1 / PER_PIXEL, share)
        samples |= bits(owns) << (index * WIDTH)
    return share, samples


@step
def _corners(light: Light, face: np.ndarray) -> tuple[np.ndarray, ...]:
    return light.corners[face[0]], light.corners[face[1]], light.corners[face[2]]


@step
def _weights(triangle: np.ndarray, x: Lanes, y: Lanes) -> tuple[Three, Lanes]:
    """Perspective-correct weights of the corners, kept inside the triangle, and what turned its edges into them."""
    a, b = maximum(plane(triangle, 0, x, y), 1e-20), maximum(plane(triangle, 3, x, y), 1e-20)
    c = maximum(plane(triangle, 6, x, y), 1e-20)
    scale = 1 / (a + b + c)
    return (a * scale, b * scale, c * scale), scale


@step
def _interpolate(corners: tuple[np.ndarray, ...], field: int, weights: Three) -> Lanes:
    return weights[0] * corners[0][field] + weights[1] * corners[1][field] + weights[2] * corners[2][field]


@step
def _shadowed(
    heights: np.ndarray, corners: tuple[np.ndarray, ...], weights: Three, direct: Lanes, sunny: Lanes, reach: Reach
) -> tuple[Lanes, Reach]:
    x, y = _interpolate(corners, MAP_X, weights), _interpolate(corners, MAP_Y, weights)
    share, column, row = sunlit(heights, x, y, _interpolate(corners, MAP_HEIGHT, weights))
    low = where(sunny, minimum(reach[0], column), reach[0]), where(sunny, minimum(reach[1], row), reach[1])
    high = where(sunny, minimum(reach[2], 0 - column), reach[2]), where(sunny, minimum(reach[3], 0 - row), reach[3])
    return direct * share, low + high


@step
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


@step
def _stride(triangle: np.ndarray, axis: int, corners: tuple[np.ndarray, ...], u: Lanes, v: Lanes) -> Lanes:
    """How far one pixel along an axis moves in (u, v), times the sum of the edges, squared."""
    a, b, c = triangle[axis], triangle[3 + axis], triangle[6 + axis]
    du = (corners[0][U] - u) * a + (corners[1][U] - u) * b + (corners[2][U] - u) * c
    dv = (corners[0][V] - v) * a + (corners[1][V] - v) * b + (corners[2][V] - v) * c
    return du * du + dv * dv


@step
def _lit(albedo: Lanes, colors: np.ndarray, channel: int, direct: Lanes, ambient: Lanes) -> Lanes:
    return minimum(albedo * (direct * colors[0, channel] + ambient * colors[1, channel]), 1)


@step
def _byte(value: Lanes) -> Lanes:
    return ints(clamp(value, 0, 1) * 255 + 0.5)


@step
def _least_depth(nearness: np.ndarray, block: int) -> Lanes:
    most = floats(0)
    for index in range(PER_PIXEL):
        most = maximum(load(nearness, block * PER_BLOCK + index * WIDTH), most)
    return where(most > 0, 1 / most, 0)
