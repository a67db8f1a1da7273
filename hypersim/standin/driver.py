"""Demonstrations on the stand-in. They hold what a real recording would, and none of the simulator's labels."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hypersim.data.config import DatasetSettings
from hypersim.data.generate import collect_dataset
from hypersim.data.workers import Demonstrator
from hypersim.expert.demonstrate import frame_limit, outcome_of
from hypersim.robot.declaration import Observation
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt, Episode
from hypersim.sim.rollout import Hook, rollout
from hypersim.sim.streams import Stream
from hypersim.sim.task_setup import TaskSetup
from hypersim.stage import INLINE, Compute, Metrics
from hypersim.standin.config import StandInSettings
from hypersim.standin.robot import StandInRobot
from hypersim.standin.teleoperator import Teleoperator

SECONDS_A_SUBTASK = 20


def record_demonstrations(
    cell: TaskSetup,
    layouts: Sequence[Layout],
    scan_from_cell: np.ndarray | None,
    settings: StandInSettings,
    count: int,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """A dataset of `count` successes. As in a lab, a failed recording is discarded and the next layout is set out."""
    make, wanted = functools.partial(_driver, cell, scan_from_cell, settings), DatasetSettings(episodes=count)
    return collect_dataset(make, layouts, cell.robot.declaration(), "stand-in", wanted, out, compute)


def drive(robot: StandInRobot, layout: Layout) -> Attempt:
    """One recording of the teleoperator. Nobody moves the target during it."""
    robot.reset(layout)
    simulation = robot.simulation
    operator = Teleoperator(simulation, Stream.EXPERT.of(layout))
    recording = _Recording()
    frames = rollout(_Sensed(robot), operator, [recording], frame_limit(simulation, SECONDS_A_SUBTASK))
    if fault := outcome_of(simulation, operator.expert, frames):
        return Attempt(layout.index, layout.seed, 0, failure=fault.kind, detail=fault.detail)
    observations = recording.observations
    actions = np.array(recording.actions)
    episode = Episode(
        images={name: np.stack([each.images[name] for each in observations]) for name in robot.cameras},
        state=np.array([each.state for each in observations]),
        tool=np.array([each.tool for each in observations]),
        action=actions,
        tool_action=simulation.robot.tool_actions(actions),
        instruction=simulation.instruction,
        goal=simulation.goal,
    )
    return Attempt(layout.index, layout.seed, 0, episode)


class _Sensed:
    """The stand-in as a rollout's environment: what its sensors deliver, and its motors."""

    def __init__(self, robot: StandInRobot) -> None:
        self._robot = robot

    def observe(self, images: bool) -> Observation:
        pictures = {name: reading.value for name, reading in self._robot.images().items()} if images else {}
        return self._robot.simulation.robot.observation(pictures, self._robot.state().value)

    def step(self, action: np.ndarray) -> None:
        self._robot.command(action)


class _Recording(Hook):
    wants_images = True

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self.actions: list[np.ndarray] = []

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        self.observations.append(observation)
        self.actions.append(action)


def _driver(cell: TaskSetup, scan_from_cell: np.ndarray | None, settings: StandInSettings) -> Demonstrator:
    return functools.partial(drive, StandInRobot(cell, scan_from_cell, settings))
