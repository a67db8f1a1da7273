"""The schedule of a fit: rounds of steps, with the Gaussians reshaped in between."""

from collections.abc import Callable, Sequence

import numpy as np

from hypersim.splat.config import FitSettings
from hypersim.splat.corrections import Corrections
from hypersim.splat.cpu_step import CpuStepper
from hypersim.splat.filling import fill_holes, shell
from hypersim.splat.reshaping import densified, pruned, tidy
from hypersim.splat.seeding import fuse_depth
from hypersim.splat.step import Model, Stepper, Weights
from hypersim.splat.table import COLOR, MEAN, OPACITY, QUAT, SCALE, spatial_order
from hypersim.splat.targets import Target, median_depth
from hypersim.splat.threads import thread_count

_COVER = 0.05
_MEAN_RATE, _SCALE_RATE, _QUAT_RATE, _OPACITY_RATE, _COLOR_RATE, _SH_RATE = 0.03, 0.015, 0.005, 0.05, 0.02, 0.001
_LAST_PACE = 0.1
"""All rates fall to this share by the end."""
_GROWTH = 0.15
"""The share of the Gaussians that a round may split."""
_GROWING = 0.1, 0.75
"""The part of the fit in which they are split."""


class Trainer:
    """Fits `model` to the `frames` of the targets that it has been given so far."""

    def __init__(self, targets: Sequence[Target], settings: FitSettings, device: str) -> None:
        self._targets, self._settings, self._device = targets, settings, device
        self.corrections = Corrections(targets, median_depth(targets), settings.refine_poses)
        self.model = Model.new(np.zeros((0, COLOR + 3 * (settings.sh_degree + 1) ** 2), np.float32))
        self.frames = np.zeros(0, int)

    def seed(self, frames: np.ndarray) -> None:
        """Starts on these frames, leaving room in the budget for densification."""
        targets, spacing, room = (
            [self._targets[i] for i in frames],
            self._settings.spacing,
            self._settings.max_gaussians / 3,
        )
        while len((discs := fuse_depth(targets, spacing)).points) > room:
            spacing *= max(1.2, np.sqrt(len(discs.points) / room))
        rows = discs.rows(self._settings.sh_degree)
        self.model, self.frames = Model.new(rows), frames
        self._add(fill_holes(rows, targets, targets, spacing))

    def admit(self, frames: np.ndarray) -> None:
        """Adds frames, with Gaussians for what only they show."""
        self.frames = np.union1d(self.frames, frames)
        self._add(
            fill_holes(self.model.rows, [self._targets[i] for i in frames], self._targets, self._settings.spacing)
        )

    def finished_rows(self) -> np.ndarray:
        """The Gaussians, with the surroundings that no frame showed."""
        targets = [self._targets[i] for i in self.frames]
        return np.concatenate([self.model.rows, shell(self.model.rows, targets)])

    def run(self, steps: range, total: int, tick: Callable[[], object]) -> None:
        """One round: these steps of a fit of `total`."""
        self.model = self.model.select(spatial_order(self.model.rows))
        stepper, rng = self._stepper(), np.random.default_rng([self._settings.seed, steps.start])
        order = np.concatenate([rng.permutation(self.frames) for _ in range(len(steps) // len(self.frames) + 1)])
        rates = _rates(self.model.rows.shape[1])
        for step, frame in zip(steps, order, strict=False):
            pace = _LAST_PACE ** (step / total)
            outcome = stepper.step(self.corrections.target(frame), self.corrections.exposure(frame), rates * pace)
            self.corrections.learn(frame, outcome, pace)
            tick()
        self.corrections.centre(self.frames)
        self.model = pruned(stepper.model())
        if _GROWING[0] <= steps.stop / total <= _GROWING[1]:
            count = len(self.model.rows)
            self.model = densified(self.model, min(round(_GROWTH * count), self._settings.max_gaussians - count))
        tidy(self.model)

    def _add(self, rows: np.ndarray) -> None:
        self.model = self.model.joined(Model.new(rows))

    def _stepper(self) -> Stepper:
        settings = self._settings
        weights = Weights(settings.ssim_weight, settings.depth_weight, settings.normal_weight, _COVER)
        if self._device == "cpu":
            return CpuStepper(self.model, weights, thread_count())
        from hypersim.splat.torch_raster import blend_with_gsplat
        from hypersim.splat.torch_step import TorchStepper

        return TorchStepper(self.model, weights, blend_with_gsplat, self._device)


def _rates(fields: int) -> np.ndarray:
    """Adam's rate for each field. The thickness has none: it follows the width."""
    rates = np.full(fields, _SH_RATE)
    rates[MEAN:SCALE], rates[SCALE:QUAT], rates[QUAT:OPACITY] = _MEAN_RATE, (_SCALE_RATE, _SCALE_RATE, 0), _QUAT_RATE
    rates[OPACITY], rates[COLOR : COLOR + 3] = _OPACITY_RATE, _COLOR_RATE
    return rates
