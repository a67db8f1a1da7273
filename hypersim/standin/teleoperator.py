"""An imperfect hand on the controls. It is a model of teleoperation, and is fitted to no recording of a person."""

import math

import numpy as np

from hypersim.geometry.transforms import rigid
from hypersim.sim.expert import Expert
from hypersim.sim.simulation import Simulation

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
LEAD = 0.7
"""The share that the hand keeps of its lead over the lagging arm."""


class Teleoperator:
    """Means what the expert means, at its own pace, along curves, with a wobble and with pauses."""

    def __init__(self, simulation: Simulation, rng: np.random.Generator) -> None:
        self._simulation, self._rng, self._seconds = simulation, rng, 1 / simulation.robot.settings.rate
        self.expert = Expert(simulation, rng)
        self._pace, self._bows = rng.uniform(*PACE), rng.normal(0, BOW, len(simulation.targets))
        self._wobble, self._last = np.zeros(3), simulation.state
        self._waiting: list[np.ndarray] = []

    def act(self) -> np.ndarray | None:
        """Joint targets and the gripper's command, or None once the expert has ended."""
        if not self._waiting:
            meant = self.expert.act()
            if meant is None:
                return None
            gripping = min(meant[-1], self._last[-1]) == 0 < max(meant[-1], self._last[-1])
            pausing = self._rng.random() < (HESITATION if gripping else PAUSES_A_SECOND * self._seconds)
            frames = math.ceil(self._rng.uniform(*PAUSE_SECONDS) / self._seconds) if pausing else 0
            self._waiting = [np.append(self._by_hand(meant), meant[-1]), *[self._last] * frames]
        self._last = self._waiting.pop()
        return self._last.astype(np.float32)

    def _by_hand(self, meant: np.ndarray) -> np.ndarray:
        simulation, state = self._simulation, self._simulation.state
        joints = state + LEAD * (self._last - state) + self._pace * (meant - state)
        pose, aim = (simulation.cell_from_base @ simulation.robot.chain.forward_kinematics(q) for q in (joints, meant))
        (x, y, _), kept = aim[:3, 3] - simulation.tool[:3, 3], math.exp(-self._seconds / WOBBLE_SECONDS)
        freedom = min(math.dist(simulation.tool[:3, 3], self.expert.waypoint[:3, 3]) / CAREFUL, 1)
        self._wobble = kept * self._wobble + math.sqrt(1 - kept**2) * self._rng.normal(0, WOBBLE, 3)
        curve = freedom**2 * self._pace * self._bows[self.expert.subtask] * np.array([-y, x, 0])
        stray = curve + (0.3 + 0.7 * freedom) * self._wobble * self._seconds
        return simulation.inverse_kinematics(rigid(pose[:3, :3], pose[:3, 3] + stray), joints)[0]
