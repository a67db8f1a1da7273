"""The one undistort, crop and resize that recorded, scanned and live images pass through."""

import functools
from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import Camera


def reframe(image: np.ndarray, source: Camera, target: Camera, nearest: bool = False) -> np.ndarray:
    """What the ideal camera `target` sees from the place where `source` took `image`; zero outside the image.

    Shrinking averages over each target pixel, as the renderers do. Depth maps need `nearest`.
    """
    if image.shape[:2] != (source.height, source.width):
        raise ValueError(f"a {image.shape[1]} × {image.shape[0]} image from a {source.width} × {source.height} camera")
    if source == target:
        return image
    if nearest:
        return cv2.remap(image, *_source_pixels(source, target), cv2.INTER_NEAREST)
    factor = max(1, round(min(source.fx / target.fx, source.fy / target.fy)))
    fine = target.resized(target.width * factor, target.height * factor)
    sampled = cv2.remap(image, *_source_pixels(source, fine), cv2.INTER_LINEAR)
    return cv2.resize(sampled, (target.width, target.height), interpolation=cv2.INTER_AREA)


@functools.lru_cache(maxsize=8)
def _source_pixels(source: Camera, target: Camera) -> tuple[np.ndarray, np.ndarray]:
    lens = cv2.fisheye if source.fisheye else cv2
    return lens.initUndistortRectifyMap(
        _opencv_matrix(source),
        np.array(source.distortion or (0.0,) * 4),
        np.eye(3),
        _opencv_matrix(target),
        (target.width, target.height),
        cv2.CV_32FC1,
    )


def _opencv_matrix(camera: Camera) -> np.ndarray:
    """OpenCV puts the first pixel's centre at (0, 0)."""
    return replace(camera, cx=camera.cx - 0.5, cy=camera.cy - 0.5).matrix
