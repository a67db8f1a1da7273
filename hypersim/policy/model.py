"""What the training loop asks of a network. A new kind of policy is a subclass, and a line in `build_model`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from hypersim.data.sampler import Batch, Inputs
from hypersim.policy.config import PolicySettings
from hypersim.robot.declaration import EmbodimentSpec


@dataclass(frozen=True)
class ModelConfig:
    """All that decides a network's shape."""

    declaration: EmbodimentSpec
    settings: PolicySettings
    goals: int


class Model(nn.Module, ABC):
    """Predicts chunks of actions. All its state, normalisation included, is in its `state_dict`."""

    @abstractmethod
    def prepare(self, sample: Batch) -> None:
        """Before the first step: loads pretrained weights, and sets the normalisation from a sample without images."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Scalars to log; `loss` is the one to minimise."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> np.ndarray:
        """(B, chunk, A) absolute actions."""

    @abstractmethod
    def optimizer(self) -> torch.optim.Optimizer:
        """At its peak learning rate."""

    def tensor(self, values: np.ndarray) -> Tensor:
        """On this network's device."""
        return torch.from_numpy(values).to(next(self.parameters()).device, non_blocking=True)
