"""Muon (Jordan et al., 2024): momentum with even singular values, so that a matrix learns in every direction."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from hypersim.policy.device import mixed_precision

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""The coefficients of x, x³ and x⁵ in the polynomial that raises small singular values towards one."""
ITERATIONS = 3
ADAM_UPDATE_SIZE = 0.2
"""The usual root mean square of Adam's update, to which Muon's is scaled, so that their learning rates compare."""
ADAM_SQUARES_MEMORY = 0.95
TINY = 1e-8


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon for the parameter groups that have `muon: True`, and AdamW for the rest."""

    def __init__(self, groups: Iterable[dict[str, Any]], learning_rate: float) -> None:
        super().__init__(groups, {"lr": learning_rate, "weight_decay": 0.0, "muon": False})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                if group["weight_decay"]:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
            if group["muon"]:
                self._muon_step(weights, group["lr"])
            else:
                self._adam_step(weights, group["lr"])

    def _muon_step(self, weights: list[Any], learning_rate: float) -> None:
        """Matrices of one shape are orthogonalised together. A convolution is a matrix with a row for each output."""
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[len(weight), weight[0].numel()].append(weight)
        for shape, alike in by_shape.items():
            ahead = [weight.grad.lerp(self.state[weight]["momentum"], MOMENTUM).reshape(shape) for weight in alike]
            size = learning_rate * ADAM_UPDATE_SIZE * max(shape) ** 0.5
            with mixed_precision(alike[0].device):
                updates = orthogonalise(torch.stack(ahead))
            for weight, update in zip(alike, updates, strict=True):
                weight.sub_(update.reshape(weight.shape), alpha=size)

    def _adam_step(self, weights: list[Any], learning_rate: float) -> None:
        for weight in weights:
            state = self.state[weight]
            if "squares" not in state:
                state["squares"] = torch.zeros_like(weight)
                state["count"] = 0
            state["count"] += 1
            state["squares"].lerp_(weight.grad.square(), 1 - ADAM_SQUARES_MEMORY)
            unbiasing = (1 - ADAM_SQUARES_MEMORY ** state["count"]) ** 0.5 / (1 - MOMENTUM ** state["count"])
            weight.addcdiv_(state["momentum"], state["squares"].sqrt().add_(TINY), value=-learning_rate * unbiasing)


def orthogonalise(matrices: Tensor) -> Tensor:
    """(N, rows, columns) matrices with the same singular vectors, and all but their least singular values near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + TINY)
    gram = matrices @ matrices.mT
    # This bounds the greatest singular value more tightly than the matrix's own norm does, which saves an iteration.
    bound = gram.norm(dim=(1, 2), keepdim=True) + TINY
    matrices, gram = matrices / bound.sqrt(), gram / bound
    for iteration in range(ITERATIONS):
        if iteration:
            gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
