"""Cameras from the calibrations that captures carry, and the ideal cameras that replace them."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.scan.config import IntrinsicsSettings


def with_distortion(camera: Camera, coefficients: Sequence[float], fisheye: bool = False) -> Camera:
    """`camera` behind a lens, given any leading part of OpenCV's coefficients."""
    if not fisheye and not any(coefficients):
        return camera
    padded = (*map(float, coefficients), *(0.0,) * 8)
    return replace(camera, distortion=padded[: 4 if fisheye else 8], fisheye=fisheye)


def opencv_camera(size: tuple[int, int], fx: float, fy: float, cx: float, cy: float) -> Camera:
    """The camera of intrinsics from OpenCV, ROS or ARKit, whose pixel centres are half a pixel from ours."""
    return Camera(*size, fx, fy, cx + 0.5, cy + 0.5)


def stated_camera(intrinsics: IntrinsicsSettings, size: tuple[int, int]) -> Camera:
    """The camera of the `intrinsics` setting, for images of this width and height."""
    camera = opencv_camera(size, intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy)
    return with_distortion(camera, intrinsics.distortion, intrinsics.fisheye)


def shrunk(camera: Camera, factor: int) -> Camera:
    """The pinhole whose pixels are `factor` of this camera's on a side; pixels left over at the edge are cut off."""
    width, height = max(camera.width // factor, 1), max(camera.height // factor, 1)
    return Camera(width, height, camera.fx / factor, camera.fy / factor, camera.cx / factor, camera.cy / factor)


@functools.lru_cache(maxsize=64)
def ideal_camera(camera: Camera, max_size: int) -> Camera:
    """The pinhole that shows `camera`'s image with no empty border, shrunk by a whole factor to fit `max_size`."""
    ideal = shrunk(camera, math.ceil(max(camera.width, camera.height) / max_size))
    if not camera.distortion:
        return ideal
    white = np.full((camera.height, camera.width), 255, np.uint8)
    for zoom in 1.02 ** np.arange(36):
        zoomed = replace(ideal, fx=ideal.fx * float(zoom), fy=ideal.fy * float(zoom))
        if reframe(white, camera, zoomed).min() == 255:
            return zoomed
    raise InputError(f"the distortion {camera.distortion} leaves under half of the image. Check `intrinsics`")
