"""The schedule of a fit: rounds of steps, with the Gaussians reshaped in between."""

from collections.abc import Callable, Sequence

import numpy as np

from hypersim.errors import InputError
from hypersim.splat.config import FitSettings
from hypersim.splat.fit.consistency import MultiViewConsistency
from hypersim.splat.fit.corrections import Corrections
from hypersim.splat.fit.cpu_step import CpuStepper
from hypersim.splat.fit.densify import reshaped
from hypersim.splat.fit.filling import SHELL, fill_holes, fill_unseen, shell
from hypersim.splat.fit.seeding import fuse_depth
from hypersim.splat.fit.step import GaussianModel, Stepper, Weights
from hypersim.splat.fit.targets import Target
from hypersim.splat.raster.table import COLOR, MEAN, OPACITY, QUAT, SCALE, spatial_order
from hypersim.splat.threads import thread_count

_COVER_WEIGHT, _SOFT = 0.05, 0.15
_MEAN_RATE, _SCALE_RATE, _QUAT_RATE, _OPACITY_RATE, _COLOR_RATE, _SH_RATE = 0.012, 0.035, 0.008, 0.1, 0.04, 0.005
_LAST_PACE = 0.1
"""The rates fall to this share by the end, and that of the means to its square."""
_FIRST_OPACITY = -0.4
"""A logit. Behind opaque seeds, the photographs could not tell which are the right ones."""
_GROWTH = 0.3
"""The share of the Gaussians that a round may split."""
_GROWING = 0.1, 0.75
"""The part of the fit in which they are split."""
_SEEDED, _GROWN = 0.5, 0.9
"""The shares of the budget that seeding and splitting may fill. The rest is for holes."""


class SplatTrainer:
    """Fits `model` to the targets at the indices `frames`. The others have no say until they are admitted."""

    def __init__(self, targets: Sequence[Target], frames: np.ndarray, settings: FitSettings, device: str) -> None:
        self.frames, self._settings, self._device = frames, settings, device
        raw = MultiViewConsistency([targets[frame] for frame in frames])
        self._targets = [raw.cleaned(target) for target in targets]
        if not any(target.has_depth() for target in self._chosen()):
            raise InputError("the scan's frames contradict each other's depth everywhere; check its poses and units")
        self._witnesses, self._budget = MultiViewConsistency(self._chosen()), settings.max_gaussians - SHELL
        self.corrections = Corrections(self._targets, self._witnesses.distance, settings.refine_poses)
        self.model = GaussianModel.new(np.zeros((0, COLOR + 3 * (settings.sh_degree + 1) ** 2), np.float32))

    def seed(self) -> None:
        """Makes the first Gaussians."""
        spacing, room = self._settings.spacing, _SEEDED * self._budget
        while len((discs := fuse_depth(self._chosen(), spacing)).points) > room:
            spacing *= max(1.2, np.sqrt(len(discs.points) / room))
        rows = discs.rows(self._settings.sh_degree)
        self._add(np.concatenate([rows, fill_holes(rows, self._chosen(), self._witnesses, spacing)]))

    def admit(self, frames: np.ndarray) -> None:
        """Adds frames, with Gaussians for what only they show."""
        self.frames = np.union1d(self.frames, frames)
        targets = [self._targets[frame] for frame in frames]
        self._add(fill_holes(self.model.rows, targets, self._witnesses, self._settings.spacing))

    def run(self, steps: range, total: int, tick: Callable[[], object]) -> None:
        """One round: these steps of a fit of `total`."""
        stepper, rng = self._stepper(), np.random.default_rng([self._settings.seed, steps.start])
        order = np.concatenate([rng.permutation(self.frames) for _ in range(len(steps) // len(self.frames) + 1)])
        for step, frame in zip(steps, order, strict=False):
            pace = _LAST_PACE ** (step / total)
            rates = _rates(self.model.rows.shape[1], pace)
            outcome = stepper.step(
                self.corrections.target(frame),
                self.corrections.exposure(frame),
                rates,
            )
            self.corrections.learn(frame, outcome, pace)
            tick()
        self.corrections.centre(self.frames)
        self.model, count = stepper.model(), len(self.model.rows)
        del stepper
        splits = min(_GROWTH * count, _GROWN * self._budget - count) * (
            _GROWING[0] <= steps.stop / total <= _GROWING[1]
        )
        self.model = reshaped(self.model, self._witnesses, int(splits))

    def finished_rows(self) -> np.ndarray:
        """The Gaussians, with the surroundings that no frame showed."""
        rows, targets = self.model.rows, self._chosen()
        return np.concatenate(
            [rows, self._affordable(fill_unseen(rows, targets, self._witnesses)), shell(rows, targets)]
        )

    def _chosen(self) -> list[Target]:
        return [self._targets[frame] for frame in self.frames]

    def _affordable(self, rows: np.ndarray) -> np.ndarray:
        """As many of these rows as the budget allows, evenly chosen."""
        count = min(len(rows), self._budget - len(self.model.rows))
        return rows[np.arange(count) * len(rows) // max(count, 1)]

    def _add(self, rows: np.ndarray) -> None:
        rows = self._affordable(rows)
        rows[:, OPACITY] = _FIRST_OPACITY
        self.model = self.model.joined(GaussianModel.new(rows[spatial_order(rows)]))

    def _stepper(self) -> Stepper:
        settings = self._settings
        weights = Weights(settings.ssim_weight, settings.depth_weight, settings.normal_weight, _COVER_WEIGHT, _SOFT)
        if self._device == "cpu":
            return CpuStepper(self.model, weights, thread_count())
        from hypersim.splat.fit.torch_step import TorchStepper

        return TorchStepper(self.model, weights, self._device)


def _rates(fields: int, pace: float) -> np.ndarray:
    """Adam's rate for each field. The thickness has none: it follows the width."""
    rates = np.full(fields, _SH_RATE)
    rates[MEAN:SCALE], rates[SCALE:QUAT] = _MEAN_RATE * pace, (_SCALE_RATE, _SCALE_RATE, 0)
    rates[QUAT:OPACITY], rates[OPACITY], rates[COLOR : COLOR + 3] = _QUAT_RATE, _OPACITY_RATE, _COLOR_RATE
    return rates * pace
