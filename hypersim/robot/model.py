"""A robot ready to simulate: only arms and fingers move, and every other link is part of what it is fixed to."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import from_yaw
from hypersim.physics.solid import Link, Solid
from hypersim.render.scene import Drawable
from hypersim.robot.arm_chains import RobotKinematics
from hypersim.robot.build import RobotBuilder
from hypersim.robot.config import RobotSettings
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.robot.description import read_description
from hypersim.robot.groups import ActionType
from hypersim.robot.parts import Arm, MountedCamera


@dataclass(frozen=True, eq=False)
class RobotModel(RobotKinematics):
    """Arms, a body that does not move, and cameras."""

    arms: tuple[Arm, ...]
    settings: RobotSettings
    body: Solid
    """All that does not move, in the base's frame."""
    meshes: tuple[tuple[Mesh, ...], ...]
    """The body's, then those of each of `links`."""
    cameras: dict[str, MountedCamera]

    @cached_property
    def links(self) -> tuple[Link, ...]:
        """Every moving link, arm after arm. A link's `parent` counts within its own arm's chain."""
        return tuple(link for arm in self.arms for link in arm.chain.links)

    @cached_property
    def lower(self) -> np.ndarray:
        """The least position of each joint in `groups.joints`."""
        return np.concatenate([arm.chain.lower for arm in self.arms])

    @cached_property
    def upper(self) -> np.ndarray:
        """The greatest position of each joint in `groups.joints`."""
        return np.concatenate([arm.chain.upper for arm in self.arms])

    @cached_property
    def speed(self) -> np.ndarray:
        """The speed limit of each joint in `groups.joints`."""
        return np.concatenate([arm.chain.speed for arm in self.arms])

    @property
    def home(self) -> np.ndarray:
        """The state that episodes start from, with the grippers open."""
        return np.concatenate([np.append(arm.home, 1.0) for arm in self.arms])

    def declaration(self, action: ActionType = "joint") -> EmbodimentSpec:
        """What a policy for this robot sees, and what its actions of this type mean."""
        arms = tuple((arm.name, len(arm.home)) for arm in self.arms)
        return EmbodimentSpec(
            robot=self.settings.name,
            joints=self.groups.joint_names,
            arms=arms if len(arms) > 1 else (),
            rate=self.settings.rate,
            cameras={name: mounted.camera for name, mounted in self.cameras.items()},
            action=action,
        )

    def cell_from_base(self, surface_height: float) -> np.ndarray:
        """Where the robot stands."""
        height = surface_height if self.settings.mount == "surface" else 0
        return from_yaw(self.settings.heading, (*self.settings.stand, height))

    def joint_positions(self, state: np.ndarray) -> np.ndarray:
        """The position of the joint of each of `links`."""
        return np.concatenate(
            [arm.joint_positions(state[arm.group.joints], state[arm.group.gripper]) for arm in self.arms]
        )

    def drawables(self) -> list[Drawable]:
        """The body, then each of `links`."""
        names = ["body", *(name for arm in self.arms for name in (*arm.group.joint_names, *arm.gripper.joint_names))]
        return [Drawable(f"robot.{name}", self.meshes[index], moves=index > 0) for index, name in enumerate(names)]

    def link_poses(self, state: np.ndarray) -> np.ndarray:
        """`base_from_link` for each of `drawables`."""
        moving = (arm.link_poses(state[arm.group.joints], state[arm.group.gripper]) for arm in self.arms)
        return np.concatenate([np.eye(4)[None], *moving])

    def tool_actions(self, actions: np.ndarray) -> np.ndarray:
        """(..., 10 × arms) float32: the tool actions that mean the same as some joint actions."""
        return self.groups.join(self.tool_vectors(actions), np.asarray(actions)[..., self.groups.grippers], "tool")

    def views(self, link_poses: np.ndarray) -> dict[str, View]:
        """The cameras' views, in the frame that `link_poses` are in."""
        return {
            name: View(mounted.camera, link_poses[mounted.link + 1] @ mounted.link_from_camera)
            for name, mounted in self.cameras.items()
        }


def load_robot(settings: RobotSettings, cache: Path | None = None) -> RobotModel:
    """Builds the model, refusing a description that does not fit its URDF. `cache` keeps its simplified meshes."""
    urdf = read_description(settings.urdf, settings.xacro_args)
    try:
        builder = RobotBuilder(settings, urdf, cache)
        return RobotModel(builder.arms(), settings, builder.body(), builder.meshes(), builder.cameras())
    except InputError as error:
        raise InputError(f"robot {settings.name!r} ({settings.urdf}): {error}") from error
