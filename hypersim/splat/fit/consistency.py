"""Multi-view consistency: whether the frames of a scan saw a point in space, or saw through it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from hypersim.geometry.transforms import apply, invert
from hypersim.simd.math import allocating_kernel
from hypersim.splat.fit.targets import Target, median_depth
from hypersim.splat.inpainting import completed_depth
from hypersim.splat.threads import parts, share, thread_count

_MOST_FRAMES = 100
_POINTS_AT_ONCE = 8192
_SIZE = 80, 60
_NEAREST, _DEPTH, _COLOR = 0, 1, 2
_TOLERANCE = 1.06
"""Depths within this ratio are one surface."""
_ALIKE, _UNLIKE = 0.06, 0.2
"""A difference in colour that says nothing, and the most that one counts for."""
_FLOATER_SHARE = 0.5
"""Depth is dropped when the frames that looked through it are more than this share of those that confirm it."""
_MOVED_SIZE = 0.03
"""A refuted patch that is this share of the image across shows something that moved."""


class VisibilityVotes(NamedTuple):
    """A value for each point."""

    through: np.ndarray
    """The frames that measured something well behind it."""
    confirmed: np.ndarray
    """The frames that measured it."""
    mismatch: np.ndarray
    """Summed over the frames that may have seen it: negative where they show its colour, positive where another."""


class MultiViewConsistency:
    """Small copies of some frames, and the path that the scanner took."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.distance = median_depth(targets)
        eyes = np.array([target.view.world_from_camera[:3, 3] for target in targets])
        self._path = KDTree(np.concatenate([eyes, _between(eyes, self.distance / 2)]))
        chosen = [target for target in targets if target.has_depth()]
        chosen = chosen[:: (len(chosen) - 1) // _MOST_FRAMES + 1]
        self._maps = np.array([_summary(target) for target in chosen], np.float32)
        views = [target.view for target in chosen]
        self._eyes = np.array([view.world_from_camera[:3, 3] for view in views], np.float32)
        matrices = [view.camera.resized(*_SIZE).matrix @ invert(view.world_from_camera)[:3] for view in views]
        self._projections = np.array(matrices, np.float32)

    def vote(self, points: np.ndarray, colors: np.ndarray | None = None) -> VisibilityVotes:
        """The frames' votes on (N, 3) points. `mismatch` compares the photographs with the points' (N, 3) `colors`."""
        points = np.array(points, np.float32, order="C")
        colors = np.zeros_like(points) if colors is None else np.array(colors, np.float32, order="C")
        pieces = parts(len(points), _POINTS_AT_ONCE) or [slice(0)]

        def count(index: int) -> np.ndarray:
            return _count_votes(points[pieces[index]], colors[pieces[index]], self._projections, self._maps)

        return VisibilityVotes(*np.hstack(share(count, len(pieces), thread_count())))

    def seen_from(self, points: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The (F, 3) positions of at most `most` cameras, and which of them (N, F) may have seen each point."""
        points = np.array(points, np.float32, order="C")
        frames = range(0, len(self._maps), (len(self._maps) - 1) // most + 1)
        votes = [_count_votes(points, points, self._projections[i : i + 1], self._maps[i : i + 1]) for i in frames]
        return self._eyes[frames], np.column_stack([(each[1] > 0) | (each[2] != 0) for each in votes])

    def is_floater(self, points: np.ndarray) -> np.ndarray:
        """Which points lie where the frames mostly saw empty space."""
        votes = self.vote(points)
        return votes.through > _FLOATER_SHARE * votes.confirmed

    def from_path(self, points: np.ndarray) -> np.ndarray:
        """How far points are from where the scanner went."""
        return self._path.query(points, eps=0.2, workers=thread_count())[0]

    def is_near_path(self, points: np.ndarray, distance: float) -> np.ndarray:
        """Which points are within `distance` of where the scanner went. This is quicker than `from_path`."""
        return np.isfinite(self._path.query(points, eps=0.2, distance_upper_bound=distance)[0])

    def cleaned(self, target: Target) -> Target:
        """Without the depth that other frames refute: flying pixels, reflections, and ranges that wrapped around.

        A large refuted patch is something that moved, such as a person or the robot's arm, so its colour is masked too.
        """
        height, width = target.depth.shape
        depth = target.depth[1::2, 1::2]
        local = (target.view.camera.rays()[1::2, 1::2] * depth[..., None])[depth > 0]
        refuted = np.zeros(depth.shape, np.uint8)
        refuted[depth > 0] = self.is_floater(apply(target.view.world_from_camera, local))
        enlarged = cv2.resize(refuted, (width, height), interpolation=cv2.INTER_NEAREST)
        target = replace(target, depth=target.depth * (cv2.dilate(enlarged, np.ones((3, 3), np.uint8)) == 0))
        side = max(round(_MOVED_SIZE * max(width, height)), 3)
        patches = cv2.erode(enlarged, np.ones((side, side), np.uint8))
        return target.masked(cv2.dilate(patches, np.ones((2 * side, 2 * side), np.uint8)) == 0)


def _between(eyes: np.ndarray, longest: float) -> np.ndarray:
    """Places between cameras that follow each other, unless they are too far apart to have been a straight walk."""
    steps = np.diff(eyes, axis=0)
    short = np.linalg.norm(steps, axis=1) < longest
    return np.concatenate([eyes[:-1][short] + part * steps[short] for part in (0.25, 0.5, 0.75)])


def _summary(target: Target) -> np.ndarray:
    """(h, w, 5): the least depth around each pixel or 0 if too little was measured, a depth everywhere, and colour."""
    depth = completed_depth(target.depth)
    around = np.ones((2 * (depth.shape[1] // _SIZE[0]) + 1,) * 2, np.uint8)
    measured = cv2.resize(np.sign(target.depth), _SIZE, interpolation=cv2.INTER_AREA) > 0.4
    nearest = cv2.resize(cv2.erode(depth, around), _SIZE, interpolation=cv2.INTER_LINEAR)
    color = cv2.resize(target.balanced_photo(), _SIZE, interpolation=cv2.INTER_AREA)
    return np.dstack([np.where(measured, nearest, 0), cv2.resize(depth, _SIZE), color])


@allocating_kernel
def _count_votes(points: np.ndarray, colors: np.ndarray, projections: np.ndarray, maps: np.ndarray) -> np.ndarray:
    result = np.zeros((3, len(points)), np.float32)
    for frame in range(len(maps)):
        m = projections[frame]
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            u, v = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3], m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]
            depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
            if not ((u > 0) & (v > 0) & (u < depth * (_SIZE[0] - 0.01)) & (v < depth * (_SIZE[1] - 0.01))):
                continue
            row, column = int(v / depth), int(u / depth)
            nearest, surface = maps[frame, row, column, _NEAREST], maps[frame, row, column, _DEPTH]
            if depth * _TOLERANCE < nearest:
                result[0, i] += 1
            elif nearest == 0 or depth < surface * _TOLERANCE:
                if nearest > 0:
                    result[1, i] += 1
                difference = 0.0
                for channel in range(3):
                    difference += abs(maps[frame, row, column, _COLOR + channel] - colors[i, channel]) / 3
                hidden = depth > surface * 1.5
                result[2, i] += min(difference, _ALIKE if hidden else _UNLIKE) - _ALIKE
    return result
