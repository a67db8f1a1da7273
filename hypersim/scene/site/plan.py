"""The placement seen from above."""

from collections.abc import Sequence

import cv2
import numpy as np
import open3d as o3d
from numpy.typing import ArrayLike

from hypersim.geometry.box import Box
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.mesh.rays import ray_scene
from hypersim.render.sheet import contact_sheet
from hypersim.scene.site.footprint import Footprint, Site

_SIDE, _FARTHEST = 720, 8.0
_ROBOT, _SURFACE, _SCANNER, _CAMERA = (0, 90, 255), (255, 130, 0), (0, 160, 60), (220, 0, 160)
_LEGEND = "Blue: the robot's space. Orange: the work surface. Pink: its cameras. Green: the scanner. The bar is 1 m."


def plan_view(mesh: o3d.geometry.TriangleMesh, views: Sequence[View], needs: Footprint, site: Site) -> np.ndarray:
    """The scan up to the robot's height, with the robot facing up the page."""
    cell_from_scan = invert(site.scan_from_cell)
    vertices, faces = apply(cell_from_scan, np.asarray(mesh.vertices)), np.asarray(mesh.triangles)
    space = Box.around(np.concatenate([box.corners() for box in needs.space(site.has_table)]))
    extent = np.percentile(vertices, [0.5, 99.5], axis=0).clip(-_FARTHEST, _FARTHEST)
    shown = Box.around(np.concatenate([space.corners(), extent])).grown(0.2)
    per_metre = _SIDE / shown.size[:2].max()

    def pixels(points: ArrayLike) -> np.ndarray:
        return np.rint((shown.high[:2] - np.asarray(points)[..., :2])[..., ::-1] * per_metre).astype(np.int32)

    width, height = pixels(shown.low)
    x, y = np.meshgrid(
        *(shown.high[i] - np.arange(n) / per_metre for i, n in enumerate((height, width))), indexing="ij"
    )
    scene = ray_scene(vertices, faces)
    hits = scene.cast_rays(np.stack(np.broadcast_arrays(x, y, space.high[2], 0, 0, -1), axis=-1, dtype=np.float32))
    seen = np.isfinite(hits["t_hit"].numpy())
    colors = np.asarray(mesh.vertex_colors) if mesh.has_vertex_colors() else np.full(vertices.shape, 0.7)
    image = np.full((height, width, 3), 255, np.uint8)
    image[seen] = colors[faces[hits["primitive_ids"].numpy()[seen]]].mean(axis=1).clip(0, 1) * 255
    upright = vertices[(vertices[:, 2] > 0.15) & (vertices[:, 2] < space.high[2]) & shown.contains(vertices)]
    columns, rows = np.minimum(pixels(upright), (width - 1, height - 1)).T
    density = np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)
    image[density > 4 * np.median(density[density > 0] if density.any() else 0)] //= 3

    for view in views:
        cv2.circle(image, pixels((cell_from_scan @ view.world_from_camera)[:3, 3]).tolist(), 2, _SCANNER, -1)
    for box, color in [*((box, _ROBOT) for box in needs.envelope.volumes), (needs.over_surface(0, 1), _SURFACE)]:
        cv2.rectangle(image, pixels(box.low).tolist(), pixels(box.high).tolist(), color, 2)
    for view in needs.envelope.views:
        eye, ahead = pixels(apply(view.world_from_camera, np.array([(0, 0, 0), (0, 0, 0.5)]))).tolist()
        cv2.arrowedLine(image, eye, ahead, _CAMERA, 2, cv2.LINE_AA, tipLength=0.3)
    cv2.line(image, (10, height - 10), (10 + round(per_metre), height - 10), (0, 0, 0), 3)
    return contact_sheet([[image]], [_LEGEND])
