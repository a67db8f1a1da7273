"""Splats as the background of many frames."""

from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.splat.device import choose_device
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster import Rasteriser
from hypersim.splat.tiles import ALPHA

_DARK = 1 / 256
"""Light below one grey level is not followed further."""


class SplatViewer:
    """Prepares Gaussians once and draws them on one thread, or with gsplat on CUDA."""

    def __init__(self, gaussians: Gaussians, device: str = "auto") -> None:
        gaussians, device = _without_empty_degrees(gaussians), choose_device(device)
        if device == "cpu" or not len(gaussians):
            rasteriser = Rasteriser.of(gaussians)
            self._planes = lambda view, far: rasteriser.draw(view, far, _DARK, quick=True).image
        else:
            from hypersim.splat.cuda import CudaBackdrop

            self._planes = CudaBackdrop(gaussians, device).draw

    def draw(self, view: View, far: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Premultiplied colour (H, W, 3) and transmittance (H, W), float32, of what is nearer than `far`.

        `far` is an (H, W) depth along z, infinite where there is no foreground. The view is in the Gaussians' frame.
        """
        planes = self._planes(view, far)[:, : view.camera.height, : view.camera.width]
        return cv2.merge(list(planes[:3])), 1 - planes[ALPHA]


def _without_empty_degrees(gaussians: Gaussians) -> Gaussians:
    """Files often pad the harmonics with zeros, which would be read for every frame."""
    used = np.flatnonzero(np.any(gaussians.sh, axis=(0, 2)))
    degree = int(np.sqrt(used.max(initial=0)))
    return replace(gaussians, sh=gaussians.sh[:, : (degree + 1) ** 2])
