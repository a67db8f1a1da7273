"""Splats as the background of many frames."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.splat.device import choose_device
from hypersim.splat.gaussians import Gaussians, Layer
from hypersim.splat.raster.rasteriser import Rasteriser
from hypersim.splat.raster.tiles import ALPHA

_DARK = 1 / 256
"""Light below one grey level is not followed further."""
_WORTH_A_GPU = 0.2
"""A picture that is less open than this stays on the CPU, which skips all that is hidden. It is an estimate."""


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
        planes = self._rasteriser.draw(view, far, _DARK, quick=True).image[:, : view.camera.height, : view.camera.width]
        return cv2.merge(list(planes[:3])), 1 - planes[ALPHA]

    def draw_open(self, view: View, far: np.ndarray) -> Layer:
        """All the splats at the pixels where `far` is infinite. The other pixels hold whatever is quickest."""
        return self.draw(view, None if self._cuda and np.isinf(far).mean() > _WORTH_A_GPU else far)


def _without_empty_degrees(gaussians: Gaussians) -> Gaussians:
    """Files often pad the harmonics with zeros, which would be read for every frame."""
    used = np.flatnonzero(np.any(gaussians.sh, axis=(0, 2)))
    degree = int(np.sqrt(used.max(initial=0)))
    return replace(gaussians, sh=gaussians.sh[:, : (degree + 1) ** 2])
