"""The light that leaves a surface towards a camera: matte and gloss, under ceiling lamps and bounced light.

A sample is one float32 row, with the columns below. Each lamp's light is kept apart, so that a shadow can remove it.
"""

import math
from typing import NamedTuple

import numpy as np

from hypersim.simd.cache import njit
from hypersim.simd.lanes import Vector, dot, times
from hypersim.standin.surfaces import LEVELS, Surfaces

DEPTH = 0
"""The distance along the ray, in directions; infinite where it hit nothing."""
PATCH = 1
"""A number that differs between meshes, and between faces of one mesh that meet at a crease."""
POINT = 2
"""Three columns: just above the surface, where shadow rays end."""
LIGHT = 5
"""Linear RGB: three columns of bounced light, then three for each lamp."""

GLOSS = 0.05
_LIFT = 3e-4
_LINEAR = (np.arange(1024, dtype=np.float32) / 1023) ** np.float32(2.2)
_inline = njit(inline="always", fastmath={"contract", "arcp"}, error_model="numpy")
_kernel = njit(cache=True, nogil=True, fastmath={"contract", "arcp"}, error_model="numpy")


class Lights(NamedTuple):
    """float32, in the units of `room.LAMP_COLORS` and `room.AMBIENT`."""

    lamps: np.ndarray
    colors: np.ndarray
    ambient: np.ndarray


@_inline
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
    """Samples, with no shadows yet, of `Triangles.cast` hits. A pixel is `spread` metres wide at depth 1."""
    (depths, faces, weights), (lamps, colors, ambient) = hits, lights
    _, normals, uv, density, meshes, bodies, tints, levels, texels = surfaces
    samples = np.zeros((len(rays), LIGHT + 3 + 3 * len(lamps)), np.float32)
    for i in range(len(rays)):
        depth = samples[i, DEPTH] = depths[i]
        if depth > 1e9:
            continue
        face, u, v = faces[i], weights[i, 0], weights[i, 1]
        mesh, ray = meshes[face], (rays[i, 3], rays[i, 4], rays[i, 5])
        body = bodies[mesh]
        local = _blend(normals, face, 0, u, v), _blend(normals, face, 1, u, v), _blend(normals, face, 2, u, v)
        normal = (
            dot((poses[body, 0, 0], poses[body, 0, 1], poses[body, 0, 2]), local),
            dot((poses[body, 1, 0], poses[body, 1, 1], poses[body, 1, 2]), local),
            dot((poses[body, 2, 0], poses[body, 2, 1], poses[body, 2, 2]), local),
        )
        eye = times(ray, -1 / math.sqrt(dot(ray, ray)))
        normal = times(normal, math.copysign(1.0, dot(normal, eye)) / math.sqrt(dot(normal, normal) + 1e-12))
        facing = dot(normal, eye)
        point = rays[i, 0] + depth * ray[0], rays[i, 1] + depth * ray[1], rays[i, 2] + depth * ray[2]
        samples[i, PATCH] = mesh * 64 + dot(normal, (3.0, 5.0, 9.0))

        footprint, level = depth * spread * density[face] / math.sqrt(max(facing, 0.1)), 0
        while footprint > 1.4 and level < LEVELS - 1:
            footprint, level = footprint / 2, level + 1
        start, width, height = levels[mesh, level, 0], levels[mesh, level, 1], levels[mesh, level, 2]
        left, right, across = _neighbours(_blend(uv, face, 0, u, v), width)
        top, bottom, down = _neighbours(_blend(uv, face, 1, u, v), height)
        top, bottom = start + top * width, start + bottom * width
        for c in range(3):
            upper = (1 - across) * texels[top + left, c] + across * texels[top + right, c]
            lower = (1 - across) * texels[bottom + left, c] + across * texels[bottom + right, c]
            srgb = (upper + down * (lower - upper)) * tints[mesh, c]
            samples[i, LIGHT + c] = _LINEAR[min(int(srgb * (1023 / 255)), 1023)]

        for k in range(len(lamps)):
            towards = lamps[k, 0] - point[0], lamps[k, 1] - point[1], lamps[k, 2] - point[2]
            matte, gloss = _lamp(towards, normal, eye, facing)
            for c in range(3):
                samples[i, LIGHT + 3 + 3 * k + c] = colors[k, c] * (samples[i, LIGHT + c] * matte + gloss)
        for c in range(3):
            samples[i, LIGHT + c] *= ambient[0, c] + (ambient[1, c] - ambient[0, c]) * (normal[2] + 1) / 2
            samples[i, POINT + c] = point[c] + _LIFT * normal[c]
    return samples


@_inline
def _neighbours(coordinate: float, size: int) -> tuple[int, int, float]:
    """The two texels around a coordinate of a repeating texture, and the second's weight."""
    position = (coordinate - math.floor(coordinate)) * size + 0.5
    second = int(position)
    return (second if second > 0 else size) - 1, second if second < size else 0, position - second


@_inline
def _lamp(towards: Vector, normal: Vector, eye: Vector, facing: float) -> tuple[float, float]:
    """Lambert's and Phong's terms, for a lamp that shines mostly downwards."""
    squared = dot(towards, towards)
    towards = times(towards, 1 / math.sqrt(squared))
    cosine = max(dot(normal, towards), 0.0)
    matte = cosine * max(0.3 + 0.7 * towards[2], 0.0) / (squared + 0.1)
    mirrored = max(2 * cosine * facing - dot(towards, eye), 0.0)
    return matte, matte * GLOSS * mirrored**16


@_kernel
def fan(pose: np.ndarray, directions: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The rays from a sensor at `pose` along some of its own directions."""
    rays = np.empty((len(indices), 6), np.float32)
    for i, index in enumerate(indices):
        direction = directions[index, 0], directions[index, 1], directions[index, 2]
        for c in range(3):
            rays[i, c], rays[i, 3 + c] = pose[c, 3], dot((pose[c, 0], pose[c, 1], pose[c, 2]), direction)
    return rays
