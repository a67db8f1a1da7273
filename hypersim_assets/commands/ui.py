"""`ui`: Dagster's web server and daemon, and MLflow's server."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout

from hypersim.errors import HyperSimError
from hypersim.pipeline.activity import alive
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.store.files import write_atomically
from hypersim.study.sections import LOOPBACK
from hypersim_assets.history import History
from hypersim_assets.reloading import LOCATION, Reloader
from resources.instance import instance_home, open_instance
from resources.mlflow_store import QUIET, MlflowStore
from resources.tracking import Tracker

WORKSPACE = json.dumps(
    {"load_from": [{"python_module": {"module_name": "hypersim_assets.definitions", "location_name": LOCATION}}]}
)
START_SECONDS = 300
STOP_SECONDS = 8


def ui(root: Path) -> None:
    project = Project(root)
    runtime = project.study.runtime
    ports = {"dagster_port": runtime.dagster_port}
    if not runtime.mlflow_server:
        ports["mlflow_port"] = runtime.mlflow_port
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(FileLock(project.internal / "ui.lock", blocking=False))
        except Timeout:
            raise HyperSimError(f"This project's UI is running already, at {runtime.dagster_url}") from None
        for setting, port in ports.items():
            if _listening(port):
                raise HyperSimError(f"Port {port} is in use. Choose another with the study's `runtime.{setting}`.")
        signal.signal(signal.SIGHUP, signal.default_int_handler)
        print("Starting...", flush=True)
        reloader, tracker = Reloader(project), _prepare_databases(project)
        commands = _commands(project)
        if tracker.failed or runtime.mlflow_server:
            del commands["mlflow"]
            ports.pop("mlflow_port", None)
        services = stack.enter_context(_running(project, commands))
        deadline = time.monotonic() + START_SECONDS
        while not all(map(_listening, ports.values())):
            _watch(project, services)
            if time.monotonic() > deadline:
                raise HyperSimError(f"The servers did not start. Their logs are in {project.internal / 'logs'}")
        print(f"Dagster: http://{LOOPBACK}:{runtime.dagster_port}", *_mlflow_lines(project, tracker), sep="\n")
        print(f"Watching {project.inbox} and {project.root / 'trials'}. Ctrl-C stops everything.", flush=True)
        while True:
            _watch(project, services)
            reloader.poll()


def _prepare_databases(project: Project) -> Tracker:
    """Creates both databases, so that the services do not race to, and brings them up to date with the store."""
    tracker = Tracker(project)
    tracker.connect()
    tracker.relink()
    with open_instance(project) as instance:
        if not alive(project):
            History(instance, Plan(project), tracker).sync()
    return tracker


def _mlflow_lines(project: Project, tracker: Tracker) -> Iterator[str]:
    """MLflow's address, and for each task that of its checkpoints, ranked by their success."""
    if tracker.failed:
        yield "MLflow is left out. If mlflow/mlflow.db is at fault, move it away: a new one is filled from the store."
        return
    yield f"MLflow:  {project.study.runtime.mlflow_url}"
    venues = [*(f"sim/{scan}" for scan in project.scans), "stand-in" if project.stand_in else "physical"]
    prefix = "dev/" if project.study.evaluation.split == "dev" else ""
    metrics = [f"{prefix}{venue}/sr3" for venue in venues]
    for task in project.study.tasks:
        if url := tracker.ranking_url(task, metrics):
            yield f"The checkpoints of {task}, best first: {url}"


def _commands(project: Project) -> dict[str, list[str]]:
    """Each service's command line. They run in the project's `.hypersim`."""
    runtime, tracking = project.study.runtime, MlflowStore(project.root)
    write_atomically(project.internal / "workspace.yaml", WORKSPACE)
    return {
        "webserver": [
            *(sys.executable, "-m", "dagster_webserver"),
            "--workspace=workspace.yaml",
            f"--host={LOOPBACK}",
            f"--port={runtime.dagster_port}",
        ],
        "daemon": [_script("dagster-daemon"), "run", "--workspace=workspace.yaml"],
        "mlflow": [
            *(sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts", "--workers=1"),
            f"--backend-store-uri={tracking.uri}",
            *(f"--default-artifact-root={tracking.artifacts}", f"--host={LOOPBACK}", f"--port={runtime.mlflow_port}"),
        ],
    }


@contextmanager
def _running(project: Project, commands: dict[str, list[str]]) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    """Starts each service in a process group of its own, through which it ends with all that it started."""
    logs = project.internal / "logs"
    logs.mkdir(exist_ok=True)
    home = {"HYPERSIM_PROJECT": str(project.root), "DAGSTER_HOME": str(instance_home(project))}
    environment = os.environ | QUIET | home | {"DAGSTER_DISABLE_TELEMETRY": "1"}
    services = {}
    try:
        for name, command in commands.items():
            with (logs / f"{name}.log").open("wb") as log:
                services[name] = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=project.internal,
                    env=environment,
                    start_new_session=True,
                )
        with _guarded(list(services.values())):
            yield services
    finally:
        _stop(list(services.values()))


@contextmanager
def _guarded(services: list[subprocess.Popen[bytes]]) -> Iterator[None]:
    """If this process is killed outright, a shell sees its input close and stops the services."""
    command = ["sh", "-c", 'read _; kill -s TERM -- "$@"', "sh", *(f"-{service.pid}" for service in services)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def _stop(services: list[subprocess.Popen[bytes]]) -> None:
    def send(number: int) -> None:
        for service in services:
            with suppress(ProcessLookupError):
                os.killpg(service.pid, number)

    try:
        send(signal.SIGTERM)
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and any(service.poll() is None for service in services):
            time.sleep(0.1)
    finally:
        send(signal.SIGKILL)
        for service in services:
            service.wait()


def _watch(project: Project, services: dict[str, subprocess.Popen[bytes]]) -> None:
    time.sleep(0.5)
    for name, service in services.items():
        if service.poll() is not None:
            raise HyperSimError(f"The {name} service stopped. Its log is {project.internal / 'logs' / name}.log")


def _script(name: str) -> str:
    """The path of a command that Dagster installed, whether or not this environment is activated."""
    files = metadata.files("dagster") or []
    return next((str(file.locate()) for file in files if file.name == name), name)


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
