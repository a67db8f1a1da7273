"""Puts the foreground among the splats.

The share of a pixel that the foreground covers shows the splats nearer than it (the front layer) over its colour.
The rest shows all the splats (the room layer) over the panorama. Each layer is drawn only where it is needed.
Layers are the splat rasteriser's planes, padded to whole tiles as the framebuffer is.
"""

from typing import NamedTuple

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.render.canvas import TILE
from hypersim.render.coverage import PER_PIXEL
from hypersim.render.framebuffer import Framebuffer, pack_color
from hypersim.render.mipmaps import stack_levels
from hypersim.render.panorama import SIDE, look_up
from hypersim.render.scene import Backdrop, Lighting
from hypersim.render.srgb import GAMMA
from hypersim.simd.lanes import (
    ALL_LANES,
    WIDTH,
    Lanes,
    Vector,
    aligned,
    bits,
    floats,
    inline,
    kernel,
    lane_numbers,
    load,
    maximum,
    store,
    where,
)
from hypersim.simd.math import read
from hypersim.splat.raster.tiles import ALPHA
from hypersim.splat.viewer import SplatViewer, TiledLayer

OPAQUE = 254 / 255
"""Nothing is looked up behind splats with this much alpha."""


def panorama_of(backdrop: Backdrop, lighting: Lighting) -> np.ndarray:
    """The backdrop's panorama, or else one of the background's colour."""
    if backdrop.panorama is not None:
        return backdrop.panorama
    return np.full((SIDE, SIDE, 3), np.rint(np.multiply(lighting.background, 255)), np.uint8)


def backdrop_tint(lighting: Lighting) -> np.ndarray:
    """The (3,) factors on the backdrop's sRGB values."""
    return np.asarray(lighting.backdrop_gain, np.float32) ** np.float32(1 / GAMMA)


def in_scan(backdrop: Backdrop, view: View) -> View:
    """A view of the world, in the frame of the splats."""
    return View(view.camera, backdrop.scan_from_world @ view.world_from_camera)


class _Buffers(NamedTuple):
    """What one camera keeps from frame to frame."""

    front: np.ndarray
    """The front layer as last drawn."""
    front_depths: np.ndarray
    """The foreground's depths that it was drawn for."""
    clear_depths: np.ndarray
    """Up to these depths a still camera is known to have no splat in front of it."""
    colors: np.ndarray
    """(H, W) int32: the result."""
    panorama: np.ndarray
    tint: np.ndarray


class Compositor:
    """Serves one camera. While it is still, the room is drawn once, and the front only where the depth has changed."""

    def __init__(
        self, viewer: SplatViewer, backdrop: Backdrop, lighting: Lighting, camera: Camera, framebuffer: Framebuffer
    ) -> None:
        shape = framebuffer.colors.shape
        self._viewer, self._backdrop, self._framebuffer = viewer, backdrop, framebuffer
        self._ray_from_pixel = np.linalg.inv(camera.matrix)
        self._nothing = TiledLayer(aligned(ALPHA + 1, 0, 0), np.zeros_like(framebuffer.redrawn))
        self._buffers = _Buffers(
            aligned(ALPHA + 1, *shape),
            aligned(*shape),
            aligned(*shape),
            aligned(*shape, dtype=np.int32),
            stack_levels(panorama_of(backdrop, lighting), SIDE).ravel(),
            backdrop_tint(lighting),
        )
        self._limits = aligned(2, *shape)
        self._whole_room: TiledLayer | None = None

    def composite(self, view: View, is_still: bool) -> np.ndarray:
        """The framebuffer, which was drawn on black, among the splats; packed and padded like its `colors`."""
        scan_view, framebuffer = in_scan(self._backdrop, view), self._framebuffer
        if not is_still:
            self._whole_room = None
            framebuffer.redrawn.fill(True)
        elif self._whole_room is None:
            self._whole_room = self._viewer.draw_open(scan_view)
            self._forget_front(scan_view)
            framebuffer.redrawn.fill(True)
        needs_front, needs_room = _limit_layers(framebuffer, self._buffers, is_still, self._limits)
        front_limit, room_limit = self._limits[:, : view.camera.height, : view.camera.width]
        front = self._viewer.draw_tiles(scan_view, front_limit) if needs_front else self._nothing
        room = self._whole_room
        if room is None:
            room = self._viewer.draw_open(scan_view, room_limit) if needs_room else self._nothing
        if is_still:
            _update_front(self._buffers, framebuffer, front)
            front = TiledLayer(self._buffers.front, framebuffer.redrawn)
        world_from_pixel = view.world_from_camera[:3, :3] @ self._ray_from_pixel
        _blend_layers(self._buffers, framebuffer, front, room, world_from_pixel)
        return self._buffers.colors

    def _forget_front(self, scan_view: View) -> None:
        """Also finds where the space in which the robot will move is free of splats, which it nearly always is."""
        depths, camera, buffers = self._framebuffer.depths, scan_view.camera, self._buffers
        for kept in (buffers.front, buffers.front_depths, buffers.clear_depths):
            kept.fill(0)
        if depths.any():
            probed = np.maximum(depths, np.median(depths[depths > 0]))
            alpha = self._viewer.draw_planes(scan_view, probed[: camera.height, : camera.width])[ALPHA]
            np.copyto(buffers.clear_depths, probed, where=alpha == 0)


@kernel
def _limit_layers(framebuffer: Framebuffer, buffers: _Buffers, is_still: bool, limits: np.ndarray) -> tuple[bool, bool]:
    """Sets how far to draw the front and the room at each pixel. Returns whether any pixel needs each.

    A still camera's room is drawn already, so its limits are not set.
    """
    needs_front = needs_room = 0
    height, width = framebuffer.depths.shape
    for y in range(height):
        for x in range(0, width, WIDTH):
            start = y * width + x
            depth = load(framebuffer.depths, start) if framebuffer.redrawn[y // TILE, x // TILE] else floats(0)
            if not is_still:
                is_open = load(framebuffer.colors, start) >> 24 < PER_PIXEL
                store(limits[1], start, where(is_open, np.inf, 0.0))
                needs_room |= bits(is_open)
            elif bits(depth > 0):
                is_known = (depth == load(buffers.front_depths, start)) | (depth <= load(buffers.clear_depths, start))
                depth = where(is_known, 0.0, depth)
            store(limits[0], start, depth)
            needs_front |= bits(depth > 0)
    return needs_front != 0, needs_room != 0


@inline
def _plane(layer: TiledLayer, channel: int, x: int, y: int) -> Lanes:
    """One of a layer's planes at sixteen pixels of a row."""
    return read(layer.planes, (channel, y, x)) if layer.drawn[y // TILE, x // TILE] else floats(0)


@kernel
def _update_front(buffers: _Buffers, framebuffer: Framebuffer, fresh: TiledLayer) -> None:
    """Takes the fresh front layer at the pixels whose depth has changed."""
    height, width = buffers.colors.shape
    for y in range(height):
        for x in range(0, width, WIDTH):
            if not framebuffer.redrawn[y // TILE, x // TILE]:
                continue
            start = y * width + x
            depth = load(framebuffer.depths, start)
            is_known = depth == load(buffers.front_depths, start)
            if bits(is_known) != ALL_LANES:
                store(buffers.front_depths, start, depth)
                for channel in (0, 1, 2, ALPHA):
                    kept = buffers.front[channel]
                    store(kept, start, where(is_known, load(kept, start), _plane(fresh, channel, x, y)))
                clear_depth = load(buffers.clear_depths, start)
                is_clear = load(buffers.front[ALPHA], start) == 0
                store(buffers.clear_depths, start, where(is_clear, maximum(depth, clear_depth), clear_depth))


@kernel
def _blend_layers(
    buffers: _Buffers, framebuffer: Framebuffer, front: TiledLayer, room: TiledLayer, world_from_pixel: np.ndarray
) -> None:
    """Blends the tiles that were redrawn."""
    height, width = buffers.colors.shape
    for y in range(height):
        for x in range(0, width, WIDTH):
            if not framebuffer.redrawn[y // TILE, x // TILE]:
                continue
            packed, front_alpha = load(framebuffer.colors, y * width + x), _plane(front, ALPHA, x, y)
            is_covered = bits(packed >> 24 == PER_PIXEL) == ALL_LANES
            if not is_covered or bits(front_alpha > 0):
                behind = floats(0), floats(0), floats(0)
                if not is_covered:
                    behind = _room_color(buffers.panorama, room, x, y, _rays(world_from_pixel, x, y))
                red = _blend(packed, 0, _plane(front, 0, x, y), front_alpha, behind[0], buffers.tint)
                green = _blend(packed, 1, _plane(front, 1, x, y), front_alpha, behind[1], buffers.tint)
                blue = _blend(packed, 2, _plane(front, 2, x, y), front_alpha, behind[2], buffers.tint)
                packed = pack_color((red, green, blue))
            store(buffers.colors, y * width + x, packed)


@inline
def _rays(world_from_pixel: np.ndarray, left: int, row: int) -> Vector:
    x, y, matrix = floats(lane_numbers()) + (left + 0.5), row + 0.5, world_from_pixel
    return (
        x * matrix[0, 0] + (y * matrix[0, 1] + matrix[0, 2]),
        x * matrix[1, 0] + (y * matrix[1, 1] + matrix[1, 2]),
        x * matrix[2, 0] + (y * matrix[2, 1] + matrix[2, 2]),
    )


@inline
def _room_color(panorama: np.ndarray, room: TiledLayer, x: int, y: int, rays: Vector) -> Vector:
    red, green, blue = _plane(room, 0, x, y), _plane(room, 1, x, y), _plane(room, 2, x, y)
    alpha = _plane(room, ALPHA, x, y)
    if not bits(alpha < OPAQUE):
        return red, green, blue
    beyond, gap = look_up(panorama, rays), where(alpha < OPAQUE, 1 - alpha, 0.0)
    return red + gap * beyond[0], green + gap * beyond[1], blue + gap * beyond[2]


@inline
def _blend(packed: Lanes, channel: int, front: Lanes, front_alpha: Lanes, behind: Lanes, tint: np.ndarray) -> Lanes:
    covered = floats(packed >> 24) * (1 / PER_PIXEL)
    splats = covered * front + (1 - covered) * behind
    foreground = floats(packed >> 8 * channel & 255) * (1 / 255)
    return splats * tint[channel] + (1 - front_alpha) * foreground
