"""How ACT sees the robot's state, and expresses actions: as displacements from where the robot is."""

import torch
from torch import Tensor, nn

from hypersim.policy.normaliser import Normaliser
from hypersim.robot.declaration import EmbodimentSpec


class Encoding(nn.Module):
    """Converts between the robot's units and the network's. `state` and `tool` are batches, as in `Inputs`."""

    def __init__(self, declaration: EmbodimentSpec, chunk: int) -> None:
        super().__init__()
        groups = declaration.groups
        self._in_joints = declaration.action == "joint"
        self._joints = groups.joints
        self._motion = groups.action_motion(declaration.action)
        self._action_size = declaration.action_size
        self.proprio_size = groups.state_size + groups.tool_size
        # These three names are keys of saved weights.
        self.bodies = Normaliser((self.proprio_size,), floor=0.05)
        self.moves = Normaliser((chunk, declaration.action_size), floor=0.01)
        self.waypoints = Normaliser((groups.tool_size,), floor=0.05)

    def fit(self, state: Tensor, tool: Tensor, actions: Tensor, waypoint: Tensor) -> None:
        """Sets the normalisation from a sample of the training data."""
        self.bodies.fit(torch.cat([state, tool], 1))
        self.moves.fit(actions - self._origin(state, tool))
        self.waypoints.fit(waypoint - tool)

    def proprio(self, state: Tensor, tool: Tensor) -> Tensor:
        """The normalised joints, gripper openings and tool poses."""
        return self.bodies(torch.cat([state, tool], 1))

    def encode(self, actions: Tensor, state: Tensor, tool: Tensor) -> Tensor:
        """Absolute (B, chunk, A) actions as normalised delta actions."""
        return self.moves(actions - self._origin(state, tool))

    def decode(self, delta_actions: Tensor, state: Tensor, tool: Tensor) -> Tensor:
        """The inverse of `encode`."""
        return self.moves.undo(delta_actions) + self._origin(state, tool)

    def waypoint(self, waypoint: Tensor, tool: Tensor) -> Tensor:
        """The normalised offset from each tool to its waypoint."""
        return self.waypoints(waypoint - tool)

    def _origin(self, state: Tensor, tool: Tensor) -> Tensor:
        """(B, 1, A). A gripper's command stays absolute, since its measured opening depends on what it holds."""
        origin = state.new_zeros(len(state), self._action_size)
        origin[:, self._motion] = state[:, self._joints] if self._in_joints else tool
        return origin[:, None]
