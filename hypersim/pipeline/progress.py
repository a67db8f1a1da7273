"""What a user is told while assets are built."""

import logging
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from hypersim.pipeline.plan import Status
from hypersim.stage import Progress, progress_bar
from hypersim.store.manifest import Artifact
from hypersim.store.store import Recipe

logger = logging.getLogger("hypersim")

NOTE_SECONDS = 20
"""Between two lines on an asset's progress."""


@dataclass(frozen=True)
class Curves:
    """The values of a training's curves at one step."""

    step: int
    values: dict[str, float]


class Reporter:
    """Logs each asset's start and end, with a progress bar between them. A `Builder` calls it from one thread."""

    def __init__(self) -> None:
        self._bars: dict[str, tqdm] = {}
        self._last_noted: dict[str, float] = {}

    def started(self, status: Status, recipe: Recipe) -> None:
        self._last_noted[status.label] = time.monotonic()
        self.say(f"Building {status.label}")
        if status.damage:
            self.say(f"  It was damaged. {status.damage}", logging.WARNING)

    def progressed(self, status: Status, progress: Progress) -> None:
        description = f"{status.label}: {progress.description}"
        if time.monotonic() - self._last_noted[status.label] > NOTE_SECONDS:
            self._last_noted[status.label] = time.monotonic()
            self.note(f"  {description}, {progress.done}{f' of {progress.total}' if progress.total else ''}")
        if not sys.stderr.isatty():
            return
        bar = self._bars.get(status.label)
        if bar is None or bar.desc != description or progress.done < bar.n:
            self._close_bar(status)
            self._bars[status.label] = progress_bar(description, progress.total, progress.done)
        else:
            bar.update(progress.done - bar.n)

    def trained(self, status: Status, curves: Curves) -> None:
        """A training has logged a step."""

    def filmed(self, status: Status, clip: Path) -> None:
        self.say(f"  First clip of {status.label}: {clip}")

    def finished(self, status: Status, artifact: Artifact, built: bool, seconds: float) -> None:
        self._close_bar(status)
        self.say(f"  {status.label} {'done' if built else 'built by another run'} in {seconds:.1f} s")

    def stopped(self, status: Status, error: Exception | None) -> None:
        """An asset that had started has failed with `error`, or was interrupted."""
        self._close_bar(status)

    def say(self, text: str, level: int = logging.INFO) -> None:
        """Logs a line above the progress bars."""
        with tqdm.external_write_mode(sys.stderr) if sys.stderr.isatty() else nullcontext():
            logger.log(level, "%s", text)

    def note(self, text: str) -> None:
        """Logs a line of progress, unless a bar shows it."""
        if not sys.stderr.isatty():
            logger.info("%s", text)

    def _close_bar(self, status: Status) -> None:
        if status.label in self._bars:
            self._bars.pop(status.label).close()
