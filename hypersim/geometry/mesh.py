"""A triangle mesh with one material."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.transforms import apply

Color = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Faces wind anticlockwise seen from outside. Colours are sRGB from 0 to 1."""

    vertices: np.ndarray
    """(V, 3) float32."""
    faces: np.ndarray
    """(F, 3) int32."""
    normals: np.ndarray
    """(V, 3) float32 unit vectors; a crease has a vertex on each side."""
    color: Color = (0.8, 0.8, 0.8)
    """Multiplies the texture, if there is one."""
    uv: np.ndarray | None = None
    """(V, 2) float32. (0, 0) is the texture's top left corner, and the texture repeats."""
    texture: np.ndarray | None = None
    """(H, W, 3) uint8."""

    def moved(self, transform: np.ndarray) -> "Mesh":
        """This mesh under a rigid transform."""
        vertices, normals = apply(transform, self.vertices), self.normals @ transform[:3, :3].T
        return replace(self, vertices=vertices.astype(np.float32), normals=normals.astype(np.float32))

    def scaled(self, factor: float) -> "Mesh":
        """This mesh scaled about its origin."""
        return replace(self, vertices=self.vertices * np.float32(factor))

    def stretched(self, factors: ArrayLike) -> "Mesh":
        """This mesh scaled along x, y and z; a negative factor mirrors it."""
        along = np.asarray(factors, np.float32)
        normals = self.normals / along
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)
        faces = self.faces if along.prod() > 0 else np.ascontiguousarray(self.faces[:, ::-1])
        return replace(self, vertices=self.vertices * along, normals=normals, faces=faces)
