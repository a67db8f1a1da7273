"""Colour, depth and alpha of Gaussians from a camera."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster.rasteriser import Rasteriser
from hypersim.splat.raster.tiles import ALPHA, DEPTH
from hypersim.splat.threads import thread_count

_FRONT = 0.5
"""The transmittance at which a ray has met a surface."""
_THICKNESS = 1.045
"""What lies within this multiple of its depth belongs to it."""


class Render(NamedTuple):
    """The float32 images of one view."""

    color: np.ndarray
    """(H, W, 3) on black; 1 is white."""
    depth: np.ndarray
    """(H, W) metres along z, averaged over the Gaussians' planes by their weights; zero where there are none."""
    alpha: np.ndarray
    """(H, W): how much of each pixel the Gaussians cover."""

    @classmethod
    def of(cls, image: np.ndarray, camera: Camera) -> "Render":
        """The render in a rasteriser's (5, H, W) planes, less their padding."""
        planes = image[:, : camera.height, : camera.width]
        return cls(cv2.merge(list(planes[:3])), planes[DEPTH] / np.maximum(planes[ALPHA], 1e-10), planes[ALPHA])

    def picture(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        return cv2.convertScaleAbs(self.color, alpha=255)


def render_views(gaussians: Gaussians, views: Iterable[View]) -> Iterator[Render]:
    """Renders one view after another on the CPU, preparing the Gaussians once. Views are in the Gaussians' frame."""
    rasteriser = Rasteriser.of(gaussians, thread_count())
    for view in views:
        yield Render.of(rasteriser.draw(view).image, view.camera)


def render_surfaces(gaussians: Gaussians, views: Iterable[View]) -> Iterator[Render]:
    """Renders only the first surface in each pixel. A trace of what lies far behind it would spoil its depth."""
    rasteriser = Rasteriser.of(gaussians, thread_count())
    for view in views:
        front = Render.of(rasteriser.draw(view, dark=_FRONT).image, view.camera)
        yield Render.of(rasteriser.draw(view, far=front.depth * _THICKNESS).image, view.camera)


def render_gaussians(gaussians: Gaussians, view: View) -> Render:
    """Renders one view. `render_views` is quicker for several."""
    return next(render_views(gaussians, [view]))
