"""The renderer of training images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.render.attributes import attribute_matrix, light_vertices
from hypersim.render.backdrop import Compositor, in_scan
from hypersim.render.canvas import Canvas, blank_canvas, project
from hypersim.render.config import RenderSettings
from hypersim.render.coverage import Coverage, blank_coverage
from hypersim.render.depth import among_splats, draw_depth, splat_limit
from hypersim.render.framebuffer import Framebuffer, blank_framebuffer, draw_tiles
from hypersim.render.packing import Packer
from hypersim.render.scene import Backdrop, DepthImage, Drawable, Lighting
from hypersim.render.shading import EYE, blank_shading
from hypersim.render.shadow_maps import ShadowMaps
from hypersim.splat.viewer import SplatViewer

BLACK = (0.0, 0.0, 0.0)


def screen_from_world(view: View) -> np.ndarray:
    """The 4 × 4 matrix that takes a point to (x, y, depth, 1), where it falls on pixel (x, y) / depth."""
    pose, matrix = view.world_from_camera, np.zeros((4, 4))
    matrix[:3, :3] = turned = view.camera.matrix.dot(pose[:3, :3].T)
    matrix[:, 3] = *turned.dot(-pose[:3, 3]).tolist(), 1
    return matrix


def pixel_width(camera: Camera) -> float:
    """The metres that a pixel spans at a depth of one metre, along the axis on which that is least."""
    return 1 / max(camera.fx, camera.fy)


@dataclass
class _Screen:
    """What is kept of one view from frame to frame."""

    view: View
    lens: np.ndarray
    canvas: Canvas
    coverage: Coverage
    framebuffer: Framebuffer
    compositor: Compositor | None
    pose: bytes = b""
    screen_from_world: np.ndarray = field(default_factory=lambda: np.eye(4))


class RasterRenderer:
    """Draws on one core, and from frame to frame redraws only the tiles in which something has changed.

    A picture depends on the scene, the poses and the view alone, never on the frames before it.
    """

    def __init__(self, settings: RenderSettings, backdrop: Backdrop | None = None) -> None:
        self._settings, self._backdrop = settings, backdrop
        self._viewer = SplatViewer(backdrop.gaussians, backdrop.device) if backdrop else None
        self._packer = Packer(settings.texture_size)
        self.set_scene([], Lighting())

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        """Starts a scene. Work on mesh and texture arrays is remembered, so they must not be changed in place."""
        self._lighting = lighting
        self._bodies, self._materials = self._packer.pack(drawables)
        self._shadows = ShadowMaps(drawables, self._bodies, lighting, self._settings)
        self._shading = blank_shading(self._bodies, lighting, *self._shadows.maps)
        self._attribute_matrix = attribute_matrix(lighting, self._settings)
        self._lit = np.zeros(self._bodies.levels.shape, bool)
        self._poses = np.full((len(drawables), 4, 4), np.nan)
        self._every_body = np.ones(len(drawables), bool)
        self._screens: list[_Screen] = []

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        """A new (H, W, 3) uint8 RGB image for each view, given the drawables' (N, 4, 4) poses."""
        poses = np.array(world_from_bodies, float, order="C").reshape(-1, 4, 4)
        if len(poses) != len(self._poses) or not np.isfinite(poses).all():
            raise InputError(f"rendering needs one finite pose for each of the {len(self._poses)} drawables")
        if not all(np.isfinite(view.world_from_camera).all() for view in views):
            raise InputError("a camera's pose is not finite")
        moved = (poses != self._poses).any(axis=(1, 2))
        self._poses = poses
        self._lit[moved] = False
        if [screen.view.camera for screen in self._screens] != [view.camera for view in views]:
            self._screens = [self._blank_screen(view) for view in views]
        self._shadows.update(poses, moved)
        images = [self._draw(screen, view, moved) for screen, view in zip(self._screens, views, strict=True)]
        self._shadows.forget_changes()
        return images

    def depth_images(self) -> list[DepthImage]:
        """The depth and the instance mask of each view of the last call of `render`."""
        images = []
        for screen in self._screens:
            image = draw_depth(screen.canvas, self._bodies, screen.view.camera, self._settings.near)
            if self._backdrop and self._viewer:
                planes = self._viewer.draw_planes(
                    in_scan(self._backdrop, screen.view), splat_limit(image), with_depth=True
                )
                image = among_splats(image, planes)
            images.append(image)
        return images

    def expect(self, views: Iterable[View]) -> None:
        """Tells of the views that will be rendered next, in order, so that a GPU can draw their splats in batches."""
        if self._backdrop and self._viewer:
            self._viewer.expect(in_scan(self._backdrop, view) for view in views)

    def _blank_screen(self, view: View) -> _Screen:
        canvas = blank_canvas(self._bodies, view.camera.width, view.camera.height)
        if self._backdrop and self._viewer:
            framebuffer = blank_framebuffer(canvas, BLACK, with_depths=True)
            compositor = Compositor(self._viewer, self._backdrop, self._lighting, view.camera, framebuffer)
        else:
            framebuffer = blank_framebuffer(canvas, self._lighting.background, with_depths=False)
            compositor = None
        lens = np.array([self._settings.near, pixel_width(view.camera)])
        return _Screen(view, lens, canvas, blank_coverage(canvas), framebuffer, compositor)

    def _draw(self, screen: _Screen, view: View, moved: np.ndarray) -> np.ndarray:
        pose = view.world_from_camera.tobytes()
        is_still = pose == screen.pose
        if not is_still:
            screen.view, screen.pose, screen.screen_from_world = view, pose, screen_from_world(view)
            moved = self._every_body
        canvas, shading = screen.canvas, self._shading
        project(canvas, self._bodies, screen.screen_from_world, self._poses, moved, screen.lens)
        light_vertices(shading.attributes, self._bodies, self._poses, self._attribute_matrix, canvas.shown, self._lit)
        shading.constants[EYE : EYE + 3] = view.world_from_camera[:3, 3]
        changed = self._shadows.changed
        draw_tiles(screen.framebuffer, canvas, screen.coverage, shading, self._materials, changed, self._settings.near)
        packed = screen.compositor.composite(view, is_still) if screen.compositor else screen.framebuffer.colors
        rgba = packed[..., None].view(np.uint8)[: view.camera.height, : view.camera.width]
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
