"""How well a mesh agrees with the Gaussians and with the sensor."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import open3d as o3d

from hypersim.geometry.camera import View
from hypersim.mesh.fusion import matrices
from hypersim.mesh.rays import ray_scene
from hypersim.scan.capture import Frame
from hypersim.splat.fit.quality import save_column
from hypersim.splat.gaussians import Gaussians

_SAMPLES = 20_000
_FRAMES = 12


class MeshQueries:
    """A mesh, ready for queries of distance and depth."""

    def __init__(self, mesh: o3d.t.geometry.TriangleMesh) -> None:
        self._scene = ray_scene(mesh.vertex.positions.numpy(), mesh.triangle.indices.numpy())

    def distance_mm(self, points: np.ndarray) -> float:
        """The median distance of points from the mesh."""
        sample = np.array(points[:: len(points) // _SAMPLES + 1], np.float32)
        return round(1000 * float(np.median(self._scene.compute_distance(sample).numpy())), 2)

    def splat_distance_mm(self, gaussians: Gaussians) -> float:
        """The median distance of the centres of the more opaque half of the Gaussians."""
        return self.distance_mm(gaussians.means[gaussians.logit_opacities >= np.median(gaussians.logit_opacities)])

    def depth(self, view: View) -> np.ndarray:
        """(H, W) metres along z to the mesh; infinite where a pixel misses it."""
        return self._cast(view)["t_hit"]

    def against_sensor(self, frames: Sequence[Frame]) -> tuple[float | None, float | None]:
        """The median difference in depth, in millimetres, and the share of measured pixels that meet the mesh."""
        differences = []
        for frame in frames[:: len(frames) // _FRAMES + 1]:
            measured = frame.depth()
            differences.append(np.abs(self.depth(frame.view) - measured)[measured > 0])
        errors = np.concatenate([np.zeros(0), *differences])
        hit = np.isfinite(errors)
        if not hit.any():
            return None, None
        return round(1000 * float(np.median(errors[hit])), 2), round(float(hit.mean()), 3)

    def save_picture(self, path: Path, views: Sequence[View], renders: Sequence[np.ndarray]) -> None:
        """Renders of the Gaussians beside the mesh's shape, lit from the camera."""
        pictures = []
        for view, render in zip(views, renders, strict=True):
            light = view.world_from_camera[:3, :3] @ np.array([0.35, 0.45, 0.82])
            hits = self._cast(view)
            grey = np.isfinite(hits["t_hit"]) * (50 + 200 * np.abs(hits["primitive_normals"] @ light))
            pictures.append(np.hstack([render, cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)]))
        save_column(path, pictures)

    def _cast(self, view: View) -> dict[str, np.ndarray]:
        rays = self._scene.create_rays_pinhole(*matrices(view), view.camera.width, view.camera.height)
        return {name: values.numpy() for name, values in self._scene.cast_rays(rays).items()}
