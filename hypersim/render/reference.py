"""A plain, slow renderer in numpy that defines the picture. Tests hold the fast one against it.

It intersects every sample's ray with every triangle in double precision, shades sample by sample, and keeps nothing
from one frame to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, invert
from hypersim.render.canvas import SAMPLES
from hypersim.render.config import RenderSettings
from hypersim.render.light import AMBIENT_FROM_LIGHT, LIFT, map_from_world, map_side, unit_direction
from hypersim.render.mipmaps import levels
from hypersim.render.packing import sided
from hypersim.render.scene import Backdrop, Drawable, Lighting
from hypersim.splat.viewer import SplatViewer


@dataclass(frozen=True, eq=False)
class _Triangle:
    """Three corners in the world."""

    points: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    mesh: Mesh


class ReferenceRenderer:
    """The same interface and the same pictures as `RasterRenderer`."""

    def __init__(self, settings: RenderSettings, backdrop: Backdrop | None = None) -> None:
        self._settings, self._backdrop = settings, backdrop
        self._viewer = SplatViewer(backdrop.gaussians, device="cpu") if backdrop else None

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        self._drawables, self._lighting = drawables, lighting
        self._map_from_world = map_from_world(lighting, self._settings)

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        triangles = [
            _Triangle(corners[:, :3], corners[:, 3:6], corners[:, 6:], mesh)
            for drawable, pose in zip(self._drawables, world_from_bodies, strict=True)
            for mesh in drawable.meshes
            for vertices, faces in [sided(mesh.moved(pose), drawable.name)]
            for corners in vertices[faces].astype(float)
        ]
        heights = self._shadow_map(triangles)
        return [self._picture(triangles, heights, view) for view in views]

    def _picture(self, triangles: list[_Triangle], heights: np.ndarray, view: View) -> np.ndarray:
        camera_from_world, camera = invert(view.world_from_camera), view.camera
        centres, pixel = camera.rays().astype(float), np.diag([1 / camera.fx, 1 / camera.fy, 0])[:2]
        rays = centres[:, :, None] + (np.array(SAMPLES) - 0.5) @ pixel
        corners = [apply(camera_from_world, triangle.points) for triangle in triangles]
        owners, depths = _nearest(corners, rays, self._settings.near)
        colors = np.zeros(rays.shape)
        for index in np.unique(owners[owners >= 0]):
            y, x, _ = samples = np.nonzero(owners == index)
            camera_to_weights = np.linalg.inv(corners[index])
            colors[samples] = self._shade(triangles[index], centres[y, x], camera_to_weights, pixel, heights)
        color, covered = colors.mean(axis=2), (owners >= 0).mean(axis=2, keepdims=True)
        behind = np.asarray(self._lighting.background)
        if self._backdrop and self._viewer:
            in_scan = View(camera, self._backdrop.scan_from_world @ view.world_from_camera)
            (room, through_room), (veil, through_veil) = (
                self._viewer.draw(in_scan, far) for far in (None, depths.min(axis=2))
            )
            color, behind = covered * veil + through_veil[..., None] * color, room + through_room[..., None] * behind
        return (np.clip(color + (1 - covered) * behind, 0, 1) * 255 + 0.5).astype(np.uint8)

    def _shade(
        self, triangle: _Triangle, rays: np.ndarray, to_weights: np.ndarray, pixel: np.ndarray, heights: np.ndarray
    ) -> np.ndarray:
        """The colours at the rays, or at the triangle's border where a ray just misses it."""
        unscaled = np.maximum(rays @ to_weights, 1e-20)
        total = unscaled.sum(axis=1, keepdims=True)
        weights, albedo = unscaled / total, np.asarray(triangle.mesh.color)
        if triangle.mesh.texture is not None and triangle.mesh.uv is not None:
            uv = weights @ triangle.uv
            strides = [(change @ triangle.uv - change.sum() * uv) / total for change in pixel @ to_weights]
            pyramid = levels(triangle.mesh.texture, self._settings.texture_size)
            albedo = albedo * _filtered(pyramid, uv, np.linalg.norm(strides, axis=2).max(axis=0))
        normals = weights @ triangle.normals
        facing = normals @ unit_direction(self._lighting)
        lifted = weights @ triangle.points + LIFT * self._settings.shadow_texel * normals
        direct = np.maximum(facing, 0) * _sunlit(heights, self._on_map(lifted))
        ambient = 1 + AMBIENT_FROM_LIGHT * (facing - 1)
        return np.minimum(
            albedo * (np.outer(direct, self._lighting.color) + np.outer(ambient, self._lighting.ambient)), 1
        )

    def _on_map(self, points: np.ndarray) -> np.ndarray:
        """Texel across, texel down and height."""
        return apply(self._map_from_world[[0, 1, 3]], points)

    def _shadow_map(self, triangles: list[_Triangle]) -> np.ndarray:
        heights = np.zeros((map_side(self._settings),) * 2)
        for triangle in triangles:
            corners = self._on_map(triangle.points)
            flat = np.c_[corners[:, :2], np.ones(3)]
            if np.linalg.det(flat) < -1e-9:
                left, top = np.clip(corners[:, :2].min(axis=0), 0, len(heights)).astype(int)
                right, bottom = np.clip(corners[:, :2].max(axis=0) + 1, 0, len(heights)).astype(int)
                y, x = np.mgrid[top:bottom, left:right]
                weights = np.dstack([x + 0.5, y + 0.5, np.ones_like(x)]) @ np.linalg.inv(flat)
                heights[y, x] = np.maximum(heights[y, x], (weights >= 0).all(axis=2) * (weights @ corners[:, 2]))
        return heights


def _nearest(triangles: list[np.ndarray], rays: np.ndarray, near: float) -> tuple[np.ndarray, np.ndarray]:
    """The first triangle that faces each ray, or -1, and its depth."""
    owners, depths = np.full(rays.shape[:-1], -1), np.full(rays.shape[:-1], np.inf, np.float32)
    for index, corners in enumerate(triangles):
        if np.linalg.det(corners) < -1e-18:
            a, b, c = (np.linalg.inv(corners).T @ rays.reshape(-1, 3).T).reshape(3, *owners.shape)
            depth = 1 / np.maximum(a + b + c, 1e-20)
            hit = (a >= 0) & (b >= 0) & (c >= 0) & (depth >= near) & (depth < depths)
            owners[hit], depths[hit] = index, depth[hit]
    return owners, depths


def _filtered(pyramid: list[np.ndarray], uv: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    """Bilinear colours from the level whose texels are nearest to `footprint` in size."""
    chosen = np.clip(np.round(np.log2(footprint * len(pyramid[0]) + 1e-20)), 0, len(pyramid) - 1).astype(int)
    colors = np.zeros((len(uv), 3))
    for level in np.unique(chosen):
        texels, position = pyramid[level], uv[chosen == level] * len(pyramid[level]) - 0.5
        for corner in np.ndindex(2, 2):
            texel = np.floor(position) + corner
            x, y = texel.astype(int).T % len(texels)
            colors[chosen == level] += (1 - np.abs(texel - position)).prod(axis=1, keepdims=True) * texels[y, x] / 255
    return colors


def _sunlit(heights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The share of the shadow map around each point that is not above it, under a quadratic B-spline."""
    share = np.ones(len(points))
    on_map = ((points[:, :2] >= 1) & (points[:, :2] < len(heights) - 2)).all(axis=1)
    position, height = points[on_map, :2], points[on_map, 2]
    for offset in np.ndindex(3, 3):
        texel = np.floor(position).astype(int) + offset - 1
        distance = np.abs(texel + 0.5 - position)
        weight = np.where(distance < 0.5, 0.75 - distance**2, (1.5 - distance) ** 2 / 2).prod(axis=1)
        share[on_map] -= weight * (heights[texel[:, 1], texel[:, 0]] > height)
    return share
