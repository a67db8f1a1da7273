"""Meshes of simple solids, centred on their origin. Texture coordinates are in metres."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.mesh import Color, Mesh

GREY: Color = (0.8, 0.8, 0.8)


def box(size: ArrayLike, color: Color = GREY) -> Mesh:
    """A box with these side lengths."""
    half, axes = np.asarray(size, float) / 2, np.eye(3)
    vertices, normals, uv = [], [], []
    for axis, sign in itertools.product(range(3), (1, -1)):
        normal, u, v = sign * axes[axis], sign * axes[(axis + 1) % 3], axes[(axis + 2) % 3]
        for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1)):
            corner = (normal + a * u + b * v) * half
            vertices.append(corner)
            normals.append(normal)
            uv.append((corner @ u, corner @ v))
    faces = np.arange(0, 24, 4)[:, None] + (0, 1, 2, 0, 2, 3)
    return _mesh(vertices, faces, normals, uv, color)


def lathe(profile: Sequence[tuple[float, float]], color: Color = GREY, sides: int = 12, smooth: bool = False) -> Mesh:
    """A (radius, z) outline turned about z; it runs outwards along the bottom, then up. `smooth` rounds its joins."""
    points = np.asarray(profile, float)
    outward = np.diff(points, axis=0)[:, ::-1] * (1, -1)
    lengths = np.linalg.norm(outward, axis=1)
    outward /= lengths[:, None]
    arc = np.r_[0, np.cumsum(lengths)]
    if smooth:
        rings, starts = np.arange(len(points)), np.arange(len(outward))
        slopes = np.r_[outward[:1], outward] + np.r_[outward, outward[-1:]]
        slopes[points[:, 0] == 0, 0] = 0
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
    else:
        rings, starts = np.arange(1, 2 * len(points) - 1) // 2, 2 * np.arange(len(outward))
        slopes = np.repeat(outward, 2, axis=0)
    angle = np.linspace(0, 2 * np.pi, sides + 1)

    def turned(outline: np.ndarray) -> np.ndarray:
        radius, z = outline[:, :1], outline[:, 1:]
        return np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), axis=-1)

    faces = []
    for start in starts:
        low = start * (sides + 1) + np.arange(sides)
        high = low + sides + 1
        if points[rings[start], 0] > 0:
            faces.append(np.stack([low, low + 1, high + 1], axis=1))
        if points[rings[start + 1], 0] > 0:
            faces.append(np.stack([low, high + 1, high], axis=1))
    uv = np.stack(np.broadcast_arrays(angle * points[:, 0].max(), -arc[rings, None]), axis=-1)
    return _mesh(turned(points[rings]), np.concatenate(faces), turned(slopes), uv, color)


def cylinder(radius: float, length: float, color: Color = GREY, sides: int = 12) -> Mesh:
    """A cylinder along z."""
    return lathe([(0, -length / 2), (radius, -length / 2), (radius, length / 2), (0, length / 2)], color, sides)


def sphere(radius: float, color: Color = GREY, sides: int = 12) -> Mesh:
    """A sphere."""
    angles = np.linspace(0, np.pi, sides // 2 + 1)
    return lathe([(round(radius * np.sin(a), 12), -radius * np.cos(a)) for a in angles], color, sides, smooth=True)


def _mesh(vertices: ArrayLike, faces: ArrayLike, normals: ArrayLike, uv: ArrayLike, color: Color) -> Mesh:
    return Mesh(
        np.asarray(vertices, np.float32).reshape(-1, 3),
        np.asarray(faces, np.int32).reshape(-1, 3),
        np.asarray(normals, np.float32).reshape(-1, 3),
        color,
        np.asarray(uv, np.float32).reshape(-1, 2),
    )
