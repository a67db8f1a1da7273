"""The library's `Builder`, as a Dagster resource that serves all the steps of a run.

Dagster's multiprocess executor would import Dagster and torch, and start workers, for every step. So the steps run in
one process, and each waits for its asset while the builder works on all of the run's assets side by side.
"""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dagster as dg

from hypersim.errors import HyperSimError
from hypersim.pipeline.builder import Builder
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.preflight import prepare
from hypersim.pipeline.progress import Curves, Reporter
from hypersim.store.manifest import Artifact
from hypersim.store.store import Recipe
from resources.ray_cluster import RayCluster
from resources.tracking import Tracker

COMMAND_LINE = "hypersim/command_line"
"""The tag of a run that `hypersim run` started."""
CANCEL_POLL_SECONDS = 2


def builder_resource(workers: int | None = None) -> dg.ResourceDefinition:
    """The resource `builder`. `workers` takes the place of the study's `runtime.workers`."""

    @dg.resource(required_resource_keys={"store", "tracking"}, description="Builds a run's assets side by side.")
    @contextmanager
    def builder(context: dg.InitResourceContext) -> Iterator[Builder]:
        assert context.run and context.instance, "the builder serves runs only"
        plan: Plan = context.resources.store.plan()
        runtime = plan.project.study.runtime
        count = runtime.workers if workers is None else workers
        with ExitStack() as stack:
            try:
                wanted = _wanted(plan, context.instance, context.run)
                if COMMAND_LINE in context.run.tags:
                    stack.enter_context(_interrupted_when_cancelled(context.instance, context.run.run_id))
                else:
                    plan = prepare(plan, wanted, count)
            except HyperSimError as error:
                raise dg.Failure(str(error), allow_retries=False) from None
            cluster = stack.enter_context(RayCluster(runtime.ray, count)) if runtime.ray else None
            found = stack.enter_context(Builder(plan, count, cluster, _RunReporter(context)))
            found.add(wanted)
            yield found

    return builder


def selected_keys(instance: dg.DagsterInstance, run_id: str) -> list[str]:
    """The keys of the assets that a run is to materialise."""
    planned = instance.all_logs(run_id, dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
    keys = (entry.dagster_event.asset_key for entry in planned if entry.dagster_event)
    return [key.to_user_string() for key in keys if key]


def outdated_behind(plan: Plan, report: Status) -> list[Status]:
    """The stale assets of a report's task, which materialising the report by hand builds first."""
    tasks = ("scan", report.node.task)
    return [status for status in plan if status.node.task in tasks and status.state == "stale" and status is not report]


def _wanted(plan: Plan, instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[Status]:
    nodes = [plan.graph[key] for key in selected_keys(instance, run.run_id) if key in plan.graph]
    wanted = [plan.find(node.key, run.tags.get("dagster/partition") if node.by_scan else None) for node in nodes]
    if COMMAND_LINE not in run.tags and "dagster/sensor_name" not in run.tags:
        for report in [status for status in wanted if status.node.stage is Stage.REPORT]:
            wanted = outdated_behind(plan, report) + wanted
    return wanted


@contextmanager
def _interrupted_when_cancelled(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """No launcher knows the process of a command-line run, so that process watches for *Terminate* itself."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(CANCEL_POLL_SECONDS):
            run = instance.get_run_by_id(run_id)
            if run and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class _RunReporter(Reporter):
    """Also writes to the run's log in Dagster, and the trainings' curves to MLflow."""

    def __init__(self, context: dg.InitResourceContext) -> None:
        super().__init__()
        assert context.log and context.run
        self._log = context.log
        self._run_id = context.run.run_id
        self._tracker: Tracker = context.resources.tracking
        self._recipes: dict[str, Recipe] = {}

    def started(self, status: Status, recipe: Recipe) -> None:
        super().started(status, recipe)
        self._recipes[status.label] = recipe

    def trained(self, status: Status, curves: Curves) -> None:
        self._tracker.log_curves(self._recipes[status.label], curves, self._run_id)

    def finished(self, status: Status, artifact: Artifact, built: bool, seconds: float) -> None:
        super().finished(status, artifact, built, seconds)
        self._tracker.end_training(self._recipes[status.label], "FINISHED")

    def stopped(self, status: Status, error: Exception | None) -> None:
        super().stopped(status, error)
        self._tracker.end_training(self._recipes[status.label], "FAILED" if error else "KILLED")

    def say(self, text: str, level: int = logging.INFO) -> None:
        super().say(text, level)
        self._log.log(level, text.strip())

    def note(self, text: str) -> None:
        super().note(text)
        self._log.info(text.strip())
