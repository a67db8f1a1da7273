"""What a policy sees and what its actions mean. Nothing runs a policy against another declaration."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.settings import Settings

ActionType = Literal["joint", "tool"]


class EmbodimentSpec(Settings):
    """Carried by every dataset, checkpoint and policy server."""

    robot: str
    joints: tuple[str, ...]
    """The arm's joints, in the order of states and actions; the gripper follows them."""
    rate: int
    """Frames and actions a second."""
    cameras: dict[str, Camera]
    """The images that the policy is given, after undistortion, crop and resize."""
    action: ActionType = "joint"
    """`joint`: absolute joint targets. `tool`: the tool's absolute target as position, x axis and y axis."""
    frame: str = "base"
    """The frame of tool poses."""
    units: str = "m, rad"
    gripper: str = "0 closed, 1 open"

    @property
    def action_size(self) -> int:
        return (len(self.joints) if self.action == "joint" else 9) + 1

    def require(self, other: "EmbodimentSpec", subject: str) -> None:
        """Refuses `other`, the declaration of `subject`, if it differs in more than its choice of action type."""
        differences = [
            f"{name} is {theirs!r}, not {getattr(self, name)!r}"
            for name, theirs in other
            if name != "action" and theirs != getattr(self, name)
        ]
        if differences:
            raise InputError(f"{subject} does not fit this robot: its " + "; its ".join(differences))


@dataclass(frozen=True, eq=False)
class Observation:
    """All that a policy is given."""

    images: dict[str, np.ndarray]
    """(H, W, 3) uint8 RGB, by camera."""
    state: np.ndarray
    """The arm's joints, then the gripper's measured opening from 0 to 1."""
    tool: np.ndarray
    """`to_vector(base_from_tool)`, by forward kinematics."""
    goal: int = 0
    """Which of the task's goals is asked for."""
    instruction: str = ""
