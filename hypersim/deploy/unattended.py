"""Trials on a robot that needs no operator, through the same safety layer as hardware."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from hypersim.deploy.config import SafetySettings
from hypersim.deploy.robot import Robot
from hypersim.deploy.safety import SafeArm
from hypersim.evaluation.batch import EvalBackend, run_batch
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import TrialArm
from hypersim.evaluation.records import Source
from hypersim.evaluation.simulated import SimulatedSupervisor
from hypersim.scene.layout import Layout
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.stage import INLINE, Compute, Metrics


@runtime_checkable
class SimulatedRobot(Robot, Protocol):
    """A robot whose scene can be set and whose truth can be read. Its trials are never called physical."""

    @property
    def simulation(self) -> Simulation: ...

    def reset(self, layout: Layout) -> None:
        """Puts the objects and the arm at their start. `simulation.layout` then holds what was set out."""
        ...


def run_unattended(
    make_robot: Callable[[], SimulatedRobot],
    cell: TaskSetup,
    layouts: Sequence[Layout],
    checkpoint: Path | PolicyRef,
    settings: EvaluationSettings,
    safety: SafetySettings,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """Runs the stand-in's trials. The safety layer knows only `cell`, as it would beside a physical robot."""
    backend = unattended_backend(make_robot, cell, safety, settings.attempt_seconds)
    return run_batch(backend, PolicyRef.of(checkpoint), layouts, settings, out, compute)


def unattended_backend(
    make_robot: Callable[[], SimulatedRobot], cell: TaskSetup, safety: SafetySettings, attempt_seconds: float
) -> EvalBackend:
    """Where the stand-in's trials run."""
    return EvalBackend(Source.STAND_IN, cell, functools.partial(_build, make_robot, cell, safety, attempt_seconds))


def _build(
    make_robot: Callable[[], SimulatedRobot], cell: TaskSetup, safety: SafetySettings, attempt_seconds: float
) -> tuple[TrialArm, SimulatedSupervisor]:
    robot = make_robot()
    arm = SafeArm(robot, cell, safety)

    def reset(layout: Layout) -> None:
        robot.reset(layout)
        arm.release(robot.simulation.layout)

    return arm, SimulatedSupervisor(robot.simulation, reset, attempt_seconds)
