"""A checkpoint in a form that can be sent to workers. Only the process that loads it imports torch."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hypersim.policy.card import ModelCard, read_card, verified_weights
from hypersim.policy.external import load_external
from hypersim.policy.interface import Policy


def pack_policy(folder: Path, device: str = "cpu") -> Callable[[], Policy]:
    """`load_policy` as a function that can be pickled.

    Pickled, it holds the weights that HyperSim trained, for a worker that cannot see `folder`; an external policy needs
    that folder. In this process it holds none, so a large checkpoint is in memory only once, as the network.
    """
    card = read_card(folder)
    if card.external:
        return functools.partial(load_external, card.external, card.declaration, device)
    return _PolicyLoader(card, verified_weights(folder, card), device)


@dataclass(frozen=True)
class _PolicyLoader:
    card: ModelCard
    weights: Path | bytes
    device: str

    def __call__(self) -> Policy:
        from hypersim.policy.checkpoint import trained_policy

        return trained_policy(self.card, self.weights, self.device)

    def __reduce__(self) -> tuple[type, tuple[ModelCard, bytes, str]]:
        weights = self.weights if isinstance(self.weights, bytes) else self.weights.read_bytes()
        return _PolicyLoader, (self.card, weights, self.device)
