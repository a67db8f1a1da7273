"""What every skill is: poses to approach in an object's frame, an interaction, and a test of its result."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hypersim.scene.scene_object import SceneObject
from hypersim.skills.config import SubtaskSettings
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.scene import Scene

UP = np.array([0.0, 0.0, 1.0])
ROOMY = 0.013
"""Clearance beyond this is worth nothing more."""
CLOSED, OPEN = 0.0, 1.0
SURFACE_MARGIN = 0.005
"""The hemisphere around a large target extends this far beyond it."""
ABOVE_TARGET = 0.06
GRASP_TOLERANCE = 0.0035
"""How near the tool comes to a grasp before the fingers close. What is left is mostly height, and so lost grip."""


@dataclass(frozen=True, eq=False)
class Action:
    """One frame's command. The expert turns it into joint targets, within the joints' speed limits."""

    pose: np.ndarray
    """`cell_from_tool` at the end of the frame."""
    opening: float
    """From 0, closed, to 1, open."""
    other_arm: bool = False
    """Whether it is for the other arm. The skill's own arm then keeps its last command."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """N bottleneck poses. The expert takes the cheapest that is within reach and clear of obstacles."""

    poses: np.ndarray
    """(N, 4, 4) `cell_from_tool`."""
    openings: np.ndarray | float = OPEN
    """The gripper's opening at each. A hand that holds something stays closed until it interacts."""
    costs: np.ndarray | float = 0.0
    """About 1 for a real drawback. Unless a batch has a pose that costs under 2, the next batch is tried too."""
    tolerance: float = 0.007
    """How near the tool must come, in metres."""
    paths: np.ndarray | None = None
    """(N, K, 4, 4): tool poses that the interaction passes through, which must also be within reach and clear."""
    lean: float = 0.0
    """How far, in radians, the hand may lean from a pose that the arm's joints cannot give it."""
    by_joints: bool = False
    """Whether the arm goes there along a line in joint space, with its load upright. A straight motion of the tool
    can wind the wrist up on the way, and leave no room for a long turn."""
    wall_gaps: np.ndarray | float = ROOMY
    """The most clearance that each can have, from what is known without asking the physics."""


@dataclass(frozen=True, eq=False)
class Subtask:
    """One entry of `subtasks` in one episode, with its goal drawn and its names looked up."""

    index: int
    settings: SubtaskSettings
    target: SceneObject
    held: SceneObject | None
    """What the hand holds at the start, if anything."""
    destination: SceneObject | None
    """The object that `to` names."""
    radius: float
    """The task's `bottleneck`."""
    next_skill: str | None
    """What is done next with the object that this subtask picks or holds."""
    sharing: int
    """How many subtasks of the task apply this skill to this target."""


class Skill(ABC):
    """Subclass it with the three abstract methods. The approach, the adversary, recovery and labels come with it.

    One is made for each subtask of each episode. Decide everything from the scene and keep no record of progress,
    since the expert may take over from a policy at any frame.
    """

    grasps = False
    """Whether it closes the fingers on its target, so that closing them on nothing costs a policy an attempt."""
    needs_approach = True
    """False for a skill that interacts from wherever the tool is."""
    lasts = True
    """Whether `is_done` must still hold at the task's end. A grasp, for one, need not."""

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        self.subtask = subtask
        self.settings = subtask.settings
        self.target = subtask.target
        self.held = subtask.held

    @abstractmethod
    def bottleneck_poses(self, scene: Scene) -> Iterable[np.ndarray | Candidates]:
        """Where the approach may end, best first: (4, 4) tool poses with the gripper open, or batches of them."""

    @abstractmethod
    def interact(self, scene: Scene) -> Iterator[Action]:
        """Yields one action a frame, starting at `scene.bottleneck`. The scene is up to date after each."""

    @abstractmethod
    def is_done(self, scene: Scene) -> bool:
        """Whether the scene shows the result, whoever brought it about."""

    def has_failed(self, scene: Scene) -> bool:
        """Whether to break the interaction off and begin again. It is asked at every frame."""
        return False

    def fault(self, scene: Scene) -> Fault:
        """Why an interaction that has ended is not done."""
        return Fault(ExpertFailure.NOT_DONE, f"{self.target.name!r} is at {in_words(self.target.pose)}")

    def no_pose_fault(self, scene: Scene) -> Fault:
        """Why `bottleneck_poses` gave nothing."""
        return Fault(ExpertFailure.NO_PATH, f"the skill found no pose at {self.target.name!r}")

    def at_bottleneck(self, scene: Scene) -> bool:
        """The one test of arrival, which the adversary, the trials' scorer and the operator's prompts share.

        An empty hand has arrived in the upper hemisphere around its target, and a full one when it is over it.
        """
        tool = scene.tool_pose[:3, 3]
        target = self.target.state
        if self.held is not None:
            return any(
                math.dist(point[:2], target.position[:2]) <= self.subtask.radius / 2 or target.is_under(point)
                for point in (tool, self.held.state.position)
            )
        radius = max(self.subtask.radius, self.target.radius + SURFACE_MARGIN)
        return bool(tool[2] >= target.position[2] and math.dist(tool, target.position) <= radius)

    @functools.cached_property
    def landmark(self) -> np.ndarray:
        """(N, 3) points in the target's frame, around what a policy should learn to find in its images."""
        return self.target.model.solid.points

    def reach_points(self, scene: Scene) -> list[np.ndarray]:
        """Positions that the tool must be able to reach. The adversary moves a target only where it can."""
        state = self.target.state
        return [state.position, np.append(state.position[:2], state.top + ABOVE_TARGET)]

    def __str__(self) -> str:
        return f"subtasks[{self.subtask.index}] ({self.settings.do} {self.target.name})"


class CarryingSkill(Skill):
    """A skill that starts with an object in the hand."""

    held: SceneObject


def in_words(pose: np.ndarray) -> str:
    """A position in the cell frame, for a message."""
    x, y, z = pose[:3, 3]
    return f"x {x:.3f}, y {y:.3f}, z {z:.3f}"
