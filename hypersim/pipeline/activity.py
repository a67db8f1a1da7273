"""Which runs are alive. Each holds a lock on a file, which the system releases however its process ends."""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hypersim.pipeline.project import Project

KEPT_SECONDS = 24 * 3600
"""How long the file of a run that has ended is kept."""


@contextmanager
def running(project: Project, name: str) -> Iterator[None]:
    """Marks this process as alive under a name. The file stays afterwards, and its time says when the run ended."""
    path = _folder(project) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        print(socket.gethostname(), end="", file=file, flush=True)
        _forget_old(project)
        try:
            yield
        finally:
            with suppress(OSError):
                path.touch()


def alive(project: Project) -> set[str]:
    """The names under which processes are `running` now."""
    return {path.name for path in _folder(project).glob("*") if _is_locked(path)}


def seconds_gone(project: Project, name: str) -> float | None:
    """How long ago a run was last seen: 0 while it is alive, and None if it never said that it was `running`.

    A run on another machine counts as alive, since its lock may not be visible here.
    """
    path = _folder(project) / name
    try:
        if _is_locked(path) or path.read_text("utf-8") not in ("", socket.gethostname()):
            return 0
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return None


def _folder(project: Project) -> Path:
    return project.internal / "running"


def _is_locked(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _forget_old(project: Project) -> None:
    for path in _folder(project).iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_SECONDS and not _is_locked(path):
                path.unlink()
