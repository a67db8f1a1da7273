"""The parts that a robot's model is made of."""

from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.robot.gripper import Gripper
from hypersim.robot.groups import ArmGroup
from hypersim.robot.kinematics import Chain


@dataclass(frozen=True, eq=False)
class MountedCamera:
    """A camera on the robot."""

    link: int
    """The index among `RobotModel.links` of the link that carries it, or -1 for the base."""
    link_from_camera: np.ndarray
    sensor: Camera
    """What the hardware delivers."""
    camera: Camera
    """What datasets hold and policies see."""


@dataclass(frozen=True, eq=False)
class ArmChain:
    """One arm's kinematics."""

    group: ArmGroup
    """Where its numbers lie in the whole robot's states and actions."""
    chain: Chain


@dataclass(frozen=True, eq=False)
class Arm(ArmChain):
    """One arm with its gripper. Its methods take that arm's own joints; poses are in the robot's base frame."""

    gripper: Gripper
    efforts: np.ndarray
    """(J,): what the arm's motors give at most."""
    home: np.ndarray
    """(J,): the joints that episodes start from."""

    @property
    def name(self) -> str:
        return self.group.name

    def joint_positions(self, joints: np.ndarray, opening: float) -> np.ndarray:
        """The position of the joint of each link in `chain`: the arm's, then the fingers'."""
        return np.concatenate([joints, self.gripper.joint_positions(opening)])

    def link_poses(self, joints: np.ndarray, opening: float) -> np.ndarray:
        """(links, 4, 4): `base_from_link` for each link in `chain`."""
        return self.chain.link_poses(self.joint_positions(joints, opening))

    def hand_points(self, opening: float) -> np.ndarray:
        """(N, 3): the corners of the last link's and the fingers' convex parts, in the tool's frame."""
        return np.concatenate(list(self.chain.hand_points(self.gripper.joint_positions(opening)).values()))
