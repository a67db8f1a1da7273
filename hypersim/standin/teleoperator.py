"""An imperfect hand on the controls. It is a model of teleoperation, and is fitted to no recording of a person."""

import math

import numpy as np

from hypersim.expert.expert import Expert
from hypersim.robot.declaration import Observation
from hypersim.robustness.simulation import ShiftedSimulation
from hypersim.sim.episode import Phase
from hypersim.skills.motions import shifted
from hypersim.skills.scene import SceneArm

PACE = (0.55, 1.0)
"""The range of an episode's speed, as a share of the expert's."""
BOW = 0.35
"""The spread of the angle, in radians, by which a journey starts to one side."""
WOBBLE, WOBBLE_SECONDS = 0.012, 0.3
"""The spread of the hand's stray speed in m/s, and how long it takes to change."""
PAUSES_A_SECOND, PAUSE_SECONDS = 0.12, (0.1, 0.5)
HESITATION = 0.5
"""The chance of a pause before the gripper is told to close or to let go."""
CAREFUL = 0.08
"""Within this many metres of a waypoint, the path straightens and the hand steadies."""
STEADIEST = 0.3
"""The share of the wobble that is left at a waypoint."""
LEAD = 0.7
"""The share that the hand keeps of its lead over the lagging arm."""


class Teleoperator:
    """Means what the expert means, at its own pace, along curves, with a wobble and with pauses."""

    wants_images = False

    def __init__(self, simulation: ShiftedSimulation, rng: np.random.Generator) -> None:
        self._simulation = simulation
        self._rng = rng
        self._seconds = 1 / simulation.robot.settings.rate
        self.expert = Expert(simulation, rng)
        self._pace = rng.uniform(*PACE)
        self._bows = rng.normal(0, BOW, len(simulation.targets))
        self._wobbles = np.zeros((len(simulation.arms), 3))
        self._last = simulation.state
        self._waiting: list[np.ndarray] = []

    def act(self, observation: Observation | None = None) -> np.ndarray | None:
        """The next joint action, or None once the expert has ended."""
        if not self._waiting:
            meant = self.expert.act()
            if meant is None:
                return None
            grippers = self._simulation.robot.groups.grippers
            changes_grip = ((meant[grippers] == 0) != (self._last[grippers] == 0)).any()
            pausing = self._rng.random() < (HESITATION if changes_grip else PAUSES_A_SECOND * self._seconds)
            frames = math.ceil(self._rng.uniform(*PAUSE_SECONDS) / self._seconds) if pausing else 0
            action = meant.astype(float)
            for arm in self._simulation.arms:
                joints = arm.model.group.joints
                action[joints] = self._by_hand(arm, meant[joints], self._last[joints])
            self._waiting = [action, *[self._last] * frames]
        self._last = self._waiting.pop()
        return (self._last - self._simulation.zero_error).astype(np.float32)

    def _by_hand(self, arm: SceneArm, meant: np.ndarray, last: np.ndarray) -> np.ndarray:
        """One arm's joint targets, given those that the expert means and those that were last sent."""
        joints = arm.joints + LEAD * (last - arm.joints) + self._pace * (meant - arm.joints)
        tool = arm.tool_pose[:3, 3]
        x, y, _ = arm.forward_kinematics(meant)[:3, 3] - tool
        freedom = min(math.dist(tool, self.expert.waypoints[arm.index, :3, 3]) / CAREFUL, 1)
        if self.expert.phase is Phase.INTERACT:
            freedom = 0.0
        kept = math.exp(-self._seconds / WOBBLE_SECONDS)
        self._wobbles[arm.index] *= kept
        self._wobbles[arm.index] += math.sqrt(1 - kept**2) * self._rng.normal(0, WOBBLE, 3)
        curve = freedom**2 * self._pace * self._bows[self.expert.subtask] * np.array([-y, x, 0])
        wobble = (STEADIEST + (1 - STEADIEST) * freedom) * self._wobbles[arm.index] * self._seconds
        return arm.inverse_kinematics(shifted(arm.forward_kinematics(joints), curve + wobble), joints)[0]
