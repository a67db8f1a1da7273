"""Asks for a run until it succeeds, a bounded number of times.

Dagster remembers a sensor's run keys for ever, also after a failure, and a schedule's only within one tick. So a run
carries the name of its work in a tag, and what to ask for is decided from the runs that have that tag.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from hypersim.pipeline.plan import Status
from jobs.selections import SKIP_WAITING, asset_key

WORK = "hypersim/work"
ATTEMPTS = 3


def request(instance: dg.DagsterInstance, work: str, **arguments: Any) -> Iterator[dg.RunRequest]:
    """Nothing while such a run is under way, after it was cancelled, or after `ATTEMPTS` of them."""
    runs = instance.get_runs(dg.RunsFilter(tags={WORK: work}))
    settled = (dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS)
    if len(runs) < ATTEMPTS and all(run.status in settled for run in runs):
        yield dg.RunRequest(f"{work}/{len(runs) + 1}", tags={WORK: work, SKIP_WAITING: "true"}, **arguments)


def request_assets(instance: dg.DagsterInstance, work: str, statuses: Sequence[Status]) -> Iterator[dg.RunRequest]:
    """One run for assets of one scan."""
    if statuses:
        keys = [asset_key(status.node.key) for status in statuses]
        scan = next((status.scan for status in statuses if status.scan), None)
        yield from request(instance, work, asset_selection=keys, partition_key=scan)
