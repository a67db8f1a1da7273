"""Carries a mesh's colours over to its simplified form, whose triangles no longer follow the texture's seams."""

import math
from dataclasses import dataclass

import numpy as np

from hypersim.mesh.rays import ray_scene

_SIDE, _LEAST_CELL = 512, 4


@dataclass(frozen=True, eq=False)
class Paint:
    """For each vertex, coordinates into `texture` or, without one, a colour from 0 to 255."""

    values: np.ndarray
    texture: np.ndarray | None = None

    def colors(self, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(N, 3) at points given by their triangles' vertices (N, 3) and barycentric weights (N, 3)."""
        blended = np.einsum("nk,nkc->nc", weights, self.values[corners])
        if self.texture is None:
            return blended.round()
        size = self.texture.shape[1::-1]
        x, y = (np.floor(blended * size).astype(int) % size).T
        return self.texture[y, x]


def rebake(
    vertices: np.ndarray, faces: np.ndarray, paint: Paint, triangles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Texture coordinates (F, 3, 2) and a texture that give (F, 3, 3) triangles the colours of the nearest surface.

    Each triangle has a square cell of the texture. Neighbours on the surface are neighbours in the texture too,
    so that its smaller mipmaps mix the colours that a distant camera would.
    """
    bits = math.ceil(math.log2(len(triangles)) / 2)
    grid, cell = 2**bits, max(_SIDE >> bits, _LEAST_CELL)
    code = np.arange(grid * grid)
    column, row = (sum(((code >> (2 * b + odd) & 1) << b for b in range(bits)), code * 0) for odd in (0, 1))
    owner = _spatial_order(triangles.mean(axis=1))[code * len(triangles) // len(code)]

    steps = (np.arange(cell) - 0.5) / (cell - 2)
    s, t = (values.ravel() for values in np.meshgrid(steps.clip(0), steps.clip(0)))
    s, t = s / np.maximum(s + t, 1), t / np.maximum(s + t, 1)
    points = np.column_stack([1 - s - t, s, t]) @ triangles[owner]
    scene = ray_scene(vertices, faces)
    nearest = scene.compute_closest_points(points.reshape(-1, 3).astype(np.float32))
    uv = np.nan_to_num(nearest["primitive_uvs"].numpy())
    colors = paint.colors(faces[nearest["primitive_ids"].numpy()], np.column_stack([1 - uv.sum(axis=1), uv]))
    texture = np.zeros((grid, cell, grid, cell, 3), np.uint8)
    texture[row, :, column] = colors.reshape(-1, cell, cell, 3)

    own = np.unique(owner, return_index=True)[1]
    corners = np.column_stack([column[own], row[own]])[:, None] * cell + np.array(
        [(1, 1), (cell - 1, 1), (1, cell - 1)]
    )
    return corners / (grid * cell), texture.reshape(grid * cell, grid * cell, 3)


def _spatial_order(points: np.ndarray) -> np.ndarray:
    """The indices of points such that each half, quarter and so on is a compact cluster."""
    if len(points) <= 4:
        return np.arange(len(points))
    along = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    return np.concatenate([half[_spatial_order(points[half])] for half in np.array_split(along, 2)])
