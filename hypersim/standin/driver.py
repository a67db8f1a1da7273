"""Demonstrations on the stand-in. They hold what a real recording would, and none of the simulator's labels."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hypersim.data.config import DatasetSettings
from hypersim.data.generate import collect_dataset
from hypersim.data.workers import Demonstrator
from hypersim.deploy.robot import Reading
from hypersim.geometry.transforms import to_vector
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt, Episode, ExpertFailure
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
    """A dataset of `count` successes. As in a lab, a failed take is discarded and the next layout is set out."""
    make, wanted = functools.partial(_driver, cell, scan_from_cell, settings), DatasetSettings(episodes=count)
    return collect_dataset(make, layouts, cell.robot.declaration(), "stand-in", wanted, out, compute)


def drive(robot: StandInRobot, layout: Layout) -> Attempt:
    """One take. Nobody moves the target during it."""
    robot.reset(layout)
    simulation, hand = robot.simulation, Teleoperator(robot.simulation, Stream.EXPERT.of(layout))
    frames: list[tuple[Mapping[str, Reading], np.ndarray, np.ndarray]] = []
    while (action := hand.act()) is not None:
        if len(frames) >= SECONDS_A_SUBTASK * simulation.robot.settings.rate * len(simulation.targets):
            return Attempt(layout.index, layout.seed, 0, failure=ExpertFailure.TIMEOUT)
        frames.append((robot.images(), robot.state().value, action))
        robot.command(action)
    if hand.expert.failure:
        return Attempt(layout.index, layout.seed, 0, failure=hand.expert.failure)
    readings, states, actions = zip(*frames, strict=True)
    tools = to_vector(
        np.array([[simulation.robot.chain.forward_kinematics(q) for q in row] for row in (states, actions)])
    )
    episode = Episode(
        images={name: np.stack([reading[name].value for reading in readings]) for name in robot.cameras},
        state=np.array(states, np.float32),
        tool=tools[0].astype(np.float32),
        action=np.array(actions),
        tool_action=np.c_[tools[1], np.array(actions)[:, -1]].astype(np.float32),
        instruction=simulation.instruction,
        goal=simulation.goal,
    )
    return Attempt(layout.index, layout.seed, 0, episode)


def _driver(cell: TaskSetup, scan_from_cell: np.ndarray | None, settings: StandInSettings) -> Demonstrator:
    return functools.partial(drive, StandInRobot(cell, scan_from_cell, settings))
