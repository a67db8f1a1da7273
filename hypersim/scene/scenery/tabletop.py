"""A scanned table's top as a textured mesh, which is sharper than splats and receives shadows."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from hypersim.geometry.mesh import Mesh, as_color
from hypersim.render.scene import UP, Lighting
from hypersim.render.srgb import to_linear, to_srgb
from hypersim.scene.scenery.texels import TexelGrid

EDGE_THICKNESS = 0.025
"""How far the top's edge is drawn down from its outline, in metres."""
_BRIGHT_PERCENTILE = 80


@dataclass(frozen=True, eq=False)
class Tabletop:
    """Everything is in the cell frame."""

    outline: np.ndarray
    """(N, 2) corners, anticlockwise."""
    grid: TexelGrid
    texture: np.ndarray
    """uint8 RGB on `grid`: the top as it was photographed, light and all."""
    is_open: np.ndarray
    """Which texels of `grid.coarse()` have nothing on or above them, once the workcell's space is cleared."""

    @property
    def headroom(self) -> float:
        """How many times brighter the top can be lit before much of it turns white. It is at least 1."""
        bright = np.percentile(self.texture[::8, ::8].max(axis=2), _BRIGHT_PERCENTILE) / 255
        return float(1 / to_linear(max(bright, 1 / 255)))

    def meshes(self, lighting: Lighting) -> tuple[Mesh, ...]:
        """The top and its edge. Under `lighting`, with no shadow, the top shows its texture unchanged."""
        rows, columns = self.grid.shape
        side = 1 << (max(rows, columns) - 1).bit_length()
        texture = _padded(self.texture, side)
        color = as_color(to_srgb(1 / lighting.irradiance(UP)))

        def mesh(corners: np.ndarray, normals: np.ndarray) -> Mesh:
            vertices = corners.reshape(-1, 3).astype(np.float32)
            faces = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)
            normals = np.broadcast_to(normals, corners.shape).reshape(-1, 3).astype(np.float32)
            uv = (self.grid.locate(vertices) / side).astype(np.float32)
            return Mesh(vertices, faces, normals, color, uv, texture, roughness=1)

        return mesh(self._top(), UP), mesh(*self._edge())

    def _top(self) -> np.ndarray:
        """(F, 3, 3) triangles."""
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(shapely.Polygon(self.outline)))
        corners = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)[:, :3]
        return np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=self.grid.corner[2])

    def _edge(self) -> tuple[np.ndarray, np.ndarray]:
        """Two triangles for each side of the outline, as (N, 6, 3) corners, and their (N, 1, 3) normals."""
        start = np.column_stack([self.outline, np.full(len(self.outline), self.grid.corner[2])])
        end, drop = np.roll(start, -1, axis=0), EDGE_THICKNESS * UP
        outwards = np.cross(end - start, UP)
        outwards /= np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), 1e-12)
        return np.stack([start, start - drop, end - drop, start, end - drop, end], axis=1), outwards[:, None]


def _padded(texture: np.ndarray, side: int) -> np.ndarray:
    """The texture in the corner of a square. Textures repeat, so the far half of the padding continues its start."""
    below, beside = side - texture.shape[0], side - texture.shape[1]
    padded = cv2.copyMakeBorder(
        texture, below // 2, below - below // 2, beside // 2, beside - beside // 2, cv2.BORDER_REPLICATE
    )
    return np.roll(padded, (-(below // 2), -(beside // 2)), axis=(0, 1))
