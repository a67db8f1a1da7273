"""Generating a dataset: attempts at one layout after another, until enough have succeeded.

Workers demonstrate and encode a shard of layouts at a time. Shards are used in order and kept in the scratch folder,
so the dataset is the same whatever the number of workers, and a killed run goes on from its last shard.
"""

import contextlib
import functools
import math
import pickle
import shutil
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from hypersim.data.config import DatasetSettings, Source
from hypersim.data.diagnosis import GenerationFailed
from hypersim.data.encode import EncodedEpisode
from hypersim.data.workers import AttemptResult, Demonstrator, ShardWorker, expert
from hypersim.data.writer import write_dataset
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt
from hypersim.skills.failures import ExpertFailure
from hypersim.stage import INLINE, Compute, FirstClip, Metrics, announce, scratch, track
from hypersim.store.files import flush
from hypersim.store.tables import read_table, write_table

if TYPE_CHECKING:
    from hypersim.sim.task_setup import TaskSetup

ATTEMPTS = "attempts"
SHARD = 4
_DOUBT = 1e-3

IndexedAttempt = tuple[Attempt, int | None, int | None]
"""An attempt, with the number and the length of its episode if it gave one."""


def generate_dataset(
    cell: "TaskSetup",
    layouts: Sequence[Layout],
    adversarial: bool,
    settings: DatasetSettings,
    out: Path,
    compute: Compute = INLINE,
    failure_clips: Path | None = None,
) -> Metrics:
    """The expert's demonstrations in `cell`, as a LeRobot dataset with an index of every attempt.

    If too few succeed, it raises `GenerationFailed`, after filling `failure_clips` with a clip of each kind of failure.
    """
    make_expert = functools.partial(expert, cell, adversarial)
    try:
        return collect_dataset(make_expert, layouts, cell.robot.declaration(), "sim", settings, out, compute)
    except GenerationFailed as error:
        if failure_clips is None:
            raise
        raise error.filmed(cell, layouts, adversarial, failure_clips) from None


def collect_dataset(
    make_demonstrator: Callable[[], Demonstrator],
    layouts: Sequence[Layout],
    declaration: EmbodimentSpec,
    source: Source,
    settings: DatasetSettings,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """`generate_dataset` for any demonstrator whose attempt depends on the layout alone.

    `cpu_seconds` covers the workers' set-up, every attempt in the index, and writing the files.
    """
    spool = scratch(out)
    tally = _Tally(settings, spool)
    make_worker = functools.partial(ShardWorker, make_demonstrator, declaration.rate, settings.video)
    started = time.process_time()
    with contextlib.closing(attempt_results(make_worker, layouts, settings.episodes, spool, compute)) as results:
        episodes = track(tally.successes(results), "Generating episodes", settings.episodes)
        metrics = write_dataset(out, declaration, source, episodes, settings.video)
    writing = time.process_time() - started - tally.waiting
    write_attempts(out / ATTEMPTS, tally.attempts)
    shutil.rmtree(spool)
    failures = {f"failed_{failure}": count for failure, count in tally.failures.items()}
    return {
        **metrics,
        "attempts": len(tally.attempts),
        "success_rate": tally.kept / len(tally.attempts),
        "cpu_seconds": tally.cpu_seconds + writing,
        **failures,
    }


def write_attempts(folder: Path, attempts: Sequence[IndexedAttempt]) -> None:
    """Writes the index that `read_attempts` reads."""
    numbers = dict.fromkeys(("layout", "seed", "perturbations", "episode", "frames"), pl.Int64)
    rows = [
        (attempt.layout, attempt.seed, attempt.perturbations, episode, frames, attempt.failure, attempt.detail or None)
        for attempt, episode, frames in attempts
    ]
    write_table(folder, pl.DataFrame(rows, {**numbers, "failure": pl.String, "detail": pl.String}, orient="row"))


def read_attempts(folder: Path) -> pl.DataFrame:
    """A generated dataset's index: `layout`, `seed`, `perturbations`, then how the attempt ended.

    That is `episode` and `frames` for a success, and otherwise `failure` and, in words, its `detail`.
    """
    return read_table(folder / ATTEMPTS)


class _Shards(Sequence):
    """The shards from `first` on, cut from the layouts only when asked for.

    Those near the end hold one layout each, so that the workers finish together and few spare layouts are begun.
    """

    def __init__(self, layouts: Sequence[Layout], episodes: int, first: int) -> None:
        self._layouts, singles = layouts, min(max(episodes // SHARD - 2, 0) * SHARD, len(layouts))
        self._bounds = [*range(0, singles, SHARD), *range(singles, len(layouts) + 1)][first:]

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> list[Layout]:  # type: ignore[override]
        return [self._layouts[i] for i in range(self._bounds[index], self._bounds[index + 1])]


def attempt_results(
    make_worker: Callable[[], ShardWorker], layouts: Sequence[Layout], episodes: int, spool: Path, compute: Compute
) -> Generator[AttemptResult, None, None]:
    """Each layout's result in turn. Those that an earlier call left in `spool` are not made again."""
    done = 0
    while (file := spool / f"{done}.pickle").exists():
        yield from pickle.loads(file.read_bytes())
        done += 1
    for number, shard in enumerate(compute.map(make_worker, _Shards(layouts, episodes, done)), done):
        draft = spool / "draft"
        draft.write_bytes(pickle.dumps(shard))
        flush(draft, keep_cached=False)
        draft.replace(spool / f"{number}.pickle")
        yield from shard


class _Tally:
    """Counts attempts, and stops at enough successes or at too few."""

    def __init__(self, settings: DatasetSettings, spool: Path) -> None:
        self._settings = settings
        self._spool = spool
        self.attempts: list[IndexedAttempt] = []
        self.failures: Counter[ExpertFailure | None] = Counter()
        self.kept = 0
        self.cpu_seconds = 0.0
        self.waiting = 0.0
        """This process's CPU time in fetching results, which holds the workers' own if they run in it."""

    def successes(self, results: Generator[AttemptResult, None, None]) -> Iterator[EncodedEpisode]:
        while self.kept < self._settings.episodes:
            started = time.process_time()
            result = next(results, None)
            self.waiting += time.process_time() - started
            if result is None:
                raise self._giving_up(f"the layouts ran out before {self._settings.episodes} episodes had succeeded")
            self.cpu_seconds += result.cpu_seconds
            if result.episode is not None:
                self.attempts.append((result.attempt, self.kept, len(result.episode)))
                self.kept += 1
                if self.kept == 1:
                    announce(FirstClip(next(iter(result.episode.clips.values()))))
                if self.kept == self._settings.episodes:
                    results.close()  # or the workers go on with spare layouts while the last files are written
                yield result.episode
                continue
            self.attempts.append((result.attempt, None, None))
            self.failures[result.attempt.failure] += 1
            if self._is_hopeless():
                raise self._giving_up(f"the success rate is under {self._settings.min_success_rate:.0%}")

    def _is_hopeless(self) -> bool:
        """By Chernoff's bound, whether so few successes would be a one in a thousand event at the lowest rate."""
        rate, lowest = self.kept / len(self.attempts), self._settings.min_success_rate
        divergence = sum(p * math.log(p / q) for p, q in ((rate, lowest), (1 - rate, 1 - lowest)) if p)
        return rate < lowest and len(self.attempts) * divergence > -math.log(_DOUBT)

    def _giving_up(self, reason: str) -> GenerationFailed:
        """Discards the shards, which a run with a mended task must not take up."""
        shutil.rmtree(self._spool)
        return GenerationFailed(reason, [attempt for attempt, _, _ in self.attempts])
