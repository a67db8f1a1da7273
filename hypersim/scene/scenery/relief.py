"""What stands on a scanned table, according to the scan's mesh."""

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.mesh.rays import ray_scene
from hypersim.scene.scenery.texels import TexelGrid

FLAT = 0.007
"""Up to this many metres above the table around it, the mesh is the table itself or paper lying on it."""
LOW = 0.06
"""Only what is lower than this stands on the table. What is higher may overhang a part that photographs show."""
_WARP, _WARP_SPAN = 0.012, 0.12
"""A scanned table may stray from its plane by the first of these, over about the second, in metres."""
_RAYS_ACROSS = 160


class Relief:
    """The mesh around a table, in the cell frame.

    Attributes:
        standing: Which texels of the grid have something standing on them.
        covered: Which have anything above them, however high.
    """

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, grid: TexelGrid) -> None:
        self._scene = ray_scene(vertices, faces)
        self._grid = grid
        heights = LOW - self._distances(grid.centres() + np.array([0, 0, LOW]), np.array([0, 0, -1]))
        heights = np.maximum(heights, -1).astype(np.float32)
        is_table = np.abs(heights) < _WARP
        self._warp = np.zeros(grid.shape, np.float32)
        for _ in range(3):
            if is_table.any():
                self._warp = grid.local_mean(heights, is_table, _WARP_SPAN)
                is_table &= heights < self._warp + FLAT / 2
        rise = self.heights_of(vertices)
        self.standing = (heights > self._warp + FLAT) | self._marked(vertices[(rise > 2 * FLAT) & (rise < LOW)])
        overhead = self._distances(grid.centres() + np.array([0, 0, 3 * FLAT]), np.array([0, 0, 1]))
        self.covered = self.standing | np.isfinite(overhead) | self._marked(vertices[rise > 2 * FLAT])

    def heights_of(self, points: np.ndarray) -> np.ndarray:
        """How far (N, 3) points are above the table as it was scanned."""
        return points[:, 2] - self._grid.corner[2] - self._grid.values_at(self._warp, points)

    def hides(self, view: View) -> np.ndarray:
        """(H, W): the pixels of a view in which the mesh is in front of the table."""
        camera, pose = view.camera, view.world_from_camera
        small = camera.resized(_RAYS_ACROSS, max(_RAYS_ACROSS * camera.height // camera.width, 1))
        directions = small.rays() @ pose[:3, :3].T
        distances = self._distances(pose[:3, 3], directions)
        is_hit = np.isfinite(distances)
        hidden = np.zeros(is_hit.shape, np.uint8)
        hidden[is_hit] = self.heights_of(pose[:3, 3] + directions[is_hit] * distances[is_hit, None]) > 1.5 * FLAT
        return cv2.resize(hidden, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT) > 0

    def _distances(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        rays = np.concatenate(np.broadcast_arrays(origins, directions), axis=-1, dtype=np.float32)
        return self._scene.cast_rays(rays)["t_hit"].numpy()

    def _marked(self, points: np.ndarray) -> np.ndarray:
        column, row = self._grid.locate(points).T
        return np.histogram2d(row, column, [np.arange(side + 1) for side in self._grid.shape])[0] > 0
