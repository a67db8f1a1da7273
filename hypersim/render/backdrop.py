"""Puts the foreground among the splats.

The share of a pixel that the foreground covers shows the splats nearer than it, over its colour. The rest shows all
the splats, over the background colour. Each layer is drawn only where it is needed.
"""

from typing import NamedTuple

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.render.coverage import PER_PIXEL
from hypersim.render.framebuffer import Framebuffer
from hypersim.simd.lanes import inline, kernel
from hypersim.splat.gaussians import Layer
from hypersim.splat.viewer import SplatViewer


class _Veil(NamedTuple):
    """The splats in front of the foreground, as last drawn."""

    color: np.ndarray
    transmittance: np.ndarray
    depths: np.ndarray
    """The foreground's depths that they were drawn for."""


class Compositor:
    """Serves one camera. While it is still, the room is drawn once, and the veil only where the depth has changed."""

    def __init__(self, viewer: SplatViewer, camera: Camera, background: np.ndarray) -> None:
        shape = camera.height, camera.width
        self._viewer, self._background = viewer, background
        self._nothing = np.zeros((*shape, 3), np.float32), np.ones(shape, np.float32)
        self._veil = _Veil(*(np.zeros_like(plane) for plane in (*self._nothing, self._nothing[1])))
        self._veil_far, self._room_far = np.empty(shape, np.float32), np.empty(shape, np.float32)
        self._whole_room: Layer | None = None

    def composite(self, picture: Framebuffer, view: View, still: bool) -> np.ndarray:
        """The RGB image, from a picture on black and the view in the scan's frame."""
        if not still:
            self._whole_room = None
            self._veil.depths.fill(0)
        elif self._whole_room is None:
            self._whole_room = self._viewer.draw(view)
        veiled, open_ = _limit_layers(picture, self._veil.depths, self._veil_far, self._room_far)
        veil = self._viewer.draw(view, self._veil_far) if veiled else self._nothing
        room = self._whole_room or (self._viewer.draw_open(view, self._room_far) if open_ else self._nothing)
        image = np.empty(self._veil.color.shape, np.uint8)
        _blend_layers(image, picture, self._veil, veil, room, self._background)
        return image


@kernel
def _limit_layers(
    picture: Framebuffer, known: np.ndarray, veil_far: np.ndarray, room_far: np.ndarray
) -> tuple[int, int]:
    """Sets how far to draw each layer at each pixel, and counts the pixels that need each."""
    veiled = open_ = 0
    for y in range(known.shape[0]):
        for x in range(known.shape[1]):
            depth, partly_open = picture.depths[y, x], picture.colors[y, x] >> 24 < PER_PIXEL
            veil_far[y, x] = 0 if depth == known[y, x] else depth
            room_far[y, x] = np.inf if partly_open else 0
            veiled += veil_far[y, x] > 0
            open_ += partly_open
    return veiled, open_


@kernel
def _blend_layers(
    image: np.ndarray, picture: Framebuffer, veil: _Veil, fresh: Layer, room: Layer, background: np.ndarray
) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if picture.depths[y, x] != veil.depths[y, x]:
                _keep(veil, fresh, y, x, picture.depths[y, x])
            packed = picture.colors[y, x]
            if packed >> 24 == PER_PIXEL and veil.transmittance[y, x] == 1:
                image[y, x, 0], image[y, x, 1], image[y, x, 2] = packed, packed >> 8, packed >> 16
            else:
                _blend_pixel(image, y, x, packed, veil, room, background)


@inline
def _keep(veil: _Veil, fresh: Layer, y: int, x: int, depth: float) -> None:
    veil.depths[y, x], veil.transmittance[y, x] = depth, fresh[1][y, x]
    for channel in range(3):
        veil.color[y, x, channel] = fresh[0][y, x, channel]


@inline
def _blend_pixel(
    image: np.ndarray, y: int, x: int, packed: int, veil: _Veil, room: Layer, background: np.ndarray
) -> None:
    covered = (packed >> 24) / PER_PIXEL
    for channel in range(3):
        behind = room[0][y, x, channel] + room[1][y, x] * background[channel]
        splats = covered * veil.color[y, x, channel] + (1 - covered) * behind
        image[y, x, channel] = min(255 * splats + veil.transmittance[y, x] * (packed >> 8 * channel & 255) + 0.5, 255)
