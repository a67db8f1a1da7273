"""What every stage of the pipeline shares.

A stage is a function that fills a folder, `out`, and returns its metrics. `out` may hold the leavings of a killed
call with the same arguments. A stage that can resume keeps its unfinished work under `scratch(out)`, which is
never published.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

Metrics = dict[str, float | int | str | None]
SCRATCH = ".scratch"


def scratch(out: Path) -> Path:
    """The folder for a stage's unfinished work."""
    folder = out / SCRATCH
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def track(items: Iterable[T], description: str, total: int | None = None, done: int = 0) -> Iterable[T]:
    """Shows progress and time left on standard error, once the work has taken two seconds."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(items, description, total, leave=False, delay=2, mininterval=interval, maxinterval=60, initial=done)


class Compute(Protocol):
    """Where independent pieces of work run: here, in local processes or on a cluster."""

    def map(self, make_worker: Callable[[], Callable[[T], R]], items: Sequence[T]) -> Iterator[R]:
        """Yields `worker(item)` for each item in order, calling `make_worker` once in each process.

        `make_worker`, the items and the results are pickled, and workers may see none of the caller's files.
        """
        ...


class Inline:
    """Runs the work in the calling process."""

    def map(self, make_worker: Callable[[], Callable[[T], R]], items: Sequence[T]) -> Iterator[R]:
        if items:
            yield from map(make_worker(), items)


INLINE = Inline()
