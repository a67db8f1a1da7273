"""How ACT sees the robot's state, and expresses actions: as displacements from where the robot is."""

import torch
from torch import Tensor, nn

from hypersim.policy.config import AugmentationSettings
from hypersim.policy.normaliser import Normaliser
from hypersim.robot.declaration import EmbodimentSpec

TWIST_HARMONICS = (2.0, 4.0)
"""A grasp is the same after half a turn about its approach, and a box can also be grasped after a quarter turn."""


class Encoding(nn.Module):
    """Converts between the robot's units and the network's. `state` and `tool` are batches, as in `Inputs`.

    With `tool_frame`, the network gives each displacement of a tool as the sum of two: one in the base's frame, and one
    in the tool's own, in which a wrist camera sees.
    """

    def __init__(self, declaration: EmbodimentSpec, chunk: int, tool_frame: bool) -> None:
        super().__init__()
        groups = declaration.groups
        self._in_joints = declaration.action == "joint"
        self._joints = groups.joints
        self._motion = groups.action_motion(declaration.action)
        self._action_size = declaration.action_size
        self._tool_size = groups.tool_size
        self._tool_frame = tool_frame
        self._turns_actions = tool_frame and not self._in_joints
        # The joints repeat what the tool's pose says, so they would let the network average the noise on it away.
        self._seen_state = groups.grippers if self._turns_actions else list(range(groups.state_size))
        self._seen_grippers = [self._seen_state.index(gripper) for gripper in groups.grippers]
        self.proprio_size = len(self._seen_state) + groups.tool_size
        self.action_outputs = self._action_size + (groups.tool_size if self._turns_actions else 0)
        self.waypoint_outputs = groups.tool_size * (2 if tool_frame else 1)
        self.twist_size = 2 * len(TWIST_HARMONICS) * len(groups.arms)
        # These three names are keys of saved weights.
        self.bodies = Normaliser((self.proprio_size,), floor=0.05)
        self.moves = Normaliser((chunk, declaration.action_size), floor=0.01)
        self.waypoints = Normaliser((groups.tool_size,), floor=0.05)

    def fit(self, state: Tensor, tool: Tensor, actions: Tensor, waypoint: Tensor) -> None:
        """Sets the normalisation from a sample of the training data."""
        self.bodies.fit(torch.cat([state[:, self._seen_state], tool], 1))
        self.moves.fit(actions - self._origin(state, tool))
        self.waypoints.fit(waypoint - tool)

    def proprio(self, state: Tensor, tool: Tensor, noise: AugmentationSettings | None = None) -> Tensor:
        """The normalised joints, gripper openings and tool poses, with the `noise` of training if it is given."""
        values = self.bodies(torch.cat([state[:, self._seen_state], tool], 1))
        if noise is None:
            return values
        deviations = torch.full_like(self.bodies.scale, noise.state)
        deviations[self._seen_grippers] = noise.opening / self.bodies.scale[self._seen_grippers]
        return values + deviations * torch.randn_like(values)

    def encode(self, actions: Tensor, state: Tensor, tool: Tensor) -> Tensor:
        """Absolute (B, chunk, A) actions as normalised delta actions."""
        return self.moves(actions - self._origin(state, tool))

    def decode(self, delta_actions: Tensor, state: Tensor, tool: Tensor) -> Tensor:
        """The inverse of `encode`."""
        return self.moves.undo(delta_actions) + self._origin(state, tool)

    def waypoint(self, waypoint: Tensor, tool: Tensor) -> Tensor:
        """The normalised offset from each tool to its waypoint."""
        return self.waypoints(waypoint - tool)

    def twist(self, waypoint: Tensor, tool: Tensor) -> Tensor:
        """Sines and cosines of multiples of each waypoint's turn about its tool's approach axis.

        Grasps that are equally good have the same values, so these can be learnt where the waypoint cannot.
        """
        finger_axis = (_axes(tool) @ _axes(waypoint)[:, :, 1, :, None])[..., 0].float()
        turn = torch.atan2(finger_axis[..., 2], finger_axis[..., 1])
        angles = torch.cat([harmonic * turn for harmonic in TWIST_HARMONICS], 1)
        return torch.cat([angles.cos(), angles.sin()], 1)

    def predicted_actions(self, outputs: Tensor, tool: Tensor) -> Tensor:
        """The network's (B, chunk, `action_outputs`) as normalised delta actions."""
        if not self._turns_actions:
            return outputs
        delta_actions = outputs[..., : self._action_size].clone()
        delta_actions[..., self._motion] += _in_base_frame(outputs[..., self._action_size :], tool)
        return delta_actions

    def predicted_waypoint(self, outputs: Tensor, tool: Tensor) -> Tensor:
        """The network's (B, `waypoint_outputs`) as a normalised offset."""
        if not self._tool_frame:
            return outputs
        return outputs[:, : self._tool_size] + _in_base_frame(outputs[:, None, self._tool_size :], tool)[:, 0]

    def _origin(self, state: Tensor, tool: Tensor) -> Tensor:
        """(B, 1, A). A gripper's command stays absolute, since its measured opening depends on what it holds."""
        origin = state.new_zeros(len(state), self._action_size)
        origin[:, self._motion] = state[:, self._joints] if self._in_joints else tool
        return origin[:, None]


def _axes(poses: Tensor) -> Tensor:
    """(B, 9 × arms) pose vectors to (B, arms, 3, 3), whose rows are each pose's x, y and z axes."""
    _, x, y = poses.unflatten(1, (-1, 3, 3)).unbind(2)
    return torch.stack([x, y, torch.linalg.cross(x, y)], 2)


def _in_base_frame(changes: Tensor, tool: Tensor) -> Tensor:
    """Turns (B, N, 9 × arms) changes of pose vectors from each tool's frame to the base's."""
    return torch.einsum("bnavi,baij->bnavj", changes.unflatten(2, (-1, 3, 3)), _axes(tool)).flatten(2)
