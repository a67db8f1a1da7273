"""Asks a lab for trials of a checkpoint, by leaving it a sheet to fill in."""

from pathlib import Path

from hypersim.evaluation.sheets import write_blank_sheet
from hypersim.pipeline.plan import Plan, Status
from hypersim.policy.card import read_card


def request_trials(plan: Plan, trials: Status) -> Path | None:
    """The sheet for trials that wait on a physical robot; None if they do not, or have no checkpoint yet."""
    checkpoint = trials.parents["checkpoint"]
    if trials.state != "waiting" or checkpoint.state != "fresh" or "physical_trials" not in trials.settings:
        return None
    weights = read_card(checkpoint.fresh().folder).checksum
    name = "-".join([*(trials.node.cell or ()), weights[:12]])
    sheet = plan.project.trials(trials.node.task) / "requests" / f"{name}.csv"
    write_blank_sheet(sheet, weights, trials.settings["physical_trials"])
    return sheet
