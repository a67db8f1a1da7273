"""Meshes as the flat arrays that ray casting and shading read."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import open3d as o3d

from hypersim.geometry.mesh import Mesh

LEVELS = 8
_LARGEST = 512
_BLANK = np.full((1, 1, 3), 255, np.uint8)


class Surfaces(NamedTuple):
    """F triangles of M meshes."""

    corners: np.ndarray
    """(F, 3, 3) float32."""
    normals: np.ndarray
    """(F, 3, 3) float32."""
    uv: np.ndarray
    """(F, 3, 2) float32."""
    density: np.ndarray
    """(F,) float32 texels a metre at the finest level."""
    mesh: np.ndarray
    """(F,) int32."""
    body: np.ndarray
    """(M,) int32."""
    color: np.ndarray
    """(M, 3) float32 sRGB."""
    levels: np.ndarray
    """(M, LEVELS, 3) int32: where each mipmap starts in `texels`, its width and its height."""
    texels: np.ndarray
    """(T, 3) uint8."""


def flatten(bodies: Sequence[Sequence[Mesh]]) -> Surfaces:
    """The meshes of each body in turn; there must be at least one."""
    meshes = [mesh for body in bodies for mesh in body]
    owner = np.repeat(np.arange(len(meshes), dtype=np.int32), [len(mesh.faces) for mesh in meshes])
    corners = np.concatenate([mesh.vertices[mesh.faces] for mesh in meshes], dtype=np.float32)
    uv = np.concatenate([(m.vertices[:, :2] if m.uv is None else m.uv)[m.faces] for m in meshes], dtype=np.float32)
    levels, texels = _atlas([_BLANK if mesh.texture is None else mesh.texture for mesh in meshes])
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    texel_area = np.abs(np.linalg.det(uv[:, 1:] - uv[:, :1])) * levels[owner, 0, 1] * levels[owner, 0, 2]
    return Surfaces(
        corners,
        np.concatenate([mesh.normals[mesh.faces] for mesh in meshes], dtype=np.float32),
        uv,
        np.sqrt(texel_area / np.maximum(area, 1e-12)).astype(np.float32),
        owner,
        np.repeat(np.arange(len(bodies), dtype=np.int32), [len(body) for body in bodies]),
        np.array([mesh.color for mesh in meshes], np.float32),
        levels,
        texels,
    )


def joined(first: Surfaces, second: Surfaces, bodies: int) -> Surfaces:
    """The meshes of both, where the first has so many bodies."""
    levels = second.levels + np.array([len(first.texels), 0, 0], np.int32)
    second = second._replace(mesh=second.mesh + len(first.body), body=second.body + bodies, levels=levels)
    return Surfaces(*(np.concatenate(pair) for pair in zip(first, second, strict=True)))


class RayCaster:
    """Open3D's ray caster, on one thread. A ray is an origin and a direction, six float32 in all."""

    def __init__(self, corners: np.ndarray) -> None:
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        faces = np.arange(3 * len(corners), dtype=np.uint32).reshape(-1, 3)
        self._scene.add_triangles(_tensor(corners.reshape(-1, 3).astype(np.float32)), _tensor(faces))

    def cast(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each ray's first hit: its distance in directions (infinite for none), triangle and barycentric (u, v)."""
        hits = self._scene.cast_rays(_tensor(rays), nthreads=1)
        return hits["t_hit"].numpy(), hits["primitive_ids"].numpy(), hits["primitive_uvs"].numpy()

    def blocked(self, rays: np.ndarray) -> np.ndarray:
        """Whether anything lies between each origin and origin + direction."""
        return self._scene.test_occlusions(_tensor(rays), 0.0, 1.0, nthreads=1).numpy()

    def distance(self, points: np.ndarray) -> np.ndarray:
        """From each of (N, 3) points to the nearest triangle."""
        return self._scene.compute_distance(_tensor(points.astype(np.float32)), nthreads=1).numpy()


def _tensor(array: np.ndarray) -> o3d.core.Tensor:
    return o3d.core.Tensor.from_numpy(np.ascontiguousarray(array))


def _atlas(textures: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    tables, texels, start = {}, [], 0
    for key, image in {id(texture): texture for texture in textures}.items():
        width, height, rows = min(image.shape[1], _LARGEST), min(image.shape[0], _LARGEST), []
        for _ in range(LEVELS):
            image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
            rows.append((start, width, height))
            texels.append(image.reshape(-1, 3))
            start, width, height = start + width * height, max(width // 2, 1), max(height // 2, 1)
        tables[key] = rows
    return np.array([tables[id(texture)] for texture in textures], np.int32), np.concatenate(texels)
