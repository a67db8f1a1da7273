"""TSDF fusion of rendered colour and depth."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import open3d as o3d

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.mesh.config import MeshSettings
from hypersim.splat.render import Render
from hypersim.stage import track

_BLOCK = 8
_BAND = 2.5
"""Voxels to each side of a surface that a render updates."""
_OPAQUE = 0.5
_STEEPEST = 12.0
"""The greatest slope of a surface against the image plane. A steeper one is the blur between two surfaces."""
_FARTHEST = 6.0
"""Depths beyond this many times the median are not fused: a pixel there spans several voxels."""


class Sight(NamedTuple):
    """A render to fuse."""

    view: View
    color: np.ndarray
    """(H, W, 3) uint8."""
    depth: np.ndarray
    """(H, W) float32; zero where it is not to be trusted."""

    @classmethod
    def of(cls, view: View, render: Render, trusted: np.ndarray | bool = True) -> "Sight":
        depth, around = render.depth * (render.alpha > _OPAQUE), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        jump = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, around) * view.camera.fx / 2
        color = render._replace(color=render.color / np.maximum(render.alpha, _OPAQUE)[..., None]).picture()
        return cls(view, color, depth * (trusted & (depth > 0) & (jump < _STEEPEST * depth)))


def fuse(sights: Sequence[Sight], settings: MeshSettings) -> tuple[o3d.t.geometry.TriangleMesh, float]:
    """The coloured mesh, whose triangles face the cameras, and the voxel's size. Some sight must have depth."""
    distance = float(np.median([np.median(sight.depth[sight.depth > 0]) for sight in sights if sight.depth.any()]))
    farthest = distance * _FARTHEST
    # Open3D fails on a depth image in which its own coarse sampling finds nothing.
    sights = [sight for sight in sights if ((coarse := sight.depth[::4, ::4]) * (coarse < farthest)).any()]
    voxel = distance / settings.resolution
    while True:
        blocks = [_touched(sight, voxel, farthest) for sight in sights]
        count = len(np.unique(np.concatenate(blocks).view("V12")))
        if count * _BLOCK**3 <= settings.max_voxels:
            break
        voxel *= max(1.1, float(np.sqrt(count * _BLOCK**3 / settings.max_voxels)))
    grid = _grid(voxel, count + max(map(len, blocks)))
    for sight, touched in track(zip(sights, blocks, strict=True), "Fusing the mesh", len(sights)):
        images = o3d.t.geometry.Image(sight.depth), o3d.t.geometry.Image(sight.color / np.float32(255))
        matrix, pose = matrices(sight.view)
        grid.integrate(o3d.core.Tensor(touched), *images, matrix, matrix, pose, 1.0, farthest, _BAND)
    return grid.extract_triangle_mesh(0.5), voxel


def matrices(view: View) -> tuple[o3d.core.Tensor, o3d.core.Tensor]:
    """Open3D's intrinsic and extrinsic."""
    return o3d.core.Tensor(view.camera.matrix), o3d.core.Tensor(invert(view.world_from_camera))


def _grid(voxel: float, blocks: int) -> o3d.t.geometry.VoxelBlockGrid:
    return o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight", "color"), (o3d.core.float32,) * 3, (1, 1, 3), voxel, _BLOCK, blocks
    )


def _touched(sight: Sight, voxel: float, farthest: float) -> np.ndarray:
    """(N, 3) indices of the blocks around a sight's surface."""
    depth = o3d.t.geometry.Image(sight.depth)
    return _grid(voxel, 1).compute_unique_block_coordinates(depth, *matrices(sight.view), 1.0, farthest, _BAND).numpy()
