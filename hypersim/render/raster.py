"""The renderer of training images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import invert
from hypersim.render.backdrop import Compositor
from hypersim.render.canvas import TILE, Canvas, blank_canvas, project
from hypersim.render.config import RenderSettings
from hypersim.render.coverage import Coverage, blank_coverage
from hypersim.render.framebuffer import Framebuffer, Shading, blank_picture, draw_picture
from hypersim.render.light import LIFT, Light, draw_shadow_map, light_corners, map_from_world, map_side
from hypersim.render.packing import Packer
from hypersim.render.scene import Backdrop, Drawable, Lighting
from hypersim.simd.lanes import aligned
from hypersim.splat.viewer import SplatViewer


def screen_from_world(view: View) -> np.ndarray:
    """The 4 × 4 matrix that takes a point to (x, y, depth, 1), where it falls on pixel (x, y) / depth."""
    screen_from_camera = np.eye(4)
    screen_from_camera[:3, :3] = view.camera.matrix
    return screen_from_camera @ invert(view.world_from_camera)


@dataclass
class _Screen:
    """What is kept of one view from frame to frame."""

    camera: Camera
    canvas: Canvas
    coverage: Coverage
    picture: Framebuffer
    compositor: Compositor | None
    pose: bytes = b""
    screen_from_world: np.ndarray = field(default_factory=lambda: np.eye(4))


class RasterRenderer:
    """Draws on one core, and from frame to frame redraws only the tiles in which something has changed.

    A picture depends on the scene, the poses and the view alone, never on the frames before it.
    """

    def __init__(self, settings: RenderSettings, backdrop: Backdrop | None = None) -> None:
        self._settings = settings
        self._viewer = SplatViewer(backdrop.gaussians, backdrop.device) if backdrop else None
        self._scan_from_world = backdrop.scan_from_world if backdrop else np.eye(4)
        self._packer = Packer(settings.texture_size)
        self._heights = aligned(map_side(settings), map_side(settings), dtype=np.uint16)
        self._shadow_tile = aligned(TILE, TILE)
        self.set_scene([], Lighting())

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        """Starts a scene. Work on mesh and texture arrays is remembered, so they must not be changed in place."""
        self._bodies, materials = self._packer.pack(drawables)
        self._map_from_world = map_from_world(lighting, self._settings)
        self._shadows = blank_canvas(self._bodies, *self._heights.shape)
        self._background = np.array(lighting.background, np.float32)
        behind = (0, 0, 0) if self._viewer else lighting.background
        colors = np.array([lighting.color, lighting.ambient, behind], np.float32)
        corners = np.empty((len(self._bodies.vertices), 6), np.float32)
        self._shading = Shading(
            self._bodies.faces, materials, Light(colors, corners, self._heights, self._shadows.stale)
        )
        self._poses = np.full((len(drawables), 4, 4), np.nan)
        self._everything = np.ones(len(drawables), bool)
        self._screens: list[_Screen] = []

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        """A new (H, W, 3) uint8 RGB image for each view, given the drawables' (N, 4, 4) poses."""
        poses = np.array(world_from_bodies, float, order="C").reshape(-1, 4, 4)
        if len(poses) != len(self._poses) or not np.isfinite(poses).all():
            raise InputError(f"rendering needs one finite pose for each of the {len(self._poses)} drawables")
        if not all(np.isfinite(view.world_from_camera).all() for view in views):
            raise InputError("a camera's pose is not finite")
        moved, self._poses = (poses != self._poses).any(axis=(1, 2)), poses
        if [screen.camera for screen in self._screens] != [view.camera for view in views]:
            self._screens = [self._blank_screen(view.camera) for view in views]
        self._illuminate(moved)
        images = [self._draw(screen, view, moved) for screen, view in zip(self._screens, views, strict=True)]
        self._shadows.stale.fill(False)
        return images

    def expect(self, views: Iterable[View]) -> None:
        """Tells of the views that will be rendered next, in order, so that a GPU can draw their splats in batches."""
        if self._viewer:
            self._viewer.expect(map(self._in_scan, views))

    def _in_scan(self, view: View) -> View:
        return View(view.camera, self._scan_from_world @ view.world_from_camera)

    def _blank_screen(self, camera: Camera) -> _Screen:
        canvas = blank_canvas(self._bodies, camera.width, camera.height)
        compositor = Compositor(self._viewer, camera, self._background) if self._viewer else None
        return _Screen(
            camera, canvas, blank_coverage(canvas), blank_picture(canvas, with_depths=bool(compositor)), compositor
        )

    def _illuminate(self, moved: np.ndarray) -> None:
        map_from_bodies = self._map_from_world @ self._poses
        light_corners(
            self._shading.light.corners, self._bodies, map_from_bodies, moved, LIFT * self._settings.shadow_texel
        )
        if self._settings.shadows:
            project(self._shadows, self._bodies, map_from_bodies, moved, 0.0)
            draw_shadow_map(self._shadows, self._heights, self._shadow_tile)

    def _draw(self, screen: _Screen, view: View, moved: np.ndarray) -> np.ndarray:
        pose, near = view.world_from_camera.tobytes(), self._settings.near
        still = pose == screen.pose
        if not still:
            screen.pose, screen.screen_from_world, moved = pose, screen_from_world(view), self._everything
        project(screen.canvas, self._bodies, screen.screen_from_world @ self._poses, moved, near)
        draw_picture(screen.picture, screen.canvas, screen.coverage, self._shading, near)
        if screen.compositor:
            return screen.compositor.composite(screen.picture, self._in_scan(view), still)
        colors = screen.picture.colors[..., None].view(np.uint8)[: view.camera.height, : view.camera.width]
        return cv2.cvtColor(colors, cv2.COLOR_RGBA2RGB)
