"""Where a URDF's links are, for given positions of its joints."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_rpy, rigid
from hypersim.robot.urdf import Urdf, UrdfJoint

BASE = -1


def link_poses(urdf: Urdf, positions: Mapping[str, float]) -> dict[str, np.ndarray]:
    """`base_from_link` for every link of a URDF, with its joints at these positions and all others at zero."""
    return {link: pose for link, (_, pose) in carriers_of(urdf, [], positions).items()}


def carriers_of(urdf: Urdf, moving: Sequence[str], posture: Mapping[str, float]) -> dict[str, tuple[int, np.ndarray]]:
    """For each link, the index in `moving` of the joint that carries it, or `BASE`, and the link's pose there."""
    carriers = {urdf.root: (BASE, np.eye(4))}
    for name, joint in urdf.joints.items():
        if name in moving:
            carriers[joint.child] = (moving.index(name), np.eye(4))
            continue
        index, pose = carriers[joint.parent]
        motion = axis_of(joint) * posture[name] if name in posture else np.zeros(3)
        held = rigid(position=motion) if joint.kind == "prismatic" else rigid(Rotation.from_rotvec(motion).as_matrix())
        carriers[joint.child] = (index, pose @ from_rpy(joint.rpy, joint.xyz) @ held)
    return carriers


def axis_of(joint: UrdfJoint) -> np.ndarray:
    """A joint's axis as a unit vector, in its child link's frame."""
    if not any(joint.axis):
        raise InputError(f"the joint above {joint.child!r} has no axis")
    return np.array(joint.axis, float) / np.linalg.norm(joint.axis)
