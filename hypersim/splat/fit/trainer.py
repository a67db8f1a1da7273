"""The schedule of a fit: rounds of steps, first on small images, with densification in between."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hypersim.errors import InputError
from hypersim.splat.config import FitSettings
from hypersim.splat.fit.consistency import MultiViewConsistency
from hypersim.splat.fit.corrections import Corrections
from hypersim.splat.fit.cpu_step import CpuStepper
from hypersim.splat.fit.densify import densify
from hypersim.splat.fit.filling import SHELL, fill_holes, fill_unseen, shell
from hypersim.splat.fit.seeding import fuse_depth
from hypersim.splat.fit.step import ACCUMULATED_ERROR, AREA, GaussianModel, Stepper, Weights
from hypersim.splat.fit.targets import Target
from hypersim.splat.fit.view_dependence import limit_view_dependence
from hypersim.splat.raster.table import COLOR, MEAN, OPACITY, QUAT, SCALE, spatial_order
from hypersim.splat.threads import share, thread_count

_COVER_WEIGHT, _SOFT = 0.05, 0.15
_MEAN_RATE, _SCALE_RATE, _QUAT_RATE, _OPACITY_RATE, _COLOR_RATE, _SH_RATE = 0.025, 0.04, 0.013, 0.16, 0.06, 0.005
_LAST_DECAY = 0.1
"""The learning rates fall to this share by the end, and that of the means to its square."""
_FIRST_OPACITY = -0.4
"""A logit. Behind opaque seeds, the photographs could not tell which are the right ones."""
_GROWTH = 0.15
"""The share of the Gaussians that a round may split."""
_GROWING = 0.1, 0.75
"""The part of the fit in which they are split."""
_SEEDED, _GROWN = 0.5, 0.9
"""The shares of the budget that seeding and splitting may fill. The rest is for holes."""
_COARSE_UNTIL = 0.5
"""The share of the fit that runs on images of half the size, and with colours that do not depend on direction."""
_LEAST_HALVED = 160
"""Images whose longer side has fewer pixels are never halved."""
_DARK = 0.015
"""On the CPU, a pixel takes no more Gaussians once its transmittance is down to this."""
_NEGLIGIBLE = 0.008
"""On the CPU, a block of pixels skips the Gaussians whose weight in it is under this."""


class SplatTrainer:
    """Fits `model` to the targets at the indices `frames`. The others have no say until they are admitted."""

    def __init__(self, targets: Sequence[Target], frames: np.ndarray, settings: FitSettings, device: str) -> None:
        self.frames, self._settings, self._device = frames, settings, device
        raw = MultiViewConsistency([targets[frame] for frame in frames])
        self._targets = share(lambda index: raw.cleaned(targets[index]), len(targets), thread_count())
        if not any(target.has_depth() for target in self._chosen()):
            raise InputError("the scan's frames contradict each other's depth everywhere; check its poses and units")
        can_halve = settings.image_size >= _LEAST_HALVED and max(targets[0].depth.shape) >= _LEAST_HALVED
        self._coarse_targets = [target.halved() for target in self._targets] if can_halve else self._targets
        self._consistency = MultiViewConsistency(self._chosen())
        self._budget = settings.max_gaussians - SHELL
        self.corrections = Corrections(self._targets, self._consistency.distance, settings.refine_poses)
        self.model = GaussianModel.new(np.zeros((0, COLOR + 3), np.float32))

    def seed(self) -> None:
        """Makes the first Gaussians."""
        spacing, most = self._settings.spacing, _SEEDED * self._budget
        while len((discs := fuse_depth(self._chosen(), spacing)).points) > most:
            spacing *= max(1.2, np.sqrt(len(discs.points) / most))
        rows = discs.rows(sh_degree=0)
        self._add(np.concatenate([rows, fill_holes(rows, self._chosen(), self._consistency, spacing)]))

    def admit(self, frames: np.ndarray) -> None:
        """Adds frames, with Gaussians for what only they show."""
        self.frames = np.union1d(self.frames, frames)
        targets = [self._targets[frame] for frame in frames]
        self._add(fill_holes(self.model.rows, targets, self._consistency, self._settings.spacing))

    def run(self, steps: range, total: int, tick: Callable[[], object]) -> None:
        """One round: these steps of a fit of `total`. `tick` is called after each."""
        progress = steps.stop / total
        if progress <= _COARSE_UNTIL:
            self._optimise(self._coarse_targets, steps, total, tick)
            # Densification counts pixels of the full size.
            pixels_per_pixel = self._targets[0].depth.size / self._coarse_targets[0].depth.size
            self.model.memory[:, [ACCUMULATED_ERROR, AREA]] *= pixels_per_pixel
        else:
            self.model = self.model.with_sh_degree(self._settings.sh_degree)
            self._optimise(self._targets, steps, total, tick)
        self.corrections.centre(self.frames)
        count, splits = len(self.model.rows), 0
        if _GROWING[0] <= progress <= _GROWING[1]:
            splits = int(min(_GROWTH * count, _GROWN * self._budget - count))
        self.model = densify(self.model, self._consistency, splits)

    def seen_rows(self) -> np.ndarray:
        """The Gaussians in front of the distant shell. These are enough for views near the frames' own."""
        rows = limit_view_dependence(self.model.rows, self._consistency)
        return np.concatenate([rows, shell(rows, self._chosen())])

    def finished_rows(self) -> np.ndarray:
        """The Gaussians, with the surroundings that no frame showed."""
        rows, targets = limit_view_dependence(self.model.rows, self._consistency), self._chosen()
        unseen = self._affordable(fill_unseen(rows, targets, self._consistency))
        return np.concatenate([rows, unseen, shell(rows, targets)])

    def _optimise(self, targets: Sequence[Target], steps: range, total: int, tick: Callable[[], object]) -> None:
        stepper, rng = self._stepper(), np.random.default_rng([self._settings.seed, steps.start])
        order = np.concatenate([rng.permutation(self.frames) for _ in range(len(steps) // len(self.frames) + 1)])
        for step, frame in zip(steps, order, strict=False):
            decay = _LAST_DECAY ** (step / total)
            view = replace(targets[frame].view, world_from_camera=self.corrections.world_from_camera(frame))
            rates = _rates(self.model.rows.shape[1], decay)
            result = stepper.step(replace(targets[frame], view=view), self.corrections.exposure(frame), rates)
            self.corrections.learn(frame, result, decay)
            tick()
        self.model = stepper.model()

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
            return CpuStepper(self.model, weights, thread_count(), _DARK, _NEGLIGIBLE)
        from hypersim.splat.fit.torch_step import TorchStepper

        return TorchStepper(self.model, weights, self._device)


def _rates(fields: int, decay: float) -> np.ndarray:
    """Adam's learning rate for each field. The thickness has none: it follows the width."""
    rates = np.full(fields, _SH_RATE)
    rates[MEAN:SCALE] = _MEAN_RATE * decay
    rates[SCALE:QUAT] = _SCALE_RATE, _SCALE_RATE, 0
    rates[QUAT:OPACITY] = _QUAT_RATE
    rates[OPACITY] = _OPACITY_RATE
    rates[COLOR : COLOR + 3] = _COLOR_RATE
    return rates * decay
