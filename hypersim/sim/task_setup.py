"""Everything that a worker needs to simulate a task."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, invert, rigid
from hypersim.render.config import RenderSettings
from hypersim.robot.model import RobotModel
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.model import ObjectModel
from hypersim.scene.room import Envelope, Room
from hypersim.sim.config import AdversarySettings, RandomisationSettings, TaskSettings

HEADROOM = 0.35
"""How high above the work surface the tool goes."""


@dataclass(frozen=True, eq=False)
class TaskSetup:
    """A robot at a table with a task, in a scanned room or on a bare floor. It can be pickled."""

    robot: RobotModel
    task: TaskSettings
    catalog: dict[str, ObjectModel]
    surface: SurfaceSettings = field(default_factory=SurfaceSettings)
    randomisation: RandomisationSettings = field(default_factory=RandomisationSettings)
    adversary: AdversarySettings = field(default_factory=AdversarySettings)
    render: RenderSettings = field(default_factory=RenderSettings)
    room: Room | None = None

    def __post_init__(self) -> None:
        if self.task.arm_count > len(self.robot.arms):
            raise InputError(
                f"the task {self.task.instruction!r} needs two arms, and the robot {self.robot.settings.name!r} has "
                "one. Give the robot a `second_arm` or a `second_stand`, or give the task `robot: r1_both`"
            )

    def nominal(self) -> "TaskSetup":
        """The cell exactly as the study describes it, with nothing randomised."""
        return replace(self, randomisation=RandomisationSettings.none())

    @property
    def cell_from_base(self) -> np.ndarray:
        return self.robot.cell_from_base(self.surface.height)


def envelope(robot: RobotModel, surface: SurfaceSettings) -> Envelope:
    """The space that the robot needs, whatever the task."""
    cell_from_base = robot.cell_from_base(surface.height)
    body = [apply(cell_from_base, mesh.vertices) for mesh in robot.meshes[0]]
    standing = Box.around(np.concatenate([*body, [cell_from_base[:3, 3] * (1, 1, 0)]]))
    views = robot.views(cell_from_base @ robot.link_poses(robot.home))
    return Envelope((standing, sweep(robot, surface)), tuple(views.values()), cell_from_base)


def sweep(robot: RobotModel, surface: SurfaceSettings) -> Box:
    """The box above the work surface that holds the arms as their tools reach for every part of it."""
    cell_from_base = robot.cell_from_base(surface.height)
    x, y = (np.linspace(-side / 2, side / 2, 3) for side in surface.size)
    points = []
    for position in itertools.product(x, y, surface.height + np.array([0.02, HEADROOM * robot.settings.task_scale])):
        state = robot.home
        for arm in robot.arms:
            pointing = arm.chain.forward_kinematics(arm.home)[:3, :3]
            base_from_tool = rigid(pointing, apply(invert(cell_from_base), np.array(position)))
            state[arm.group.joints], _ = arm.chain.inverse_kinematics(base_from_tool, arm.home)
        points.append(arm_points(robot, cell_from_base, state))
    box = Box.around(np.concatenate(points)).grown(0.02)
    return Box(np.maximum(box.low, (-np.inf, -np.inf, surface.height)), box.high)


def arm_points(robot: RobotModel, cell_from_base: np.ndarray, state: np.ndarray) -> np.ndarray:
    """(N, 3): the corners of the moving links' collision shapes, in the cell frame."""
    posed = zip(cell_from_base @ robot.link_poses(state)[1:], robot.links, strict=True)
    return np.concatenate([apply(pose, link.solid.points) for pose, link in posed if link.solid.parts])
