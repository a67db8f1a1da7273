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


def sim_eval(work: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.simulated import evaluate_in_simulation

    cell, layouts, (policy, compute) = work.cell(), work.layouts("eval"), _policy(work)
    return evaluate_in_simulation(cell, layouts, policy, work["evaluation"], out, compute)


def stand_in_trials(work: StageContext, out: Path) -> Metrics:
    from hypersim.deploy.unattended import run_unattended

    cell, layouts, (policy, compute) = work.cell(), work.layouts("eval"), _policy(work)
    robot = stand_in_maker(cell, work.input("workcell"), work["stand_in"])
    return run_unattended(robot, cell, layouts, policy, work["evaluation"], work["safety"], out, compute)


def stand_in_maker(cell: "TaskSetup", workcell: Path, settings: StandInSettings) -> "functools.partial[StandInRobot]":
    """Makes the stand-in where the example scan's workcell is."""
    from hypersim.scene.workcell import read_scan_from_cell
    from hypersim.standin.robot import StandInRobot

    return functools.partial(StandInRobot, cell, read_scan_from_cell(workcell), settings)


def physical_trials(work: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.robot_eval import import_trials

    records, weights = work.project.trials(work.status.node.task), read_card(work.input("checkpoint")).checksum
    return import_trials(records, weights, work["physical_trials"], out, work.status.sources["trials"])


def robot_eval(work: StageContext, out: Path) -> Metrics:
    from hypersim.evaluation.robot_eval import evaluate_trials

    return evaluate_trials(work.input("trials"), out)


def report(work: StageContext, out: Path) -> Metrics:
    from hypersim.report.html import build_report

    used = work.status.parents.values()
    datasets = [parent.fresh() for parent in used if parent.node.kind == "dataset"]
    cells = report_cells(work["cells"], [parent.fresh() for parent in used if parent.node.cell])
    notes = [*work["notes"], *work.status.uncounted]
    return build_report(work.status.node.task, cells, work.project.store.resolve, out, notes, datasets)


def report_cells(keys: Iterable[str], evaluations: list[Artifact]) -> list["ReportCell"]:
    """A cell for each policy and mixture among the keys, holding those of the evaluations that are its own."""
    from hypersim.report.cells import ReportCell

    def own(cell: tuple[str, ...]) -> list[Artifact]:
        return [found for found in evaluations if tuple(found.manifest.asset.split("/")[2:]) == cell]

    cells = dict.fromkeys(tuple(key.split("/")[2:]) for key in keys)
    return [ReportCell(cell[0], cell[1], own(cell)) for cell in cells]


def _policy(work: StageContext) -> tuple["PolicyRef", Compute]:
    """The checkpoint's policy, and where its trials run."""
    from hypersim.deploy.client import served_entry
    from hypersim.deploy.wire import KEY_VARIABLE
    from hypersim.evaluation.policy_ref import PolicyRef

    checkpoint = work.input("checkpoint")
    card = read_card(checkpoint)
    # A server may remember its last request, so its trials run one after another.
    if card.needs_server:
        url = work.project.study.server_for(*work.status.node.cell or ("", ""))
        return served_entry(str(url), checkpoint, work["remote"], os.environ.get(KEY_VARIABLE)), INLINE
    if card.runs_in_workers:
        return PolicyRef.of(checkpoint), work.compute
    return PolicyRef.of(checkpoint, work.device), INLINE
