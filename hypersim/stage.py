"""What every stage of the pipeline shares.

A stage is a function that fills a folder, `out`, and returns its metrics. `out` may hold the leavings of a killed
call with the same arguments. A stage that can resume keeps its unfinished work under `scratch(out)`, which is
never published.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

Metrics = dict[str, float | int | str | None]
SCRATCH = ".scratch"
PROGRESS_SECONDS = 0.5
"""Between two reports of a loop's progress."""


def scratch(out: Path) -> Path:
    """The folder for a stage's unfinished work."""
    folder = out / SCRATCH
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@dataclass(frozen=True)
class Progress:
    """How far one loop of a stage has come."""

    description: str
    done: int
    total: int | None


@dataclass(frozen=True)
class FirstClip:
    """A first look at what a stage is making."""

    mp4: bytes


observer: ContextVar[Callable[[Progress | FirstClip], None] | None] = ContextVar("observer", default=None)
"""Set by whoever runs a stage, to be told how it is going."""


def announce(event: Progress | FirstClip) -> None:
    """Tells the stage's observer, if it has one."""
    if tell := observer.get():
        tell(event)


def track(items: Iterable[T], description: str, total: int | None = None, done: int = 0) -> Iterable[T]:
    """Reports a loop's progress to the stage's observer, or else shows it on standard error.

    Args:
        items: What is left to do.
        description: What the loop does, such as `Training`.
        total: The size of the whole loop; by default that of `items`.
        done: How much of it an earlier call did.
    """
    if observer.get() is None:
        return progress_bar(description, total, done, items)
    if total is None and isinstance(items, Sized):
        total = len(items)
    return _announcing(items, description, total, done)


def progress_bar(description: str, total: int | None, done: int, items: Iterable[T] | None = None) -> tqdm:
    """A bar with the time left, which appears once the work has taken two seconds."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(items, description, total, leave=False, delay=2, mininterval=interval, maxinterval=60, initial=done)


def _announcing(items: Iterable[T], description: str, total: int | None, done: int) -> Iterator[T]:
    announce(Progress(description, done, total))
    last = time.monotonic()
    for item in items:
        yield item
        done += 1
        if time.monotonic() - last > PROGRESS_SECONDS:
            announce(Progress(description, done, total))
            last = time.monotonic()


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
