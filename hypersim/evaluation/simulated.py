"""Closed-loop trials in simulation."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hypersim.evaluation.actions import joint_target
from hypersim.evaluation.batch import EvalBackend, run_batch
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import SafetyStop, TrialArm
from hypersim.evaluation.records import Score, Source, TrialFailure
from hypersim.robot.declaration import ActionType, Observation
from hypersim.scene.layout import Layout
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.sim.trial_scorer import TrialScorer
from hypersim.stage import INLINE, Compute, Metrics


def evaluate_in_simulation(
    cell: TaskSetup,
    layouts: Sequence[Layout],
    checkpoint: Path | PolicyRef,
    settings: EvaluationSettings,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """Runs each layout static and perturbed. The policy is given only images, its own state and the goal."""
    backend = simulated_backend(cell, settings.attempt_seconds)
    return run_batch(backend, PolicyRef.of(checkpoint), layouts, settings, out, compute)


def simulated_backend(cell: TaskSetup, attempt_seconds: float) -> EvalBackend:
    """Where trials in simulation run."""
    return EvalBackend(Source.SIMULATION, cell, functools.partial(_build, cell, attempt_seconds))


class SimulatedArm:
    """The simulation's arm, with no safety layer: a collision here only fails a trial."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    def observe(self, images: bool) -> Observation:
        return self._simulation.observe(images)

    def act(self, action: np.ndarray, kind: ActionType) -> None:
        simulation = self._simulation
        simulation.step(joint_target(simulation.robot, action, kind, simulation.state))


class SimulatedSupervisor:
    """A simulation's scorer as a `TrialSupervisor`. `reset` puts a layout into that simulation."""

    def __init__(self, simulation: Simulation, reset: Callable[[Layout], None], attempt_seconds: float) -> None:
        self.simulation, self._reset, self._attempt_seconds = simulation, reset, attempt_seconds

    def set_up(self, layout: Layout, perturbed: bool) -> tuple[int, str]:
        self._reset(layout)
        self._scorer = TrialScorer(self.simulation, perturbed, self._attempt_seconds)
        return self.simulation.goal, self.simulation.instruction

    def decided(self) -> bool:
        self._scorer.update()
        return self._scorer.decided

    def score(self, stop: SafetyStop | None) -> Score:
        scorer = self._scorer
        succeeded = scorer.success_attempt is not None
        return Score(
            scorer.aligned, scorer.success_attempt == 1, succeeded, None if succeeded else TrialFailure(scorer.stage)
        )


def _build(cell: TaskSetup, attempt_seconds: float) -> tuple[TrialArm, SimulatedSupervisor]:
    simulation = Simulation(cell)
    return SimulatedArm(simulation), SimulatedSupervisor(simulation, simulation.reset, attempt_seconds)
