"""Images from one still camera, with the joint positions that were measured beside them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hypersim.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class Shots:
    """N images of one scene: a folder's photographs, or some frames of one episode."""

    camera: Camera
    """Without distortion."""
    images: np.ndarray
    """(N, H, W, 3) uint8 RGB."""
    depths: np.ndarray | None
    """(N, H, W) metres, zero where nothing was measured."""
    times: np.ndarray
    """(N,) seconds. Photographs are simply numbered."""
    joint_times: np.ndarray
    """(T,) on the same clock."""
    positions: np.ndarray
    """(T, joints), in the order of `RobotShape.joint_names`."""
    stated_lens: Camera
    """The lens that `camera` was made from, at its own size and with its distortion."""

    def positions_seen(self, latency: float) -> np.ndarray:
        """(N, joints): what each image shows, if it is `latency` seconds older than its time."""
        shown = self.times - latency
        return np.column_stack([np.interp(shown, self.joint_times, column) for column in self.positions.T])

    def at_most(self, count: int) -> "Shots":
        """Up to `count` of the images, evenly spread."""
        kept = evenly(len(self.images), count)
        depths = None if self.depths is None else self.depths[kept]
        return replace(self, images=self.images[kept], depths=depths, times=self.times[kept])

    def shrunk(self, side: int) -> "Shots":
        """The same images with at most `side` pixels along their longer side."""
        camera = shrunk_camera(self.camera, side)
        size = (camera.width, camera.height)
        images = np.stack([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in self.images])
        depths = self.depths
        if depths is not None:
            depths = np.stack([cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT) for depth in depths])
        return replace(self, camera=camera, images=images, depths=depths)


def shrunk_camera(lens: Camera, side: int) -> Camera:
    """The same view without distortion, and with at most `side` pixels along its longer side."""
    scale = min(1, side / max(lens.width, lens.height))
    return lens.ideal().resized(round(lens.width * scale), round(lens.height * scale))


def evenly(total: int, count: int) -> np.ndarray:
    """Up to `count` indices below `total`, evenly spread."""
    return np.linspace(0, total - 1, min(count, total)).round().astype(int)
