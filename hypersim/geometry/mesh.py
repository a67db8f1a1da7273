"""A triangle mesh with one material."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.transforms import apply

Color = tuple[float, float, float]
PLASTIC = 0.45
"""The roughness of a mesh whose material gives none."""


def as_color(channels: ArrayLike) -> Color:
    """Three numbers as a `Color`."""
    red, green, blue = np.asarray(channels, float).tolist()
    return red, green, blue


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
    roughness: float = PLASTIC
    """From near 0 for a polished surface with small, bright highlights, to 1 for a matte one with none."""
    coarser: "Mesh | None" = None
    """The same shape with fewer triangles, for distant views. It is drawn in this mesh's colour and roughness."""
    error: float = 0.0
    """How far this mesh strays from the finest one that it is a coarser form of, in the units of the vertices."""

    def coarsest_within(self, tolerance: float) -> "Mesh":
        """The coarsest form of this mesh whose error is less than `tolerance`, or else the mesh itself."""
        if self.coarser is None or self.coarser.error >= tolerance:
            return self
        return self.coarser.coarsest_within(tolerance)

    def moved(self, transform: np.ndarray) -> "Mesh":
        """This mesh under a rigid transform."""
        vertices, normals = apply(transform, self.vertices), self.normals @ transform[:3, :3].T
        coarser = self.coarser and self.coarser.moved(transform)
        return replace(self, vertices=vertices.astype(np.float32), normals=normals.astype(np.float32), coarser=coarser)

    def scaled(self, factor: float) -> "Mesh":
        """This mesh scaled about its origin."""
        coarser = self.coarser and self.coarser.scaled(factor)
        return replace(self, vertices=self.vertices * np.float32(factor), coarser=coarser, error=self.error * factor)

    def stretched(self, factors: ArrayLike) -> "Mesh":
        """This mesh scaled along x, y and z; a negative factor mirrors it."""
        along = np.asarray(factors, np.float32)
        normals = self.normals / along
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)
        faces = self.faces if along.prod() > 0 else np.ascontiguousarray(self.faces[:, ::-1])
        coarser = self.coarser and self.coarser.stretched(factors)
        error = self.error * float(np.abs(along).max())
        return replace(self, vertices=self.vertices * along, normals=normals, faces=faces, coarser=coarser, error=error)


def with_coarser(forms: Sequence[Mesh]) -> Mesh:
    """The first of a shape's forms, which run from fine to coarse, holding the others as its levels of detail."""
    return forms[0] if len(forms) == 1 else replace(forms[0], coarser=with_coarser(forms[1:]))
