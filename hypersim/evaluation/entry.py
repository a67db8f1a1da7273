"""A policy that is to be evaluated, in a form that can be sent to workers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hypersim.policy.interface import Policy
from hypersim.robot.declaration import Declaration


@dataclass(frozen=True)
class Entry:
    """Local weights, from `Entry.of`, or a server's, from `deploy.client.served_entry`."""

    weights: str
    """The checksum of the weights."""
    declaration: Declaration
    load: Callable[[], Policy]

    @classmethod
    def of(cls, checkpoint: "Path | Entry") -> "Entry":
        if isinstance(checkpoint, Entry):
            return checkpoint
        from hypersim.policy.card import read_card
        from hypersim.policy.checkpoint import pack_policy

        card = read_card(checkpoint)
        return cls(card.checksum, card.declaration, pack_policy(checkpoint))
