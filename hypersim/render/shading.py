"""The linear light that a face sends to the camera: diffuse light from the main light and all around, and gloss."""

from typing import NamedTuple

import numpy as np

from hypersim.render.attributes import (
    AMBIENT,
    FACING,
    NORMAL,
    ON_MAP,
    POSITION,
    Corners,
    U,
    V,
    interpolate,
    interpolate_vector,
    vector_at,
)
from hypersim.render.blocks import plane
from hypersim.render.contact import CEILING, SUNK, ambient_share
from hypersim.render.mipmaps import SHARPNESS, sample
from hypersim.render.packing import MATERIAL, NO_TEXTURE, ROUGHNESS, Bodies, Materials
from hypersim.render.reads import note_reads
from hypersim.render.scene import Lighting
from hypersim.render.shadows import lit_share
from hypersim.render.soft_shadows import FADE_TO, shear, unshadowed_share
from hypersim.render.srgb import decode
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    Vector,
    add,
    aligned,
    bits,
    dot,
    floats,
    inline,
    maximum,
    minimum,
    multiply,
    times,
)
from hypersim.simd.math import sqrt

DIRECT, TOWARDS_LIGHT, EYE, SURFACE_HEIGHT, SHEAR = 0, 3, 6, 9, 10
"""Where each of a frame's constants starts."""
SHADOW_MAP, CONTACT_MAP, SOFT_MAP = 0, 1, 2
LIT, SHADOWED, PARTLY_LIT = 1, 0, -1
"""What is known of the sharp shadows on a face within a tile."""
REFLECTANCE = 0.04
"""The share of the light that plastic or paint mirrors, seen head on."""
GRAZING_REFLECTANCE = 0.25
"""How much more of the ambient light it mirrors edge on. It is far from all, since what is mirrored is often near."""
LEAST_ROUGHNESS = 0.25
"""A smaller highlight would flicker from pixel to pixel."""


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
    """A `BlurredMap.blurred`. It is empty without contact shadows."""
    soft_map: np.ndarray
    """The same for soft shadows."""
    reads: np.ndarray
    """(3, 4, 16) int32: a record of `render.reads` for each of the three maps."""


def blank_shading(
    bodies: Bodies, lighting: Lighting, shadow_map: np.ndarray, contact_map: np.ndarray, soft_map: np.ndarray
) -> Shading:
    """The shading of a scene whose vertices are still to be lit, and whose camera is still to be set."""
    eye, surface = (0, 0, 0), lighting.surface_height or 0
    constants = np.array([*lighting.color, *lighting.unit_direction, *eye, surface, *shear(lighting)], np.float32)
    attributes, reads = aligned(len(bodies.vertices), WIDTH), aligned(3, 4, WIDTH, dtype=np.int32)
    return Shading(bodies.faces, attributes, constants, shadow_map, contact_map, soft_map, reads)


@inline
def shade(
    shading: Shading,
    materials: Materials,
    triangle: np.ndarray,
    face: int,
    centres: tuple[Lanes, Lanes],
    shows: Lanes,
    shadow: int,
) -> Vector:
    """Linear red, green and blue, up to 1, at pixel centres. Only the lanes of `shows` count as reading the maps."""
    corners, material = corners_of(shading, face), shading.faces[face, MATERIAL]
    weights, scale = corner_weights(triangle, centres[0], centres[1])
    direct = floats(0) if shadow == SHADOWED else maximum(interpolate(corners, FACING, weights), 0)
    faces_light = shows & (direct > 0)
    if bits(faces_light):
        direct *= soft_share_at(shading, corners, weights, faces_light)
        if shadow == PARTLY_LIT and has_sharp_shadows(shading, materials, material):
            direct *= _sharp_share_at(shading, corners, weights, faces_light)
    ambient = ambient_share_at(shading, corners, weights, shows)
    diffuse, mirrored = reflected(shading, corners, weights, materials.finishes[material], direct, ambient)
    if materials.textures[material, 0] != NO_TEXTURE:
        diffuse = textured(diffuse, materials, material, triangle, corners, weights, scale)
    return clipped(add(diffuse, mirrored))


@inline
def corners_of(shading: Shading, face: int) -> Corners:
    """The attributes of a face's vertices."""
    indices = shading.faces[face]
    return shading.attributes[indices[0]], shading.attributes[indices[1]], shading.attributes[indices[2]]


@inline
def clipped(light: Vector) -> Vector:
    """Light as the camera records it: no brighter than white."""
    return minimum(light[0], 1), minimum(light[1], 1), minimum(light[2], 1)


@inline
def reflected(
    shading: Shading, corners: Corners, weights: Vector, finish: np.ndarray, direct_share: Lanes, ambient_share: Lanes
) -> tuple[Vector, Vector]:
    """The light that a material scatters, before its texture, and the light that it mirrors to the camera."""
    direct = times(vector_at(shading.constants, DIRECT), direct_share)
    ambient = times(interpolate_vector(corners, AMBIENT, weights), ambient_share)
    diffuse = multiply(add(direct, ambient), vector_at(finish, 0))
    if finish[ROUGHNESS] >= 1:
        return diffuse, (floats(0), floats(0), floats(0))
    position, normal = interpolate_vector(corners, POSITION, weights), interpolate_vector(corners, NORMAL, weights)
    highlight, sheen = _gloss(shading.constants, position, normal, finish[ROUGHNESS])
    return diffuse, add(times(direct, highlight), times(ambient, sheen))


@inline
def ambient_share_at(shading: Shading, corners: Corners, weights: Vector, shows: Lanes) -> Lanes:
    """The share of the ambient light that contact shadows leave."""
    surface = shading.constants[SURFACE_HEIGHT]
    if not has_contact_shadows(shading, corners):
        return floats(1)
    x, y, z = interpolate_vector(corners, POSITION, weights)
    share, column, row = ambient_share(shading.contact_map, x, y, z - surface)
    note_reads(shading.reads[CONTACT_MAP], column, row, shows)
    return share


@inline
def corner_weights(triangle: np.ndarray, x: Lanes, y: Lanes) -> tuple[Vector, Lanes]:
    """Perspective-correct weights of the corners, kept inside the triangle, and what turned its edges into them."""
    a = maximum(plane(triangle, 0, x, y), 1e-20)
    b = maximum(plane(triangle, 3, x, y), 1e-20)
    c = maximum(plane(triangle, 6, x, y), 1e-20)
    scale = 1 / (a + b + c)
    return (a * scale, b * scale, c * scale), scale


@inline
def _sharp_share_at(shading: Shading, corners: Corners, weights: Vector, shows: Lanes) -> Lanes:
    x, y, height = interpolate_vector(corners, ON_MAP, weights)
    share, column, row = lit_share(shading.shadow_map, x, y, height)
    note_reads(shading.reads[SHADOW_MAP], column, row, shows)
    return share


@inline
def soft_share_at(shading: Shading, corners: Corners, weights: Vector, shows: Lanes) -> Lanes:
    """The share of the main light that soft shadows leave."""
    constants = shading.constants
    lowest = min(corners[0][POSITION + 2], corners[1][POSITION + 2], corners[2][POSITION + 2])
    if not len(shading.soft_map) or lowest > constants[SURFACE_HEIGHT] + FADE_TO:
        return floats(1)
    x, y, z = interpolate_vector(corners, POSITION, weights)
    height = z - constants[SURFACE_HEIGHT]
    x, y = x + height * constants[SHEAR], y + height * constants[SHEAR + 1]
    share, column, row = unshadowed_share(shading.soft_map, x, y, height)
    note_reads(shading.reads[SOFT_MAP], column, row, shows)
    return share


@inline
def has_sharp_shadows(shading: Shading, materials: Materials, material: int) -> bool:
    """Whether a mesh receives any."""
    is_soft = len(shading.soft_map) > 0 and materials.is_soft[material]
    return len(shading.shadow_map) > 0 and not is_soft


@inline
def has_contact_shadows(shading: Shading, corners: Corners) -> bool:
    """Whether a face is near enough to the work surface to receive any."""
    a, b, c = corners[0][POSITION + 2], corners[1][POSITION + 2], corners[2][POSITION + 2]
    surface = shading.constants[SURFACE_HEIGHT]
    return len(shading.contact_map) > 0 and min(a, b, c) < surface + CEILING and max(a, b, c) > surface - SUNK


@inline
def _gloss(constants: np.ndarray, position: Vector, normal: Vector, roughness: float) -> tuple[Lanes, Lanes]:
    """The shares of the main light (GGX) and of the ambient light (Schlick) that are mirrored to the camera."""
    eye, light = vector_at(constants, EYE), vector_at(constants, TOWARDS_LIGHT)
    to_eye = eye[0] - position[0], eye[1] - position[1], eye[2] - position[2]
    to_eye = times(to_eye, 1 / sqrt(dot(to_eye, to_eye)))
    halfway = to_eye[0] + light[0], to_eye[1] + light[1], to_eye[2] + light[2]
    alignment, lengths = dot(normal, halfway), dot(normal, normal) * dot(halfway, halfway) + 1e-12
    width = np.float32(max(roughness, LEAST_ROUGHNESS) ** 2)
    peak = lengths * width / (lengths - alignment * alignment * (np.float32(1) - width * width))
    grazing = 1 - minimum(maximum(dot(normal, to_eye), 0), 1)
    squared = grazing * grazing
    fresnel = REFLECTANCE + GRAZING_REFLECTANCE * squared * squared * grazing
    return peak * peak * (REFLECTANCE / 4), fresnel * (np.float32(1) - roughness)


@inline
def textured(
    light: Vector,
    materials: Materials,
    material: int,
    triangle: np.ndarray,
    corners: Corners,
    weights: Vector,
    scale: Lanes,
) -> Vector:
    """Linear light times a material's texture. `scale` is what `corner_weights` gives."""
    u, v = interpolate(corners, U, weights), interpolate(corners, V, weights)
    footprint = (_stride(triangle, 0, corners, u, v) + _stride(triangle, 1, corners, u, v)) * scale * scale * SHARPNESS
    start, log2_side = materials.textures[material, 0], materials.textures[material, 1]
    red, green, blue = times(sample(materials.texels, start, log2_side, u, v, footprint), 1 / 255)
    return multiply(light, (decode(red), decode(green), decode(blue)))


@inline
def _stride(triangle: np.ndarray, axis: int, corners: Corners, u: Lanes, v: Lanes) -> Lanes:
    """How far one pixel along an axis moves in (u, v), times the sum of the edges, squared."""
    a, b, c = triangle[axis], triangle[3 + axis], triangle[6 + axis]
    du = (corners[0][U] - u) * a + (corners[1][U] - u) * b + (corners[2][U] - u) * c
    dv = (corners[0][V] - v) * a + (corners[1][V] - v) * b + (corners[2][V] - v) * c
    return du * du + dv * dv
