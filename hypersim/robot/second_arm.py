"""A second arm: another one of the same URDF, or a copy of the whole robot on a stand of its own."""

from dataclasses import replace

import numpy as np

from hypersim.geometry.transforms import apply, from_yaw
from hypersim.robot.config import ArmSettings, CameraSettings, RobotSettings
from hypersim.robot.urdf import Urdf, UrdfJoint

PREFIX = "second_"


def with_second_arm(
    settings: RobotSettings, urdf: Urdf
) -> tuple[Urdf, list[ArmSettings], dict[str, CameraSettings], dict[str, float]]:
    """The whole robot's URDF, arms, cameras and held joints. A copy brings the cameras that its arm carries."""
    first = ArmSettings.part_of(settings)
    if settings.second_stand is None:
        arms = [first, settings.second_arm] if settings.second_arm else [first]
        return urdf, arms, settings.cameras, settings.posture
    gripper_joints = {PREFIX + name: ends for name, ends in first.gripper.joints.items()}
    second = ArmSettings(
        joints=tuple(PREFIX + name for name in first.joints),
        home=first.home,
        gripper=first.gripper.model_copy(update={"joints": gripper_joints}),
        tool=first.tool.model_copy(update={"link": PREFIX + first.tool.link}),
    )
    carried = urdf.links_below(first.joints[0])
    cameras = settings.cameras | {
        PREFIX + name: camera.model_copy(update={"link": PREFIX + camera.link})
        for name, camera in settings.cameras.items()
        if camera.link in carried
    }
    posture = settings.posture | {PREFIX + name: position for name, position in settings.posture.items()}
    offset_in_cell = (*np.subtract(settings.second_stand, settings.stand), 0.0)
    x, y, z = apply(from_yaw(-settings.heading), np.array(offset_in_cell)).tolist()
    return _with_copy(urdf, (x, y, z)), [first, second], cameras, posture


def _with_copy(urdf: Urdf, offset: tuple[float, float, float]) -> Urdf:
    """The URDF with a copy of itself, whose root is fixed at `offset` in the first one's root."""
    stand = UrdfJoint("fixed", urdf.root, PREFIX + urdf.root, offset, (0, 0, 0), (1, 0, 0), 0, 0, 0, 0)
    links = {PREFIX + name: link for name, link in urdf.links.items()}
    joints = {
        PREFIX + name: replace(joint, parent=PREFIX + joint.parent, child=PREFIX + joint.child)
        for name, joint in urdf.joints.items()
    }
    return Urdf(urdf.root, urdf.links | links, urdf.joints | {f"{PREFIX}stand": stand} | joints)
