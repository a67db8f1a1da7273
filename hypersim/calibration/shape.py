"""The robot as triangles that can be posed by any of its joints, in the frame of the link that carries a camera."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_rpy
from hypersim.robot.build import FACES_PER_SHAPE
from hypersim.robot.config import ArmSettings, CameraSettings, RobotSettings
from hypersim.robot.description import read_description
from hypersim.robot.geometry import meshes_of
from hypersim.robot.inference.structure import NoGripperError, find_arm
from hypersim.robot.link_frames import axis_of
from hypersim.robot.second_arm import with_second_arm
from hypersim.settings import InputPath, Settings

COARSE_ERROR = 0.006
"""How many metres the coarse shape may stray from the fine one."""


class BareArm(Settings):
    """A description with no gripper. No task can use it, but a camera can be calibrated from it."""

    urdf: InputPath
    xacro_args: dict[str, bool | int | float | str] = Field(default_factory=dict)

    @classmethod
    def of_section(cls, section: object, root: Path) -> "BareArm | None":
        """The arm of a study's `robot` section, or None unless its description can be read and has no gripper."""
        if not isinstance(section, dict) or "urdf" not in section:
            return None
        try:
            arm = cls.model_validate(
                {key: section[key] for key in section.keys() & cls.model_fields}, context={"root": root}
            )
            find_arm(read_description(arm.urdf, arm.xacro_args))
        except NoGripperError:
            return arm
        except ValueError:
            return None
        return None


class RobotShape:
    """Unlike a `RobotModel`, it can move the held joints too, and it tells the hand from the arm's last link.

    Args:
        settings: The study's robot.
        camera: A camera's name. One that the study lacks, or none, is taken to be fixed to the robot's root link.
        cache: A folder for simplified meshes.
    """

    def __init__(self, settings: RobotSettings | BareArm, camera: str = "", cache: Path | None = None) -> None:
        self._urdf = read_description(settings.urdf, settings.xacro_args)
        self.arms: list[ArmSettings] = []
        cameras: dict[str, CameraSettings] = {}
        self._posture: dict[str, float] = {}
        if isinstance(settings, RobotSettings):
            self._urdf, self.arms, cameras, self._posture = with_second_arm(settings, self._urdf)
        self.camera_settings = cameras.get(camera)
        self.camera_link = self.camera_settings.link if self.camera_settings else self._urdf.root
        self.joint_names = [name for name, joint in self._urdf.joints.items() if joint.moves]
        """The order of a row of joint positions."""
        self.arm_joints = [name for arm in self.arms for name in arm.joints] or self.joint_names
        """The joints that have no position unless one is measured."""
        self._link_names = list(self._urdf.links)
        meshes = [
            (index, mesh)
            for index, link in enumerate(self._urdf.links.values())
            for visual in link.visuals or link.collisions
            for mesh in meshes_of(visual, FACES_PER_SHAPE, cache)
        ]
        if not meshes:
            raise InputError(f"{settings.urdf} gives its links no shapes")
        fine_count = sum(len(mesh.faces) for _, mesh in meshes)
        materials = 2 * list(range(len(meshes)))
        meshes += [(index, mesh.coarsest_within(COARSE_ERROR)) for index, mesh in meshes]
        counts = [len(mesh.faces) for _, mesh in meshes]
        self.triangles = np.concatenate([mesh.vertices[mesh.faces] for _, mesh in meshes]).astype(float)
        """(F, 3, 3): the corners of each face, in its link's frame. The fine shape is followed by a coarse one."""
        self.centres = self.triangles.mean(axis=1)
        normals = np.concatenate([mesh.normals[mesh.faces].sum(axis=1) for _, mesh in meshes])
        self.normals = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
        self.links = np.repeat([index for index, _ in meshes], counts)
        """(F,): the link that each face belongs to."""
        self.materials = np.repeat(materials, counts)
        """(F,): faces with the same number have one colour."""
        self._is_coarse = np.arange(len(self.links)) >= fine_count
        hand = [link for arm in self.arms for link in self._urdf.links_below(arm.joints[-1])[1:]]
        self._is_hand = np.isin(self.links, [self._link_names.index(link) for link in hand])

    def limits(self, joint: str) -> tuple[float, float]:
        """A joint's least and greatest position. A continuous joint has neither."""
        described = self._urdf.joints[joint]
        return (-np.inf, np.inf) if described.kind == "continuous" else (described.lower, described.upper)

    def positions(self, measured: dict[str, np.ndarray], openings: list[np.ndarray]) -> np.ndarray:
        """(N, joints): the measured joints, the fingers at each arm's opening, and all others at the study's posture.

        Args:
            measured: (N,) positions by joint. A finger joint among them replaces its gripper's opening.
            openings: (N,) for each arm, from 0 (closed) to 1 (open).
        """
        columns: dict[str, np.ndarray | float] = dict(self._posture)
        for arm, opening in zip(self.arms, openings, strict=True):
            for name, (closed, opened) in arm.gripper.joints.items():
                if name in measured:
                    opening = (measured[name] - closed) / (opened - closed)
            for name, (closed, opened) in arm.gripper.joints.items():
                columns[name] = closed + opening * (opened - closed)
        columns |= measured
        count = len(measured[self.arm_joints[0]])
        return np.column_stack([np.broadcast_to(columns.get(name, 0.0), count) for name in self.joint_names])

    def link_poses(self, positions: np.ndarray) -> np.ndarray:
        """(N, links, 4, 4): each link's pose in the camera's link, for (N, joints) positions."""
        poses = self.poses_in_base(positions)
        return np.linalg.inv(poses[:, self._link_names.index(self.camera_link), None]) @ poses

    def camera_link_poses(self, positions: np.ndarray) -> np.ndarray:
        """(N, 4, 4): the pose of the camera's link in the root link."""
        return self.poses_in_base(positions)[:, self._link_names.index(self.camera_link)]

    def poses_in_base(self, positions: np.ndarray) -> np.ndarray:
        """(N, links, 4, 4): each link's pose in the root link."""
        poses = {self._urdf.root: np.tile(np.eye(4), (len(positions), 1, 1))}
        for name, joint in self._urdf.joints.items():
            motion = np.tile(np.eye(4), (len(positions), 1, 1))
            if joint.moves:
                along_axis = np.outer(positions[:, self.joint_names.index(name)], axis_of(joint))
                if joint.kind == "prismatic":
                    motion[:, :3, 3] = along_axis
                else:
                    motion[:, :3, :3] = Rotation.from_rotvec(along_axis).as_matrix()
            poses[joint.child] = poses[joint.parent] @ from_rpy(joint.rpy, joint.xyz) @ motion
        return np.stack([poses[name] for name in self._link_names], axis=1)

    def joint_twists(self, camera_from_links: np.ndarray, joints: Sequence[str]) -> np.ndarray:
        """(joints, 6): the turn and the shift about the camera that a unit of each joint gives to what it moves."""
        twists = np.zeros((len(joints), 6))
        for twist, name in zip(twists, joints, strict=True):
            joint = self._urdf.joints[name]
            pose = camera_from_links[self._link_names.index(joint.child)]
            axis = pose[:3, :3] @ axis_of(joint)
            twist[:] = np.r_[0, 0, 0, axis] if joint.kind == "prismatic" else np.r_[axis, np.cross(pose[:3, 3], axis)]
        return twists

    def links_moved_by(self, joints: Sequence[str]) -> np.ndarray:
        """(links, joints): whether each joint moves each link."""
        moved = [np.isin(self._link_names, self._urdf.links_below(name)) for name in joints]
        return np.reshape(moved, (len(joints), len(self._link_names))).T

    def inner_hinges(self) -> list[str]:
        """The arms' hinges but the first, whose zero looks just like a turn of the camera about it."""
        return [name for arm in self.arms for name in arm.joints[1:] if self._urdf.joints[name].kind != "prismatic"]

    def joints_that_carry_camera(self) -> list[str]:
        """The movable joints between the root and the camera's link."""
        return [name for name in self._urdf.joints_above(self.camera_link) if name in self.joint_names]

    def faces(self, with_hand: bool, coarse: bool = False) -> np.ndarray:
        """The indices of the faces to draw. The hand is all that is bolted to an arm's last link."""
        return np.flatnonzero((self._is_coarse == coarse) & (with_hand | ~self._is_hand))
