"""Normalisation that is shared by all domains, safe for constant values, and saved with the weights."""

import torch
from torch import Tensor, nn


class Normaliser(nn.Module):
    """(value - mean) / scale, where the scale is the standard deviation or `floor`, whichever is larger.

    Without the floor, a joint that never moves in simulation would turn a robot's sensor noise into huge inputs.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, shape: tuple[int, ...], floor: float) -> None:
        super().__init__()
        self.floor = floor
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(shape))

    def fit(self, values: Tensor) -> None:
        """To (N, *shape) values."""
        self.mean.copy_(values.mean(0))
        self.scale.copy_(values.std(0, correction=0).clamp_min(self.floor))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale

    def undo(self, values: Tensor) -> Tensor:
        return torch.addcmul(self.mean, values.float(), self.scale)
