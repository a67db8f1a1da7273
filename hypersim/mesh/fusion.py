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
_BAND = 4.0
"""Voxels to each side of a surface that a render updates."""
_OPAQUE = 0.5
_STEEPEST = 16.0
"""The greatest slope of a surface against the image plane. A steeper one is the blur between two surfaces."""
_FARTHEST = 10.0
"""Depths beyond this many times the median are not fused: a pixel there spans several voxels."""


class SurfaceRender(NamedTuple):
    """A render to fuse."""

    view: View
    color: np.ndarray
    """(H, W, 3) uint8."""
    depth: np.ndarray
    """(H, W) float32; zero where it is not to be trusted."""

    @classmethod
    def of(cls, view: View, render: Render, trusted: np.ndarray | bool = True) -> "SurfaceRender":
        depth, around = render.depth * (render.alpha > _OPAQUE), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        jump = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, around) * view.camera.fx / 2
        color = render._replace(color=render.color / np.maximum(render.alpha, _OPAQUE)[..., None]).picture()
        return cls(view, color, depth * (trusted & (depth > 0) & (jump < _STEEPEST * depth)))


def fuse(renders: Sequence[SurfaceRender], settings: MeshSettings) -> tuple[o3d.t.geometry.TriangleMesh, float]:
    """The coloured mesh, whose triangles face the cameras, and the voxel's size. Some render must have depth."""
    distance = float(np.median([np.median(render.depth[render.depth > 0]) for render in renders if render.depth.any()]))
    farthest = distance * _FARTHEST
    # Open3D fails on a depth image in which its own coarse sampling finds nothing.
    renders = [render for render in renders if ((coarse := render.depth[::4, ::4]) * (coarse < farthest)).any()]
    voxel = distance / settings.resolution
    while True:
        blocks = [_touched(render, voxel, farthest) for render in renders]
        count = len(np.unique(np.concatenate(blocks).view("V12")))
        if count * _BLOCK**3 <= settings.max_voxels:
            break
        voxel *= max(1.1, float(np.sqrt(count * _BLOCK**3 / settings.max_voxels)))
    grid = _grid(voxel, count + max(map(len, blocks)))
    for render, touched in track(zip(renders, blocks, strict=True), "Fusing the mesh", len(renders)):
        images = o3d.t.geometry.Image(render.depth), o3d.t.geometry.Image(render.color / np.float32(255))
        matrix, pose = matrices(render.view)
        grid.integrate(o3d.core.Tensor(touched), *images, matrix, matrix, pose, 1.0, farthest, _BAND)
    return grid.extract_triangle_mesh(0.5), voxel


def matrices(view: View) -> tuple[o3d.core.Tensor, o3d.core.Tensor]:
    """Open3D's intrinsic and extrinsic."""
    return o3d.core.Tensor(view.camera.matrix), o3d.core.Tensor(invert(view.world_from_camera))


def _grid(voxel: float, blocks: int) -> o3d.t.geometry.VoxelBlockGrid:
    return o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight", "color"), (o3d.core.float32,) * 3, (1, 1, 3), voxel, _BLOCK, blocks
    )


def _touched(render: SurfaceRender, voxel: float, farthest: float) -> np.ndarray:
    """(N, 3) indices of the blocks around a render's surface."""
    depth = o3d.t.geometry.Image(render.depth)
    return _grid(voxel, 1).compute_unique_block_coordinates(depth, *matrices(render.view), 1.0, farthest, _BAND).numpy()
