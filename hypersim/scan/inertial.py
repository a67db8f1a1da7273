"""What an IMU knows of a sensor's attitude."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hypersim.scan.trajectory import Trajectory

SETTLING = 3.0
"""Seconds over which a walker's accelerations cancel, and a gyroscope drifts little."""


@dataclass(frozen=True, eq=False)
class Imu:
    """Readings at rising times, along the axes of the sensor that it is fixed to."""

    times: np.ndarray
    rates: np.ndarray
    forces: np.ndarray

    def attitude(self) -> Trajectory:
        """The sensor's rotation in a world whose z is up. The tilt does not drift; the heading does."""
        steps = Rotation.from_rotvec((self.rates[1:] + self.rates[:-1]) / 2 * np.diff(self.times)[:, None])
        turns = np.array([np.eye(3), *itertools.accumulate(steps.as_matrix(), np.matmul)])
        width = SETTLING * len(self.times) / np.ptp(self.times)
        ups = gaussian_filter1d(np.einsum("nij,nj->ni", turns, self.forces), min(width, len(self.times)), axis=0)
        ups /= np.linalg.norm(ups, axis=1, keepdims=True)
        level = Rotation.align_vectors([(0, 0, 1)], ups[:1])[0]
        # The shortest turn from u to z has the quaternion (u × z, 1 + u · z).
        x, y, z = level.apply(ups).T
        poses = np.tile(np.eye(4), (len(turns), 1, 1))
        poses[:, :3, :3] = (Rotation.from_quat(np.c_[y, -x, 0 * z, 1 + z]) * level).as_matrix() @ turns
        return Trajectory(self.times, poses)

    def up(self, path: Trajectory) -> np.ndarray | None:
        """The mean specific force in `path`'s world, out of which motion cancels. None if it points no steady way."""
        posed = path.covers(self.times)
        if not posed.any():
            return None
        total = np.einsum("nij,nj->i", path.at(self.times[posed])[:, :3, :3], self.forces[posed])
        steady = np.linalg.norm(total) > 0.9 * np.linalg.norm(self.forces[posed], axis=1).sum()
        return total / np.linalg.norm(total) if steady else None
