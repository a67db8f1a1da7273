"""Poses through time."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

MAX_GAP = 0.5
"""A pose is not interpolated between samples that are more seconds apart than this."""
SAME_TIME = 0.005
"""A time within this many seconds of a sample has that sample's pose, however far the others are."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Poses at rising times. A single pose holds for all time."""

    times: np.ndarray
    poses: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "Trajectory | None":
        """From rows of t, x, y, z, qx, qy, qz, qw in any order, less those that are no pose; None if none is left."""
        rows = rows[np.isfinite(rows).all(axis=1) & (np.abs(np.linalg.norm(rows[:, 4:], axis=1) - 1) < 0.05)]
        if not len(rows):
            return None
        times, first = np.unique(rows[:, 0], return_index=True)
        return cls(times, _matrices(Rotation.from_quat(rows[first, 4:]), rows[first, 1:4]))

    def covers(self, times: np.ndarray, max_gap: float = MAX_GAP) -> np.ndarray:
        """Which times have a sample, or lie between two that are near each other."""
        if len(self.times) == 1:
            return np.ones(len(times), bool)
        after = self._after(times)
        start, end = self.times[after - 1], self.times[after]
        sampled = np.minimum(np.abs(times - start), np.abs(times - end)) < SAME_TIME
        return sampled | ((start <= times) & (times <= end) & (end - start <= max_gap))

    def at(self, times: np.ndarray) -> np.ndarray:
        """The (N, 4, 4) poses at N times, with a steady speed and turn between samples and beyond the ends."""
        if len(self.times) == 1:
            return np.repeat(self.poses, len(times), axis=0)
        after = self._after(times)
        start, end = self.poses[after - 1], self.poses[after]
        share = ((times - self.times[after - 1]) / (self.times[after] - self.times[after - 1]))[:, None]
        first, second = (Rotation.from_matrix(pose[:, :3, :3], assume_valid=True) for pose in (start, end))
        turn = Rotation.from_rotvec(share * (first.inv() * second).as_rotvec())
        return _matrices(first * turn, start[:, :3, 3] + share * (end[:, :3, 3] - start[:, :3, 3]))

    def _after(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.times, times).clip(1, len(self.times) - 1)


def nearest_times(samples: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each of `times`, the index of the nearest of `samples`, which are in rising order."""
    return np.searchsorted((samples[1:] + samples[:-1]) / 2, times)


def _matrices(rotations: Rotation, positions: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations.as_matrix(), positions
    return poses
