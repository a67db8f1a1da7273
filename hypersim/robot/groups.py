"""Where each arm's joints, gripper and tool pose lie in a state, an action and a tool vector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

ActionType = Literal["joint", "tool"]
POSE_SIZE = 9
"""A tool pose as a vector is its position, its x axis and its y axis."""
ONLY_ARM = "arm"
"""The name of the arm of a robot that has one. Two arms are named `left` and `right`."""


@dataclass(frozen=True)
class ArmGroup:
    """One arm and its gripper. Index with it on the last axis, as in `state[..., arm.joints]`."""

    name: str
    joint_names: tuple[str, ...]
    joints: slice
    """The arm's joints in a state or a joint action."""
    gripper: int
    """The gripper's opening in a state or a joint action."""
    tool: slice
    """The tool's pose in `Observation.tool`."""
    tool_target: slice
    """The tool's target pose in a tool action."""
    tool_gripper: int
    """The gripper's command in a tool action."""

    @property
    def span(self) -> slice:
        """The arm's joints and then its gripper, in a state or a joint action."""
        return slice(self.joints.start, self.gripper + 1)

    @property
    def gripper_name(self) -> str:
        return "gripper" if self.name == ONLY_ARM else f"{self.name}_gripper"


@dataclass(frozen=True)
class JointGroups:
    """The order of a robot's numbers: each arm in turn gives its joints (or its tool pose), then its gripper."""

    arms: tuple[ArmGroup, ...]

    @classmethod
    def of(cls, joints_by_arm: Mapping[str, Sequence[str]]) -> "JointGroups":
        """The groups of arms that have these names and joints, in this order."""
        arms: list[ArmGroup] = []
        for index, (name, joints) in enumerate(joints_by_arm.items()):
            first = arms[-1].gripper + 1 if arms else 0
            gripper = first + len(joints)
            tool = slice(index * POSE_SIZE, (index + 1) * POSE_SIZE)
            tool_target = slice(tool.start + index, tool.stop + index)
            arms.append(
                ArmGroup(name, tuple(joints), slice(first, gripper), gripper, tool, tool_target, tool_target.stop)
            )
        return cls(tuple(arms))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each number in a state or a joint action."""
        return tuple(name for arm in self.arms for name in (*arm.joint_names, arm.gripper_name))

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        """The names of all the arms' joints, in the order of `joints`."""
        return tuple(name for arm in self.arms for name in arm.joint_names)

    @cached_property
    def joints(self) -> list[int]:
        """The indices of all the arms' joints in a state or a joint action."""
        return [index for arm in self.arms for index in range(arm.joints.start, arm.joints.stop)]

    @cached_property
    def grippers(self) -> list[int]:
        """The indices of the grippers in a state or a joint action."""
        return [arm.gripper for arm in self.arms]

    @property
    def state_size(self) -> int:
        return len(self.names)

    @property
    def tool_size(self) -> int:
        """The length of `Observation.tool`."""
        return POSE_SIZE * len(self.arms)

    def action_size(self, action: ActionType) -> int:
        return self.state_size if action == "joint" else self.tool_size + len(self.arms)

    def action_grippers(self, action: ActionType) -> list[int]:
        """The indices of the grippers' commands in an action of this type."""
        return self.grippers if action == "joint" else [arm.tool_gripper for arm in self.arms]

    def action_motion(self, action: ActionType) -> list[int]:
        """The other indices of such an action. They line up with `state[..., joints]`, or with `Observation.tool`."""
        grippers = self.action_grippers(action)
        return [index for index in range(self.action_size(action)) if index not in grippers]

    def join(self, motion: np.ndarray, grippers: np.ndarray, action: ActionType = "joint") -> np.ndarray:
        """A state or an action, from all the joints (or tool vectors) and the (..., arms) openings."""
        joined = np.empty((*np.shape(motion)[:-1], self.action_size(action)), np.result_type(motion, np.float32))
        joined[..., self.action_motion(action)] = motion
        joined[..., self.action_grippers(action)] = grippers
        return joined
