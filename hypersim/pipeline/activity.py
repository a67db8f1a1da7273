"""Which runs are alive. Each holds a lock, which the system releases however its process ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from hypersim.pipeline.project import Project


@contextmanager
def running(project: Project, name: str) -> Iterator[None]:
    path = project.internal / "running" / name
    try:
        with FileLock(path):
            yield
    finally:
        path.unlink(missing_ok=True)


def alive(project: Project) -> set[str]:
    """The names under which processes are `running` now."""
    names = set()
    for path in (project.internal / "running").glob("*"):
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            names.add(path.name)
    return names
