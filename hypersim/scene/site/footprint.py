"""The space that a workcell takes up, and what its cameras see of a scan."""

from dataclasses import dataclass

import numpy as np

from hypersim.geometry.box import Box
from hypersim.mesh.rays import ray_scene
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.room import Envelope

FLOOR_NOISE, TOP_NOISE = 0.05, 0.015
"""Below these heights, in metres, the scan is taken for the floor or the table top itself."""
CLUTTER = 0.3
"""What stands on a scanned table is cleared away if it is lower than this."""
_OVERHANG = 0.06
"""How far a scanned table may reach past the work surface towards the robot."""
_RAYS = 24


@dataclass(frozen=True, eq=False)
class Footprint:
    """A robot and its work surface, in the cell frame."""

    envelope: Envelope
    surface: SurfaceSettings
    clearance: float

    def over_surface(self, low: float, high: float) -> Box:
        """The work surface's rectangle between two heights."""
        x, y = np.divide(self.surface.size, 2)
        return Box(np.array([-x, -y, low]), np.array([x, y, high]))

    def space(self, has_table: bool) -> list[Box]:
        """What must be empty of the scan. It stops short of the floor, and of a scanned table.

        A robot that leans over the work surface has a box that runs through it. Below the top, that box is cut back
        to the robot's side of the table.
        """
        height, far = self.surface.height, np.full(3, np.inf)
        own = self.over_surface(height if has_table else 0, height + CLUTTER)
        grown = [box.grown(self.clearance) for box in (*self.envelope.volumes, own)]
        if not has_table:
            return _clipped(grown, Box(np.array([-np.inf, -np.inf, FLOOR_NOISE]), far))
        top, edge = height + TOP_NOISE, own.low[0] - _OVERHANG
        above = _clipped(grown, Box(np.array([-np.inf, -np.inf, top]), far))
        lower = [box for box in grown if box.low[2] < height - self.clearance - 0.1]
        return above + _clipped(lower, Box(np.array([-np.inf, -np.inf, FLOOR_NOISE]), np.array([edge, np.inf, top])))

    def standing(self) -> list[Box]:
        """The robot's volumes that reach the floor."""
        return [box for box in self.envelope.volumes if box.low[2] < 2 * FLOOR_NOISE]

    def background_rays(self, has_table: bool) -> np.ndarray:
        """(N, 6) origins and directions of the cameras' pixels that our own table does not hide."""
        rays = [np.zeros((0, 6))]
        for view in self.envelope.views:
            eye, rotation = view.world_from_camera[:3, 3], view.world_from_camera[:3, :3]
            directions = view.camera.resized(_RAYS, _RAYS).rays().reshape(-1, 3) @ rotation.T
            reach = (eye[2] - self.surface.height) / np.maximum(-directions[:, 2], 1e-9)
            hidden = (reach > 0) & self.over_surface(-np.inf, np.inf).contains(eye + reach[:, None] * directions)
            seen = directions if has_table else directions[~hidden]
            rays.append(np.column_stack([np.broadcast_to(eye, seen.shape), seen]))
        return np.concatenate(rays)


def _clipped(boxes: list[Box], bounds: Box) -> list[Box]:
    parts = (Box(np.maximum(box.low, bounds.low), np.minimum(box.high, bounds.high)) for box in boxes)
    return [part for part in parts if (part.size > 0).all()]


class Caster:
    """Casts rays at a mesh."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self._scene = ray_scene(vertices, faces)

    def distances(self, rays: np.ndarray, mesh_from_rays: np.ndarray) -> np.ndarray:
        """How many of its own lengths each (N, 6) ray travels; infinite unless it meets a surface's scanned side."""
        moved = (rays.reshape(-1, 3) @ mesh_from_rays[:3, :3].T).reshape(-1, 6)
        moved[:, :3] += mesh_from_rays[:3, 3]
        hits = self._scene.cast_rays(moved.astype(np.float32))
        front = (hits["primitive_normals"].numpy() * moved[:, 3:]).sum(axis=1) < 0
        return np.where(front, hits["t_hit"].numpy(), np.inf)

    def coverage(self, rays: np.ndarray, mesh_from_rays: np.ndarray) -> float:
        """The share of the rays that meet the scan; with no rays, nothing is missing."""
        return float(np.isfinite(self.distances(rays, mesh_from_rays)).mean()) if len(rays) else 1.0


@dataclass(frozen=True, eq=False)
class Site:
    """A pose for the workcell."""

    scan_from_cell: np.ndarray
    has_table: bool
    residual: float | None = None
    """For a stated pose, how far it misses the scan, in metres."""
