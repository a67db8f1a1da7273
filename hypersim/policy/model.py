"""What the training loop asks of a network. A study names a subclass as `model: module:name`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from hypersim.data.sampler import Batch, Inputs
from hypersim.policy.config import PolicySettings
from hypersim.robot.declaration import EmbodimentSpec

DEFAULT_LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class ModelConfig:
    """All that decides a network's shape. A `Model` is constructed from one."""

    declaration: EmbodimentSpec
    """The robot's joint groups, its cameras and the type of action to predict."""
    settings: PolicySettings
    """The policy's entry in the study, with `chunk` and your own `options`."""
    goals: int
    """How many goals the training data holds. `Inputs.goal` is below this."""
    instructions: Mapping[str, int | None] = field(default_factory=dict)
    """Each instruction in the training data, with its goal, or None if several goals share it."""


class Model(nn.Module, ABC):
    """A network that predicts chunks of actions. All its state, normalisation included, is in its `state_dict`."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The scalars to log for a batch, by name. The one named `loss` is minimised."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> np.ndarray:
        """A (B, chunk, A) array of absolute actions, in the robot's units, for B observations."""

    def prepare(self, sample: Batch) -> None:
        """Is called before the first step with a sample that has no images, to set normalisation or load weights."""

    def optimizer(self) -> torch.optim.Optimizer:
        """The optimiser at its peak learning rate, which the training loop warms up to and decays from."""
        return torch.optim.AdamW(self.parameters(), DEFAULT_LEARNING_RATE)

    def tensor(self, values: np.ndarray) -> Tensor:
        """An array of a batch as a tensor on this network's device."""
        return torch.from_numpy(values).to(next(self.parameters()).device, non_blocking=True)
