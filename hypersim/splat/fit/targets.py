"""The frames that Gaussians are fitted to, at the size of the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.scan.capture import Frame
from hypersim.splat.inpainting import inpaint
from hypersim.splat.raster.culling import TILE

_EDGE = 0.02
"""Depths under one pixel that spread by more than this share belong to two surfaces."""


@dataclass(frozen=True, eq=False)
class Target:
    """A frame whose sides are whole tiles."""

    view: View
    color: np.ndarray
    """(3, H, W) uint8."""
    depth: np.ndarray
    """(H, W) float32; zero where nothing was measured."""
    mask: np.ndarray | None = None
    """(H, W) bool: the pixels that show the scene and not, say, a passer-by. None stands for all of them."""
    gain: np.ndarray = field(default_factory=lambda: np.ones(3, np.float32))
    """A first estimate of how much brighter the photograph's red, green and blue are than the scene's."""

    @classmethod
    def of(cls, frame: Frame, image_size: int) -> "Target":
        """A frame shrunk until its longer side has at most about `image_size` pixels."""
        camera = shrunk(frame.view.camera, image_size)
        size = camera.width, camera.height
        color = cv2.resize(frame.color(), size, interpolation=cv2.INTER_AREA).transpose(2, 0, 1).copy()
        target = cls(View(camera, frame.view.world_from_camera), color, resized_depth(frame.depth(), size))
        return target.masked(_resized_mask(frame.mask(), size)) if frame.mask_path else target

    def masked(self, keep: np.ndarray | None) -> "Target":
        """Without the pixels outside `keep`, an (H, W) mask. They lose their depth and are painted over."""
        if keep is None or keep.all():
            return self
        keep = keep if self.mask is None else keep & self.mask
        color = np.where(keep, self.color, inpaint(self.color.transpose(1, 2, 0), keep).transpose(2, 0, 1))
        return replace(
            self, color=np.ascontiguousarray(color.clip(0, 255), np.uint8), depth=self.depth * keep, mask=keep
        )

    def halved(self) -> "Target":
        """The same frame at about half the width and height."""
        camera = shrunk(self.view.camera, max(self.depth.shape) // 2)
        size = camera.width, camera.height
        color = np.array([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in self.color])
        view, depth = View(camera, self.view.world_from_camera), resized_depth(self.depth, size)
        return Target(view, color, depth, _resized_mask(self.mask, size), self.gain)

    def has_depth(self) -> bool:
        return bool(self.depth.any())

    def photo(self) -> np.ndarray:
        """(H, W, 3) float32 from 0 to 1."""
        return cv2.merge(list(self.color)) / np.float32(255)

    def balanced_photo(self) -> np.ndarray:
        """The photograph at the scene's exposure and white balance."""
        return self.photo() / self.gain


def shrunk(camera: Camera, image_size: int) -> Camera:
    """The same view in whole tiles, with at most about `image_size` pixels a side. Pixels need not stay square."""
    factor = min(1, image_size / max(camera.width, camera.height))
    return camera.resized(*(max(1, round(side * factor / TILE)) * TILE for side in (camera.width, camera.height)))


def resized_depth(depth: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The mean of what was measured under each pixel, unless it straddles an edge."""
    share, total, squares = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (np.sign(depth), depth, depth * depth)
    )
    mean = total / np.maximum(share, 1e-6)
    return mean * ((share > 0.15) & (squares <= total * mean * (1 + _EDGE**2)))


def _resized_mask(mask: np.ndarray | None, size: tuple[int, int]) -> np.ndarray | None:
    """The pixels under which nothing is masked."""
    if mask is None or mask.all():
        return None
    return cv2.resize((~mask).astype(np.float32), size, interpolation=cv2.INTER_AREA) == 0


def median_depth(targets: Sequence[Target]) -> float:
    """The typical distance from camera to surface, or 0 where nothing was measured."""
    medians = [np.median(target.depth[target.depth > 0]) for target in targets if target.has_depth()]
    return float(np.median(medians)) if medians else 0.0


def places_of(views: Sequence[View], distance: float) -> np.ndarray:
    """(N, 6) points that are near each other for views that see much the same, of a scene at `distance`."""
    poses = np.array([view.world_from_camera for view in views])
    return np.hstack([poses[:, :3, 3], poses[:, :3, 2] * distance])


def spread_out(frames: Sequence[Frame], count: int) -> list[Frame]:
    """Up to `count` frames in their order, each chosen as the farthest from those before it in place and heading."""
    if len(frames) <= count:
        return list(frames)
    depths = np.concatenate([frame.depth().ravel()[::7] for frame in frames[:: len(frames) // 8 + 1]])
    reach = np.median(depths[depths > 0]) if depths.any() else 1.0
    places = places_of([frame.view for frame in frames], float(reach))
    chosen, gaps = [], np.full(len(frames), np.inf)
    for _ in range(count):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
        gaps[chosen[-1]] = -1
    return [frames[index] for index in sorted(chosen)]
