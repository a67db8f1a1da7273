"""New scans: a schedule registers what was copied into the inbox, and a sensor rebuilds what depends on it."""

from collections.abc import Iterator

import dagster as dg

from hypersim.errors import HyperSimError
from hypersim.pipeline.inbox import arrivals, mark_built, receive, unbuilt
from hypersim.pipeline.selection import headline
from hypersim.pipeline.versions import version_of
from jobs.requests import request, request_assets
from jobs.sensors import SENSOR
from resources.instance import catch_up
from resources.store import StoreResource


class ArrivalConfig(dg.Config):
    name: str
    """The capture's file or folder in the inbox."""


@dg.op
def register(context: dg.OpExecutionContext, config: ArrivalConfig, store: StoreResource) -> None:
    try:
        scan = receive(store.plan().project, config.name)
    except HyperSimError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    context.log.info(f"The scan {scan!r} is registered.")


@dg.job(executor_def=dg.in_process_executor)
def register_scan() -> None:
    """Validates a capture in the inbox and copies it into the project's inputs."""
    register()


@dg.schedule(job=register_scan, cron_schedule="* * * * *", default_status=dg.DefaultScheduleStatus.RUNNING)
def inbox(context: dg.ScheduleEvaluationContext, store: StoreResource) -> Iterator[dg.RunRequest]:
    """Each minute, registers every capture that has finished arriving, in a run of its own."""
    for arrival in arrivals(store.plan().project):
        config = dg.RunConfig({"register": ArrivalConfig(name=arrival.path.name)})
        yield from request(
            context.instance, f"register/{version_of(arrival.path.name, arrival.signature)}", run_config=config
        )


@dg.sensor(**SENSOR)
def new_scan(context: dg.SensorEvaluationContext, store: StoreResource) -> Iterator[dg.RunRequest]:
    """For a scan from the inbox, builds the headline cells that depend on it and all that its last version had."""
    plan = store.plan()
    catch_up(context.instance, plan.project)
    chosen = headline(plan.graph, plan.project.study)
    for scan, checksum in unbuilt(plan.project).items():
        dependents = [plan.status(key, scan) for key, node in plan.graph.items() if node.by_scan]
        wanted = [status for status in dependents if status.state == "stale" or status.node.key in chosen]
        wanted.append(plan.status("scan/mesh", scan))
        work = [status for status in plan.work(wanted) if status.state != "fresh"]
        # A run has one partition. Whatever it lacks of other scans is built along the way.
        own = [status for status in work if status.scan in (None, scan)]
        name = f"rebuild/{plan.status('scan/mesh', scan).version}/{checksum[:8]}"
        yield from request_assets(context.instance, name, own)
        if not work:
            mark_built(plan.project, scan)
