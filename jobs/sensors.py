"""From a new checkpoint to its trials, their evaluation and the report.

Each sensor looks at the store and not at events, so it catches up on whatever happened while the daemon was off.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from hypersim.pipeline.activity import alive
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Status
from hypersim.pipeline.requests import request_trials
from hypersim.pipeline.versions import version_of
from jobs.requests import request_assets
from resources.store import StoreResource

SENSOR: dict[str, Any] = {
    "asset_selection": dg.AssetSelection.all(),
    "minimum_interval_seconds": 10,
    "default_status": dg.DefaultSensorStatus.RUNNING,
}


def _lacks_only_layouts(status: Status) -> bool:
    """Whether an asset is not built, and all its inputs are but for its layouts, which are quickly made."""
    inputs = [parent for role, parent in status.parents.items() if role != "layouts"]
    return status.state in ("missing", "stale") and all(parent.state == "fresh" for parent in inputs)


def _work(purpose: str, status: Status) -> str:
    inputs = [parent.fresh().manifest.checksum for role, parent in status.parents.items() if role != "layouts"]
    return f"{purpose}/{version_of(status.version, inputs)}"


@dg.sensor(**SENSOR)
def evaluation_request(context: dg.SensorEvaluationContext, store: StoreResource) -> Iterator[dg.RunRequest]:
    """A checkpoint without trials gets them from the stand-in, or a sheet in trials/ for a physical robot's."""
    plan = store.plan()
    for trials in (status for status in plan if status.node.kind == "trials"):
        request_trials(plan, trials)
        if trials.node.stage is Stage.STAND_IN_TRIALS and _lacks_only_layouts(trials) and not alive(plan.project):
            yield from request_assets(context.instance, _work("trials", trials), [trials])


@dg.sensor(**SENSOR)
def finished_trials(
    context: dg.SensorEvaluationContext, store: StoreResource
) -> Iterator[dg.RunRequest | dg.SkipReason]:
    """Evaluates a checkpoint's trials once they are complete, and again when a record is corrected."""
    plan, faults = store.plan(), set()
    requests: list[dg.RunRequest] = []
    for evaluation in (status for status in plan if status.node.kind == "robot_eval"):
        trials = evaluation.parents["trials"]
        if trials.faulty:
            faults.add(trials.reason)
        elif trials.node.stage is Stage.PHYSICAL_TRIALS and trials.is_due:
            requests += request_assets(context.instance, _work("import", trials), [trials, evaluation])
        elif evaluation.is_due and not alive(plan.project):
            requests += request_assets(context.instance, _work("evaluate", evaluation), [evaluation])
    yield from requests
    if not requests:
        yield dg.SkipReason(" ".join(sorted(faults)) or "No trials have newly finished.")


@dg.sensor(**SENSOR)
def report(context: dg.SensorEvaluationContext, store: StoreResource) -> Iterator[dg.RunRequest]:
    """Builds a task's report when its evaluations have changed and no run is adding to them."""
    plan = store.plan()
    for task in plan.project.study.tasks:
        status = plan.status(f"{task}/report", None)
        if status.parents and status.is_due and not alive(plan.project):
            yield from request_assets(context.instance, _work("report", status), [status])
