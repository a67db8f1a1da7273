"""What is done before any asset of a run is built, so that a run which cannot succeed does not start."""

import logging
import shutil
from collections.abc import Iterable

from hypersim.errors import HyperSimError
from hypersim.pipeline.estimates import disk_needed
from hypersim.pipeline.extras import require_extras
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.sharing import open_remote, pull_wanted
from hypersim.processes import default_workers
from hypersim.store.sizes import format_bytes

logger = logging.getLogger("hypersim")


def prepare(plan: Plan, wanted: list[Status], workers: int | None = None) -> Plan:
    """Pulls what the study's remote has of the wanted assets, and returns a new plan.

    Raises `HyperSimError` if the rest needs an extra that is not installed, or more disk than is free.
    """
    if plan.project.study.runtime.remote and unbuilt(plan, wanted):
        try:
            for artifact in pull_wanted(plan, open_remote(plan.project), wanted):
                logger.info("Pulled %s", artifact.manifest.label)
        except HyperSimError as error:
            logger.warning("Nothing more is pulled from the remote, and the rest is built here. %s", error)
        plan = plan.again()
    require_feasible(plan, unbuilt(plan, wanted), workers)
    return plan


def unbuilt(plan: Plan, wanted: Iterable[Status]) -> list[Status]:
    """The assets that must be built for the wanted ones to be fresh, each after its inputs."""
    work = plan.work(plan.status(status.node.key, status.scan) for status in wanted)
    return [status for status in work if status.state != "fresh"]


def require_feasible(plan: Plan, work: list[Status], workers: int | None) -> None:
    """Raises `HyperSimError` if these assets cannot be built on this machine."""
    require_extras(plan.project.study, work)
    needed, free = disk_budget(plan, work, workers)
    if needed > free and plan.project.study.runtime.check_disk:
        raise HyperSimError(
            f"This run needs about {format_bytes(needed)} of disk, and {format_bytes(free)} is free under "
            f"{plan.project.store.root}. Nothing was started. Free some space, as with `hypersim gc`, or ask for less; "
            "`hypersim run --dry-run` shows each asset's size. To try regardless, set `runtime.check_disk: false`."
        )


def disk_budget(plan: Plan, work: list[Status], workers: int | None) -> tuple[float, int]:
    """The bytes that building these assets is estimated to need, and those that are free for the store."""
    store = plan.project.store.root
    free = shutil.disk_usage(store if store.exists() else plan.project.root).free
    return disk_needed(plan, work, cores_used(workers)), free


def cores_used(workers: int | None) -> int:
    """How many cores a run with this setting of `workers` keeps busy."""
    return default_workers() if workers is None else max(1, workers)
