"""One optimiser step at a time, and the state from which a killed training goes on."""

import math
from collections import Counter
from pathlib import Path

import torch
from torch import Tensor

from hypersim.data.sampler import Batch
from hypersim.errors import InputError
from hypersim.policy.config import PolicySettings
from hypersim.policy.device import mixed_precision
from hypersim.policy.model import Model
from hypersim.store.files import flush

MAX_GRADIENT_NORM = 1.0


class PolicyTrainer:
    """A network, its optimiser and the moving average of its weights."""

    def __init__(self, model: Model, settings: PolicySettings, device: torch.device) -> None:
        self.model = model
        self.step = 0
        self.samples_by_domain: Counter[int] = Counter()
        self._settings = settings
        self._device = device
        self._optimizer = model.optimizer()
        self._peaks = [group["lr"] for group in self._optimizer.param_groups]
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._average = [weight.detach().clone() for weight in self._weights] if settings.averaging else []

    @property
    def learning_rate(self) -> float:
        return self._optimizer.param_groups[0]["lr"]

    def learn(self, batch: Batch) -> dict[str, Tensor]:
        """Takes a step, and returns its losses without waiting for the device."""
        for group, peak in zip(self._optimizer.param_groups, self._peaks, strict=True):
            group["lr"] = peak * self._schedule()
        with mixed_precision(self._device):
            losses = self.model.losses(batch)
        if not isinstance(losses, dict) or "loss" not in losses:
            raise InputError(f"{type(self.model).__name__}.losses must return a dict of tensors with the key 'loss'")
        self._optimizer.zero_grad()
        losses["loss"].backward()
        torch.nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM, foreach=True)
        self._optimizer.step()
        self.step += 1
        self.samples_by_domain.update(batch.domain.tolist())
        if self._average:
            memory = min(self.step, max(1.0, self._settings.averaging * self._settings.steps))
            with torch.no_grad():
                torch._foreach_lerp_(self._average, self._weights, 1 / memory)  # type: ignore[arg-type]
        return {name: loss.detach() for name, loss in losses.items()}

    def adopt_average(self) -> None:
        """Ends the training: the network takes the averaged weights."""
        with torch.no_grad():
            for weight, average in zip(self._weights, self._average, strict=False):
                weight.copy_(average)

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".unfinished")
        counts = self.step, dict(self.samples_by_domain)
        torch.save((counts, self.model.state_dict(), self._optimizer.state_dict(), self._average), draft)
        flush(draft)
        draft.replace(path)

    def restore(self, path: Path) -> None:
        (self.step, samples), model, optimizer, average = torch.load(path, "cpu", weights_only=True)
        self.samples_by_domain = Counter(samples)
        self.model.load_state_dict(model)
        self._optimizer.load_state_dict(optimizer)
        self._average = [weight.to(self._device) for weight in average]

    def _schedule(self) -> float:
        rise = (self.step + 1) / max(1.0, self._settings.warmup * self._settings.steps)
        return min(1.0, rise) * (1 + math.cos(math.pi * self.step / self._settings.steps)) / 2
