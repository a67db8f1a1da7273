"""The statistics that LeRobot stores for each feature, and how two sets of them combine."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Moments:
    """The range, mean and standard deviation of `count` frames."""

    min: np.ndarray
    max: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    count: int

    @classmethod
    def of_column(cls, values: np.ndarray) -> "Moments":
        """Of (T,) or (T, D) numbers."""
        rows = values.reshape(len(values), -1).astype(np.float64)
        return cls(rows.min(0), rows.max(0), rows.mean(0), rows.std(0), len(rows))

    @classmethod
    def of_images(cls, images: np.ndarray) -> "Moments":
        """Of (T, H, W, 3) uint8 images: (3, 1, 1) values from 0 to 1, from a sample of the pixels as in LeRobot."""
        step = max(1, images.shape[2] // 24)
        sample = images[:: max(1, len(images) // 8), ::step, ::step]
        pixels = np.ascontiguousarray(sample.reshape(-1, 3).T) / 255
        low, high, mean, std = (f(pixels, axis=1).reshape(3, 1, 1) for f in (np.min, np.max, np.mean, np.std))
        return cls(low, high, mean, std, len(images))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share = other.count / count
        shift = other.mean - self.mean
        variance = (1 - share) * self.std**2 + share * other.std**2 + share * (1 - share) * shift**2
        low, high = np.minimum(self.min, other.min), np.maximum(self.max, other.max)
        return Moments(low, high, self.mean + share * shift, np.sqrt(variance), count)

    def as_lists(self) -> dict[str, list]:
        """As LeRobot writes them."""
        return {name: getattr(self, name).tolist() for name in ("min", "max", "mean", "std")} | {"count": [self.count]}
