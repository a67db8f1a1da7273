"""An axis-aligned box."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Box:
    """The points between two corners."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, points: np.ndarray) -> "Box":
        """The smallest box that holds (N, 3) points."""
        return cls(points.min(axis=0), points.max(axis=0))

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def size(self) -> np.ndarray:
        return self.high - self.low

    def corners(self) -> np.ndarray:
        """(8, 3)."""
        return np.array(list(itertools.product(*zip(self.low, self.high, strict=True))))

    def grown(self, margin: float) -> "Box":
        return Box(self.low - margin, self.high + margin)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which of (..., 3) points lie inside."""
        return np.all((points >= self.low) & (points <= self.high), axis=-1)
