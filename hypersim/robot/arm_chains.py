"""A robot's arms as bare kinematic chains, which is all that running a policy needs, and their file `robot.json`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ValidationError

from hypersim.errors import InputError
from hypersim.geometry.transforms import to_vector
from hypersim.physics.solid import Link, Solid
from hypersim.robot.declaration import EmbodimentSpec, Observation
from hypersim.robot.groups import JointGroups
from hypersim.robot.kinematics import Chain
from hypersim.robot.parts import ArmChain
from hypersim.settings import Settings

ROBOT_FILE = "robot.json"
Row = tuple[float, float, float, float]
Matrix = tuple[Row, Row, Row, Row]


@dataclass(frozen=True, eq=False)
class RobotKinematics:
    """Arms without their shapes. `groups` says where each one lies in a state or an action."""

    arms: tuple[ArmChain, ...]

    @cached_property
    def groups(self) -> JointGroups:
        return JointGroups(tuple(arm.group for arm in self.arms))

    def tool_poses(self, state: np.ndarray) -> np.ndarray:
        """(arms, 4, 4): each arm's `base_from_tool` at a state or a joint action."""
        return np.array([arm.chain.forward_kinematics(state[arm.group.joints]) for arm in self.arms])

    def tool_vectors(self, states: np.ndarray) -> np.ndarray:
        """(..., 9 × arms) float32: `Observation.tool` for each of some (..., state size) states."""
        states = np.asarray(states)
        poses = np.array([self.tool_poses(state) for state in states.reshape(-1, self.groups.state_size)])
        return to_vector(poses).reshape(*states.shape[:-1], self.groups.tool_size).astype(np.float32)

    def observation(
        self, images: dict[str, np.ndarray], state: np.ndarray, goal: int = 0, instruction: str = ""
    ) -> Observation:
        """What a policy is given, from what the sensors read."""
        return Observation(images, state.astype(np.float32), self.tool_vectors(state), goal, instruction)


class JointRecord(Settings):
    """One joint of an arm. Its parent is the joint before it, or the robot's base."""

    name: str
    parent_from_joint: Matrix
    axis: tuple[float, float, float]
    slides: bool
    limits: tuple[float, float]
    speed: float


class ArmRecord(Settings):
    """An arm's joints, from the base to the wrist."""

    joints: tuple[JointRecord, ...]
    wrist_from_tool: Matrix


class CameraRecord(Settings):
    """Where a camera was when the policy was trained."""

    base_from_camera: Matrix
    """With OpenCV's axes, and the robot in its home state."""
    moves: bool
    """Whether an arm carries it."""


class RobotRecord(Settings):
    """The file `robot.json` of an exported checkpoint."""

    format: Literal[1] = 1
    arms: tuple[ArmRecord, ...]
    home: tuple[float, ...]
    """The state that trials start from."""
    cameras: dict[str, CameraRecord]


def arm_record(arm: ArmChain) -> ArmRecord:
    """An arm's chain without its fingers."""
    joints = [
        JointRecord(
            name=name,
            parent_from_joint=link.parent_from_joint.tolist(),
            axis=link.axis.tolist(),
            slides=bool(link.slides),
            limits=link.limits,
            speed=speed,
        )
        for name, link, speed in zip(arm.group.joint_names, arm.chain.links, arm.chain.speed, strict=False)
    ]
    return ArmRecord(joints=tuple(joints), wrist_from_tool=arm.chain.wrist_from_tool.tolist())


def read_robot(folder: Path, declaration: EmbodimentSpec) -> tuple[RobotKinematics, RobotRecord]:
    """The robot of an exported checkpoint, whose joints must be the declared ones."""
    path = folder / ROBOT_FILE
    try:
        record = RobotRecord.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}, which `hypersim export` writes: {error.strerror}") from error
    except ValidationError as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    groups = declaration.groups.arms
    names = [tuple(joint.name for joint in arm.joints) for arm in record.arms]
    if names != [tuple(group.joint_names) for group in groups]:
        raise InputError(f"{path} has the joints {names}, and the policy declares {declaration.joints}")
    arms = tuple(ArmChain(group, _chain(arm)) for group, arm in zip(groups, record.arms, strict=True))
    return RobotKinematics(arms), record


def _chain(arm: ArmRecord) -> Chain:
    links = [
        Link(
            parent=index - 1,
            parent_from_joint=np.array(joint.parent_from_joint),
            axis=np.array(joint.axis),
            slides=joint.slides,
            limits=joint.limits,
            solid=Solid(()),
            centre=np.zeros(3),
        )
        for index, joint in enumerate(arm.joints)
    ]
    return Chain(tuple(links), np.array(arm.wrist_from_tool), np.array([joint.speed for joint in arm.joints]))
