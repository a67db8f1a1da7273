"""Carries a part's colours and smooth shading over to its simplified forms, whose triangles lie elsewhere."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hypersim.geometry.mesh import Mesh, as_color
from hypersim.geometry.mesh_files import MeshPart
from hypersim.mesh.normals import corner_normals, face_normals, unit
from hypersim.mesh.rays import ray_scene

MAX_TEXTURE = 1024
"""A file's texture is shrunk to this many texels a side."""
_ATLAS_SIDE = 512
_LEAST_CELL, _LARGEST_CELL = 4, 16
"""Texels a side of one triangle's cell in an atlas."""
_PLAIN = 4
"""A part whose texture varies by no more than this many grey levels is given one plain colour."""
_INSET = 0.15
"""A corner takes its normal from this far towards its triangle's centre, which is on its own side of a crease."""
_LEAST_AGREEMENT = 0.7
"""An original normal is not taken if its cosine to the simplified face is less: it belongs to some small detail."""
_BLUR_AS_ERROR = 0.25
"""An atlas blurs the texture, which counts as an error of this share of its texel."""
_ERROR_PERCENTILE, _ERROR_SAMPLES = 95, 2000


class OriginalSurface:
    """One material's triangles as the file holds them."""

    def __init__(self, part: MeshPart) -> None:
        self._part, self._triangles = part, part.vertices[part.faces]
        self._scene = ray_scene(part.vertices, part.faces)
        self._texture = None
        if part.texture is not None and part.uv is not None:
            image = part.texture.convert("RGB")
            image.thumbnail((MAX_TEXTURE, MAX_TEXTURE))
            self._texture = np.array(image)
        self._normals = corner_normals(self._triangles)
        self._areas = np.linalg.norm(face_normals(self._triangles), axis=1) / 2
        self._is_painted = self._texture is not None or part.vertex_colors is not None
        faces, weights = self._visible_points()
        self._samples = _blended(self._triangles[faces], weights)
        if self._is_painted and np.ptp(colors := self._colors(faces, weights), axis=0).max() <= _PLAIN:
            self._part = replace(part, color=as_color(colors.mean(axis=0) / 255 * part.color))
            self._is_painted = False

    def mesh(self) -> Mesh:
        """The part with all its triangles."""
        if not self._is_painted:
            return self._mesh(self._triangles, self._normals)
        if self._texture is None or self._part.uv is None:
            return self._mesh(self._triangles, self._normals, *self._atlas(self._triangles))
        return self._mesh(self._triangles, self._normals, self._part.uv[self._part.faces], self._texture)

    def simplified(self, vertices: np.ndarray, faces: np.ndarray) -> Mesh:
        """Other triangles, shaded and coloured as the nearest original surface is, with their `error` measured."""
        triangles = vertices[faces]
        if not len(triangles):
            nothing = np.zeros((0, 3), np.float32)
            # A part that has vanished is missed by about its own width.
            return Mesh(nothing, np.zeros((0, 3), np.int32), nothing, error=self._width())
        error = self._distance(vertices, faces)
        normals = corner_normals(triangles, self._normals_near(triangles))
        if not self._is_painted:
            return replace(self._mesh(triangles, normals), error=error)
        uv, atlas = self._atlas(triangles)
        texels_an_edge = (uv[0, 1, 0] - uv[0, 0, 0]) * len(atlas)
        texel = math.sqrt(2 * self._areas.sum() / len(triangles)) / texels_an_edge
        return replace(self._mesh(triangles, normals, uv, atlas), error=max(error, texel * _BLUR_AS_ERROR))

    def _visible_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Random points that can be seen from outside, as faces and weights. The insides of a CAD model never show."""
        rng = np.random.default_rng(0)
        faces = rng.choice(len(self._areas), _ERROR_SAMPLES, p=self._areas / self._areas.sum())
        targets = _blended(self._triangles[faces], rng.dirichlet((1, 1, 1), _ERROR_SAMPLES))
        directions = unit(rng.normal(size=targets.shape)) * 2 * np.ptp(self._part.vertices, axis=0).max()
        hits = self._scene.cast_rays(np.hstack([targets - directions, directions], dtype=np.float32))
        is_hit = np.isfinite(hits["t_hit"].numpy())
        if not is_hit.any():  # The part is too thin for a ray to meet.
            return faces, np.full((len(faces), 3), 1 / 3)
        faces, weights = _faces_and_weights(hits)
        return faces[is_hit], weights[is_hit]

    def _width(self) -> float:
        return min(math.sqrt(self._areas.sum()), float(np.median(np.ptp(self._samples, axis=0))))

    def _distance(self, vertices: np.ndarray, faces: np.ndarray) -> float:
        """How far nearly all of the visible surface lies from other triangles."""
        distances = ray_scene(vertices, faces).compute_distance(self._samples.astype(np.float32)).numpy()
        return float(np.nanpercentile(distances, _ERROR_PERCENTILE))

    def _nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (N,) nearest faces to (..., 3) points, and the (N, 3) weights of their corners."""
        return _faces_and_weights(self._scene.compute_closest_points(points.reshape(-1, 3).astype(np.float32)))

    def _normals_near(self, triangles: np.ndarray) -> np.ndarray:
        faces, weights = self._nearest(triangles + _INSET * (triangles.mean(axis=1, keepdims=True) - triangles))
        original = unit(_blended(self._normals[faces], weights))
        flat = np.repeat(unit(face_normals(triangles)), 3, axis=0)
        agrees = np.einsum("nk,nk->n", original, flat) > _LEAST_AGREEMENT
        return np.where(agrees[:, None], original, flat).reshape(-1, 3, 3)

    def _colors(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(N, 3) from 0 to 255, at points given by their faces and their corners' weights."""
        corners = self._part.faces[faces]
        if self._texture is None or self._part.uv is None:
            assert self._part.vertex_colors is not None
            return _blended(self._part.vertex_colors[corners], weights).round()
        size = self._texture.shape[1::-1]
        x, y = (np.floor(_blended(self._part.uv[corners], weights) * size).astype(int) % size).T
        return self._texture[y, x]

    def _atlas(self, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Texture coordinates (F, 3, 2) and a texture that give (F, 3, 3) triangles the nearest original colours.

        Each triangle has a square cell of the texture. Neighbours on the surface are neighbours in the texture too,
        so that its smaller mipmaps mix the colours that a distant camera would.
        """
        bits = math.ceil(math.log2(len(triangles)) / 2)
        grid = 2**bits
        cell = int(np.clip(_ATLAS_SIDE // grid, _LEAST_CELL, _LARGEST_CELL))
        code = np.arange(grid * grid)
        column, row = _even_bits(code, bits), _even_bits(code >> 1, bits)
        owner = _spatial_order(triangles.mean(axis=1))[code * len(triangles) // len(code)]

        steps = ((np.arange(cell) - 0.5) / (cell - 2)).clip(0)
        s, t = (values.ravel() for values in np.meshgrid(steps, steps))
        s, t = s / np.maximum(s + t, 1), t / np.maximum(s + t, 1)
        points = np.column_stack([1 - s - t, s, t]) @ triangles
        colors = self._colors(*self._nearest(points)).reshape(-1, cell, cell, 3)
        texture = np.zeros((grid, cell, grid, cell, 3), np.uint8)
        texture[row, :, column] = colors[owner]

        first_cell = np.unique(owner, return_index=True)[1]
        origins = np.column_stack([column[first_cell], row[first_cell]]) * cell
        corners = origins[:, None] + np.array([(1, 1), (cell - 1, 1), (1, cell - 1)])
        return corners / (grid * cell), texture.reshape(grid * cell, grid * cell, 3)

    def _mesh(
        self,
        triangles: np.ndarray,
        normals: np.ndarray,
        uv: np.ndarray | None = None,
        texture: np.ndarray | None = None,
    ) -> Mesh:
        """A mesh from each corner's values, in which equal corners share a vertex."""
        columns = [triangles, normals.round(4)] if uv is None else [triangles, normals.round(4), uv]
        corners = np.concatenate(columns, axis=-1, dtype=np.float32)
        rows, indices = np.unique(corners.reshape(-1, corners.shape[-1]), axis=0, return_inverse=True)
        positions, normals, coordinates = (np.ascontiguousarray(values) for values in np.split(rows, [3, 6], axis=1))
        faces = indices.reshape(-1, 3).astype(np.int32)
        part = self._part
        return Mesh(positions, faces, normals, part.color, None if uv is None else coordinates, texture, part.roughness)


def _faces_and_weights(found: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The (N,) faces and (N, 3) corner weights in the result of one of Open3D's queries."""
    uv = np.nan_to_num(found["primitive_uvs"].numpy())
    return found["primitive_ids"].numpy(), np.column_stack([1 - uv.sum(axis=1), uv])


def _blended(corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, 3, C) values at triangles' corners, under (N, 3) weights."""
    return np.einsum("nk,nkc->nc", weights, corners)


def _even_bits(code: np.ndarray, count: int) -> np.ndarray:
    """One coordinate along a Z-order curve."""
    return sum(((code >> 2 * bit & 1) << bit for bit in range(count)), np.zeros_like(code))


def _spatial_order(points: np.ndarray) -> np.ndarray:
    """The indices of points such that each half, quarter and so on is a compact cluster."""
    if len(points) <= 4:
        return np.arange(len(points))
    along = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    return np.concatenate([half[_spatial_order(points[half])] for half in np.array_split(along, 2)])
