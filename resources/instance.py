"""A project's Dagster instance: the one history of its runs, from the command line and from the UI."""

import time
from pathlib import Path

import dagster as dg
from filelock import FileLock

from hypersim.pipeline.activity import alive
from hypersim.pipeline.project import Project
from hypersim.store.files import write_atomically

SCANS = dg.DynamicPartitionsDefinition(name="scan")
SETTINGS = """\
telemetry: {enabled: false}
nux: {enabled: false}
concurrency: {runs: {max_concurrent_runs: 1}}
retention:
  schedule: {purge_after_days: 30}
  sensor: {purge_after_days: 30}
"""
UNCAPTURED = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}
START_SECONDS = 30
"""A run that has been started takes its lock well within this."""


def instance_home(project: Project) -> Path:
    return project.internal / "dagster"


def open_instance(project: Project) -> dg.DagsterInstance:
    """Creates it on first use. Output is not captured, so that progress bars reach the terminal."""
    home = instance_home(project)
    with FileLock(home / ".lock"):
        if not (home / "dagster.yaml").exists():
            write_atomically(home / "dagster.yaml", SETTINGS)
        instance = dg.DagsterInstance.local_temp(str(home), UNCAPTURED)
        catch_up(instance, project)
    return instance


def catch_up(instance: dg.DagsterInstance, project: Project) -> None:
    """Gives each scan its partition, and marks as failed the runs whose process was killed."""
    known = set(instance.get_dynamic_partitions(str(SCANS.name)))
    if missing := [scan for scan in project.scans if scan not in known]:
        instance.add_dynamic_partitions(str(SCANS.name), missing)
    for gone in known - set(project.scans):
        instance.delete_dynamic_partition(str(SCANS.name), gone)
    unfinished = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    for record in instance.get_run_records(dg.RunsFilter(statuses=unfinished)):
        run = record.dagster_run
        if time.time() - (record.start_time or 0) > START_SECONDS and run.run_id not in alive(project):
            instance.report_run_failed(run, "Its process was killed. The next run resumes its work.")
