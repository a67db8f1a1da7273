"""Pour: tip a held cup over a container until what was in it has fallen out."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply
from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.gripper_outline import outline_of
from hypersim.skills.motions import move_to, turned
from hypersim.skills.scene import Scene
from hypersim.skills.skill import CLOSED, UP, Action, Candidates, CarryingSkill, Subtask

YAWS = np.radians(range(-90, 91, 15))
TILTS = np.radians((25, 50, 75, 100, 125))
"""Of the cup, on the way to empty."""
SPILLING = math.radians(105)
"""The tilt at which the lip is over the middle of the container."""
STEEPEST_AXIS = math.radians(20)
"""The hand rolls about its own axis or, if that slopes more than this, about one that slopes this much."""
EXTRA_HEIGHTS = (0.0, 0.05)
OVER_THE_RIM = 0.012
EMPTYING_SECONDS = 2.0
TOLERANCE = 0.012


class Pour(CarryingSkill):
    """The pieces are whatever the layout put in the cup. The hand, which holds it from the side, rolls over."""

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(subtask, scene)
        self.target = predicates.hollow_part(self.target)
        self.pieces = list(scene.contents(self.held))
        if not self.pieces:
            raise InputError(f"{self}: the layout puts nothing in {self.held.name!r}, so there is nothing to pour")

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        container = self.target.state
        cup = apply(scene.tool_from(self.held), self.held.model.solid.points)
        hand = outline_of(scene.arm.model)
        corners = np.r_[cup, hand.closed + scene.arm.opening * (hand.opened - hand.closed)]
        heights = cup @ scene.tool_pose[2, :3]
        mouth = cup[heights > heights.max() - OVER_THE_RIM].mean(axis=0)
        paths, costs = [], []
        slope = float(np.clip(math.asin(-scene.tool_pose[2, 0]), 0, STEEPEST_AXIS))
        for yaw, side, extra_height in itertools.product(YAWS, (1, -1), EXTRA_HEIGHTS):
            upright = turned(scene.tool_pose, yaw * UP)
            heading = upright[:2, 0] / math.hypot(*upright[:2, 0])
            axis = side * np.append(math.cos(slope) * heading, -math.sin(slope))
            path = np.array([upright, *(turned(upright, _roll(tilt, slope) * axis) for tilt in TILTS)])
            spilling = turned(upright, _roll(SPILLING, slope) * axis)[:3, :3]
            path[:, :2, 3] = container.region.corners.mean(axis=0) - (spilling @ mouth)[:2]
            path[:, 2, 3] = container.top + OVER_THE_RIM + extra_height - (path[:, 2, :3] @ corners.T).min()
            paths.append(path)
            costs.append(0.6 * abs(yaw) + 20 * extra_height)
        poses = np.array(paths)
        yield Candidates(poses[:, 0], scene.arm.opening, np.array(costs), TOLERANCE, poses[:, 1:], by_joints=True)

    def interact(self, scene: Scene) -> Iterator[Action]:
        tipped = scene.bottleneck.path[-1]
        yield from move_to(scene, tipped, CLOSED)
        for _ in scene.frames(EMPTYING_SECONDS):
            if self.is_done(scene):
                break
            yield Action(tipped, CLOSED)
        if self.subtask.next_skill or not self.is_done(scene):
            yield from move_to(scene, scene.bottleneck.pose, CLOSED)

    def is_done(self, scene: Scene) -> bool:
        return not self._missing(scene)

    def at_bottleneck(self, scene: Scene) -> bool:
        """The cup waits beside the middle of the container, so that its lip comes over it as it tips."""
        distance = math.dist(scene.tool_pose[:2, 3], self.target.state.position[:2])
        return distance <= self.subtask.radius + self.held.radius / 2

    def fault(self, scene: Scene) -> Fault:
        return Fault(ExpertFailure.NOT_DONE, f"{', '.join(self._missing(scene))} did not land in {self.target.name!r}")

    def _missing(self, scene: Scene) -> list[str]:
        """The pieces that do not lie in the container. Those that are lowered into it in the cup do not count."""
        cup = self.held.state
        return [
            piece.name
            for piece in self.pieces
            if not predicates.is_inside(scene, piece, self.target)
            or math.dist(piece.state.position, cup.position) < self.held.radius
            or not piece.is_at_rest()
        ]


def _roll(tilt: float, slope: float) -> float:
    """The turn, about an axis with this slope from the level, that tilts an upright cup by this angle."""
    return math.acos((math.cos(tilt) - math.sin(slope) ** 2) / math.cos(slope) ** 2)
