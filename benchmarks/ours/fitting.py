"""Steps of fitting on a fitted room, with the numba kernels or with the plain torch reference."""

from pathlib import Path

import numpy as np

from benchmarks.side import Samples, rates
from hypersim.scan.stored import open_capture
from hypersim.splat.config import FitSettings
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.fit.cpu_step import CpuStepper
from hypersim.splat.fit.step import GaussianModel, Stepper, Weights
from hypersim.splat.fit.targets import Target, spread_out
from hypersim.splat.raster.table import spatial_order, to_rows

FRAMES = 3
WEIGHT = 0.1
"""Of every term of the loss. What a step costs does not depend on it."""
RATE = 1e-5
"""Small, so that the side that takes more steps still works on the same Gaussians."""


def _stepper(kind: str, model: GaussianModel, weights: Weights) -> Stepper:
    if kind == "numba":
        return CpuStepper(model, weights)
    from hypersim.splat.fit.torch_step import TorchStepper

    return TorchStepper(model, weights, "cpu")


def step(kind: str, gaussians: str, capture: str) -> Samples:
    """Forward, every loss, backward and Adam."""
    settings, rows = FitSettings(), to_rows(read_gaussians(Path(gaussians, GAUSSIANS_FILE)))
    weights = Weights._make([WEIGHT] * len(Weights._fields))
    stepper = _stepper(kind, GaussianModel.new(rows[spatial_order(rows)]), weights)
    targets = [
        Target.of(frame, settings.image_size) for frame in spread_out(open_capture(Path(capture)).frames, FRAMES)
    ]
    exposure, field_rates = np.array([[1, 1, 1], [0, 0, 0]], np.float32), np.full(rows.shape[1], RATE)
    stepper.step(targets[0], exposure, field_rates)
    values = rates(lambda: len([stepper.step(target, exposure, field_rates) for target in targets]))
    height, width = targets[0].depth.shape
    return Samples(values, f"Fitting steps are on {len(rows):,} Gaussians at {width} × {height}.")
