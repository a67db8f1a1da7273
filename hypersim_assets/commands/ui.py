"""`ui`: Dagster's web server and daemon, and MLflow's server."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hypersim.errors import HyperSimError
from hypersim.pipeline.project import Project
from hypersim.store.files import write_atomically
from hypersim.study.sections import LOOPBACK
from resources.instance import instance_home, open_instance
from resources.mlflow_store import QUIET, MlflowStore

WORKSPACE = "load_from: [{python_module: {module_name: hypersim_assets.definitions, location_name: hypersim}}]\n"
START_SECONDS = 300
STOP_SECONDS = 8


def ui(root: Path) -> None:
    project = Project(root)
    runtime = project.study.runtime
    ports = {"dagster_port": runtime.dagster_port, "mlflow_port": runtime.mlflow_port}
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
        services = stack.enter_context(_running(project, _commands(project)))
        deadline = time.monotonic() + START_SECONDS
        while not all(map(_listening, ports.values())):
            _watch(project, services)
            if time.monotonic() > deadline:
                raise HyperSimError(f"The servers did not start. Their logs are in {project.internal / 'logs'}")
        print(f"Dagster: {runtime.dagster_url}\nMLflow:  {runtime.mlflow_url}", flush=True)
        print(f"Watching {project.inbox} and {project.root / 'trials'}. Ctrl-C stops everything.", flush=True)
        while True:
            _watch(project, services)


def _commands(project: Project) -> dict[str, list[str]]:
    """Each service's module and arguments. The databases are created first, so that the services do not race to."""
    runtime, tracking, workspace = project.study.runtime, MlflowStore(project.root), project.internal / "workspace.yaml"
    open_instance(project).dispose()
    tracking.client()
    write_atomically(workspace, WORKSPACE)
    return {
        "webserver": [
            "dagster_webserver",
            f"--workspace={workspace}",
            f"--host={LOOPBACK}",
            f"--port={runtime.dagster_port}",
        ],
        "daemon": ["dagster._daemon", "run", f"--workspace={workspace}"],
        "mlflow": [
            *("mlflow", "server", f"--backend-store-uri={tracking.uri}", "--no-serve-artifacts", "--workers=1"),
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
                    [sys.executable, "-m", *command],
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


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
