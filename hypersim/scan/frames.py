"""Loads a raw scan's frames one at a time, in the form in which they are stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.scan.config import ScanSettings
from hypersim.scan.normalise import depth_along_axis, ideal_color, ideal_depth, ideal_mask
from hypersim.scan.raw import Convention, RawFrame, RawScan, UnusableFrame
from hypersim.scan.thumbnail import Thumbnail
from hypersim.stage import track

if TYPE_CHECKING:
    from hypersim.scan.room_mesh import RoomMesh
    from hypersim.scan.surfels import Surfels

BLACK_LEVEL = 8
"""A photograph with no channel of any pixel this bright is black."""
MIN_DEPTH_COVERAGE = 0.005
CONTRADICTING_SHARE = 0.15
AGREEING_SHARE = 0.6
"""Two frames contradict each other, or agree, if under the first or over the second share of their points coincide."""


class LoadedFrame(NamedTuple):
    """A frame on the pixels of an undistorted camera."""

    view: View
    color: np.ndarray
    """(H, W, 3) uint8 RGB."""
    depth: np.ndarray
    """(H, W) float32 metres along z; zero where nothing was measured."""
    mask: np.ndarray | None = None
    """(H, W) bool, true where the frame is to be used."""
    name: str = ""
    time: float | None = None


@dataclass(frozen=True, eq=False)
class _PendingFrame:
    """A frame that waits to be compared with its neighbours."""

    frame: LoadedFrame

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return Thumbnail.of(self.frame.view.camera, self.frame.color, self.frame.depth)


class FrameLoader:
    """Iterates over a scan's usable frames, and counts the others in the scan's `dropped`."""

    def __init__(self, scan: RawScan, settings: ScanSettings) -> None:
        self.scan = scan
        self.settings = settings

    def load(self, raw: RawFrame, convention: Convention, max_size: int) -> LoadedFrame:
        """Loads one frame with at most `max_size` pixels a side, or raises `UnusableFrame`."""
        camera, color = ideal_color(raw, max_size)
        if color.max() < BLACK_LEVEL:
            raise UnusableFrame("black", f"{raw.name}: it is black")
        view = View(camera, convention.world_from_camera(raw.pose))
        if self._depth_model:
            depth = self._depth_model.depth(view)
            _require_depth(depth, raw, f"the {'mesh' if self.scan.mesh else 'cloud'} is not in its view")
        else:
            depth = ideal_depth(raw, camera) * np.float32(convention.depth_unit)
            if convention.depth_along == "ray":
                depth = depth_along_axis(depth, camera)
            _require_depth(depth, raw, "its depth image is empty")
        mask = ideal_mask(raw, camera)
        if mask is not None:
            depth = depth * mask
            _require_depth(depth, raw, "its mask hides all its depth")
        return LoadedFrame(view, color, depth, mask, raw.name, raw.time)

    def __iter__(self) -> Iterator[LoadedFrame]:
        """Tracking was lost at a frame that contradicts both its neighbours while they agree with each other."""
        checking = self.settings.check and not self.scan.drawn_from_mesh
        previous: _PendingFrame | None = None
        current: _PendingFrame | None = None
        for following in self._readable():
            if checking and previous and current and _is_outlier(previous, current, following):
                self.scan.dropped.add(
                    UnusableFrame("lost_tracking", f"{current.frame.name}: it contradicts its neighbours")
                )
            elif current:
                previous = current
                yield current.frame
            current = following
        if current:
            yield current.frame

    def _readable(self) -> Iterator[_PendingFrame]:
        frames = self.scan.frames
        chosen = np.linspace(0, len(frames) - 1, min(len(frames), self.settings.max_frames)).round().astype(int)
        for raw in track([frames[index] for index in chosen], "Reading frames"):
            try:
                frame = self.load(raw, self.scan.convention, self.settings.max_size)
                frame.depth[frame.depth > self.settings.max_depth] = 0
                _require_depth(frame.depth, raw, "all its depth is beyond `max_depth`")
            except UnusableFrame as fault:
                self.scan.dropped.add(fault)
            else:
                yield _PendingFrame(frame)

    @cached_property
    def _depth_model(self) -> "RoomMesh | Surfels | None":
        """What draws the depth of a scan that has no depth images."""
        if self.scan.cloud is None:
            return self.scan.mesh
        from hypersim.scan.surfels import Surfels  # Brings numba, which most captures do not need.

        return Surfels.seen_from(self.scan.cloud, self.scan.camera_poses()[:, :3, 3])


def _require_depth(depth: np.ndarray, raw: RawFrame, cause: str) -> None:
    if np.count_nonzero(depth) < MIN_DEPTH_COVERAGE * depth.size:
        raise UnusableFrame("no_depth", f"{raw.name}: {cause}")


def _is_outlier(previous: _PendingFrame, current: _PendingFrame, following: _PendingFrame) -> bool:
    return (
        _agreeing_share(previous, current) < CONTRADICTING_SHARE
        and _agreeing_share(following, current) < CONTRADICTING_SHARE
        and _agreeing_share(previous, following) > AGREEING_SHARE
    )


def _agreeing_share(source: _PendingFrame, target: _PendingFrame) -> float:
    target_from_source = invert(target.frame.view.world_from_camera) @ source.frame.view.world_from_camera
    return target.thumbnail.agreeing_share(apply(target_from_source, source.thumbnail.points))
