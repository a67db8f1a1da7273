"""A dataset of corrections: a checkpoint is rolled on fresh layouts, and the expert takes over here and there."""

import contextlib
import functools
import itertools
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hypersim.data.config import VideoSettings
from hypersim.data.encode import EncodedEpisode
from hypersim.data.generate import ATTEMPTS, IndexedAttempt, attempt_results, write_attempts
from hypersim.data.workers import AttemptResult, ShardWorker
from hypersim.data.writer import write_dataset
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.expert.config import CorrectionSettings
from hypersim.expert.corrections import correct
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.stage import INLINE, Compute, Metrics, scratch, track

UNAIDED = "the policy succeeded unaided"


def collect_corrections(
    cell: TaskSetup,
    layouts: Sequence[Layout],
    policy: PolicyRef,
    settings: CorrectionSettings,
    attempt_seconds: float,
    video: VideoSettings,
    out: Path,
    compute: Compute = INLINE,
) -> Metrics:
    """Rolls the policy once on each layout, and writes the expert's corrections as a LeRobot dataset.

    If there are none, `out` holds only the index of attempts. A killed call resumes.
    """
    declaration = cell.robot.declaration()
    policy.require(declaration)
    make_corrector = functools.partial(_Corrector, cell, policy, settings, attempt_seconds)
    make_worker = functools.partial(ShardWorker, make_corrector, declaration.rate, video)
    attempts: list[IndexedAttempt] = []
    metrics: Metrics = {"episodes": 0, "frames": 0}
    with contextlib.closing(attempt_results(make_worker, layouts, len(layouts), scratch(out), compute)) as results:
        episodes = _episodes(track(results, "Rolling the policy", len(layouts)), attempts)
        if (first := next(episodes, None)) is not None:
            metrics = write_dataset(out, declaration, "sim", itertools.chain([first], episodes), video)
    write_attempts(out / ATTEMPTS, attempts)
    shutil.rmtree(scratch(out))
    unaided = sum(attempt.detail == UNAIDED for attempt, _, _ in attempts)
    return metrics | {"rollouts": len(attempts), "unaided": unaided, "weights": policy.weights}


def _episodes(results: Iterable[AttemptResult], attempts: list[IndexedAttempt]) -> Iterator[EncodedEpisode]:
    """The results' episodes. Every attempt is added to `attempts`."""
    numbers = itertools.count()
    for result in results:
        if result.episode is None:
            attempts.append((result.attempt, None, None))
        else:
            attempts.append((result.attempt, next(numbers), len(result.episode)))
            yield result.episode


class _Corrector:
    """A demonstrator whose attempt's `detail` says how the policy did."""

    def __init__(self, cell: TaskSetup, policy: PolicyRef, settings: CorrectionSettings, attempt_seconds: float):
        self._simulation = Simulation(cell)
        self._policy = policy.load()
        self._settings = settings
        self._attempt_seconds = attempt_seconds

    def __call__(self, layout: Layout) -> Attempt:
        policy = self._policy
        policy.reset()
        action_type = policy.declaration.action
        correction = correct(self._simulation, layout, policy, action_type, self._attempt_seconds, self._settings)
        detail = UNAIDED if correction.succeeded else "the policy failed"
        return Attempt(layout.index, layout.seed, 0, correction.episode, detail=detail)
