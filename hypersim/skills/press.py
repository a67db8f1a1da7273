"""Press: push a button along its slide with closed fingertips."""

import math
from collections.abc import Iterator

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_vector
from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.gripper_outline import angles, outline_of
from hypersim.skills.motions import move_to, shifted
from hypersim.skills.scene import Scene
from hypersim.skills.skill import ABOVE_TARGET, CLOSED, UP, Action, Candidates, Skill, Subtask

STANDOFF = 0.015
SPEED = 0.08
FACE = 0.002
"""Corners this near a button's outermost one belong to its face."""
ROLLS = np.radians(range(0, 360, 30))
DOWNWARD_SLOPES = (0.0, 0.6, 1.2)
"""A button that faces sideways may be pressed with the hand sloping down by these."""


class Press(Skill):
    """The button must be in by three quarters of its travel."""

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(subtask, scene)
        self.target = self.button = predicates.moving_part(self.target)
        if not self.button.joint.slides:
            raise InputError(f"{self}: `press` needs a sliding joint, and this one turns")

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        inward = self._inward()
        outline = outline_of(scene.arm.model)
        fingertip = np.append(outline.tip, outline.closed[outline.fingertips, 1:].mean(axis=0))
        for slope in DOWNWARD_SLOPES:
            x = (inward - slope * UP) / np.linalg.norm(inward - slope * UP)
            first = np.cross(x, np.eye(3)[np.abs(x).argmin()])
            y = np.outer(np.cos(ROLLS), first) + np.outer(np.sin(ROLLS), np.cross(x, first))
            poses = from_vector(np.c_[np.tile([*(self._face() - STANDOFF * inward), *x], (len(y), 1)), y])
            poses[:, :3, 3] -= poses[:, :3, :3] @ fingertip
            yield Candidates(poses, CLOSED, 0.6 * angles(poses[:, :3, 1], scene.tool_pose[:3, 1]), tolerance=0.005)

    def interact(self, scene: Scene) -> Iterator[Action]:
        start = scene.bottleneck.pose
        travel = abs(self.button.joint.opened - self.button.position)
        yield from move_to(scene, shifted(start, (STANDOFF + 0.9 * travel) * self._inward()), CLOSED, SPEED)
        yield from move_to(scene, start, CLOSED)

    def is_done(self, scene: Scene) -> bool:
        return predicates.is_opened(scene, self.button)

    def at_bottleneck(self, scene: Scene) -> bool:
        return math.dist(scene.tool_pose[:3, 3], self._face()) <= self.subtask.radius

    def reach_points(self, scene: Scene) -> list[np.ndarray]:
        return [self._face(), self._face() + ABOVE_TARGET * UP]

    def fault(self, scene: Scene) -> Fault:
        depth, needed = 1000 * abs(self.button.position), 1000 * abs(predicates.open_position(self.button))
        return Fault(ExpertFailure.NOT_DONE, f"{self.button.name!r} went in by {depth:.1f} of {needed:.1f} mm")

    def _inward(self) -> np.ndarray:
        joint = self.button.joint
        return self.button.axis * np.sign(joint.opened - joint.closed)

    def _face(self) -> np.ndarray:
        """The middle of the button's face."""
        points = self.button.state.points
        depths = points @ self._inward()
        face = points[depths < depths.min() + FACE]
        return (face.min(axis=0) + face.max(axis=0)) / 2
