"""Finds an arm and its fingers in a tree of joints."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hypersim.errors import InputError, unknown_name
from hypersim.robot.link_frames import link_poses
from hypersim.robot.urdf import Urdf

FEWEST_ARM_JOINTS, MOST_ARM_JOINTS = 4, 7
MOST_FINGER_JOINTS = 4
"""A branch with more joints than this is an arm, and not a finger."""
BACKLASH = 0.05
"""A hinge that turns by fewer radians than this models play, and is held."""
JAW_NAME = re.compile(r"grip|jaw|finger|claw|hand", re.IGNORECASE)


class NoGripperError(InputError):
    """The description holds no fingers."""


@dataclass(frozen=True)
class ArmStructure:
    """Which joints are an arm's, and which its gripper's."""

    joints: tuple[str, ...]
    """From shoulder to wrist."""
    fingers: tuple[tuple[str, ...], ...]
    """For each branch that leaves the hand, its joints from the hand outwards."""


def find_arm(urdf: Urdf, stated_joints: Sequence[str] = (), stated_fingers: Sequence[str] = ()) -> ArmStructure:
    """The arm that ends in a gripper. Of several, it is the one that holds the stated joints, or else the right one."""
    movable = [name for name in urdf.joints if _is_movable(urdf, name)]
    for name in (*stated_joints, *stated_fingers):
        if name not in urdf.joints or not urdf.joints[name].moves:
            raise unknown_name("moving joint", name, movable)
    above = {
        name: [each for each in urdf.joints_above(urdf.joints[name].parent) if each in movable] for name in movable
    }
    children = defaultdict(list)
    for name in movable:
        children[above[name][-1] if above[name] else None].append(name)

    def fingers_of(wrist: str) -> tuple[tuple[str, ...], ...]:
        branches = [tuple(each for each in movable if root in (each, *above[each])) for root in children[wrist]]
        if stated_fingers:
            branches = [tuple(each for each in branch if each in stated_fingers) for branch in branches]
            return tuple(filter(None, branches))
        return tuple(branch for branch in branches if not _spins_freely(urdf, branch[0]))

    if stated_joints:
        wrists = [stated_joints[-1]] if fingers_of(stated_joints[-1]) else []
    elif stated_fingers:
        wrists = min((above[name] for name in stated_fingers), key=len)[-1:]
    else:
        wrists = [name for name in movable if len(above[name]) + 1 >= FEWEST_ARM_JOINTS]
        wrists = [name for name in wrists if _is_gripper(urdf, fingers_of(name))]
        branching = [name for name in wrists if len(fingers_of(name)) > 1]
        wrists = [name for name in wrists if not set(branching) & set(above[name])]
    if not wrists:
        raise NoGripperError(
            f"it has no gripper: none of its joints ({', '.join(movable) or 'none'}) is a finger at the end of an arm. "
            "Add the gripper to the file, or name the fingers under `robot.gripper.joints`"
        )
    poses = link_poses(urdf, {})
    wrist = min(wrists, key=lambda name: round(poses[urdf.joints[name].child][1, 3], 3))
    shared = {name for other in wrists if other != wrist for name in above[other]}
    own = [name for name in (*above[wrist], wrist) if name not in shared]
    return ArmStructure(tuple(stated_joints or own[-MOST_ARM_JOINTS:]), fingers_of(wrist))


def _is_movable(urdf: Urdf, name: str) -> bool:
    joint = urdf.joints[name]
    least_range = 0 if joint.kind == "prismatic" else BACKLASH
    return joint.moves and joint.upper - joint.lower > least_range


def _spins_freely(urdf: Urdf, name: str) -> bool:
    """Whether a joint is a wheel or a motor's horn: it has no limits, and no other joint is tied to it."""
    joint = urdf.joints[name]
    is_followed = any(other.mimic and other.mimic.joint == name for other in urdf.joints.values())
    return joint.kind == "continuous" and not joint.mimic and not is_followed


def _is_gripper(urdf: Urdf, fingers: tuple[tuple[str, ...], ...]) -> bool:
    """Whether these branches are fingers. A single jaw differs from a wrist's last joint only by its name."""
    if len(fingers) == 1 and len(fingers[0]) == 1:
        (name,) = fingers[0]
        return urdf.joints[name].kind == "prismatic" or bool(JAW_NAME.search(f"{name} {urdf.joints[name].child}"))
    return len(fingers) > 1 and all(len(branch) <= MOST_FINGER_JOINTS for branch in fingers)
