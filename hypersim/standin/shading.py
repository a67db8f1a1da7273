"""The light that leaves a surface towards a camera: matte and gloss, under ceiling lamps and bounced light.

Samples are float32, with the rows below. Each lamp's light is kept apart, so that a shadow can remove it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hypersim.simd.cache import njit
from hypersim.simd.lanes import Vector, dot, inline, times
from hypersim.standin.surfaces import LEVELS, Surfaces

DEPTH = 0
"""The distance along the ray, in directions; infinite where it hit nothing."""
PATCH = 1
"""A number that differs between meshes, and between faces of one mesh that meet at a crease."""
POINT = 2
"""Three rows: just above the surface, where shadow rays end."""
LIGHT = 5
"""Linear RGB: three rows of bounced light, then three for each lamp."""

GLOSS = np.float32(0.05)
SIDEWAYS = np.float32(0.3)
"""A lamp's strength sideways, as a share of that downwards."""
LAMP_AREA = np.float32(0.1)
"""It is added to the squared distance from a lamp, which is not a point."""
_LIFT = np.float32(3e-4)
_FARTHEST = 1e9
_SHARPEST, _GRAZING = np.float32(1.4), np.float32(0.1)
"""A texture's next level is used beyond so many texels a pixel, and no surface counts as more slanted than this."""
_CREASE_WEIGHTS = np.array([3, 5, 9], np.float32)
_ZERO, _TINY, _HALF, _ONE = np.float32(0), np.float32(1e-12), np.float32(0.5), np.float32(1)
_LINEAR = (np.arange(1024, dtype=np.float32) / 1023) ** np.float32(2.2)
_kernel = njit(cache=True, nogil=True, fastmath={"contract", "arcp"}, error_model="numpy")


class Lights(NamedTuple):
    """float32, in the units of `room.LAMP_COLORS` and `room.AMBIENT`."""

    lamps: np.ndarray
    colors: np.ndarray
    ambient: np.ndarray


@inline
def _blend(values: np.ndarray, face: int, axis: int, u: float, v: float) -> float:
    first = values[face, 0, axis]
    return first + u * (values[face, 1, axis] - first) + v * (values[face, 2, axis] - first)


@_kernel
def shade(
    surfaces: Surfaces,
    poses: np.ndarray,
    lights: Lights,
    rays: np.ndarray,
    hits: tuple[np.ndarray, np.ndarray, np.ndarray],
    spread: float,
) -> np.ndarray:
    """(rows, N) samples, with no shadows yet, of `RayCaster.cast` hits. A pixel is `spread` metres wide at depth 1.

    The work is done in passes, so that those which look nothing up can use vector instructions.
    """
    (depths, faces, weights), (lamps, colors, ambient) = hits, lights
    samples = np.zeros((LIGHT + 3 + 3 * len(lamps), len(rays)), np.float32)
    directions = np.zeros((6, len(rays)), np.float32)
    _look_up_normals(surfaces, poses, rays, hits, samples, directions)
    facing = _turn_to_the_eye(directions)
    _look_up_colors(surfaces, depths, faces, weights, facing, np.float32(spread), samples)
    for lamp in range(len(lamps)):
        _add_lamp(lamps, colors, lamp, directions, facing, samples)
    for c in range(3):
        below, above = ambient[0, c], ambient[1, c]
        for i in range(len(rays)):
            samples[LIGHT + c, i] *= below + (above - below) * (directions[2, i] + _ONE) * _HALF
        for i in range(len(rays)):
            samples[POINT + c, i] += _LIFT * directions[c, i]
            samples[PATCH, i] += _CREASE_WEIGHTS[c] * directions[c, i]
    return samples


@inline
def _look_up_normals(
    surfaces: Surfaces, poses: np.ndarray, rays: np.ndarray, hits: tuple, samples: np.ndarray, directions: np.ndarray
) -> None:
    """Fills in where each sample is, and `directions` with its normal and then its ray."""
    depths, faces, weights = hits
    for i in range(len(rays)):
        samples[DEPTH, i] = depths[i]
        if depths[i] > _FARTHEST:
            directions[5, i] = 1
            continue
        face, u, v = faces[i], weights[i, 0], weights[i, 1]
        mesh = np.uint32(surfaces.mesh[face])
        body = np.uint32(surfaces.body[mesh])
        normals = surfaces.normals
        local = _blend(normals, face, 0, u, v), _blend(normals, face, 1, u, v), _blend(normals, face, 2, u, v)
        samples[PATCH, i] = mesh * 64
        for c in range(3):
            directions[c, i] = dot((poses[body, c, 0], poses[body, c, 1], poses[body, c, 2]), local)
            directions[3 + c, i] = rays[i, 3 + c]
            samples[POINT + c, i] = rays[i, c] + depths[i] * rays[i, 3 + c]


@_kernel
def _turn_to_the_eye(directions: np.ndarray) -> np.ndarray:
    """Makes them unit normals on the side that is seen, and unit directions to the eye. Returns their cosines."""
    facing = np.empty(directions.shape[1], np.float32)
    for i in range(len(facing)):
        normal, ray = _vector(directions, 0, i), _vector(directions, 3, i)
        eye = times(ray, -_ONE / math.sqrt(dot(ray, ray)))
        normal = times(normal, math.copysign(_ONE, dot(normal, eye)) / math.sqrt(dot(normal, normal) + _TINY))
        directions[0, i], directions[1, i], directions[2, i] = normal
        directions[3, i], directions[4, i], directions[5, i] = eye
        facing[i] = dot(normal, eye)
    return facing


@inline
def _look_up_colors(
    surfaces: Surfaces,
    depths: np.ndarray,
    faces: np.ndarray,
    weights: np.ndarray,
    facing: np.ndarray,
    spread: float,
    samples: np.ndarray,
) -> None:
    """Writes each sample's linear colour where its bounced light will be."""
    levels, texels = surfaces.levels, surfaces.texels
    for i in range(len(depths)):
        if depths[i] > _FARTHEST:
            continue
        face, u, v = faces[i], weights[i, 0], weights[i, 1]
        mesh = np.uint32(surfaces.mesh[face])
        texels_a_pixel = depths[i] * spread * surfaces.density[face]
        squared, limit, level = texels_a_pixel * texels_a_pixel, _SHARPEST * _SHARPEST * max(facing[i], _GRAZING), 0
        while squared > limit and level < LEVELS - 1:
            limit, level = limit * np.float32(4), level + 1
        start, width, height = levels[mesh, level, 0], levels[mesh, level, 1], levels[mesh, level, 2]
        left, right, across = _neighbours(_blend(surfaces.uv, face, 0, u, v), width)
        top, bottom, down = _neighbours(_blend(surfaces.uv, face, 1, u, v), height)
        top, bottom = start + top * width, start + bottom * width
        for c in range(3):
            upper = between(texels[np.uint32(top + left), c], texels[np.uint32(top + right), c], across)
            lower = between(texels[np.uint32(bottom + left), c], texels[np.uint32(bottom + right), c], across)
            srgb = between(upper, lower, down) * surfaces.color[mesh, c]
            samples[LIGHT + c, i] = _LINEAR[np.uint32(min(srgb * np.float32(1023 / 255), np.float32(1023)))]


@inline
def _neighbours(coordinate: float, size: int) -> tuple[Any, Any, float]:
    """The two texels around a coordinate of a repeating texture, and the second's weight."""
    position = (coordinate - np.floor(coordinate)) * np.float32(size) + _HALF
    second = np.int32(position)
    return (second if second > 0 else size) - 1, second if second < size else 0, position - np.float32(second)


@inline
def between(first: float, second: float, share: float) -> Any:
    """A linear blend, in float32."""
    return np.float32(first) + share * (np.float32(second) - np.float32(first))


@_kernel
def _add_lamp(
    lamps: np.ndarray, colors: np.ndarray, lamp: int, directions: np.ndarray, facing: np.ndarray, samples: np.ndarray
) -> None:
    """Lambert's and Phong's terms, for a lamp that shines mostly downwards."""
    x, y, z = lamps[lamp, 0], lamps[lamp, 1], lamps[lamp, 2]
    matte, gloss = np.empty_like(facing), np.empty_like(facing)
    for i in range(len(facing)):
        towards = x - samples[POINT, i], y - samples[POINT + 1, i], z - samples[POINT + 2, i]
        squared = dot(towards, towards)
        towards = times(towards, _ONE / math.sqrt(squared))
        cosine = max(dot(_vector(directions, 0, i), towards), _ZERO)
        matte[i] = cosine * max(SIDEWAYS + (_ONE - SIDEWAYS) * towards[2], _ZERO) / (squared + LAMP_AREA)
        mirrored = max((cosine + cosine) * facing[i] - dot(towards, _vector(directions, 3, i)), _ZERO)
        for _ in range(4):
            mirrored *= mirrored
        gloss[i] = matte[i] * GLOSS * mirrored
    for c in range(3):
        color, albedo, lit = colors[lamp, c], samples[LIGHT + c], samples[LIGHT + 3 + 3 * lamp + c]
        for i in range(len(facing)):
            lit[i] = color * (albedo[i] * matte[i] + gloss[i])


@inline
def _vector(rows: np.ndarray, first: int, i: int) -> Vector:
    return rows[first, i], rows[first + 1, i], rows[first + 2, i]


@_kernel
def fan(pose: np.ndarray, directions: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The rays from a sensor at `pose` along some of its own directions."""
    rays = np.empty((len(indices), 6), np.float32)
    for i, index in enumerate(indices):
        direction = directions[index, 0], directions[index, 1], directions[index, 2]
        for c in range(3):
            rays[i, c], rays[i, 3 + c] = pose[c, 3], dot((pose[c, 0], pose[c, 1], pose[c, 2]), direction)
    return rays
