"""A second arm: another one of the same URDF, or a copy of the whole robot on a stand of its own."""

from dataclasses import replace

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
    carried = _links_below(urdf, first.joints[0])
    cameras = settings.cameras | {
        PREFIX + name: camera.model_copy(update={"link": PREFIX + camera.link})
        for name, camera in settings.cameras.items()
        if camera.link in carried
    }
    posture = settings.posture | {PREFIX + name: position for name, position in settings.posture.items()}
    offset = (settings.second_stand[0] - settings.stand[0], settings.second_stand[1] - settings.stand[1], 0.0)
    return _with_copy(urdf, offset), [first, second], cameras, posture


def _with_copy(urdf: Urdf, offset: tuple[float, float, float]) -> Urdf:
    """The URDF with a copy of itself, whose root is fixed at `offset` in the first one's root."""
    stand = UrdfJoint("fixed", urdf.root, PREFIX + urdf.root, offset, (0, 0, 0), (1, 0, 0), 0, 0, 0, 0)
    links = {PREFIX + name: link for name, link in urdf.links.items()}
    joints = {
        PREFIX + name: replace(joint, parent=PREFIX + joint.parent, child=PREFIX + joint.child)
        for name, joint in urdf.joints.items()
    }
    return Urdf(urdf.root, urdf.links | links, urdf.joints | {f"{PREFIX}stand": stand} | joints)


def _links_below(urdf: Urdf, top_joint: str) -> set[str]:
    below: set[str] = set()
    for name, joint in urdf.joints.items():
        if name == top_joint or joint.parent in below:
            below.add(joint.child)
    return below
