"""Depth and instance masks. They are a pass of their own, so colour images cost no more for them."""

import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.render.canvas import TILE, Canvas
from hypersim.render.nearest import draw_nearest
from hypersim.render.packing import Bodies
from hypersim.render.scene import NO_INSTANCE, DepthImage
from hypersim.simd.lanes import aligned, kernel
from hypersim.splat.raster.tiles import ALPHA, DEPTH

SOLID = 0.5
"""Splats count as a surface where their alpha is above this."""


def draw_depth(canvas: Canvas, bodies: Bodies, camera: Camera, near: float) -> DepthImage:
    """The foreground that has been projected onto a camera's canvas."""
    down, across = canvas.stale.shape
    nearness = aligned(down, across, 4, 4, 4, 4)
    faces = aligned(*nearness.shape, dtype=np.int32)
    _draw_every_tile(canvas, nearness, faces, np.float32(1 / near))
    nearness, faces = (_untiled(values)[: camera.height, : camera.width] for values in (nearness, faces))
    is_covered = nearness > 0
    first_faces = bodies.spans[bodies.levels[:, 0], 2]
    instances = np.searchsorted(first_faces, faces, side="right") - 1
    depth = np.divide(1, nearness, out=np.zeros_like(nearness), where=is_covered)
    return DepthImage(depth, np.where(is_covered, instances, NO_INSTANCE).astype(np.int32))


def splat_limit(foreground: DepthImage) -> np.ndarray:
    """The (H, W) depth up to which splats show."""
    return np.where(foreground.depth > 0, foreground.depth, np.float32(np.inf))


def among_splats(foreground: DepthImage, planes: np.ndarray) -> DepthImage:
    """The foreground with the splats' planes, which were drawn up to `splat_limit`."""
    height, width = foreground.depth.shape
    weighted_depth, alpha = planes[[DEPTH, ALPHA], :height, :width]
    is_splat = alpha > SOLID
    depth = np.divide(weighted_depth, alpha, out=foreground.depth.copy(), where=is_splat)
    return DepthImage(depth, np.where(is_splat, np.int32(NO_INSTANCE), foreground.instances))


def _untiled(values: np.ndarray) -> np.ndarray:
    """An image from values by tile, then block, then pixel."""
    return values.transpose(0, 2, 4, 1, 3, 5).reshape(values.shape[0] * TILE, -1)


@kernel
def _draw_every_tile(canvas: Canvas, nearness: np.ndarray, faces: np.ndarray, nearest: float) -> None:
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            draw_nearest(canvas, row, column, nearest, nearness[row, column], faces[row, column])
