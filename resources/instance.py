"""A project's Dagster instance: the one history of its runs, from the command line and from the UI."""

import functools
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock

from hypersim.errors import InputError
from hypersim.pipeline.activity import seconds_gone
from hypersim.pipeline.project import Project
from hypersim.pipeline.versions import version_of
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
LAUNCHER = "run_launcher: {module: hypersim_assets.launcher, class: LocalRunLauncher}\n"
END_SECONDS = 30
"""A run records how it ended well within this time of releasing its lock."""
START_SECONDS = 90
"""A run that is being launched has a process well within this time."""
_UNFINISHED = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def instance_home(project: Project) -> Path:
    """The folder that `DAGSTER_HOME` names, or else the project's own, which is created on first use."""
    home = _own_home(project)
    if named := os.environ.get("DAGSTER_HOME"):
        home = Path(named).expanduser().absolute()
    if _is_own(project, home):
        _create(home)
    elif not home.is_dir():
        raise InputError(f"DAGSTER_HOME names {home}, which is not a folder.")
    return _plainly_named(home)


def open_instance(project: Project) -> dg.DagsterInstance:
    """The instance, brought up to date. Output is not captured, so that progress bars reach the terminal."""
    home = instance_home(project)
    # Two runs must not both create its databases.
    with FileLock(project.internal / "dagster.lock"):
        instance = dg.DagsterInstance.local_temp(str(home), _without_capture())
        catch_up(instance, project)
    return instance


def catch_up(instance: dg.DagsterInstance, project: Project) -> None:
    """Gives each scan its partition, and marks as failed the runs whose process was killed."""
    own = _is_own(project, Path(instance.root_directory))
    known = set(instance.get_dynamic_partitions(str(SCANS.name)))
    if missing := [scan for scan in project.scans if scan not in known]:
        instance.add_dynamic_partitions(str(SCANS.name), missing)
    # A lab's instance may hold the scans and runs of other projects too.
    for gone in known - set(project.scans) if own else ():
        instance.delete_dynamic_partition(str(SCANS.name), gone)
    launches_here = own and isinstance(instance.run_launcher, dg.DefaultRunLauncher)
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run_id = record.dagster_run.run_id
        gone_for = seconds_gone(project, run_id)
        killed_after_start = gone_for is not None and gone_for > END_SECONDS
        killed_unlocked = gone_for is None and launches_here and _has_no_process(instance, record)
        if (killed_after_start or killed_unlocked) and (run := instance.get_run_by_id(run_id)) and not run.is_finished:
            instance.report_run_failed(run, "Its process was killed. The next run resumes its work.")


def gallery(instance: dg.DagsterInstance, project: Project) -> Path | None:
    """A folder whose pictures the web server serves as it does compute logs; None for a lab's own instance."""
    return Path(instance.storage_directory(), "pictures") if _is_own(project, Path(instance.root_directory)) else None


@functools.cache
def _without_capture() -> dict[str, dict[str, str]]:
    """The setting for the manager of compute logs that captures nothing, which an ephemeral instance has."""
    with dg.DagsterInstance.ephemeral() as ephemeral:
        manager = type(ephemeral.compute_log_manager)
    return {"compute_logs": {"module": manager.__module__, "class": manager.__name__}}


def _has_no_process(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """For a run that has taken no lock, since it is still starting or builds none of HyperSim's assets."""
    if time.time() - record.update_timestamp.timestamp() < START_SECONDS:
        return False
    for entry in instance.all_logs(record.dagster_run.run_id, dg.DagsterEventType.ENGINE_EVENT):
        if entry.dagster_event and entry.dagster_event.pid and _exists(entry.dagster_event.pid):
            return False
    return True


def _exists(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _own_home(project: Project) -> Path:
    return project.internal / "dagster"


def _is_own(project: Project, home: Path) -> bool:
    return home.resolve() == _own_home(project).resolve()


def _create(home: Path) -> None:
    """Writes the settings, or adds the launcher to those that have none."""
    file = home / "dagster.yaml"
    settings = file.read_text("utf-8") if file.exists() else SETTINGS
    if "run_launcher" not in settings:
        write_atomically(file, f"{settings.rstrip()}\n{LAUNCHER}")


def _plainly_named(home: Path) -> Path:
    """Dagster reads its home as a glob and as part of a URL, so a path such as `lab [v2]` is reached by a link."""
    if not re.search(r"[\[\]*?]|%[0-9A-Fa-f]{2}", str(home)):
        return home
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    link = cache / "hypersim" / "dagster-homes" / version_of(str(home))
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(home)
    return link
