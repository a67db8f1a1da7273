"""Turns a URDF and a robot's description into arms, a body and cameras."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.errors import InputError, unknown_name
from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, from_rpy
from hypersim.physics.solid import Convex, Link, Solid
from hypersim.robot.calibration import cropped, mount_of, sensor_of
from hypersim.robot.config import ArmSettings, CameraSettings, RobotSettings
from hypersim.robot.geometry import collision_points, collision_shapes, convex_parts, meshes_of
from hypersim.robot.groups import ONLY_ARM, JointGroups
from hypersim.robot.kinematics import Chain
from hypersim.robot.link_frames import BASE, axis_of, carriers_of, link_poses
from hypersim.robot.pads import measure_gripper
from hypersim.robot.parts import Arm, MountedCamera
from hypersim.robot.second_arm import with_second_arm
from hypersim.robot.urdf import Urdf

FACES_PER_SHAPE = 3000
"""Of a visual mesh's finest level of detail."""
ROTOR_INERTIA = 0.03
"""Kg m² added to each link, as a geared motor adds its rotor's. It also lets the solver hold the arm in few passes."""
FINGER_INERTIA = 3e-4
"""The same for a hinged finger. With an arm's, its momentum would carry it through what it grasps."""
JAW_REACH = 0.02
"""A link that comes within this many metres of the tool's origin, along the fingers, is part of a jaw."""
LEAST_MASS = 0.05
MOST_FINGER_MASS = 0.1
"""Some files give a finger a placeholder of a kilogram, which its motor could not hold."""
LINK_FRICTION = 0.5
DEFAULT_EFFORT = 100.0
SAME_PLACE = 0.001
"""Links whose origins are within this many metres are other names for one frame."""


class RobotBuilder:
    """Gathers each URDF link's shapes and mass on the moving link that carries it."""

    def __init__(self, settings: RobotSettings, urdf: Urdf, cache: Path | None) -> None:
        self._settings = settings
        self._urdf, self._arms, self._cameras, posture = with_second_arm(settings, urdf)
        _check_names(self._urdf, self._arms, self._cameras, posture)
        self._moving = [name for arm in self._arms for name in (*arm.joints, *arm.gripper.joints)]
        self._carriers = carriers_of(self._urdf, self._moving, posture)
        self._cache = cache
        self._parts: dict[int, list[Convex]] = defaultdict(list)
        self._masses: dict[int, list[np.ndarray]] = defaultdict(list)
        jaws = {link: along for arm in self._arms for link, along in _jaws(self._urdf, arm, posture).items()}
        for name, link in self._urdf.links.items():
            index, pose = self._carriers[name]
            for shape in collision_shapes(link):
                self._parts[index] += [part.moved(pose) for part in convex_parts(shape, jaws.get(name))]
            self._masses[index].append(np.r_[link.mass + 1e-9, apply(pose, np.array(link.centre))])

    def body(self) -> Solid:
        """All that does not move, in the base's frame."""
        return Solid(tuple(self._parts[BASE]))

    def meshes(self) -> tuple[tuple[Mesh, ...], ...]:
        """The body's meshes, then each moving link's."""
        meshes: dict[int, list[Mesh]] = defaultdict(list)
        for name, link in self._urdf.links.items():
            index, pose = self._carriers[name]
            for shape in link.visuals:
                meshes[index] += [mesh.moved(pose) for mesh in meshes_of(shape, FACES_PER_SHAPE, self._cache)]
        return tuple(tuple(meshes[index]) for index in range(BASE, len(self._moving)))

    def cameras(self) -> dict[str, MountedCamera]:
        cameras = {}
        for name, camera in self._cameras.items():
            index, mount = self._carriers[camera.link]
            sensor = sensor_of(camera)
            image = cropped(sensor, camera.crop, self._settings.image_size)
            on_base = index == BASE and self._is_base(camera.link)
            cameras[name] = MountedCamera(index, mount @ mount_of(camera, on_base), sensor, image)
        return cameras

    def _is_base(self, link: str) -> bool:
        """Whether a link that does not move carries an arm, or lies where such a link does."""
        carrying = {self._urdf.joints[arm.joints[0]].parent for arm in self._arms}
        for joint in reversed(self._urdf.joints.values()):
            if joint.child in carrying:
                carrying.add(joint.parent)
        positions = np.array([self._carriers[name][1][:3, 3] for name in carrying])
        return bool(np.linalg.norm(positions - self._carriers[link][1][:3, 3], axis=1).min() < SAME_PLACE)

    def arms(self) -> tuple[Arm, ...]:
        """The arms in the description's order. Of two, the one whose tool starts farther along y is `left`."""
        chains = [self._chain(arm) for arm in self._arms]
        names = [ONLY_ARM]
        if len(chains) == 2:
            first, second = (
                chain.forward_kinematics(np.array(arm.home)) for chain, arm in zip(chains, self._arms, strict=True)
            )
            names = ["left", "right"] if first[1, 3] > second[1, 3] else ["right", "left"]
        groups = JointGroups.of({name: arm.joints for name, arm in zip(names, self._arms, strict=True)})
        return tuple(
            Arm(
                group,
                chain,
                measure_gripper(arm.gripper, chain),
                np.array([self._urdf.joints[name].effort or DEFAULT_EFFORT for name in arm.joints]),
                np.array(arm.home, float),
            )
            for group, chain, arm in zip(groups.arms, chains, self._arms, strict=True)
        )

    def _chain(self, arm: ArmSettings) -> Chain:
        first = self._moving.index(arm.joints[0])
        wrist = len(arm.joints) - 1
        links = []
        for index, name in enumerate((*arm.joints, *arm.gripper.joints)):
            joint = self._urdf.joints[name]
            carrier, pose = self._carriers[joint.parent]
            parent = BASE if carrier == BASE else carrier - first
            is_finger = index > wrist
            in_order = wrist <= parent < index if is_finger else parent == index - 1
            if not in_order or BASE < carrier < first:
                raise InputError(f"{name!r} is out of order: list the arm from shoulder to wrist, then its fingers")
            has_fixed_jaw = index == wrist and len(arm.gripper.joints) == 1
            friction = arm.gripper.friction if is_finger or has_fixed_jaw else LINK_FRICTION
            rotor = FINGER_INERTIA if is_finger and joint.kind != "prismatic" else ROTOR_INERTIA
            masses = np.array(self._masses[first + index])
            solid, centre = _link_solid(self._parts[first + index], masses, friction, rotor)
            if is_finger:
                solid = replace(solid, mass=min(solid.mass, MOST_FINGER_MASS))
            origin = pose @ from_rpy(joint.rpy, joint.xyz)
            limits = (joint.lower, joint.upper)
            links.append(Link(parent, origin, axis_of(joint), joint.kind == "prismatic", limits, solid, centre))
        carrier, pose = self._carriers[arm.tool.link]
        if carrier != first + wrist:
            raise InputError(f"the tool's link {arm.tool.link!r} is not fixed to the arm's last link")
        speed = [min(self._urdf.joints[name].speed or np.inf, self._settings.speed) for name in arm.joints]
        return Chain(tuple(links), pose @ from_rpy(arm.tool.rpy, arm.tool.position), np.array(speed))


def _jaws(urdf: Urdf, arm: ArmSettings, posture: dict[str, float]) -> dict[str, np.ndarray]:
    """The links that can touch a grasped object, each with the direction of the fingers in its own frame."""
    poses = link_poses(urdf, posture | {name: closed for name, (closed, _) in arm.gripper.joints.items()})
    tool = poses[arm.tool.link] @ from_rpy(arm.tool.rpy, arm.tool.position)
    jaws = {}
    for link in urdf.links_below(arm.joints[-1]):
        along = (apply(poses[link], collision_points(urdf.links[link])) - tool[:3, 3]) @ tool[:3, 0]
        if along.max(initial=-np.inf) > -JAW_REACH:
            jaws[link] = tool[:3, 0] @ poses[link][:3, :3]
    return jaws


def _check_names(
    urdf: Urdf, arms: list[ArmSettings], cameras: dict[str, CameraSettings], posture: dict[str, float]
) -> None:
    for frame in (*(arm.tool for arm in arms), *cameras.values()):
        if frame.link not in urdf.links:
            raise unknown_name("link", frame.link, urdf.links)
    names = [*posture, *(name for arm in arms for name in (*arm.joints, *arm.gripper.joints))]
    if len(set(names)) < len(names):
        raise InputError("a joint is named twice among `joints`, `gripper.joints` and `posture`")
    positions = list(posture.items())
    for arm in arms:
        positions += zip(arm.joints, arm.home, strict=True)
        positions += [(name, end) for name, ends in arm.gripper.joints.items() for end in ends]
    movable = {name: j for name, j in urdf.joints.items() if j.moves}
    for name, position in positions:
        if name not in movable:
            raise unknown_name("moving joint", name, movable)
        if not movable[name].lower <= position <= movable[name].upper:
            raise InputError(f"{position} is outside {name!r}'s limits, {movable[name].lower} to {movable[name].upper}")


def _link_solid(parts: list[Convex], masses: np.ndarray, friction: float, rotor: float) -> tuple[Solid, np.ndarray]:
    """The solid and its centre of mass, from rows of mass, x, y and z. It turns like the box around it."""
    mass = max(float(masses[:, 0].sum()), LEAST_MASS)
    squares = Box.around(np.concatenate([part.points for part in parts])).size ** 2 if parts else np.zeros(3)
    x, y, z = (mass * (squares.sum() - squares) / 12 + rotor).tolist()
    return Solid(tuple(parts), mass, (x, y, z), friction), np.average(masses[:, 1:], axis=0, weights=masses[:, 0])
