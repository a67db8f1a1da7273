"""Runs a command on chosen cores, and accounts for its time and memory with those of its children."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.table import Figure
from hypersim.processes import ONE_THREAD

ROOT = Path(__file__).parents[1]
POLL_SECONDS = 0.2


class CannotRun(Exception):
    """A side gave no figure. The table shows the reason in its place."""


@dataclass(frozen=True)
class Usage:
    """What a finished command cost."""

    wall: float
    cpu: float
    peak: int
    """The most resident bytes of all its processes at once."""
    child_peak: int
    """The most of any one process that it started."""
    output: str


def cpu_info() -> str:
    """Linux's description of the processors."""
    return Path("/proc/cpuinfo").read_text("utf-8")


def run(command: Sequence[str | Path], cores: int, env: Mapping[str, str] | None = None) -> Usage:
    """Runs a command on the first `cores` of those that this process may use."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < cores:
        raise CannotRun(f"needs {cores} cores")
    pinned = ["taskset", "--cpu-list", ",".join(map(str, allowed[:cores])), *command]
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}  # or every start compiles every import
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.monotonic()
        process = subprocess.Popen(pinned, cwd=ROOT, env=env, stdout=output, stderr=errors)
        watch = _MemoryWatch(process.pid)
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(status)
        finally:
            process.kill()
            watch.stop()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            lines = errors.read().decode(errors="replace").strip().splitlines()
            print(*lines[-20:], sep="\n", file=sys.stderr)
            raise CannotRun(lines[-1] if lines else f"exit status {process.returncode}")
        peak = max(watch.peak, usage.ru_maxrss * 1024)
        return Usage(wall, usage.ru_utime + usage.ru_stime, peak, watch.child_peak, output.read().decode())


def side(
    function: str,
    environment: str | None = None,
    env: Mapping[str, str] | None = None,
    /,
    cores: int = 1,
    **arguments: object,
) -> Figure:
    """Calls `module:function` of this package on so many cores: in `.venv-ENVIRONMENT`, or else in HyperSim's own."""
    python = ROOT / f".venv-{environment}/bin/python" if environment else Path(sys.executable)
    if not python.exists():
        raise CannotRun(f".venv-{environment} is not installed; run benchmarks/install")
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as result:
        call = [f"benchmarks.{function}", json.dumps(arguments, default=str), result.name]
        usage = run([python, "-m", "benchmarks.side", *call], cores, {**ONE_THREAD, **(env or {})})
        values, note, facts = json.load(result)
    return Figure(values, usage.peak, note, facts or {})


class _MemoryWatch:
    def __init__(self, pid: int) -> None:
        self.peak = self.child_peak = 0
        self._process, self._stopped = psutil.Process(pid), threading.Event()
        self._thread = threading.Thread(target=self._poll)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _poll(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            with contextlib.suppress(psutil.NoSuchProcess):
                children = [child.memory_info().rss for child in self._process.children(recursive=True)]
                self.peak = max(self.peak, self._process.memory_info().rss + sum(children))
                self.child_peak = max([self.child_peak, *children])
