"""Runs the shift suite."""

import functools
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from hypersim.evaluation.batch import EvalBackend, run_trials, store_trials, trial_specs
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.metrics import MEASURES, summarise
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import TrialArm
from hypersim.evaluation.records import Source
from hypersim.evaluation.simulated import SimulatedSupervisor
from hypersim.robustness.objects import OBJECT_SHIFTS, Rearranger
from hypersim.robustness.shifts import CONDITIONS, CONTROL, shifts_of
from hypersim.robustness.simulation import ShiftedArm, ShiftedSimulation, shifted_cell
from hypersim.scene.layout import Layout
from hypersim.sim.task_setup import TaskSetup
from hypersim.stage import INLINE, Compute, Metrics
from hypersim.store.tables import write_table


def run_suite(
    cell: TaskSetup,
    layouts: Sequence[Layout],
    policy: PolicyRef,
    settings: EvaluationSettings,
    inside: Sequence[str] | None,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """Runs the static trials unshifted, under each shift, and under all of them. A killed call resumes.

    The unshifted control also has the perturbed trials.

    Args:
        cell: The robot, the task and the room. Its randomisation is not used.
        layouts: The evaluation layouts.
        policy: The policy to try.
        settings: How many trials each condition has, and how long they may take.
        inside: The shifts that lie inside the policy's training ranges, or None if those are unknown.
        out: Receives the tables `trials` and `shifts`, the clips and the actions.
        compute: Where the trials run.
    """
    all_specs = trial_specs(layouts, settings.trials, cell.task)
    static_specs = [spec for spec in all_specs if not spec.perturbed]
    backends = {condition: shifted_backend(cell, condition, settings.attempt_seconds) for condition in CONDITIONS}
    metrics: Metrics = {"source": Source.SIMULATION.value, "weights": policy.weights, "trials": len(static_specs)}
    metrics["split"] = settings.split
    trials = []
    rows = []
    for condition, backend in backends.items():
        specs = all_specs if condition == CONTROL else static_specs
        found, _ = run_trials(backend, policy, specs, settings.clips, out, compute)
        trials += found
        summary = summarise(found)
        rates: Metrics = {measure: summary[measure] for measure in MEASURES}
        metrics |= {f"{measure}_{condition}": share for measure, share in rates.items()}
        if condition == CONTROL:
            metrics |= {f"perturbed_{measure}_{CONTROL}": summary[f"perturbed_{measure}"] for measure in MEASURES}
        is_inside = None if inside is None else shifts_of(condition) <= set(inside)
        rows.append({"shift": condition, "inside_training": is_inside, "trials": len(static_specs), **rates})
    store_trials(out, trials)
    write_table(out / "shifts", pl.DataFrame(rows, schema_overrides={"inside_training": pl.Boolean}))
    return metrics | {"inside_training": None if inside is None else ",".join(inside)}


def shifted_backend(cell: TaskSetup, condition: str, attempt_seconds: float) -> EvalBackend:
    """Where the trials of one of the suite's `CONDITIONS` run."""
    active = shifts_of(condition)
    cell = shifted_cell(cell, active)
    whose = f"the shift `{condition}` ({CONDITIONS[condition]})"
    rearrange = Rearranger(cell, whose) if active & OBJECT_SHIFTS else None
    build = functools.partial(_build, cell, active, attempt_seconds)
    return EvalBackend(Source.SIMULATION, cell, build, condition, rearrange)


def _build(cell: TaskSetup, active: frozenset[str], attempt_seconds: float) -> tuple[TrialArm, SimulatedSupervisor]:
    simulation = ShiftedSimulation(cell, active)
    arm = ShiftedArm(simulation)
    return arm, SimulatedSupervisor(simulation, arm.reset, attempt_seconds)
