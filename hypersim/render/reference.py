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
from hypersim.render.backdrop import backdrop_tint, in_scan, panorama_of
from hypersim.render.canvas import SAMPLES
from hypersim.render.config import RenderSettings
from hypersim.render.depth import among_splats, splat_limit
from hypersim.render.detail import bounding_sphere, choose_level, levels_of_detail
from hypersim.render.mipmaps import SHARPNESS, levels
from hypersim.render.packing import largest_texture, sided
from hypersim.render.panorama import panorama_uv
from hypersim.render.raster import pixel_width, screen_from_world
from hypersim.render.reference_shadows import Caster, ReferenceShadows
from hypersim.render.scene import NO_INSTANCE, Backdrop, DepthImage, Drawable, Lighting
from hypersim.render.shading import GRAZING_REFLECTANCE, LEAST_ROUGHNESS, REFLECTANCE
from hypersim.render.shadows import map_from_world, shadow_edge
from hypersim.render.srgb import to_linear, to_srgb
from hypersim.splat.viewer import SplatViewer

NO_TRIANGLE = -1


@dataclass(frozen=True, eq=False)
class _Triangle:
    """Three corners in the world."""

    points: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    body: int
    finest: Mesh
    """It gives the colour and the roughness."""
    mesh: Mesh
    """The level of detail that the triangle belongs to, which gives the texture."""


class ReferenceRenderer:
    """The same interface and the same pictures as `RasterRenderer`."""

    def __init__(self, settings: RenderSettings, backdrop: Backdrop | None = None) -> None:
        self._settings, self._backdrop = settings, backdrop
        self._viewer = SplatViewer(backdrop.gaussians, device="cpu") if backdrop else None

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        """Starts a scene."""
        self._drawables, self._lighting = drawables, lighting

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        """A new (H, W, 3) uint8 RGB image for each view, given the drawables' (N, 4, 4) poses."""
        self._poses, self._views = world_from_bodies, views
        self._shadows = ReferenceShadows(
            self._lighting, self._settings, self._casters(shadow_edge(self._settings)), self._casters(np.inf)
        )
        return [self._picture(view) for view in views]

    def depth_images(self) -> list[DepthImage]:
        """The depth and the instance mask of each view of the last call of `render`."""
        images = []
        for view in self._views:
            triangles, corners = self._seen_from(view)
            owners, depths = _nearest(corners, view.camera.rays().astype(float), self._settings.near)
            bodies = np.array([*(triangle.body for triangle in triangles), NO_INSTANCE], np.int32)
            image = DepthImage(np.nan_to_num(depths, posinf=0), bodies[owners])
            if self._backdrop and self._viewer:
                image = among_splats(
                    image, self._viewer.draw_planes(in_scan(self._backdrop, view), splat_limit(image), with_depth=True)
                )
            images.append(image)
        return images

    def _triangles(self, screen_from_world: np.ndarray, pixel_width: float) -> list[_Triangle]:
        """Every body's triangles, at the level of detail for a view."""
        triangles = []
        for body, (drawable, pose) in enumerate(zip(self._drawables, self._poses, strict=True)):
            level = choose_level(screen_from_world @ pose, bounding_sphere(drawable.meshes), pixel_width)
            for finest, mesh in zip(drawable.meshes, levels_of_detail(drawable.meshes)[level], strict=True):
                vertices, faces = sided(mesh.moved(pose), drawable.name)
                for corners in vertices[faces].astype(float):
                    triangles.append(_Triangle(corners[:, :3], corners[:, 3:6], corners[:, 6:], body, finest, mesh))
        return triangles

    def _seen_from(self, view: View) -> tuple[list[_Triangle], list[np.ndarray]]:
        """The triangles for a view, and their corners in the camera's frame."""
        triangles = self._triangles(screen_from_world(view), pixel_width(view.camera))
        camera_from_world = invert(view.world_from_camera)
        return triangles, [apply(camera_from_world, triangle.points) for triangle in triangles]

    def _picture(self, view: View) -> np.ndarray:
        triangles, corners = self._seen_from(view)
        centres = view.camera.rays().astype(float)
        pixel = np.diag([1 / view.camera.fx, 1 / view.camera.fy, 0])[:2]
        rays = centres[:, :, None] + (np.array(SAMPLES) - 0.5) @ pixel
        owners, depths = _nearest(corners, rays, self._settings.near)
        light = np.zeros(rays.shape)
        for index in np.unique(owners[owners != NO_TRIANGLE]):
            y, x, _ = samples = np.nonzero(owners == index)
            to_weights = np.linalg.inv(corners[index])
            # A pixel's centre that just misses the triangle is shaded at the triangle's border.
            unscaled = np.maximum(centres[y, x] @ to_weights, 1e-20)
            albedo = self._albedo(triangles[index], unscaled, pixel @ to_weights)
            weights = unscaled / unscaled.sum(axis=1, keepdims=True)
            light[samples] = self._shade(triangles[index], weights, albedo, view.world_from_camera[:3, 3])
        covered = (owners != NO_TRIANGLE).mean(axis=2, keepdims=True)
        color = covered * to_srgb(light.mean(axis=2) / np.maximum(covered, 1e-9))
        behind = np.asarray(self._lighting.background)
        if self._backdrop and self._viewer:
            scan_view, tint = in_scan(self._backdrop, view), backdrop_tint(self._lighting)
            room, through_room = self._viewer.draw(scan_view)
            front, through_front = self._viewer.draw(scan_view, depths.min(axis=2))
            uv = panorama_uv(centres @ view.world_from_camera[:3, :3].T).reshape(-1, 2)
            beyond = _filtered([panorama_of(self._backdrop, self._lighting)], uv, np.zeros(len(uv)))
            color = covered * front * tint + through_front[..., None] * color
            behind = (room + through_room[..., None] * beyond.reshape(room.shape)) * tint
        return (np.clip(color + (1 - covered) * behind, 0, 1) * 255 + 0.5).astype(np.uint8)

    def _albedo(self, triangle: _Triangle, unscaled: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Linear colour, given the corners' weights before they are scaled to sum to 1, and their steps per pixel."""
        color = to_linear(triangle.finest.color)
        if triangle.mesh.texture is None or triangle.mesh.uv is None:
            return color
        total = unscaled.sum(axis=1, keepdims=True)
        uv = unscaled / total @ triangle.uv
        strides = [(step @ triangle.uv - step.sum() * uv) / total for step in steps]
        largest = largest_texture(self._drawables[triangle.body], self._settings.texture_size)
        pyramid = levels(triangle.mesh.texture, largest)
        return color * to_linear(_filtered(pyramid, uv, np.sqrt(SHARPNESS * np.square(strides).sum(axis=(0, 2)))))

    def _shade(self, triangle: _Triangle, weights: np.ndarray, albedo: np.ndarray, eye: np.ndarray) -> np.ndarray:
        """The linear light that leaves points of a triangle towards the eye."""
        lighting = self._lighting
        points, normals = weights @ triangle.points, weights @ triangle.normals
        unshadowed = self._shadows.direct_share(points, normals, self._drawables[triangle.body].soft_shadow)
        direct = np.outer(np.maximum(normals @ lighting.unit_direction, 0) * unshadowed, lighting.color)
        ambient = (
            lighting.ambient * (1 + normals @ lighting.ambient_gradient) * self._shadows.ambient_share(points)[:, None]
        )
        highlight, sheen = _gloss(normals, _unit(eye - points), lighting.unit_direction, triangle.finest.roughness)
        return np.minimum(direct * (albedo + highlight[:, None]) + ambient * (albedo + sheen[:, None]), 1)

    def _casters(self, pixel_width: float) -> list[Caster]:
        triangles = self._triangles(map_from_world(self._lighting, self._settings), pixel_width)
        return [
            Caster(
                np.reshape([each.points for each in triangles if each.body == body], (-1, 3, 3)), drawable.soft_shadow
            )
            for body, drawable in enumerate(self._drawables)
        ]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)


def _gloss(normals: np.ndarray, to_eye: np.ndarray, light: np.ndarray, roughness: float) -> tuple[np.ndarray, ...]:
    """The shares of the main light and of the ambient light that are mirrored to the eye."""
    if roughness >= 1:
        return np.zeros(len(normals)), np.zeros(len(normals))
    alpha = max(roughness, LEAST_ROUGHNESS) ** 2
    cosine = np.sum(_unit(normals) * _unit(to_eye + light), axis=1)
    ggx = alpha**2 / (np.pi * (cosine**2 * (alpha**2 - 1) + 1) ** 2)
    fresnel = REFLECTANCE + GRAZING_REFLECTANCE * (1 - np.clip(np.sum(normals * to_eye, axis=1), 0, 1)) ** 5
    return np.pi * ggx * REFLECTANCE / 4, fresnel * (1 - roughness)


def _nearest(triangles: list[np.ndarray], rays: np.ndarray, near: float) -> tuple[np.ndarray, np.ndarray]:
    """The first triangle that faces each ray, or `NO_TRIANGLE`, and its depth."""
    owners, depths = np.full(rays.shape[:-1], NO_TRIANGLE), np.full(rays.shape[:-1], np.inf, np.float32)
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
