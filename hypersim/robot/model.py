"""A robot ready to simulate: only the arm and its fingers move, and every other link is part of what it is fixed to."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError, unknown_name
from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, from_rpy, rigid, to_vector
from hypersim.physics.solid import Convex, Link, Solid
from hypersim.render.scene import Drawable
from hypersim.robot.calibration import cropped, mount_of, sensor_of
from hypersim.robot.config import RobotSettings
from hypersim.robot.declaration import ActionType, EmbodimentSpec, Observation
from hypersim.robot.geometry import convex_parts, meshes_of
from hypersim.robot.kinematics import Chain
from hypersim.robot.urdf import Urdf, UrdfJoint, read_urdf

FACES_PER_SHAPE = 250
FINGER_SLICES = 4
ROTOR_INERTIA = 0.03
"""Kg m² added to each link, as a geared motor adds its rotor's. It also lets the solver hold the arm in few passes."""
LEAST_MASS = 0.05
BASE = -1


@dataclass(frozen=True, eq=False)
class MountedCamera:
    """A camera on the robot."""

    link: int
    """The moving link that carries it, or -1 for the base."""
    link_from_camera: np.ndarray
    sensor: Camera
    """What the hardware delivers."""
    camera: Camera
    """What datasets hold and policies see."""


@dataclass(frozen=True, eq=False)
class RobotModel:
    """A state is the arm's joints, then the gripper's opening from 0 to 1."""

    settings: RobotSettings
    chain: Chain
    efforts: np.ndarray
    """(J,) what the arm's motors give at most."""
    finger_travel: np.ndarray
    """(F, 2) each finger joint's position when closed and when open."""
    body: Solid
    """All that does not move, in the base's frame."""
    meshes: tuple[tuple[Mesh, ...], ...]
    """The body's, then each moving link's."""
    cameras: dict[str, MountedCamera]

    @property
    def home(self) -> np.ndarray:
        """The state that episodes start from."""
        return np.array([*self.settings.home, 1.0])

    @cached_property
    def home_pointing(self) -> np.ndarray:
        """The tool's rotation at home, in the base's frame and in the cell's, whose axes are the same."""
        return self.chain.forward_kinematics(self.home)[:3, :3]

    def declaration(self, action: ActionType = "joint") -> EmbodimentSpec:
        settings, cameras = self.settings, {name: mounted.camera for name, mounted in self.cameras.items()}
        return EmbodimentSpec(
            robot=settings.name, joints=settings.joints, rate=settings.rate, cameras=cameras, action=action
        )

    def cell_from_base(self, surface_height: float) -> np.ndarray:
        """Where the robot stands."""
        return rigid(position=(*self.settings.stand, surface_height if self.settings.mount == "surface" else 0))

    def joint_positions(self, state: np.ndarray) -> np.ndarray:
        """The position of each moving link's joint."""
        closed, opened = self.finger_travel.T
        return np.concatenate([state[:-1], closed + state[-1] * (opened - closed)])

    def drawables(self) -> list[Drawable]:
        """The body, then each moving link."""
        names = ("body", *self.settings.joints, *self.settings.gripper.joints)
        return [Drawable(f"robot.{name}", self.meshes[i], moves=i > 0) for i, name in enumerate(names)]

    def link_poses(self, state: np.ndarray) -> np.ndarray:
        """`base_from_link` for each of `drawables`."""
        return np.concatenate([np.eye(4)[None], self.chain.link_poses(self.joint_positions(state))])

    def views(self, link_poses: np.ndarray) -> dict[str, View]:
        """The cameras' views, in the frame that `link_poses` are in."""
        return {
            name: View(mounted.camera, link_poses[mounted.link + 1] @ mounted.link_from_camera)
            for name, mounted in self.cameras.items()
        }

    def observation(
        self, images: dict[str, np.ndarray], state: np.ndarray, goal: int = 0, instruction: str = ""
    ) -> Observation:
        """What a policy is given, from what the sensors read."""
        tool = to_vector(self.chain.forward_kinematics(state))
        return Observation(images, state.astype(np.float32), tool.astype(np.float32), goal, instruction)


def load_robot(settings: RobotSettings, cache: Path | None = None) -> RobotModel:
    """Builds the model, refusing a description that does not fit its URDF. `cache` keeps its simplified meshes."""
    urdf = read_urdf(settings.urdf)
    try:
        return _build(settings, urdf, cache)
    except InputError as error:
        raise InputError(f"robot {settings.name!r} ({settings.urdf}): {error}") from error


def _build(settings: RobotSettings, urdf: Urdf, cache: Path | None) -> RobotModel:
    moving, arm = [*settings.joints, *settings.gripper.joints], len(settings.joints)
    _check_names(settings, urdf, moving)
    carriers = _carriers(urdf, moving, settings.posture)
    meshes: dict[int, list[Mesh]] = defaultdict(list)
    parts: dict[int, list[Convex]] = defaultdict(list)
    masses: dict[int, list[np.ndarray]] = defaultdict(list)
    for name, link in urdf.links.items():
        index, pose = carriers[name]
        drawn = (mesh for shape in link.visuals for mesh in meshes_of(shape, FACES_PER_SHAPE, cache))
        meshes[index] += [mesh.moved(pose) for mesh in drawn]
        slices = FINGER_SLICES if index >= arm else 1
        parts[index] += [part.moved(pose) for shape in link.collisions for part in convex_parts(shape, slices)]
        masses[index].append(np.r_[link.mass + 1e-9, apply(pose, np.array(link.centre))])

    joints, links = [urdf.joints[name] for name in moving], []
    for index, joint in enumerate(joints):
        parent, pose = carriers[joint.parent]
        if parent != index - 1 if index < arm else not arm - 1 <= parent < index:
            raise InputError(
                f"{moving[index]!r} is out of order: list the arm from shoulder to wrist, then its fingers"
            )
        friction = settings.gripper.friction if index >= arm else 0.5
        solid, centre = _link_solid(parts[index], np.array(masses[index]), friction)
        origin = pose @ from_rpy(joint.rpy, joint.xyz)
        limits = (joint.lower, joint.upper)
        links.append(Link(parent, origin, _axis(joint), joint.kind == "prismatic", limits, solid, centre))

    wrist, pose = carriers[settings.tool.link]
    if wrist != arm - 1:
        raise InputError(f"the tool's link {settings.tool.link!r} is not fixed to the arm's last link")
    speed = np.array([min(joint.speed or np.inf, settings.speed) for joint in joints[:arm]])
    cameras = {}
    for name, camera in settings.cameras.items():
        (index, mount), sensor = carriers[camera.link], sensor_of(camera)
        image = cropped(sensor, camera.crop, settings.image_size)
        cameras[name] = MountedCamera(index, mount @ mount_of(camera), sensor, image)
    return RobotModel(
        settings,
        Chain(tuple(links), pose @ from_rpy(settings.tool.rpy, settings.tool.position), speed),
        np.array([joint.effort or 100.0 for joint in joints[:arm]]),
        np.array(list(settings.gripper.joints.values()), float),
        Solid(tuple(parts[BASE])),
        tuple(tuple(meshes[index]) for index in range(BASE, len(links))),
        cameras,
    )


def _check_names(settings: RobotSettings, urdf: Urdf, moving: list[str]) -> None:
    for frame in (settings.tool, *settings.cameras.values()):
        if frame.link not in urdf.links:
            raise unknown_name("link", frame.link, urdf.links)
    if len({*moving, *settings.posture}) < len(moving) + len(settings.posture):
        raise InputError("a joint is named twice among `joints`, `gripper.joints` and `posture`")
    movable = {name: j for name, j in urdf.joints.items() if j.kind in ("revolute", "continuous", "prismatic")}
    fingers = [(name, end) for name, ends in settings.gripper.joints.items() for end in ends]
    for name, position in [*zip(settings.joints, settings.home, strict=True), *fingers, *settings.posture.items()]:
        if name not in movable:
            raise unknown_name("moving joint", name, movable)
        if not movable[name].lower <= position <= movable[name].upper:
            raise InputError(f"{position} is outside {name!r}'s limits, {movable[name].lower} to {movable[name].upper}")


def _carriers(urdf: Urdf, moving: list[str], posture: dict[str, float]) -> dict[str, tuple[int, np.ndarray]]:
    """For each URDF link, the moving link that it is fixed to and its pose there."""
    carriers = {urdf.root: (BASE, np.eye(4))}
    for name, joint in urdf.joints.items():
        if name in moving:
            carriers[joint.child] = (moving.index(name), np.eye(4))
            continue
        index, pose = carriers[joint.parent]
        motion = _axis(joint) * posture[name] if name in posture else np.zeros(3)
        held = rigid(position=motion) if joint.kind == "prismatic" else rigid(Rotation.from_rotvec(motion).as_matrix())
        carriers[joint.child] = (index, pose @ from_rpy(joint.rpy, joint.xyz) @ held)
    return carriers


def _axis(joint: UrdfJoint) -> np.ndarray:
    if not any(joint.axis):
        raise InputError(f"the joint above {joint.child!r} has no axis")
    return np.array(joint.axis, float) / np.linalg.norm(joint.axis)


def _link_solid(parts: list[Convex], masses: np.ndarray, friction: float) -> tuple[Solid, np.ndarray]:
    """The solid and its centre of mass, from rows of mass, x, y and z. It turns like the box around it."""
    mass = max(float(masses[:, 0].sum()), LEAST_MASS)
    squares = Box.around(np.concatenate([part.points for part in parts])).size ** 2 if parts else np.zeros(3)
    x, y, z = (mass * (squares.sum() - squares) / 12 + ROTOR_INERTIA).tolist()
    return Solid(tuple(parts), mass, (x, y, z), friction), np.average(masses[:, 1:], axis=0, weights=masses[:, 0])
