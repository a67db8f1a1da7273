"""Undistorts a raw frame, and puts its colour, depth and mask on the same pixels."""

from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.scan.files import same_shape
from hypersim.scan.lens import ideal_camera
from hypersim.scan.raw import RawFrame, UnusableFrame

_EDGE_SPREAD = 0.06
"""The relative spread of depth in three by three pixels, above which they span an edge."""
_MUCH_FINER = 1.5
"""Depth with this many pixels to each of the target's, along a side, is not worth interpolating."""


def ideal_color(raw: RawFrame, max_size: int) -> tuple[Camera, np.ndarray]:
    """The frame's undistorted camera, of at most `max_size` pixels a side, and the RGB image that it sees."""
    color = raw.color()
    source = _camera_of(color, raw, "colour")
    target = _without_border(ideal_camera(source, max_size), raw.border)
    return target, reframe(color, source, target)


def ideal_depth(raw: RawFrame, target: Camera) -> np.ndarray:
    """The frame's depth on the target's pixels, in the file's units. It is never interpolated across an edge."""
    if raw.depth is None:
        raise UnusableFrame("no_depth", f"{raw.name}: it has no depth image")
    depth = raw.depth()
    source = _camera_of(depth, raw, "depth")
    nearest = reframe(depth, source, target, nearest=True)
    if source == target or source.fx > _MUCH_FINER * target.fx:
        return nearest
    window = np.ones((3, 3), np.uint8)
    low = cv2.erode(depth, window, borderValue=0)
    high = cv2.dilate(depth, window)
    smooth = (high - low < _EDGE_SPREAD * low).astype(np.uint8)
    return np.where(reframe(smooth, source, target, nearest=True), reframe(depth, source, target), nearest)


def ideal_mask(raw: RawFrame, target: Camera) -> np.ndarray | None:
    """(H, W) bool on the target's pixels, true where the frame is to be used; None for a frame without a mask."""
    if raw.mask is None:
        return None
    mask = raw.mask()
    return reframe(mask, raw.camera.resized(mask.shape[1], mask.shape[0]), target, nearest=True) > 0


def depth_along_axis(distances: np.ndarray, camera: Camera) -> np.ndarray:
    """Converts (H, W) distances along each pixel's ray to depths along the camera's z axis."""
    return distances / np.linalg.norm(camera.rays(), axis=-1)


def _without_border(camera: Camera, share: float) -> Camera:
    cut = int(np.ceil(share * max(camera.width, camera.height)))
    width, height = camera.width - 2 * cut, camera.height - 2 * cut
    return replace(camera, width=width, height=height, cx=camera.cx - cut, cy=camera.cy - cut)


def _camera_of(image: np.ndarray, raw: RawFrame, kind: str) -> Camera:
    height, width = image.shape[:2]
    if not same_shape((width, height), raw.camera):
        raise UnusableFrame(
            "wrong_size",
            f"{raw.name}: its {kind} is {width} × {height}, not the shape of its {raw.camera.width} × "
            f"{raw.camera.height} camera; colour and depth may differ in resolution, but must show the same view",
        )
    return raw.camera.resized(width, height)
