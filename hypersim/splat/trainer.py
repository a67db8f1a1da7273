"""The schedule of a fit: rounds of steps, with the Gaussians reshaped in between."""

from collections.abc import Callable, Sequence

import numpy as np

from hypersim.errors import InputError
from hypersim.splat.config import FitSettings
from hypersim.splat.corrections import Corrections
from hypersim.splat.cpu_step import CpuStepper
from hypersim.splat.filling import fill_holes, fill_unseen, shell
from hypersim.splat.reshaping import densified, pruned, tidy
from hypersim.splat.seeding import fuse_depth
from hypersim.splat.step import Model, Stepper, Weights
from hypersim.splat.table import COLOR, MEAN, OPACITY, QUAT, SCALE, spatial_order
from hypersim.splat.targets import Target
from hypersim.splat.threads import thread_count
from hypersim.splat.witnesses import Witnesses

_REFILL: tuple[float, ...] = (0.2,)
_COVER = 0.05
_SOFT = 0.01
_MEAN_RATE, _SCALE_RATE, _QUAT_RATE, _OPACITY_RATE, _COLOR_RATE, _SH_RATE = 0.03, 0.015, 0.005, 0.05, 0.02, 0.001
_LAST_PACE = 0.1
"""All rates fall to this share by the end."""
_GROWTH = 0.15
"""The share of the Gaussians that a round may split."""
_GROWING = 0.1, 0.75
"""The part of the fit in which they are split."""


class Trainer:
    """Fits `model` to the targets at the indices `frames`. The others have no say until they are admitted."""

    def __init__(self, targets: Sequence[Target], frames: np.ndarray, settings: FitSettings, device: str) -> None:
        self.frames, self._settings, self._device = frames, settings, device
        raw = Witnesses([targets[frame] for frame in frames])
        self._targets = [raw.cleaned(target) for target in targets]
        if not any(target.depth.any() for target in self._chosen(frames)):
            raise InputError("the scan's frames contradict each other's depth everywhere; check its poses and units")
        self._witnesses = Witnesses(self._chosen(frames))
        self.corrections = Corrections(self._targets, self._witnesses.distance, settings.refine_poses)
        self.model = Model.new(np.zeros((0, COLOR + 3 * (settings.sh_degree + 1) ** 2), np.float32))

    def seed(self) -> None:
        """Makes the first Gaussians, leaving room in the budget for densification."""
        targets, spacing, room = self._chosen(self.frames), self._settings.spacing, self._settings.max_gaussians / 2
        while len((discs := fuse_depth(targets, spacing)).points) > room:
            spacing *= max(1.2, np.sqrt(len(discs.points) / room))
        self._add(discs.rows(self._settings.sh_degree))
        self._add(fill_holes(self.model.rows, targets, self._witnesses, spacing))

    def admit(self, frames: np.ndarray) -> None:
        """Adds frames, with Gaussians for what only they show."""
        self.frames = np.union1d(self.frames, frames)
        self.refill(frames)

    def refill(self, frames: np.ndarray) -> None:
        """Looks again for what these frames show and the model lacks, now that exposures are known."""
        witnesses = Witnesses([self.corrections.evened(frame) for frame in self.frames])
        targets = [self.corrections.evened(frame) for frame in frames]
        self._add(fill_holes(self.model.rows, targets, witnesses, self._settings.spacing))

    def finished_rows(self) -> np.ndarray:
        """The Gaussians, with the surroundings that no frame showed."""
        rows, targets = self.model.rows, self._chosen(self.frames)
        return np.concatenate([rows, fill_unseen(rows, targets, self._witnesses), shell(rows, targets)])

    def run(self, steps: range, total: int, tick: Callable[[], object]) -> None:
        """One round: these steps of a fit of `total`."""
        if any(steps.start <= share * total < steps.stop for share in _REFILL):
            self.refill(self.frames)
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
        self.model = pruned(stepper.model(), self._witnesses)
        if _GROWING[0] <= steps.stop / total <= _GROWING[1]:
            count = len(self.model.rows)
            self.model = densified(self.model, min(round(_GROWTH * count), self._settings.max_gaussians - count))
        tidy(self.model, self._witnesses)

    def _chosen(self, frames: np.ndarray) -> list[Target]:
        return [self._targets[frame] for frame in frames]

    def _add(self, rows: np.ndarray) -> None:
        self.model = self.model.joined(Model.new(rows))

    def _stepper(self) -> Stepper:
        settings = self._settings
        weights = Weights(settings.ssim_weight, settings.depth_weight, settings.normal_weight, _COVER, _SOFT)
        if self._device == "cpu":
            return CpuStepper(self.model, weights, thread_count())
        from hypersim.splat.torch_step import TorchStepper

        return TorchStepper(self.model, weights, self._device)


def _rates(fields: int) -> np.ndarray:
    """Adam's rate for each field. The thickness has none: it follows the width."""
    rates = np.full(fields, _SH_RATE)
    rates[MEAN:SCALE], rates[SCALE:QUAT], rates[QUAT:OPACITY] = _MEAN_RATE, (_SCALE_RATE, _SCALE_RATE, 0), _QUAT_RATE
    rates[OPACITY], rates[COLOR : COLOR + 3] = _OPACITY_RATE, _COLOR_RATE
    return rates
