"""Turns a shot into an ideal view, with colour and metric depth on the same pixels."""

import cv2
import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.scan.files import same_shape
from hypersim.scan.lens import ideal_camera
from hypersim.scan.raw import RawFrame, UnusableFrame

_SMOOTH = 0.06
"""The relative spread of depth in three by three pixels, above which they span an edge."""


def ideal_color(shot: RawFrame, max_size: int) -> tuple[Camera, np.ndarray]:
    """The shot's ideal camera, and what it sees."""
    color = shot.color()
    source = _camera_of(color, shot, "colour")
    target = ideal_camera(source, max_size)
    return target, reframe(color, source, target)


def ideal_depth(shot: RawFrame, target: Camera) -> np.ndarray:
    """The shot's depth on the target's pixels, in the file's units. It is never interpolated across an edge."""
    if shot.depth is None:
        raise UnusableFrame("no_depth", f"{shot.name}: it has no depth image")
    depth = shot.depth()
    source = _camera_of(depth, shot, "depth")
    nearest = reframe(depth, source, target, nearest=True)
    if source == target or source.fx > 1.5 * target.fx:
        return nearest
    window = np.ones((3, 3), np.uint8)
    low, high = cv2.erode(depth, window, borderValue=0), cv2.dilate(depth, window)
    smooth = (high - low < _SMOOTH * low).astype(np.uint8)
    return np.where(reframe(smooth, source, target, nearest=True), reframe(depth, source, target), nearest)


def _camera_of(image: np.ndarray, shot: RawFrame, kind: str) -> Camera:
    size, camera = (image.shape[1], image.shape[0]), shot.camera
    if not same_shape(size, camera):
        raise UnusableFrame(
            "wrong_size",
            f"{shot.name}: its {kind} is {size[0]} × {size[1]}, not the shape of its {camera.width} × {camera.height} "
            "camera; colour and depth may differ in resolution, but must show the same view",
        )
    return camera.resized(*size)
