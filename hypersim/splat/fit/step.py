"""One step of fitting, as the trainer sees it on either device."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from hypersim.splat.fit.targets import Target
from hypersim.splat.raster.table import COLOR

BETAS = 0.9, 0.99
EPSILON = 1e-15

AGE, VIEWS, ACCUMULATED_ERROR, AREA = range(4)
TALLIES = 4
"""What is counted for each Gaussian: all its updates; and since the last densification, its updates, the colour error
of its pixels, and its pixels. Pixels count by the Gaussian's weight in them."""


class Weights(NamedTuple):
    """Of the loss's terms, each a mean over pixels. The weight of the softened L1 is 1 - `ssim`."""

    ssim: float
    depth: float
    normal: float
    cover: float
    soft: float
    """Not a weight: colour errors well under this are squared, as in sqrt(error² + soft²)."""


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """Gaussians being fitted, a row each."""

    rows: np.ndarray
    """(N, fields)."""
    memory: np.ndarray
    """(N, TALLIES + 2 × fields): the tallies, then Adam's first and second moments."""

    @classmethod
    def new(cls, rows: np.ndarray) -> "GaussianModel":
        return cls(rows, np.zeros((len(rows), TALLIES + 2 * rows.shape[1]), np.float32))

    def select(self, indices: np.ndarray) -> "GaussianModel":
        return GaussianModel(self.rows.take(indices, axis=0), self.memory.take(indices, axis=0))

    def with_sh_degree(self, degree: int) -> "GaussianModel":
        """The model with harmonics of at least this degree. New coefficients are zero."""
        fields = self.rows.shape[1]
        padding = (0, 0), (0, max(COLOR + 3 * (degree + 1) ** 2 - fields, 0))
        tallies, first, second = np.split(self.memory, [TALLIES, TALLIES + fields], axis=1)
        memory = np.hstack([tallies, np.pad(first, padding), np.pad(second, padding)])
        return GaussianModel(np.pad(self.rows, padding), memory)

    def joined(self, other: "GaussianModel") -> "GaussianModel":
        return GaussianModel(np.concatenate([self.rows, other.rows]), np.concatenate([self.memory, other.memory]))


class StepResult(NamedTuple):
    """A step's loss, and its gradient at what belongs to the frame."""

    loss: float
    exposure: np.ndarray
    """(2, 3): at each colour's gain and offset."""
    pose: np.ndarray
    """(6,): at a small turn, then a shift, of the scene in the camera's frame."""


class Stepper(Protocol):
    """Holds a model on a device and improves it, a frame at a time."""

    def step(self, target: Target, exposure: np.ndarray, rates: np.ndarray) -> StepResult:
        """Renders, compares, and gives Adam's step to the Gaussians that showed.

        `rates` has one for each field; those of the mean are multiplied by each Gaussian's largest deviation.
        """
        ...

    def model(self) -> GaussianModel:
        """The model as it is now."""
        ...
