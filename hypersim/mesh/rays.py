"""Ray and nearest-point queries on triangles."""

from typing import Any

import numpy as np


def ray_scene(vertices: np.ndarray, faces: np.ndarray) -> Any:
    """Open3D's `RaycastingScene` of one mesh. Its queries take float32 arrays."""
    import open3d as o3d

    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(o3d.core.Tensor(vertices.astype(np.float32)), o3d.core.Tensor(faces.astype(np.uint32)))
    return scene
