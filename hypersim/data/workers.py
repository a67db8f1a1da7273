"""The part of generating and checking a dataset that runs in workers, which need none of the table libraries."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hypersim.data.config import VideoSettings
from hypersim.data.encode import EncodedEpisode, encode_episode
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt, Episode

if TYPE_CHECKING:
    from hypersim.sim.task_setup import TaskSetup

Demonstrator = Callable[[Layout], Attempt]


@dataclass(frozen=True, eq=False)
class AttemptResult:
    """What a worker sends back for one layout."""

    attempt: Attempt
    """Without its episode."""
    episode: EncodedEpisode | None
    cpu_seconds: float


def expert(cell: "TaskSetup", adversarial: bool) -> Demonstrator:
    from hypersim.expert.demonstrate import demonstrate
    from hypersim.sim.simulation import Simulation

    simulation = Simulation(cell)
    return lambda layout: demonstrate(simulation, layout, adversarial)


class ShardWorker:
    """Demonstrates and encodes a few layouts at a time."""

    def __init__(self, make_demonstrator: Callable[[], Demonstrator], rate: int, video: VideoSettings) -> None:
        started = time.process_time()
        self._demonstrate = make_demonstrator()
        self._encode = functools.partial(encode_episode, rate=rate, settings=video)
        self._unbilled = time.process_time() - started

    def __call__(self, layouts: Sequence[Layout]) -> list[AttemptResult]:
        return [self._attempt(layout) for layout in layouts]

    def _attempt(self, layout: Layout) -> AttemptResult:
        started, self._unbilled = time.process_time() - self._unbilled, 0.0
        attempt = self._demonstrate(layout)
        episode = None if attempt.episode is None else self._encode(attempt.episode)
        record = replace(attempt, episode=None)
        return AttemptResult(record, episode, time.process_time() - started)


def replayer(cell: "TaskSetup") -> Callable[[tuple[Layout, Episode]], bool]:
    from hypersim.expert.demonstrate import replay
    from hypersim.sim.simulation import Simulation

    simulation = Simulation(cell)
    return lambda stored: replay(simulation, *stored)
