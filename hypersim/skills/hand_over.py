"""Hand over: one arm offers an object by one end, and the other takes it by the other end."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.motions import close_on, release, releasing_opening, turned
from hypersim.skills.pick import Pick
from hypersim.skills.scene import Scene
from hypersim.skills.skill import CLOSED, UP, Action, Candidates, CarryingSkill, Subtask

HEIGHT = 0.1
"""How far above its start the object changes hands."""
OFFERED = 0.06
"""An object this near the meeting point can be taken."""
YAWS = np.radians((0, -20, 20, -40, 40))
LEANS = (0.4, 0.2, 0.0)
"""How far the hand that offers leans back from the free end, in radians, to make room for the other."""
NEARER = (0.0, 0.04)
"""How far the meeting point may move towards the robot."""


class Offer(CarryingSkill):
    """Holds the object midway between the arms, with its free end towards the one that takes it."""

    lasts = False

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        free_end = self.held.state.position - scene.tool_pose[:3, 3]
        receiver = scene.other_arm.home_pose[:3, 3] - scene.arm.home_pose[:3, 3]
        facing = math.atan2(receiver[1], receiver[0]) - math.atan2(free_end[1], free_end[0])
        held_position = scene.tool_from(self.held)[:3, 3]
        poses, costs = [], []
        across = np.cross(free_end, UP) / (math.hypot(*free_end[:2]) + 1e-9)
        for lean, yaw, nearer in itertools.product(LEANS, YAWS, NEARER):
            leaning = math.asin(scene.tool_pose[:3, 0] @ np.cross(UP, across))
            pose = turned(scene.tool_pose, (lean - leaning) * across)
            pose = turned(pose, math.remainder(facing + yaw, math.tau) * UP)
            pose[:3, 3] = self._meeting_point(scene) - (nearer, 0, 0) - pose[:3, :3] @ held_position
            poses.append(pose)
            costs.append(2 * (LEANS[0] - lean) + abs(yaw) + 10 * nearer)
        yield Candidates(np.array(poses), scene.arm.opening, np.array(costs))

    def interact(self, scene: Scene) -> Iterator[Action]:
        yield Action(scene.bottleneck.pose, CLOSED)

    def is_done(self, scene: Scene) -> bool:
        return math.dist(self.held.state.position, self._meeting_point(scene)) < OFFERED and scene.arm.holds(self.held)

    def _meeting_point(self, scene: Scene) -> np.ndarray:
        between = (scene.arm.home_pose[:2, 3] + scene.other_arm.home_pose[:2, 3]) / 2
        return np.append(between, self.held.start.position[2] + HEIGHT)


class Take(Pick):
    """Grasps the free end. The other hand then lets go and backs away."""

    is_shared = True

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(replace(subtask, held=None), scene)

    def own_side(self, scene: Scene) -> np.ndarray:
        return self.target.state.position - scene.other_arm.tool_pose[:3, 3]

    def interact(self, scene: Scene) -> Iterator[Action]:
        yield from close_on(scene, self.target, scene.bottleneck.pose)
        if not scene.arm.holds(self.target):
            return
        yield Action(scene.bottleneck.pose, CLOSED)
        giver = replace(scene, arm=scene.other_arm)
        for action in release(giver, self.target, giver.tool_pose, releasing_opening(giver)):
            yield replace(action, other_arm=True)

    def is_done(self, scene: Scene) -> bool:
        """The object is aloft in this hand, and the other hand is clear of it."""
        body, giver = self.target, scene.other_arm
        aloft = body.state.position[2] > body.start.position[2] + HEIGHT / 2
        return bool(aloft) and scene.arm.holds(body) and not giver.touches(body) and not giver.surrounds(body)

    def fault(self, scene: Scene) -> Fault:
        return Fault(ExpertFailure.GRASP_FAILED, f"the {scene.arm.model.name} hand did not keep {self.target.name!r}")
