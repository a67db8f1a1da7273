"""A raw scan's frames, loaded one at a time in the form that is stored."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.scan.config import ScanSettings
from hypersim.scan.normalise import ideal_color, ideal_depth
from hypersim.scan.probe import Probe
from hypersim.scan.raw import Convention, RawFrame, RawScan, UnusableFrame
from hypersim.stage import track

if TYPE_CHECKING:
    from hypersim.scan.surfels import Surfels

_Witness = tuple[Probe, np.ndarray]
"""A frame's probe and pose."""


class Loaded(NamedTuple):
    """An ideal view, RGB, and depth in metres."""

    view: View
    color: np.ndarray
    depth: np.ndarray


class Frames:
    """Frames that cannot be used are counted in the scan's `dropped`."""

    def __init__(self, scan: RawScan, settings: ScanSettings) -> None:
        self.scan, self.settings = scan, settings

    def load(self, shot: RawFrame, convention: Convention, max_size: int) -> Loaded:
        """One frame, or `UnusableFrame`."""
        camera, color = ideal_color(shot, max_size)
        if color.max() < 8:
            raise UnusableFrame("black", f"{shot.name}: it is black")
        view = View(camera, convention.world_from_camera(shot.pose))
        if self._surfels:
            return Loaded(view, color, _measured(self._surfels.depth(view), shot, "the cloud is not in its view"))
        depth = ideal_depth(shot, camera) * np.float32(convention.depth_unit)
        return Loaded(view, color, _measured(depth, shot, "its depth image is empty"))

    def __iter__(self) -> Iterator[Loaded]:
        """The usable frames. One is lost if it contradicts both its neighbours while they agree with each other."""
        before: _Witness | None = None
        held: tuple[str, Loaded, _Witness] | None = None
        for name, frame in self._readable():
            after = Probe.of(frame.view.camera, frame.color, frame.depth), frame.view.world_from_camera
            if held and before and self.settings.check and _lost(before, held[2], after):
                self.scan.dropped.add(UnusableFrame("lost_tracking", f"{held[0]}: it contradicts its neighbours"))
            elif held:
                before = held[2]
                yield held[1]
            held = name, frame, after
        if held:
            yield held[1]

    def _readable(self) -> Iterator[tuple[str, Loaded]]:
        shots, settings = self.scan.shots, self.settings
        chosen = np.linspace(0, len(shots) - 1, min(len(shots), settings.max_frames)).round().astype(int)
        for shot in track([shots[index] for index in chosen], "Ingesting frames"):
            try:
                frame = self.load(shot, self.scan.convention, settings.max_size)
                frame.depth[frame.depth > settings.max_depth] = 0
                _measured(frame.depth, shot, "all its depth is beyond `max_depth`")
            except UnusableFrame as fault:
                self.scan.dropped.add(fault)
            else:
                yield shot.name, frame

    @cached_property
    def _surfels(self) -> "Surfels | None":
        if self.scan.cloud is None:
            return None
        from hypersim.scan.surfels import Surfels  # Brings numba, which most captures do not need.

        eyes = np.array([self.scan.convention.world_from_camera(shot.pose)[:3, 3] for shot in self.scan.shots])
        return Surfels.seen_from(self.scan.cloud, eyes)


def _measured(depth: np.ndarray, shot: RawFrame, otherwise: str) -> np.ndarray:
    if np.count_nonzero(depth) < 0.005 * depth.size:
        raise UnusableFrame("no_depth", f"{shot.name}: {otherwise}")
    return depth


def _lost(before: _Witness, frame: _Witness, after: _Witness) -> bool:
    return _agreeing(before, frame) < 0.15 and _agreeing(after, frame) < 0.15 and _agreeing(before, after) > 0.6


def _agreeing(source: _Witness, target: _Witness) -> float:
    """The share of one frame's points that lie on another's surface, of those in its view; NaN if few are."""
    errors = target[0].compare(apply(invert(target[1]) @ source[1], source[0].points))[1]
    seen = errors[np.isfinite(errors)]
    return float(np.mean(np.abs(seen) < 0.03)) if len(seen) > len(errors) / 4 else np.nan
