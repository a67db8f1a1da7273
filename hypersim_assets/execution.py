"""Runs assets in this process, into the same history that the UI shows."""

import logging

import dagster as dg

from hypersim.pipeline.plan import Plan, Status
from hypersim_assets.factory import define_assets, define_resources

logger = logging.getLogger("hypersim")

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(plan: Plan, statuses: list[Status], instance: dg.DagsterInstance, workers: int | None) -> bool:
    """One run for assets of one scan. An asset that fails stops only those that are built from it."""
    if not statuses:
        return True
    result = dg.materialize(
        define_assets(plan, [status.node.key for status in statuses]),
        run_config=QUIET,
        instance=instance,
        resources=define_resources(plan.project, workers),
        partition_key=next((status.scan for status in statuses if status.scan), None),
        raise_on_error=False,
    )
    errors = [(event.step_key, event.event_specific_data) for event in result.all_events if event.is_failure]
    for step, data in errors:
        if (error := getattr(data, "error", None)) is None:
            continue
        if error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
            raise KeyboardInterrupt
        if step:
            failure = getattr(data, "user_failure_data", None)
            text = failure.description if failure else (error.cause or error).to_string()
            logger.error("error: %s: %s", step.replace("__", "/"), text)
        elif len(errors) == 1:
            logger.error("error: %s", error.to_string())
    return result.success
