"""Push: slide an object over its support to another, with the fingers a little apart behind it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from hypersim.geometry.transforms import from_vector
from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.gripper_outline import TIP_GAP, angles, outline_of
from hypersim.skills.motions import TURN_SPEED, move_to, shifted, step_towards
from hypersim.skills.scene import RESTING_GAP, Scene
from hypersim.skills.skill import ABOVE_TARGET, UP, Action, Candidates, Skill, Subtask

BEHIND = 0.015
"""The gap between the fingers and the object at the bottleneck."""
SPEED, FAR_SPEED, FAR = 0.12, 0.2, 0.06
"""The object is pushed at the second speed while it is farther than FAR from its goal."""
SPREAD = 0.35
"""The gap between the fingers, as a share of the object's width. Two contacts keep it from turning aside."""
PITCHES = (0.0, 0.4, 0.8)
"""Slopes of the hand, which leans back from a tall object."""
STEERING = 0.03
"""Nearer its goal than this, the object is pushed straight on."""
ARRIVED = 0.003
SPARE_SECONDS = 2.0


class Push(Skill):
    """The object must end at rest, on the level that it started on, within `within` of `to`."""

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(subtask, scene)
        assert subtask.destination is not None
        self.destination = subtask.destination

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        direction = self._direction()
        across = np.cross(UP, direction)
        width = np.ptp(self.target.state.points @ across)
        opening = float(scene.arm.gripper.opening_for(SPREAD * width))
        options = list(itertools.product(PITCHES, (1, -1)))
        poses = np.array([self._pushing_pose(scene, direction, pitch, side) for pitch, side in options])
        ends = np.array([shifted(pose, self._way()) for pose in poses])
        poses[:, :3, 3] -= BEHIND * direction
        costs = 1.5 * np.array(options)[:, 0] + 0.6 * angles(poses[:, :3, 1], scene.tool_pose[:3, 1])
        yield Candidates(poses, opening, costs, paths=np.stack([poses, ends], axis=1))

    def interact(self, scene: Scene) -> Iterator[Action]:
        start, opening = scene.bottleneck.pose, scene.bottleneck.opening
        direction = self._direction()
        pitch = math.hypot(*start[:2, 0]) / -start[2, 0]
        side = np.sign(start[:3, 1] @ np.cross(UP, direction))
        for _ in scene.frames(np.linalg.norm(self._way()) / SPEED * 1.5 + SPARE_SECONDS):
            if np.linalg.norm(self._way()) > STEERING:
                direction = self._direction()
            remaining = self._way() @ direction
            if remaining < ARRIVED or self._has_slipped_aside(scene, direction):
                break
            step = (FAR_SPEED if remaining > FAR else SPEED) / scene.rate
            # The tool is steered onto the line behind the object, and advances from wherever it is along that line.
            pose = self._pushing_pose(scene, direction, pitch, side)
            ahead = (scene.tool_pose[:3, 3] - pose[:3, 3]) @ direction
            pose = shifted(pose, (ahead + min(remaining, step)) * direction)
            yield Action(step_towards(scene.tool_pose, pose, 1.5 * step, TURN_SPEED / scene.rate), opening)
        yield from move_to(scene, shifted(scene.tool_pose, BEHIND * (2 * UP - direction)), opening)

    def is_done(self, scene: Scene) -> bool:
        body = self.target
        return (
            predicates.is_near(scene, body, self.destination, self.settings.within)
            and abs(body.state.bottom - body.start.bottom) < RESTING_GAP
            and body.is_at_rest()
            and predicates.is_released(scene, body)
        )

    def at_bottleneck(self, scene: Scene) -> bool:
        """The tool comes down behind the object, lower and farther from its centre than for a grasp."""
        distance = math.dist(scene.tool_pose[:3, 3], self.target.state.position)
        return distance <= self.target.radius + self.subtask.radius / 2 + BEHIND

    def reach_points(self, scene: Scene) -> list[np.ndarray]:
        behind = self.target.state.position - (self.target.radius + 2 * BEHIND) * self._direction()
        return [behind, behind + ABOVE_TARGET * UP, behind + self._way()]

    def fault(self, scene: Scene) -> Fault:
        distance = 1000 * np.linalg.norm(self._way())
        return Fault(
            ExpertFailure.MISPLACED, f"{self.target.name!r} ended {distance:.0f} mm from {self.destination.name!r}"
        )

    def _has_slipped_aside(self, scene: Scene, direction: np.ndarray) -> bool:
        offset = self.target.state.position - scene.tool_pose[:3, 3]
        return bool(offset @ direction < 0 or abs(offset @ np.cross(UP, direction)) > self.target.radius)

    def _way(self) -> np.ndarray:
        """The level offset from the object to its goal."""
        return (self.destination.state.position - self.target.state.position) * (1, 1, 0)

    def _direction(self) -> np.ndarray:
        way = self._way() + np.array([1e-9, 0, 0])
        return way / np.linalg.norm(way)

    def _pushing_pose(self, scene: Scene, direction: np.ndarray, pitch: float, side: float) -> np.ndarray:
        """The tool pose at which the fingertips just touch the object from behind, low down."""
        state = self.target.state
        pose = from_vector(np.r_[state.position, pitch * direction - UP, side * np.cross(UP, direction)])
        outline = outline_of(scene.arm.model)
        fingertips = outline.closed[outline.fingertips] @ pose[:3, :3].T
        depth = ((state.position - state.points) @ direction).max()
        pose[:3, 3] -= (depth + (fingertips @ direction).max()) * direction
        pose[2, 3] = state.bottom + 2 * TIP_GAP - fingertips[:, 2].min()
        return pose
