"""How ACT sees the robot's state, and expresses actions: as displacements from where the robot is."""

import torch
from torch import Tensor, nn

from hypersim.policy.normaliser import Normaliser
from hypersim.robot.declaration import EmbodimentSpec

POSE = 9


class Encoding(nn.Module):
    """Converts between the robot's units and the network's. `state` is (B, J + 1) and `tool` is (B, 9)."""

    def __init__(self, declaration: EmbodimentSpec, chunk: int) -> None:
        super().__init__()
        self.in_joints = declaration.action == "joint"
        self.body_size = len(declaration.joints) + 1 + POSE
        self.bodies = Normaliser((self.body_size,), floor=0.05)
        self.moves = Normaliser((chunk, declaration.action_size), floor=0.01)
        self.waypoints = Normaliser((POSE,), floor=0.05)

    def fit(self, state: Tensor, tool: Tensor, actions: Tensor, waypoint: Tensor) -> None:
        self.bodies.fit(torch.cat([state, tool], 1))
        self.moves.fit(actions - self._origin(state, tool))
        self.waypoints.fit(waypoint - tool)

    def body(self, state: Tensor, tool: Tensor) -> Tensor:
        return self.bodies(torch.cat([state, tool], 1))

    def encode(self, actions: Tensor, state: Tensor, tool: Tensor) -> Tensor:
        return self.moves(actions - self._origin(state, tool))

    def decode(self, moves: Tensor, state: Tensor, tool: Tensor) -> Tensor:
        return self.moves.undo(moves) + self._origin(state, tool)

    def waypoint(self, waypoint: Tensor, tool: Tensor) -> Tensor:
        return self.waypoints(waypoint - tool)

    def _origin(self, state: Tensor, tool: Tensor) -> Tensor:
        """(B, 1, A). The gripper's command stays absolute, since its measured opening depends on what it holds."""
        return nn.functional.pad(state[:, :-1] if self.in_joints else tool, (0, 1))[:, None]
