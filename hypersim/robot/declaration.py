"""What a policy sees and what its actions mean. Nothing runs a policy against another declaration."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.robot.groups import ONLY_ARM, ActionType, JointGroups
from hypersim.settings import Settings

__all__ = ["ActionType", "EmbodimentSpec", "Observation"]


class EmbodimentSpec(Settings):
    """The joint groups and cameras of a robot. Every dataset, checkpoint and policy server carries one."""

    robot: str
    joints: tuple[str, ...]
    """The arms' joints, in the order of states and actions. Each arm's gripper follows that arm's joints."""
    arms: tuple[tuple[str, int], ...] = Field((), exclude_if=lambda arms: not arms)
    """For a robot with several arms, each one's name and how many of `joints` it has."""
    rate: int
    """Frames and actions a second."""
    cameras: dict[str, Camera]
    """The images that the policy is given, after undistortion, crop and resize."""
    action: ActionType = "joint"
    """`joint`: absolute joint targets. `tool`: each tool's absolute target as position, x axis and y axis."""
    frame: str = "base"
    """The frame of tool poses."""
    units: str = "m, rad"
    gripper: str = "0 closed, 1 open"

    @model_validator(mode="after")
    def _arms_share_the_joints(self) -> Self:
        if self.arms and sum(count for _, count in self.arms) != len(self.joints):
            raise InputError(f"the arms {self.arms} do not add up to the {len(self.joints)} joints")
        return self

    @property
    def groups(self) -> JointGroups:
        """Where each arm's joints, gripper and tool pose lie in states and actions."""
        return _groups(self.joints, self.arms)

    @property
    def action_size(self) -> int:
        return self.groups.action_size(self.action)

    def require(self, other: "EmbodimentSpec", subject: str) -> None:
        """Refuses `other`, the declaration of `subject`, if it differs in more than its choice of action type."""
        differences = [
            f"{name} is {theirs!r}, not {getattr(self, name)!r}"
            for name, theirs in other
            if name != "action" and theirs != getattr(self, name)
        ]
        if differences:
            raise InputError(f"{subject} does not fit this robot: its " + "; its ".join(differences))


@lru_cache(maxsize=16)
def _groups(joints: tuple[str, ...], arms: tuple[tuple[str, int], ...]) -> JointGroups:
    joints_by_arm = {}
    for name, count in arms or ((ONLY_ARM, len(joints)),):
        joints_by_arm[name] = joints[:count]
        joints = joints[count:]
    return JointGroups.of(joints_by_arm)


@dataclass(frozen=True, eq=False)
class Observation:
    """All that a policy is given."""

    images: dict[str, np.ndarray]
    """(H, W, 3) uint8 RGB, by camera."""
    state: np.ndarray
    """For each arm, its joints and then its gripper's measured opening from 0 to 1."""
    tool: np.ndarray
    """For each arm, the nine numbers of `to_vector(base_from_tool)`, by forward kinematics."""
    goal: int = 0
    """Which of the task's goals is asked for."""
    instruction: str = ""
