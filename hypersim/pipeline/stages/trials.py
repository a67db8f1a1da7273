"""From a checkpoint to the report."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hypersim.pipeline.context import StageContext
from hypersim.policy.card import read_card
from hypersim.stage import INLINE, Compute, Metrics
from hypersim.standin.config import StandInSettings
from hypersim.store.manifest import Artifact

if TYPE_CHECKING:
    from hypersim.evaluation.policy_ref import PolicyRef
    from hypersim.report.cells import ReportCell
    from hypersim.sim.task_setup import TaskSetup
    from hypersim.standin.robot import StandInRobot


def corrections(context: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.corrections import collect_corrections

    cell, layouts, (policy, compute) = context.cell(), context.layouts("corrections"), _policy(context)
    settings, seconds = context["corrections"], context["attempt_seconds"]
    return collect_corrections(cell, layouts, policy, settings, seconds, context["video"], out, compute)


def sim_eval(context: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.simulated import evaluate_in_simulation

    cell, layouts, (policy, compute) = context.cell(), context.trial_layouts(), _policy(context)
    return evaluate_in_simulation(cell, layouts, policy, context["evaluation"], out, compute)


def robustness(context: StageContext, out: Path) -> Metrics:
    from hypersim.robustness.ranges import inside_training
    from hypersim.robustness.suite import run_suite

    cell, layouts, (policy, compute) = context.cell(), context.trial_layouts(), _policy(context)
    inside = None
    if "trained_with" in context.status.settings:
        inside = inside_training(cell.task, context["trained_with"], context["augmentation"])
    return run_suite(cell, layouts, policy, context["evaluation"], inside, out, compute)


def stand_in_trials(context: StageContext, out: Path) -> Metrics:
    from hypersim.deploy.unattended import run_unattended

    cell, layouts, (policy, compute) = context.cell(), context.trial_layouts(), _policy(context)
    robot = stand_in_maker(cell, context.input("workcell"), context["stand_in"])
    return run_unattended(robot, cell, layouts, policy, context["evaluation"], context["safety"], out, compute)


def stand_in_maker(cell: "TaskSetup", workcell: Path, settings: StandInSettings) -> "functools.partial[StandInRobot]":
    """Makes the stand-in where the example scan's workcell is."""
    from hypersim.scene.workcell import read_scan_from_cell
    from hypersim.standin.robot import StandInRobot

    return functools.partial(StandInRobot, cell, read_scan_from_cell(workcell), settings)


def physical_trials(context: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.robot_eval import import_trials

    records, weights = context.project.trials(context.status.node.task), read_card(context.input("checkpoint")).checksum
    return import_trials(records, weights, context["physical_trials"], out, context.status.sources["trials"])


def robot_eval(context: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.robot_eval import evaluate_trials

    split = context.status.parents["trials"].fresh().manifest.metrics.get("split")
    return evaluate_trials(context.input("trials"), out) | ({"split": split} if split else {})


def report(context: StageContext, out: Path) -> Metrics:
    from hypersim.report.html import build_report

    used = context.status.parents.values()
    datasets = [parent.fresh() for parent in used if parent.node.kind == "dataset"]
    cells = report_cells(context["cells"], [parent.fresh() for parent in used if parent.node.cell])
    notes = [*context["notes"], *context.status.uncounted]
    return build_report(context.status.node.task, cells, context.project.store.resolve, out, notes, datasets)


def report_cells(keys: Iterable[str], evaluations: list[Artifact]) -> list["ReportCell"]:
    """A cell for each policy and mixture among the keys, holding those of the evaluations that are its own."""
    from hypersim.report.cells import ReportCell

    def own(cell: tuple[str, ...], *kinds: str) -> list[Artifact]:
        wanted = ["/".join([kind, *cell]) for kind in kinds]
        return [found for found in evaluations if found.manifest.asset.partition("/")[2] in wanted]

    cells = dict.fromkeys(tuple(key.split("/")[2:]) for key in keys)
    return [
        ReportCell(cell[0], cell[1], own(cell, "sim_eval", "robot_eval"), own(cell, "robustness")) for cell in cells
    ]


def _policy(context: StageContext) -> tuple["PolicyRef", Compute]:
    """The checkpoint's policy, and where its trials run."""
    from hypersim.deploy.client import served_entry
    from hypersim.deploy.wire import KEY_VARIABLE
    from hypersim.evaluation.policy_ref import PolicyRef

    checkpoint = context.input("checkpoint")
    card = read_card(checkpoint)
    # A server may remember its last request, so its trials run one after another.
    if card.needs_server:
        url = context.project.study.server_for(*context.status.node.cell or ("", ""))
        return served_entry(str(url), checkpoint, context["remote"], os.environ.get(KEY_VARIABLE)), INLINE
    if card.runs_in_workers:
        return PolicyRef.of(checkpoint), context.compute
    return PolicyRef.of(checkpoint, context.device), INLINE
