"""A scene's meshes and materials as the flat arrays that the kernels read."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.mesh import Mesh
from hypersim.render.detail import TOLERANCES, bounding_sphere, levels_of_detail
from hypersim.render.mipmaps import LARGEST_TEXTURE, stack_levels
from hypersim.render.scene import Drawable
from hypersim.render.srgb import to_linear

WORD = 64
"""Each span's faces start at a multiple of this, so that a word of a set of faces belongs to one span."""
OPENNESS = 0.02
"""A mesh whose holes make up more than this share of its area is drawn from both sides."""
CACHE_BYTES = 32 << 20
NO_TEXTURE = -1
MATERIAL = 3
"""Where a face's material follows its vertices."""
ROUGHNESS = 3
"""Where a material's roughness follows its colour."""


class Bodies(NamedTuple):
    """Every body's triangles, in its own frame. A span is one body at one level of detail."""

    vertices: np.ndarray
    """(V, 8) float32: position, normal, u and v."""
    faces: np.ndarray
    """(F, 4) int32: three vertices and a material."""
    spans: np.ndarray
    """(S, 4) int32: the start and stop of each span's vertices, then of its faces."""
    levels: np.ndarray
    """(N, L) int32: each body's span for each of `detail.TOLERANCES`."""
    spheres: np.ndarray
    """(N, 4) float64: the centre and radius of a sphere around each body."""


class Materials(NamedTuple):
    """One material for each mesh of each span."""

    finishes: np.ndarray
    """(M, 4) float32: linear red, green and blue, then roughness."""
    textures: np.ndarray
    """(M, 2) int32: where the texture starts in `texels`, or `NO_TEXTURE`, and log2 of its side."""
    texels: np.ndarray
    is_soft: np.ndarray
    """(M,): whether the mesh's drawable has a `soft_shadow`."""


def sided(mesh: Mesh, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The mesh's (V, 8) vertices and (F, 3) faces, with a back for each face unless the mesh encloses a solid."""
    if len(mesh.faces) and not 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices):
        raise InputError(f"cannot draw {name!r}: a face names a vertex that its mesh does not have")
    uv = np.zeros((len(mesh.vertices), 2)) if mesh.uv is None else mesh.uv
    vertices = np.hstack([mesh.vertices, mesh.normals, uv], dtype=np.float32)
    if not np.isfinite(vertices).all():
        raise InputError(f"cannot draw {name!r}: a vertex, normal or texture coordinate is not a finite number")
    a, b, c = mesh.vertices[mesh.faces.T].astype(float)
    areas = np.cross(b - a, c - a)
    is_closed = np.linalg.norm(areas.sum(axis=0)) < OPENNESS * np.linalg.norm(areas, axis=1).sum()
    faces_outwards = np.vdot(a, areas) > 0
    if is_closed and faces_outwards:
        return vertices, mesh.faces
    backs = vertices * np.array([1, 1, 1, -1, -1, -1, 1, 1], np.float32)
    return np.vstack([vertices, backs]), np.vstack([mesh.faces, mesh.faces[:, ::-1] + len(vertices)])


def largest_texture(drawable: Drawable, texture_size: int) -> int:
    """The most texels a side that a drawable's textures keep, given `RenderSettings.texture_size`."""
    return LARGEST_TEXTURE if drawable.full_size_textures else texture_size


class _Span(NamedTuple):
    drawable: Drawable
    meshes: tuple[Mesh, ...]


class _Cached(NamedTuple):
    arrays: tuple[np.ndarray, ...]
    sources: tuple[np.ndarray | None, ...]
    """They are held so that no other array can take their identity."""


class Packer:
    """Packs scenes, remembering its work on the arrays that recent scenes were made of."""

    def __init__(self, texture_size: int) -> None:
        self._texture_size = texture_size
        self._cache: OrderedDict[tuple[int, ...], _Cached] = OrderedDict()
        self._cached_bytes = 0
        self._texels = np.zeros(0, np.int32)
        self._stacks: list[np.ndarray] = []

    def pack(self, drawables: Sequence[Drawable]) -> tuple[Bodies, Materials]:
        """The arrays of a scene. Those of the scene before may be overwritten."""
        spans: list[_Span] = []
        levels = np.empty((len(drawables), len(TOLERANCES)), np.int32)
        for body, drawable in enumerate(drawables):
            for level, meshes in enumerate(levels_of_detail(drawable.meshes)):
                if level == 0 or meshes != spans[-1].meshes:
                    spans.append(_Span(drawable, meshes))
                levels[body, level] = len(spans) - 1
        vertices, faces, limits = self._pack_geometry(spans)
        spheres = np.array([bounding_sphere(drawable.meshes) for drawable in drawables]).reshape(-1, 4)
        materials = self._pack_materials(spans)
        self._forget(beyond=CACHE_BYTES + 3 * (vertices.nbytes + materials.texels.nbytes))
        return Bodies(vertices, faces, limits, levels, spheres), materials

    def _pack_geometry(self, spans: Sequence[_Span]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts = [[self._geometry(mesh, span.drawable.name) for mesh in span.meshes] for span in spans]
        words = sum(-(-sum(len(faces) for _, faces in span) // WORD) for span in parts)
        every_vertex = np.concatenate([np.zeros((0, 8), np.float32), *(part[0] for span in parts for part in span)])
        every_face = np.zeros((words * WORD, 4), np.int32)
        limits = np.zeros((len(parts), 4), np.int32)
        vertex = face = material = 0
        for index, span in enumerate(parts):
            first_vertex, first_face = vertex, face
            for vertices, faces in span:
                every_face[face : face + len(faces), :3] = faces + vertex
                every_face[face : face + len(faces), MATERIAL] = material
                vertex += len(vertices)
                face += len(faces)
                material += 1
            limits[index] = first_vertex, vertex, first_face, face
            face += -face % WORD
        return every_vertex, every_face, limits

    def _pack_materials(self, spans: Sequence[_Span]) -> Materials:
        """A coarser mesh has a texture of its own, but takes its colour and roughness from the finest."""
        finishes, textures = [], []
        stacks: list[np.ndarray] = []
        starts: dict[int, int] = {}
        for drawable, meshes in spans:
            for finest, mesh in zip(drawable.meshes, meshes, strict=True):
                finishes.append((*finest.color, finest.roughness))
                if mesh.texture is None or mesh.uv is None:
                    textures.append((NO_TEXTURE, NO_TEXTURE))
                    continue
                stack = self._stack(mesh.texture, largest_texture(drawable, self._texture_size))
                if id(stack) not in starts:
                    starts[id(stack)] = sum(earlier.size for earlier in stacks)
                    stacks.append(stack)
                textures.append((starts[id(stack)], (stack.shape[1] - 1).bit_length() - 1))
        linear = np.array(finishes, np.float32).reshape(-1, 4)
        linear[:, :ROUGHNESS] = to_linear(linear[:, :ROUGHNESS])
        is_soft = np.array([span.drawable.soft_shadow for span in spans for _ in span.meshes], bool)
        return Materials(linear, np.array(textures, np.int32).reshape(-1, 2), self._join(stacks), is_soft)

    def _join(self, stacks: list[np.ndarray]) -> np.ndarray:
        """The stacks end to end. Those that the last scene began with, such as a scanned table's, are not copied."""
        size = sum(stack.size for stack in stacks)
        if size > len(self._texels):
            self._texels = np.empty(size, np.int32)
            self._stacks = []
        start, is_in_place = 0, True
        for index, stack in enumerate(stacks):
            is_in_place = is_in_place and index < len(self._stacks) and self._stacks[index] is stack
            if not is_in_place:
                self._texels[start : start + stack.size] = stack.ravel()
            start += stack.size
        self._stacks = stacks
        return self._texels[:size]

    def _geometry(self, mesh: Mesh, name: str) -> tuple[np.ndarray, ...]:
        return self._once((mesh.vertices, mesh.faces, mesh.normals, mesh.uv), 0, lambda: sided(mesh, name))

    def _stack(self, texture: np.ndarray, largest: int) -> np.ndarray:
        return self._once((texture,), largest, lambda: (stack_levels(texture, largest),))[0]

    def _once(
        self, sources: tuple[np.ndarray | None, ...], option: int, make: Callable[[], tuple[np.ndarray, ...]]
    ) -> tuple[np.ndarray, ...]:
        """What `make` gives, remembered by the identity of the arrays that it reads and by one option."""
        key = (*map(id, sources), option)
        if key not in self._cache:
            self._cache[key] = _Cached(make(), sources)
            self._cached_bytes += sum(array.nbytes for array in self._cache[key].arrays)
        self._cache.move_to_end(key)
        return self._cache[key].arrays

    def _forget(self, beyond: int) -> None:
        while self._cached_bytes > beyond:
            _, oldest = self._cache.popitem(last=False)
            self._cached_bytes -= sum(array.nbytes for array in oldest.arrays)
