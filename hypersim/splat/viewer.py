"""Splats as the background of many frames."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.splat.device import choose_device
from hypersim.splat.gaussians import Gaussians, Layer
from hypersim.splat.raster.culling import TILE
from hypersim.splat.raster.rasteriser import Rasteriser
from hypersim.splat.raster.tiles import ALPHA

_DARK = 1 / 256
"""Light below one grey level is not followed further."""
_WORTH_A_GPU = 0.2
"""A picture that is less open than this stays on the CPU, which skips all that is hidden. It is an estimate."""


class TiledLayer(NamedTuple):
    """Splats as the rasteriser's colour and alpha planes, which are padded to whole tiles."""

    planes: np.ndarray
    drawn: np.ndarray
    """(tiles down, tiles across). A tile that is not drawn is transparent, whatever the planes hold there."""


class SplatViewer:
    """Prepares Gaussians once and draws them on one thread, or with gsplat on CUDA. Views are in the Gaussians' frame.

    gsplat cannot stop at a pixel's own depth, so what lies in front of a foreground is always drawn on the CPU.
    """

    def __init__(self, gaussians: Gaussians, device: str = "auto") -> None:
        gaussians, device = _without_empty_degrees(gaussians), choose_device(device)
        self._rasteriser, self._cuda = Rasteriser.of(gaussians), None
        if device != "cpu" and len(gaussians):
            from hypersim.splat.raster.cuda import CudaBackdrop

            self._cuda = CudaBackdrop(gaussians, device)

    def expect(self, views: Iterable[View]) -> None:
        """Tells of the views that will be drawn next, in order, so that CUDA can draw them in batches."""
        if self._cuda:
            self._cuda.expect(views)

    def draw(self, view: View, far: np.ndarray | None = None) -> Layer:
        """What is nearer than `far`, an (H, W) depth along z that is infinite where there is no foreground."""
        if self._cuda and far is None:
            return self._cuda.draw(view)
        planes = self.draw_planes(view, far)[:, : view.camera.height, : view.camera.width]
        return cv2.merge(list(planes[:3])), 1 - planes[ALPHA]

    def draw_planes(self, view: View, far: np.ndarray | None = None, with_depth: bool = False) -> np.ndarray:
        """The same on the CPU, as the rasteriser's (5, H, W) planes, which are padded to whole tiles."""
        return self._rasteriser.draw(view, far, _DARK, quick=not with_depth).image

    def draw_tiles(self, view: View, far: np.ndarray | None = None) -> TiledLayer:
        """The same without depth, and with no time spent on the tiles that no splat reaches."""
        drawing = self._rasteriser.draw(view, far, _DARK, quick=True, sparse=True)
        return TiledLayer(drawing.image, drawing.drawn)

    def draw_open(self, view: View, far: np.ndarray | None = None) -> TiledLayer:
        """All the splats where `far` is infinite, and whatever is quickest elsewhere."""
        if not self._cuda or (far is not None and np.isinf(far).mean() <= _WORTH_A_GPU):
            return self.draw_tiles(view, far)
        color, transmittance = self._cuda.draw(view)
        height, width = transmittance.shape
        planes = np.zeros((ALPHA + 1, height + -height % TILE, width + -width % TILE), np.float32)
        planes[:3, :height, :width] = color.transpose(2, 0, 1)
        planes[ALPHA, :height, :width] = 1 - transmittance
        return TiledLayer(planes, np.ones((planes.shape[1] // TILE, planes.shape[2] // TILE), bool))


def _without_empty_degrees(gaussians: Gaussians) -> Gaussians:
    """Files often pad the harmonics with zeros, which would be read for every frame."""
    used = np.flatnonzero(np.any(gaussians.sh, axis=(0, 2)))
    degree = int(np.sqrt(used.max(initial=0)))
    return replace(gaussians, sh=gaussians.sh[:, : (degree + 1) ** 2])
