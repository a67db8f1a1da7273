"""Runs assets in this process, into the same history that the UI shows."""

import logging
from collections.abc import Collection

import dagster as dg

from hypersim.errors import InputError
from hypersim_assets.history import UP_TO_DATE
from jobs.selections import SKIP_WAITING, asset_key
from resources.builder import COMMAND_LINE

logger = logging.getLogger("hypersim")

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(
    definitions: dg.Definitions, keys: Collection[str], scan: str | None, instance: dg.DagsterInstance
) -> bool:
    """One run for these assets and their checks. An asset that fails stops only those that are built from it."""
    if not keys:
        return True
    assets = [*(definitions.assets or ()), *(definitions.asset_checks or ())]
    # Another step for `up_to_date` would say nothing new, since the command brings all of the history up to date.
    specs = [spec for each in definitions.asset_checks or () for spec in each.check_specs]
    states = dg.AssetSelection.checks(*(spec.key for spec in specs if spec.name == UP_TO_DATE))
    try:
        result = dg.materialize(
            assets,  # type: ignore[arg-type]
            run_config=QUIET,
            instance=instance,
            resources=definitions.resources,
            partition_key=scan,
            raise_on_error=False,
            tags={COMMAND_LINE: "true", SKIP_WAITING: "true"},
            selection=dg.AssetSelection.assets(*map(asset_key, keys)) - states,
        )
    except dg.DagsterError as error:
        raise InputError(f"Dagster cannot start a run of {', '.join(keys)}: {error}") from error
    _log_failures(result)
    return result.success


def _log_failures(result: dg.ExecuteInProcessResult) -> None:
    """Raises `KeyboardInterrupt` if the run was interrupted."""
    if result.dagster_run.status is dg.DagsterRunStatus.CANCELED:
        raise KeyboardInterrupt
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
