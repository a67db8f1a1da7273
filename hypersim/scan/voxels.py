"""Averages points in voxels, in memory that grows with the surface seen and not with the length of the recording."""

import numpy as np

from hypersim.errors import InputError

MAX_VOXELS = 12_000_000
_BATCH = 500_000
_BITS = 21
"""Of each coordinate in a voxel's 64-bit key."""


class VoxelMeans:
    """The mean of the points in each cube of side `size`. Points over a million cubes from the first are ignored."""

    def __init__(self, size: float) -> None:
        self._size = size
        self._origin: np.ndarray | None = None
        self._keys = np.empty(0, np.int64)
        self._sums = np.empty((0, 4))
        self._waiting: list[np.ndarray] = []
        self._count = 0

    def add(self, points: np.ndarray) -> None:
        """Adds (N, 3) points to the means."""
        for start in range(0, len(points), _BATCH):
            self._waiting.append(points[start : start + _BATCH])
            self._count += len(self._waiting[-1])
            if self._count > max(_BATCH, len(self._keys) // 2):
                self._merge()

    def means(self) -> np.ndarray:
        """(V, 4): each voxel's mean point, and how many points fell in it."""
        self._merge()
        return np.c_[self._sums[:, :3] / self._sums[:, 3:], self._sums[:, 3]]

    def _merge(self) -> None:
        if not self._count:
            return
        points = np.concatenate(self._waiting)
        self._waiting = []
        self._count = 0
        if self._origin is None:
            self._origin = np.median(points, axis=0) - self._size * 2 ** (_BITS - 1)
        cells = (points - self._origin) / self._size
        near = ((cells >= 0) & (cells < 2**_BITS)).all(axis=1)
        keys = cells[near].astype(np.int64) @ (1 << _BITS * np.arange(3))
        self._keys, voxel = np.unique(np.r_[self._keys, keys], return_inverse=True)
        if len(self._keys) > MAX_VOXELS:
            raise InputError(
                f"the cloud fills more than {MAX_VOXELS:,} voxels of {self._size:.3g} m, the limit. Crop it; "
                "for a bag, raise `bag.voxel` or lower `bag.max_range`"
            )
        rows = np.r_[self._sums, np.c_[points[near], np.ones(len(keys))]]
        self._sums = np.stack([np.bincount(voxel, column) for column in rows.T], axis=1)
