"""A scene's meshes and materials as the flat arrays that the kernels read."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.mesh import Mesh
from hypersim.render.mipmaps import stack_levels
from hypersim.render.scene import Drawable

WORD = 64
"""Each body's faces start at a multiple of this, so that a word of a set of faces belongs to one body."""
OPENNESS = 0.02
"""A mesh whose holes make up more than this share of its area is drawn from both sides."""
CACHE_BYTES = 32 << 20


class Bodies(NamedTuple):
    """Every body's triangles, in its own frame."""

    vertices: np.ndarray
    """(V, 8) float32: position, normal, u and v."""
    faces: np.ndarray
    """(F, 4) int32: three vertices and a material."""
    spans: np.ndarray
    """(N, 4) int32: the start and stop of each body's vertices, then of its faces."""


class Materials(NamedTuple):
    """One material a mesh."""

    colors: np.ndarray
    """(M, 3) float32."""
    textures: np.ndarray
    """(M, 2) int32: where the texture starts in `texels`, or -1 without one, and log2 of its side."""
    texels: np.ndarray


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
    if np.linalg.norm(areas.sum(axis=0)) < OPENNESS * np.linalg.norm(areas, axis=1).sum() and np.vdot(a, areas) > 0:
        return vertices, mesh.faces
    backs = vertices * np.array([1, 1, 1, -1, -1, -1, 1, 1], np.float32)
    return np.vstack([vertices, backs]), np.vstack([mesh.faces, mesh.faces[:, ::-1] + len(vertices)])


class Packer:
    """Packs scenes, remembering its work on the arrays that recent scenes were made of."""

    def __init__(self, texture_size: int) -> None:
        self._texture_size = texture_size
        self._made: OrderedDict[tuple[int, ...], tuple[tuple[np.ndarray, ...], object, int]] = OrderedDict()
        self._bytes = 0

    def pack(self, drawables: Sequence[Drawable]) -> tuple[Bodies, Materials]:
        packed = self._bodies(drawables), self._materials([mesh for body in drawables for mesh in body.meshes])
        self._forget(beyond=CACHE_BYTES + 3 * (packed[0].vertices.nbytes + packed[1].texels.nbytes))
        return packed

    def _bodies(self, drawables: Sequence[Drawable]) -> Bodies:
        parts = [[self._geometry(mesh, body.name) for mesh in body.meshes] for body in drawables]
        words = sum(-(-sum(len(faces) for _, faces in body) // WORD) for body in parts)
        every_vertex = np.concatenate([np.zeros((0, 8), np.float32), *(part[0] for body in parts for part in body)])
        bodies = Bodies(every_vertex, np.zeros((words * WORD, 4), np.int32), np.zeros((len(parts), 4), np.int32))
        vertex = face = material = 0
        for index, body in enumerate(parts):
            first_vertex, first_face = vertex, face
            for vertices, faces in body:
                bodies.faces[face : face + len(faces), :3] = faces + vertex
                bodies.faces[face : face + len(faces), 3] = material
                vertex, face, material = vertex + len(vertices), face + len(faces), material + 1
            bodies.spans[index] = first_vertex, vertex, first_face, face
            face += -face % WORD
        return bodies

    def _materials(self, meshes: Sequence[Mesh]) -> Materials:
        textures = np.full((len(meshes), 2), -1, np.int32)
        stacks = [np.zeros(0, np.int32)]
        starts: dict[int, int] = {}
        for index, mesh in enumerate(meshes):
            if mesh.texture is not None and mesh.uv is not None:
                stack = self._stack(mesh.texture)
                if id(stack) not in starts:
                    starts[id(stack)] = sum(map(len, stacks))
                    stacks.append(stack.ravel())
                textures[index] = starts[id(stack)], (stack.shape[1] - 1).bit_length() - 1
        colors = np.array([mesh.color for mesh in meshes], np.float32).reshape(-1, 3)
        return Materials(colors, textures, np.concatenate(stacks))

    def _geometry(self, mesh: Mesh, name: str) -> tuple[np.ndarray, ...]:
        return self._once((mesh.vertices, mesh.faces, mesh.normals, mesh.uv), lambda: sided(mesh, name))

    def _stack(self, texture: np.ndarray) -> np.ndarray:
        return self._once((texture,), lambda: (stack_levels(texture, self._texture_size),))[0]

    def _once(
        self, sources: tuple[np.ndarray | None, ...], make: Callable[[], tuple[np.ndarray, ...]]
    ) -> tuple[np.ndarray, ...]:
        """An entry holds on to its sources, so no other array can take their identity."""
        key = tuple(map(id, sources))
        if key not in self._made:
            made = make()
            size = sum(array.nbytes for array in made)
            self._made[key], self._bytes = (made, sources, size), self._bytes + size
        self._made.move_to_end(key)
        return self._made[key][0]

    def _forget(self, beyond: int) -> None:
        while self._bytes > beyond:
            self._bytes -= self._made.popitem(last=False)[1][2]
