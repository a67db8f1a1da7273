"""The linear light that a face sends to the camera: diffuse light from the main light and all around, and gloss."""

from typing import NamedTuple

import numpy as np

from hypersim.render.blocks import plane
from hypersim.render.canvas import NOT_SHOWN, TILE
from hypersim.render.config import RenderSettings
from hypersim.render.contact import CEILING, SUNK, ambient_share
from hypersim.render.mipmaps import sample
from hypersim.render.packing import NO_TEXTURE, ROUGHNESS, Bodies, Materials
from hypersim.render.scene import Lighting
from hypersim.render.shadows import LIFT, lit_share, map_from_world
from hypersim.render.srgb import decode
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    Vector,
    aligned,
    bits,
    dot,
    floats,
    inline,
    ints,
    kernel,
    load,
    maximum,
    minimum,
    smallest,
    store,
    times,
    where,
)
from hypersim.simd.math import sqrt

POSITION, NORMAL, ON_MAP, AMBIENT = 0, 3, 6, 9
FACING, U, V = 12, 13, 14
"""Where each attribute of a vertex starts: four vectors in the world, the cosine to the main light, and (u, v)."""
DIRECT, TOWARDS_LIGHT, EYE, SURFACE_HEIGHT = 0, 3, 6, 9
"""Where each of a frame's constants starts."""
SHADOW_MAP, CONTACT_MAP = 0, 1
REFLECTANCE = 0.04
"""The share of the light that plastic or paint mirrors, seen head on."""
GRAZING_REFLECTANCE = 0.25
"""How much more of the ambient light it mirrors edge on. It is far from all, since what is mirrored is often near."""
LEAST_ROUGHNESS = 0.25
"""A smaller highlight would flicker from pixel to pixel."""
NOWHERE = 1 << 30


class Shading(NamedTuple):
    """All that gives a face its colour, apart from its material."""

    faces: np.ndarray
    attributes: np.ndarray
    """(V, 16) float32: what is interpolated across a triangle."""
    constants: np.ndarray
    """float32."""
    shadow_map: np.ndarray
    """(side, side) uint16. It is empty without shadows."""
    contact_map: np.ndarray
    """`ContactMap.blurred`. It is empty without contact shadows."""
    reads: np.ndarray
    """(2, 4, 16) int32, for each map: lane by lane, the least column and row read, then minus the greatest."""


def blank_shading(bodies: Bodies, lighting: Lighting, shadow_map: np.ndarray, contact_map: np.ndarray) -> Shading:
    """The shading of a scene whose vertices are still to be lit."""
    constants = np.array([*lighting.color, *lighting.unit_direction, 0, 0, 0, lighting.surface_height or 0], np.float32)
    attributes = aligned(len(bodies.vertices), WIDTH)
    return Shading(bodies.faces, attributes, constants, shadow_map, contact_map, aligned(2, 4, WIDTH, dtype=np.int32))


def attribute_matrix(lighting: Lighting, settings: RenderSettings) -> np.ndarray:
    """The (9, 16) float32 matrix from a vertex's position, 1, normal, u and v in the world to its attributes."""
    position, one, normal, uv = slice(0, 3), 3, slice(4, 7), slice(7, 9)
    on_map = map_from_world(lighting, settings)[[0, 1, 3]].T
    matrix = aligned(9, WIDTH)
    matrix[position, POSITION : POSITION + 3] = np.eye(3)
    matrix[normal, NORMAL : NORMAL + 3] = np.eye(3)
    matrix[: one + 1, ON_MAP : ON_MAP + 3] = on_map
    matrix[normal, ON_MAP : ON_MAP + 3] = on_map[:3] * LIFT * settings.shadow_texel
    matrix[one, AMBIENT : AMBIENT + 3] = lighting.ambient
    matrix[normal, AMBIENT : AMBIENT + 3] = np.multiply(lighting.ambient_gradient, lighting.ambient)
    matrix[normal, FACING] = lighting.unit_direction
    matrix[uv, U : V + 1] = np.eye(2)
    return matrix


@kernel
def light_vertices(
    attributes: np.ndarray, bodies: Bodies, poses: np.ndarray, matrix: np.ndarray, shown: np.ndarray, lit: np.ndarray
) -> None:
    """Fills in the attributes of the spans that a camera shows. `lit` holds each body's spans that are up to date."""
    for body in range(len(shown)):
        span = shown[body]
        if span != NOT_SHOWN and not lit[body, span - bodies.levels[body, 0]]:
            lit[body, span - bodies.levels[body, 0]] = True
            _light_span(attributes, bodies.vertices, bodies.spans[span], poses[body], matrix)


@inline
def _light_span(
    attributes: np.ndarray, vertices: np.ndarray, span: np.ndarray, pose: np.ndarray, matrix: np.ndarray
) -> None:
    origin = _turned(matrix, 0, pose, 3) + load(matrix, 3 * WIDTH)
    by_position = _turned(matrix, 0, pose, 0), _turned(matrix, 0, pose, 1), _turned(matrix, 0, pose, 2)
    by_normal = _turned(matrix, 4, pose, 0), _turned(matrix, 4, pose, 1), _turned(matrix, 4, pose, 2)
    by_u, by_v = load(matrix, 7 * WIDTH), load(matrix, 8 * WIDTH)
    for index in range(span[0], span[1]):
        vertex = vertices[index]
        placed = origin + dot(by_position, _vector(vertex, 0)) + dot(by_normal, _vector(vertex, 3))
        store(attributes, index * WIDTH, placed + by_u * vertex[6] + by_v * vertex[7])


@inline
def _turned(matrix: np.ndarray, first_row: int, pose: np.ndarray, column: int) -> Lanes:
    """Three rows of the matrix, weighted by a column of a pose."""
    start = first_row * WIDTH
    rows = load(matrix, start), load(matrix, start + WIDTH), load(matrix, start + 2 * WIDTH)
    return dot(rows, (pose[0, column], pose[1, column], pose[2, column]))


@inline
def _vector(values: np.ndarray, first: int) -> Vector:
    return values[first], values[first + 1], values[first + 2]


@inline
def shade(
    shading: Shading, materials: Materials, triangle: np.ndarray, face: int, x: Lanes, y: Lanes, shows: Lanes
) -> Vector:
    """Linear red, green and blue, up to 1, at pixel centres. Only the lanes of `shows` count as reading the maps."""
    indices, constants = shading.faces[face], shading.constants
    corners = shading.attributes[indices[0]], shading.attributes[indices[1]], shading.attributes[indices[2]]
    weights, scale = _weights(triangle, x, y)
    position = _interpolate_vector(corners, POSITION, weights)
    direct = times(_vector(constants, DIRECT), _direct_share(shading, corners, weights, shows))
    ambient = _interpolate_vector(corners, AMBIENT, weights)
    if len(shading.contact_map) and _is_near_surface(corners, constants[SURFACE_HEIGHT]):
        height = position[2] - constants[SURFACE_HEIGHT]
        share, column, row = ambient_share(shading.contact_map, position[0], position[1], height)
        _note_reads(shading.reads[CONTACT_MAP], column, row, shows)
        ambient = times(ambient, share)
    albedo = _albedo(materials, indices[3], triangle, corners, weights, scale)
    highlight = sheen = floats(0)
    roughness = materials.finishes[indices[3], ROUGHNESS]
    if roughness < 1:
        highlight, sheen = _gloss(constants, position, _interpolate_vector(corners, NORMAL, weights), roughness)
    return (
        minimum(direct[0] * (albedo[0] + highlight) + ambient[0] * (albedo[0] + sheen), 1),
        minimum(direct[1] * (albedo[1] + highlight) + ambient[1] * (albedo[1] + sheen), 1),
        minimum(direct[2] * (albedo[2] + highlight) + ambient[2] * (albedo[2] + sheen), 1),
    )


@inline
def _weights(triangle: np.ndarray, x: Lanes, y: Lanes) -> tuple[Vector, Lanes]:
    """Perspective-correct weights of the corners, kept inside the triangle, and what turned its edges into them."""
    a = maximum(plane(triangle, 0, x, y), 1e-20)
    b = maximum(plane(triangle, 3, x, y), 1e-20)
    c = maximum(plane(triangle, 6, x, y), 1e-20)
    scale = 1 / (a + b + c)
    return (a * scale, b * scale, c * scale), scale


@inline
def _interpolate(corners: tuple[np.ndarray, ...], field: int, weights: Vector) -> Lanes:
    return weights[0] * corners[0][field] + weights[1] * corners[1][field] + weights[2] * corners[2][field]


@inline
def _interpolate_vector(corners: tuple[np.ndarray, ...], first: int, weights: Vector) -> Vector:
    x = _interpolate(corners, first, weights)
    y = _interpolate(corners, first + 1, weights)
    return x, y, _interpolate(corners, first + 2, weights)


@inline
def _direct_share(shading: Shading, corners: tuple[np.ndarray, ...], weights: Vector, shows: Lanes) -> Lanes:
    """The cosine to the main light, times the share of it that is not shadowed."""
    facing = maximum(_interpolate(corners, FACING, weights), 0)
    faces_light = shows & (facing > 0)
    if not len(shading.shadow_map) or not bits(faces_light):
        return facing
    x, y, height = _interpolate_vector(corners, ON_MAP, weights)
    share, column, row = lit_share(shading.shadow_map, x, y, height)
    _note_reads(shading.reads[SHADOW_MAP], column, row, faces_light)
    return facing * share


@inline
def _is_near_surface(corners: tuple[np.ndarray, ...], surface: float) -> bool:
    a, b, c = corners[0][POSITION + 2], corners[1][POSITION + 2], corners[2][POSITION + 2]
    return min(a, b, c) < surface + CEILING and max(a, b, c) > surface - SUNK


@inline
def _gloss(constants: np.ndarray, position: Vector, normal: Vector, roughness: float) -> tuple[Lanes, Lanes]:
    """The shares of the main light (GGX) and of the ambient light (Schlick) that are mirrored to the camera."""
    eye, light = _vector(constants, EYE), _vector(constants, TOWARDS_LIGHT)
    to_eye = eye[0] - position[0], eye[1] - position[1], eye[2] - position[2]
    to_eye = times(to_eye, 1 / sqrt(dot(to_eye, to_eye)))
    halfway = to_eye[0] + light[0], to_eye[1] + light[1], to_eye[2] + light[2]
    alignment, lengths = dot(normal, halfway), dot(normal, normal) * dot(halfway, halfway) + 1e-12
    width = max(roughness, np.float32(LEAST_ROUGHNESS)) ** 2
    peak = lengths * width / (lengths - alignment * alignment * (np.float32(1) - width * width))
    grazing = 1 - minimum(maximum(dot(normal, to_eye), 0), 1)
    squared = grazing * grazing
    fresnel = REFLECTANCE + GRAZING_REFLECTANCE * squared * squared * grazing
    return peak * peak * (REFLECTANCE / 4), fresnel * (np.float32(1) - roughness)


@inline
def _albedo(
    materials: Materials,
    material: int,
    triangle: np.ndarray,
    corners: tuple[np.ndarray, ...],
    weights: Vector,
    scale: Lanes,
) -> Vector:
    color, start = materials.finishes[material], materials.textures[material, 0]
    if start == NO_TEXTURE:
        return floats(color[0]), floats(color[1]), floats(color[2])
    u, v = _interpolate(corners, U, weights), _interpolate(corners, V, weights)
    footprint = maximum(_stride(triangle, 0, corners, u, v), _stride(triangle, 1, corners, u, v)) * scale * scale
    red, green, blue = times(sample(materials.texels, start, materials.textures[material, 1], u, v, footprint), 1 / 255)
    return decode(red) * color[0], decode(green) * color[1], decode(blue) * color[2]


@inline
def _stride(triangle: np.ndarray, axis: int, corners: tuple[np.ndarray, ...], u: Lanes, v: Lanes) -> Lanes:
    """How far one pixel along an axis moves in (u, v), times the sum of the edges, squared."""
    a, b, c = triangle[axis], triangle[3 + axis], triangle[6 + axis]
    du = (corners[0][U] - u) * a + (corners[1][U] - u) * b + (corners[2][U] - u) * c
    dv = (corners[0][V] - v) * a + (corners[1][V] - v) * b + (corners[2][V] - v) * c
    return du * du + dv * dv


@inline
def _note_reads(reads: np.ndarray, column: Lanes, row: Lanes, counted: Lanes) -> None:
    _lower(reads, 0, column, counted)
    _lower(reads, WIDTH, row, counted)
    _lower(reads, 2 * WIDTH, 0 - column, counted)
    _lower(reads, 3 * WIDTH, 0 - row, counted)


@inline
def _lower(reads: np.ndarray, start: int, values: Lanes, counted: Lanes) -> None:
    least = load(reads, start)
    store(reads, start, where(counted, minimum(least, values), least))


@inline
def forget_reads(shading: Shading) -> None:
    """Starts the record of the texels that shading reads."""
    for start in range(0, shading.reads.size, WIDTH):
        store(shading.reads, start, ints(NOWHERE))


@inline
def tiles_read(shading: Shading, which_map: int) -> tuple[int, int, int, int]:
    """The left, top, right and bottom tile of a map that has been read since `forget_reads`."""
    reads = shading.reads[which_map]
    left, top = smallest(load(reads, 0)), smallest(load(reads, WIDTH))
    right, bottom = -smallest(load(reads, 2 * WIDTH)), -smallest(load(reads, 3 * WIDTH))
    # A filter reaches up to two texels past the one that is noted.
    return left // TILE, top // TILE, (right + 2) // TILE, (bottom + 2) // TILE
