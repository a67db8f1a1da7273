"""Closed-loop trials in simulation."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hypersim.evaluation.actions import joint_target
from hypersim.evaluation.batch import Bench, run_batch
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.entry import Entry
from hypersim.evaluation.protocol import Arm, SafetyStop, Stage
from hypersim.evaluation.records import Failure, Score, Source
from hypersim.robot.declaration import ActionType, Observation
from hypersim.scene.layout import Layout
from hypersim.sim.cell import Cell
from hypersim.sim.referee import Referee
from hypersim.sim.simulation import Simulation
from hypersim.stage import INLINE, Compute, Metrics


def evaluate_in_simulation(
    cell: Cell,
    layouts: Sequence[Layout],
    checkpoint: Path | Entry,
    settings: EvaluationSettings,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """Runs each layout static and perturbed. The policy is given only images, its own state and the goal."""
    bench = Bench(Source.SIMULATION, cell, functools.partial(_build, cell, settings.attempt_seconds))
    return run_batch(bench, Entry.of(checkpoint), layouts, settings, out, compute)


class SimulatedArm:
    """The simulation's arm, with no safety layer: a collision here only fails a trial."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    def observe(self, images: bool) -> Observation:
        return self._simulation.observe(images)

    def act(self, action: np.ndarray, kind: ActionType) -> None:
        simulation = self._simulation
        simulation.step(joint_target(simulation.robot, action, kind, simulation.state))


class RefereeStage:
    """A simulation's referee as a `Stage`. `reset` puts a layout into that simulation."""

    def __init__(self, simulation: Simulation, reset: Callable[[Layout], None], attempt_seconds: float) -> None:
        self._simulation, self._reset, self._attempt_seconds = simulation, reset, attempt_seconds

    def set_up(self, layout: Layout, perturbed: bool) -> tuple[int, str]:
        self._reset(layout)
        self._referee = Referee(self._simulation, perturbed, self._attempt_seconds)
        return self._simulation.goal, self._simulation.instruction

    def decided(self) -> bool:
        self._referee.update()
        return self._referee.decided

    def score(self, stop: SafetyStop | None) -> Score:
        referee = self._referee
        succeeded = referee.success_attempt is not None
        return Score(
            referee.aligned, referee.success_attempt == 1, succeeded, None if succeeded else Failure(referee.stage)
        )


def _build(cell: Cell, attempt_seconds: float) -> tuple[Arm, Stage]:
    simulation = Simulation(cell)
    return SimulatedArm(simulation), RefereeStage(simulation, simulation.reset, attempt_seconds)
