"""A scanned room's mesh, and the depth and colour that a camera sees of it."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import open3d as o3d
from plyfile import PlyData, PlyElement

from hypersim.geometry.camera import View
from hypersim.geometry.mesh_files import MeshPart, read_mesh_parts
from hypersim.geometry.transforms import rigid

FINEST_TEXEL = 0.003
"""A texture with more detail than this many metres is shrunk, so that a camera's pixels do not skip over texels."""
_MAX_TEXTURE_SIDE = 8192
_REMAP_ROW = 4096
_WELD_DECIMALS = 5
_INSIDE_PROBES = 4000


class RayHits(NamedTuple):
    """Where rays first meet a mesh. Each array has the rays' shape, with a last axis where it says so."""

    distance: np.ndarray
    """In lengths of the ray's direction; infinite for a ray that meets nothing."""
    face: np.ndarray
    barycentric: np.ndarray
    """(..., 2): the weights of the face's second and third vertex."""
    from_behind: np.ndarray
    """Whether the ray met the back of the face."""


@dataclass(frozen=True, eq=False)
class _Paint:
    """The colours of one material's part of the mesh."""

    part: MeshPart
    texture: np.ndarray | None

    @classmethod
    def of(cls, part: MeshPart) -> "_Paint":
        if part.texture is None or part.uv is None:
            return cls(part, None)
        edges = part.uv[part.faces[:, 1:]] - part.uv[part.faces[:, :1]]
        texels = np.abs(np.linalg.det(edges)).sum() / 2 * part.texture.width * part.texture.height
        area = np.linalg.norm(_area_normals(part.vertices, part.faces), axis=1).sum()
        texel = np.sqrt(area / max(texels, 1))
        shrinking = max(int(FINEST_TEXEL / texel), -(-max(part.texture.size) // _MAX_TEXTURE_SIDE))
        return cls(part, np.asarray(part.texture.convert("RGB").reduce(shrinking)))

    def colors(self, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(N, 3) from 0 to 255, at points given by their faces' (N, 3) vertices and (N, 3) barycentric weights."""
        part = self.part
        if self.texture is not None and part.uv is not None:
            return _sample(self.texture, np.einsum("nk,nkc->nc", weights, part.uv[corners])) * np.array(part.color)
        if part.vertex_colors is not None:
            return np.einsum("nk,nkc->nc", weights, part.vertex_colors[corners])
        return np.tile(np.multiply(part.color, 255), (len(corners), 1))


class RoomMesh:
    """Triangles in metres in the scan's frame, which may be a survey's."""

    def __init__(self, path: Path, parts: list[MeshPart]) -> None:
        self.path = path
        self._parts = parts
        first_vertices = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
        self._first_faces = np.cumsum([0, *(len(part.faces) for part in parts)])
        self.vertices = np.concatenate([part.vertices for part in parts])
        """(V, 3) float64."""
        self.faces = np.concatenate([part.faces + first for part, first in zip(parts, first_vertices, strict=True)])
        """(F, 3)."""
        # Rays are cast in single precision, so they are cast about the mesh's own centre.
        self._centre = self.vertices.mean(axis=0)
        self._scene = o3d.t.geometry.RaycastingScene()
        self._scene.add_triangles((self.vertices - self._centre).astype(np.float32), self.faces.astype(np.uint32))
        self._is_inside_out = False
        self._last_cast: tuple[tuple[object, bytes], RayHits] | None = None

    @classmethod
    def read(cls, path: Path, scale: float, with_colors: bool = True) -> "RoomMesh":
        """Reads a mesh file whose unit is `scale` metres. Without colours, its materials and textures may be absent."""
        parts = read_mesh_parts(path, require="materials" if with_colors else "shape")
        return cls(path, [replace(part, vertices=part.vertices * scale) for part in parts])

    @property
    def has_colors(self) -> bool:
        """Whether the mesh is anything but one plain colour."""
        is_painted = any(part.texture is not None or part.vertex_colors is not None for part in self._parts)
        return is_painted or len({part.color for part in self._parts}) > 1

    def area_normals(self) -> np.ndarray:
        """(F, 3): each face's normal as stored, with its area as its length."""
        return _area_normals(self.vertices, self.faces)

    def facing_inwards(self) -> "RoomMesh":
        """This mesh, turned inside out if it is a closed box whose faces all point away from the room."""
        random = np.random.default_rng(0)
        low, high = self.vertices.min(axis=0), self.vertices.max(axis=0)
        hits = self.cast(random.uniform(low, high, (_INSIDE_PROBES, 3)), random.normal(size=(_INSIDE_PROBES, 3)))
        mesh = copy.copy(self)
        mesh._is_inside_out = bool(hits.from_behind.mean() > 0.5)
        return mesh

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> RayHits:
        """Casts rays whose origins and directions broadcast to (..., 3)."""
        rays = np.concatenate(np.broadcast_arrays(origins - self._centre, directions), axis=-1, dtype=np.float32)
        hits = {name: values.numpy() for name, values in self._scene.cast_rays(o3d.core.Tensor(rays)).items()}
        facing = np.einsum("...c,...c->...", hits["primitive_normals"], rays[..., 3:])
        from_behind = facing < 0 if self._is_inside_out else facing > 0
        return RayHits(hits["t_hit"], hits["primitive_ids"], hits["primitive_uvs"], from_behind)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,) metres from each of the (N, 3) points to the nearest face."""
        return self._scene.compute_distance((points - self._centre).astype(np.float32)).numpy()

    def depth(self, view: View) -> np.ndarray:
        """(H, W) float32 metres along z; zero where there is no face."""
        distance = self._cast_view(view).distance
        return np.where(np.isfinite(distance), distance, np.float32(0))

    def color(self, view: View) -> np.ndarray:
        """(H, W, 3) uint8 RGB, unlit. Where there is no face it is the mean of the rest, which blends in as a hole."""
        hits = self._cast_view(view)
        met = np.isfinite(hits.distance)
        faces = hits.face[met]
        barycentric = hits.barycentric[met]
        weights = np.column_stack([1 - barycentric.sum(axis=1), barycentric])
        materials = np.searchsorted(self._first_faces, faces, side="right") - 1
        colors = np.empty((len(faces), 3), np.float32)
        for material in np.flatnonzero(np.bincount(materials)):
            own = materials == material
            corners = self._parts[material].faces[faces[own] - self._first_faces[material]]
            colors[own] = self._paints[material].colors(corners, weights[own])
        image = np.full((*met.shape, 3), colors.mean(axis=0) if len(colors) else 0, np.uint8)
        image[met] = colors.round().clip(0, 255)
        return image

    def write(self, path: Path, origin: np.ndarray) -> None:
        """Writes a PLY file with one coloured vertex at each place, in metres from `origin`."""
        colors = np.concatenate([_vertex_colors(paint) for paint in self._paints])
        places = (self.vertices - origin).round(_WELD_DECIMALS)
        places, first, inverse = np.unique(places, axis=0, return_index=True, return_inverse=True)
        faces = inverse[self.faces[:, ::-1] if self._is_inside_out else self.faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        columns = [*places.T, *colors[first].T.round().clip(0, 255)]
        vertex_rows = np.rec.fromarrays(columns, formats="f4,f4,f4,u1,u1,u1", names="x,y,z,red,green,blue")
        face_rows = np.empty(len(faces), [("vertex_indices", np.int32, 3)])
        face_rows["vertex_indices"] = faces
        PlyData([PlyElement.describe(vertex_rows, "vertex"), PlyElement.describe(face_rows, "face")]).write(path)

    @cached_property
    def _paints(self) -> list[_Paint]:
        return [_Paint.of(part) for part in self._parts]

    def _cast_view(self, view: View) -> RayHits:
        """A view's colour and depth are asked for one after the other, so the last view's rays are kept."""
        key = view.camera, view.world_from_camera.tobytes()
        if self._last_cast is None or self._last_cast[0] != key:
            pose = rigid(view.world_from_camera[:3, :3]).astype(np.float32)
            self._last_cast = key, self.cast(view.world_from_camera[:3, 3], view.camera.rays() @ pose[:3, :3].T)
        return self._last_cast[1]


def _area_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    triangles = vertices[faces]
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def _vertex_colors(paint: _Paint) -> np.ndarray:
    count = len(paint.part.vertices)
    return paint.colors(np.arange(count)[:, None], np.ones((count, 1)))


def _sample(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Interpolates a repeating texture at (N, 2) coordinates. OpenCV takes them as an image of limited size."""
    pixels = (uv % 1 * texture.shape[1::-1] - 0.5).astype(np.float32)
    rows = np.pad(pixels, ((0, -len(uv) % _REMAP_ROW), (0, 0))).reshape(-1, _REMAP_ROW, 2)
    sampled = cv2.remap(texture, rows[..., 0], rows[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return sampled.reshape(-1, 3)[: len(uv)]
