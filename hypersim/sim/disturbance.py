"""Seeded faults between the expert and the motors. The data records what the expert asked for."""

import numpy as np

from hypersim.robot.model import RobotModel
from hypersim.sim.config import RandomisationSettings
from hypersim.skills.progress import TaskProgress

PUSHES_A_SECOND, PUSH_SECONDS = 0.6, 0.4
FUMBLE_STARTS, FUMBLE_SECONDS = (0.6, 3.0), 0.5
NARROWEST = 0.4
"""A push may also narrow the fingers to this share of their command. Without that, the opening in a frame gives its
command away, and a policy learns to keep whatever opening it has."""
JOLT_CHANCE, JOLT_SIZE, JOLT_SECONDS = 0.7, 0.2, 0.3
"""As fingers begin to close, the arm may be pushed by this share of a push's size. The data then shows a hand that
centres itself on a handle which only one finger has met."""


class Disturbance:
    """Smooth pushes on the joints and fingers, and perhaps one moment when the grippers shut."""

    def __init__(self, settings: RandomisationSettings, robot: RobotModel, rng: np.random.Generator) -> None:
        self._size = settings.push
        self._rate = robot.settings.rate
        self._groups = robot.groups
        self._rng = rng
        self._frame = 0
        self._fumble = rng.uniform(*FUMBLE_STARTS) if rng.random() < settings.fumble else np.inf
        self._pushes: list[np.ndarray] = []
        self._narrowing = 1.0
        self._was_shut = np.zeros(len(self._groups.grippers), bool)

    def __call__(self, action: np.ndarray, progress: TaskProgress) -> np.ndarray:
        action = action.copy()
        is_shut = action[self._groups.grippers] == 0
        # Two hands that grip one object would be pushed against each other.
        may_push = not (len(progress.due()) > 1 and is_shut.all())
        if may_push and (is_shut & ~self._was_shut).any() and self._rng.random() < JOLT_CHANCE:
            jolt = self._rng.normal(0, JOLT_SIZE * self._size, len(self._groups.joints))
            self._pushes = [jolt] * round(JOLT_SECONDS * self._rate)
            self._narrowing = 1.0
        self._was_shut = is_shut
        if may_push and not self._pushes and self._rng.random() < PUSHES_A_SECOND / self._rate:
            swell = np.sin(np.linspace(0, np.pi, round(PUSH_SECONDS * self._rate) + 1)[1:-1])
            self._pushes = list(
                np.outer(swell / swell.sum(), self._rng.normal(0, self._size, len(self._groups.joints)))
            )
            self._narrowing = self._rng.uniform(NARROWEST, 1) if self._size else 1.0
        if self._pushes:
            action[self._groups.joints] += self._pushes.pop()
            action[_grippers_on_their_way(progress)] *= self._narrowing
        if 0 <= self._frame / self._rate - self._fumble < FUMBLE_SECONDS:
            action[self._groups.grippers] = 0
        self._frame += 1
        return action


def _grippers_on_their_way(progress: TaskProgress) -> list[int]:
    """The indices in an action of the grippers that are going to grasp something, and have not yet got near it."""
    return [
        each.scene.arm.model.group.gripper
        for each in progress.due()
        if each.skill.grasps and each.skill.held is None and not each.at_bottleneck()
    ]
