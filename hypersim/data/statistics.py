"""The statistics that LeRobot stores for each feature, and how two sets of them combine."""

from dataclasses import dataclass

import numpy as np

SAMPLED_FRAMES = 8
SAMPLED_COLUMNS = 24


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
        """The statistics of a (T,) or (T, D) column."""
        rows = values.reshape(len(values), -1).astype(np.float64)
        return cls(rows.min(0), rows.max(0), rows.mean(0), rows.std(0), len(rows))

    @classmethod
    def of_images(cls, images: np.ndarray) -> "Moments":
        """The (3, 1, 1) statistics, from 0 to 1, of a sample of the pixels of (T, H, W, 3) uint8 images."""
        step = max(1, images.shape[2] // SAMPLED_COLUMNS)
        sample = images[:: max(1, len(images) // SAMPLED_FRAMES), ::step, ::step]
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
        """The statistics as LeRobot writes them in JSON."""
        return {name: getattr(self, name).tolist() for name in ("min", "max", "mean", "std")} | {"count": [self.count]}
