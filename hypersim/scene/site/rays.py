"""Rays cast at a scan's mesh, and the rays through which the robot's cameras see it.

A ray is six numbers: its origin, then its direction.
"""

from collections.abc import Sequence

import numpy as np

from hypersim.geometry.box import Box
from hypersim.mesh.rays import ray_scene
from hypersim.scene.site.space import WorkcellSpace

_RAYS_ACROSS = 16
"""Each camera's image is sampled on a grid of this many rays a side."""
_STEP_PAST_BOX = 1e-4


class MeshCaster:
    """Casts rays at a mesh."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self._scene = ray_scene(vertices, faces)

    def distances(self, rays: np.ndarray) -> np.ndarray:
        """How many of its own lengths each of (..., 6) rays travels; infinite unless it meets a scanned side."""
        hits = self._scene.cast_rays(rays.astype(np.float32))
        meets_front = (hits["primitive_normals"].numpy() * rays[..., 3:]).sum(axis=-1) < 0
        return np.where(meets_front, hits["t_hit"].numpy(), np.inf)

    def coverage(self, rays: np.ndarray) -> float:
        """The share of (N, 6) rays that meet the scan. With no rays, nothing is missing."""
        return float(np.isfinite(self.distances(rays)).mean()) if len(rays) else 1.0


def rays_from(origin: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(N, 6) rays from one point along (N, 3) directions."""
    return np.column_stack([np.broadcast_to(origin, directions.shape), directions])


def moved_rays(transforms: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(N, 6) rays under (..., 4, 4) rigid transforms, as (..., N, 6)."""
    rotations = transforms[..., :3, :3].swapaxes(-1, -2)
    origins = rays[:, :3] @ rotations + transforms[..., None, :3, 3]
    return np.concatenate([origins, rays[:, 3:] @ rotations], axis=-1)


def background_rays(space: WorkcellSpace, carved: Sequence[Box]) -> np.ndarray:
    """(N, 6) unit rays of the cameras' pixels that the work surface does not hide, in the cell frame.

    Each starts where it leaves the `carved` boxes, so that it sees in the whole scan what it will in the carved one.
    """
    rays = [np.zeros((0, 6))]
    for view in space.envelope.views:
        eye = view.world_from_camera[:3, 3]
        pixels = view.camera.resized(_RAYS_ACROSS, _RAYS_ACROSS).rays().reshape(-1, 3)
        directions = pixels / np.linalg.norm(pixels, axis=1, keepdims=True) @ view.world_from_camera[:3, :3].T
        to_plane = (eye[2] - space.surface.height) / np.maximum(-directions[:, 2], 1e-9)
        on_plane = eye + to_plane[:, None] * directions
        is_hidden = (to_plane > 0) & space.over_surface(-np.inf, np.inf).contains(on_plane)
        rays.append(rays_from(eye, directions[~is_hidden]))
    return _past_boxes(np.concatenate(rays), carved)


def _past_boxes(rays: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
    origins, directions = rays[:, :3].copy(), rays[:, 3:]
    # A ray may cross the boxes in any order, and leaves each of them once.
    for box in list(boxes) * len(boxes):
        inside = box.contains(origins)
        along = directions[inside]
        to_faces = np.abs(np.where(along > 0, box.high, box.low) - origins[inside]) / np.maximum(np.abs(along), 1e-9)
        origins[inside] += (to_faces.min(axis=1, keepdims=True) + _STEP_PAST_BOX) * along
    return np.column_stack([origins, directions])
