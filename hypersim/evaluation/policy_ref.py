"""A policy that is to be evaluated, in a form that can be sent to workers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hypersim.evaluation.records import short_weights
from hypersim.policy.card import read_card
from hypersim.policy.interface import Policy
from hypersim.policy.packing import pack_policy
from hypersim.robot.declaration import EmbodimentSpec


@dataclass(frozen=True)
class PolicyRef:
    """Local weights, from `PolicyRef.of`, or a server's, from `deploy.client.served_entry`."""

    weights: str
    """The checksum of the weights."""
    declaration: EmbodimentSpec
    load: Callable[[], Policy]

    def require(self, robot: EmbodimentSpec) -> None:
        """Refuses a policy whose actions or cameras are not the robot's."""
        robot.require(self.declaration, f"the policy with weights {short_weights(self.weights)}")

    @classmethod
    def of(cls, checkpoint: "Path | PolicyRef", device: str = "cpu") -> "PolicyRef":
        if isinstance(checkpoint, PolicyRef):
            return checkpoint
        card = read_card(checkpoint)
        return cls(card.checksum, card.declaration, pack_policy(checkpoint, device))
