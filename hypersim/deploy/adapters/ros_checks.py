"""Holds what a robot reports of itself against its description, before it is moved."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.deploy.robot import EquipmentFault
from hypersim.errors import unknown_name
from hypersim.geometry.transforms import invert
from hypersim.robot.description import read_description
from hypersim.robot.link_frames import link_poses
from hypersim.robot.model import RobotModel
from hypersim.robot.ros_topics import ToolPoseTopic
from hypersim.robot.second_arm import with_second_arm

HELD_RADIANS, HELD_METRES = 0.02, 0.005
"""How far from the description a joint may be that carries an arm or a camera."""
IDLE_METRES = 0.08
"""How far from its described place any other link may be, such as one of an idle arm."""
TOOL_METRES, TOOL_DEGREES = 0.01, 3.0


class DescriptionCheck:
    """Joints are named as in the URDF, and positions are in radians or metres."""

    def __init__(self, model: RobotModel) -> None:
        described = read_description(model.settings.urdf, model.settings.xacro_args)
        self._urdf, arms, cameras, self._posture = with_second_arm(model.settings, described)
        joints = self._urdf.joints
        fingers = {name for arm in model.arms for name in arm.gripper.joint_names}
        hands = {joints[arm.group.joint_names[-1]].child for arm in model.arms}
        for joint in joints.values():
            if joint.parent in hands:
                hands.add(joint.child)
        self.held = [
            name
            for name, joint in joints.items()
            if joint.kind in ("revolute", "continuous", "prismatic")
            and name not in (*model.groups.joint_names, *fingers)
            and joint.child not in hands
        ]
        """The joints that can move, and that the description takes to stand still."""
        carrying = {frame.link for frame in (*(arm.tool for arm in arms), *cameras.values())}
        for joint in reversed(joints.values()):
            if joint.child in carrying:
                carrying.add(joint.parent)
        self.required = [name for name in self.held if joints[name].child in carrying]
        """Those among them that carry an arm or a camera, which the robot must report."""

    def require_held_joints(self, positions: Mapping[str, float]) -> None:
        """Raises `EquipmentFault` unless the held joints that were measured are where the description has them."""
        for name in self.required:
            slides = self._urdf.joints[name].kind == "prismatic"
            if not abs(positions[name] - self._posture.get(name, 0)) <= (HELD_METRES if slides else HELD_RADIANS):
                raise self._misplaced([name], positions)
        idle = {name: positions[name] for name in self.held if name in positions and name not in self.required}
        described = link_poses(self._urdf, self._posture)
        measured = link_poses(self._urdf, self._posture | idle)
        if not all(math.dist(measured[link][:3, 3], described[link][:3, 3]) <= IDLE_METRES for link in described):
            moved = [name for name in idle if not abs(idle[name] - self._posture.get(name, 0)) <= HELD_RADIANS]
            raise self._misplaced(moved or list(idle), positions)

    def require_tool_pose(self, topic: ToolPoseTopic, published: np.ndarray, positions: Mapping[str, float]) -> None:
        """Raises `EquipmentFault` unless a `published` (4, 4) pose is the URDF's at the measured joints."""
        poses = link_poses(self._urdf, {**self._posture, **positions})
        for link in {topic.link, topic.frame} - poses.keys():
            raise unknown_name("link in robot.ros", link, poses)
        error = invert(invert(poses[topic.frame]) @ poses[topic.link]) @ published
        metres = np.linalg.norm(error[:3, 3])
        degrees = math.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())
        if not (metres <= TOOL_METRES and degrees <= TOOL_DEGREES):
            raise EquipmentFault(
                f"the pose on {topic.topic} is {1000 * metres:.0f} mm and {degrees:.1f}° from where the URDF puts "
                f"{topic.link} in {topic.frame}. The robot is another model, or its joints have other zeros"
            )

    def _misplaced(self, names: list[str], positions: Mapping[str, float]) -> EquipmentFault:
        places = [f"{name} is at {positions[name]:.3f}, not {self._posture.get(name, 0):.3f}" for name in names]
        return EquipmentFault(
            f"{'; '.join(places)}. Put the robot in the study's `robot.posture` with its own controls"
        )
