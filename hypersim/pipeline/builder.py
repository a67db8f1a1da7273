"""Builds many assets, with the independent ones side by side.

Fits and trainings run in other processes. Meanwhile the calling thread runs the stages that cut their work into pieces
for the same workers, so the cores stay busy and are not oversubscribed. All decisions, and all calls of the reporter,
are made in the calling thread.
"""

import functools
import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hypersim.errors import HyperSimError
from hypersim.pipeline.activity import running
from hypersim.pipeline.build import explaining_full_disk
from hypersim.pipeline.cluster import Cluster, run_stage_on
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.estimates import estimate
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.progress import Curves, Reporter
from hypersim.pipeline.workers import Host, LogLine, Send, host_of, run_stage, run_stage_in
from hypersim.processes import Processes, usable_cores, usable_memory
from hypersim.stage import INLINE, FirstClip, Metrics, Progress, R, T
from hypersim.store.files import write_atomically
from hypersim.store.manifest import Artifact, DamagedError

TRAINING_BYTES = 3 * 2**29
"""The memory that is set aside for each of the trainings that run at once."""
Built = tuple[Artifact, bool]


@dataclass(eq=False)
class _Job:
    status: Status
    host: Host
    seconds: float
    """Its estimated processor time."""
    urgency: float = 0.0
    """The estimated time from its start to the end of all that waits for it."""
    started: float | None = None


class Builder:
    """Builds assets and whatever they lack upstream. Use it in a `with` block.

    It is also a `Compute`, for other work that should share its workers.

    Args:
        plan: The project's plan.
        workers: How many processes work at once; by default one for each core. With 0, all is done in this one.
        cluster: Where fits, episodes, trainings and trials run, in place of the local processes.
        reporter: Is told how the work is going.
    """

    def __init__(
        self, plan: Plan, workers: int | None = None, cluster: Cluster | None = None, reporter: Reporter | None = None
    ) -> None:
        self._plan = plan
        self._cluster = cluster
        self._reporter = reporter or Reporter()
        self._inline = workers == 0
        # On a cluster, `workers` counts the pieces under way there.
        self._pool = Processes(None if cluster else workers)
        self._threads = min(self._pool.size, usable_cores())
        self._threaded: Processes | None = None
        self._most_trainings = max(1, usable_memory() // TRAINING_BYTES)
        self._jobs: dict[str, _Job] = {}
        """The unfinished ones, by label."""
        self._results: dict[str, Built | Exception] = {}
        self._retried: set[str] = set()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._busy_callers = 0
        self._exits = ExitStack()

    def add(self, wanted: Iterable[Status]) -> None:
        """Queues these assets and what they lack upstream. They are worked on while any `build` waits."""
        plan = self._plan.again()
        for status in plan.work(plan.status(each.node.key, each.scan) for each in wanted):
            known = status.label in self._jobs or self._has_failed(status)
            # A report that is fresh now may not be once the other assets are built.
            if not known and (status.state != "fresh" or (status.node.stage is Stage.REPORT and self._jobs)):
                host = host_of(status, plan.project.study.runtime.device, self._cluster is not None)
                if self._inline and host is not Host.CLUSTER:
                    host = Host.CALLER
                self._jobs[status.label] = _Job(status, host, estimate(plan, status).core_seconds)
        for job in reversed(self._jobs.values()):
            job.urgency = max(job.urgency, job.seconds)
            for blocker in self._blockers(job):
                blocker.urgency = max(blocker.urgency, blocker.seconds + job.urgency)

    def build(self, status: Status) -> tuple[Status, bool]:
        """Waits for an asset. Returns its new state, `fresh` or `waiting`, and whether this builder built it.

        Raises the error of its stage, or of one upstream.
        """
        label = status.label
        if status.state == "waiting":
            # Physical trials wait until their checkpoint is built, and may turn out to have records then.
            for parent in status.parents.values():
                self.build(parent)
        if label not in self._jobs:
            self.add([status])
        self._wait_for(label)
        result = self._results.get(label)
        if isinstance(result, Exception):
            raise result
        return self._plan.again().status(status.node.key, status.scan), result is not None and result[1]

    def map(self, make_worker: Callable[[], Callable[[T], R]], items: Sequence[T]) -> Iterator[R]:
        with self._keeping_a_worker():
            while not self._has_free_worker():
                self._events.get()()
                self._advance()
            if self._inline and self._cluster is None:
                results = INLINE.map(make_worker, items)
            else:
                results = (self._cluster or self._pool).map(make_worker, items, while_waiting=self._advance)
            for result in results:
                self._advance()
                yield result

    def __enter__(self) -> Self:
        self._exits.enter_context(running(self._plan.project, f"builder-{uuid.uuid4().hex}"))
        return self

    def __exit__(self, *_: object) -> None:
        """Ends all work at once. What a stage had saved stays in its draft."""
        self._pool.close()
        self._close_threaded()
        for job in self._jobs.values():
            if job.started is not None:
                self._reporter.stopped(job.status, None)
        self._exits.close()

    def _wait_for(self, label: str) -> None:
        while label in self._jobs:
            self._advance()
            job = self._next(Host.CALLER) if self._has_free_worker() else None
            if job:
                self._run_here(job)
            elif label in self._jobs:
                self._events.get()()
        # The workers go on while the caller records and checks this asset.
        self._advance()

    def _advance(self) -> None:
        """Takes in the news from other processes, and starts what can start there."""
        with suppress(queue.Empty):
            while True:
                self._events.get_nowait()()
        while not self._running(Host.THREADED) and (job := self._next(Host.THREADED)):
            self._threaded = self._threaded or Processes(1, self._threads)
            self._run_elsewhere(job, functools.partial(run_stage_in, self._threaded))
        while (job := self._next(Host.WORKER)) and self._running(Host.WORKER) < self._room_beside(job):
            self._run_elsewhere(job, functools.partial(run_stage_in, self._pool))
        while self._cluster and (job := self._next(Host.CLUSTER)):
            if self._running(Host.CLUSTER) >= self._cluster.capacity()[0]:
                break
            self._run_elsewhere(job, functools.partial(run_stage_on, self._cluster))
        if not any(job.host is Host.THREADED for job in self._jobs.values()):
            self._close_threaded()

    def _has_failed(self, status: Status) -> bool:
        return isinstance(self._results.get(status.label), Exception)

    def _blockers(self, job: _Job) -> list[_Job]:
        if job.status.node.stage is Stage.REPORT:
            return [other for other in self._jobs.values() if other.status.node.stage is not Stage.REPORT]
        return [self._jobs[parent.label] for parent in job.status.parents.values() if parent.label in self._jobs]

    def _next(self, host: Host) -> _Job | None:
        """The most urgent job of a host that could start now."""
        queued = [job for job in self._jobs.values() if job.host is host and job.started is None]
        return max((job for job in queued if not self._blockers(job)), key=lambda job: job.urgency, default=None)

    def _running(self, host: Host) -> int:
        return sum(1 for job in self._jobs.values() if job.host is host and job.started is not None)

    def _has_free_worker(self) -> bool:
        return self._cluster is not None or self._running(Host.WORKER) < self._pool.size

    def _room_beside(self, training: _Job) -> int:
        """How many trainings may run at once. One worker is left for the caller while it has more urgent work."""
        if self._cluster is None and self._is_in_the_way(training):
            return 0
        rival = self._next(Host.CALLER)
        caller_needs_one = self._busy_callers > 0 or (rival is not None and rival.urgency > training.urgency)
        workers = self._pool.size - 1 if caller_needs_one and self._cluster is None else self._pool.size
        return min(workers, self._most_trainings)

    def _is_in_the_way(self, training: _Job) -> bool:
        """Whether a training would soon hold a worker that the data of a more urgent training could use.

        A training cannot be spread over workers or set aside. So it waits for that data, unless the workers would
        be idle for longer, until the data can be started, than they would then be busy with it.
        """
        rivals = [job for job in self._jobs.values() if job.host is Host.CALLER and job.urgency > training.urgency]
        busy_seconds = sum(job.seconds for job in rivals) / self._pool.size
        return any(self._seconds_until_ready(job) < busy_seconds for job in rivals)

    def _seconds_until_ready(self, job: _Job) -> float:
        """The estimated time until a job's inputs are built. One that is overdue is expected to need as long again."""
        waits = [0.0]
        for blocker in self._blockers(job):
            spent = 0.0 if blocker.started is None else time.monotonic() - blocker.started
            waits.append(self._seconds_until_ready(blocker) + abs(blocker.seconds - spent))
        return max(waits)

    @contextmanager
    def _keeping_a_worker(self) -> Iterator[None]:
        self._busy_callers += 1
        try:
            yield
        finally:
            self._busy_callers -= 1

    def _run_here(self, job: _Job) -> None:
        def tell(event: object) -> None:
            self._report(job, event)
            self._advance()

        if build := self._start(job, lambda context, out: run_stage(replace(context, compute=self), out, tell)):
            with self._keeping_a_worker():
                result = build()
            self._finish(job, result)

    def _run_elsewhere(self, job: _Job, run: Callable[[StageContext, Path, Send], Metrics]) -> None:
        def tell(event: object) -> None:
            self._events.put(functools.partial(self._report, job, event))

        if build := self._start(job, lambda context, out: run(context, out, tell)):
            # A daemon thread, because it may be waiting for another run's lock when this one is interrupted.
            thread = threading.Thread(target=lambda: self._events.put(functools.partial(self._finish, job, build())))
            thread.daemon = True
            thread.start()

    def _start(self, job: _Job, run: Callable[[StageContext, Path], Metrics]) -> Callable[[], Built | Exception] | None:
        """The call that builds a job, or None if its inputs turned out to leave nothing to build."""
        project, plan = self._plan.project, self._plan.again()
        failed = next((parent for parent in job.status.parents.values() if self._has_failed(parent)), None)
        job.status = status = plan.status(job.status.node.key, job.status.scan)
        if failed and status.node.stage is not Stage.REPORT:
            self._settle(job, _upstream_error(failed, self._results[failed.label]))
            return None
        if status.state in ("fresh", "waiting"):
            self._settle(job, None)
            return None
        try:
            recipe = plan.recipe(status)
        except HyperSimError as error:
            self._retry_once(job, error)
            return None
        job.started = time.monotonic()
        self._reporter.started(status, recipe)

        def build() -> Built | Exception:
            try:
                with explaining_full_disk(project.root):
                    return project.store.build(recipe, functools.partial(run, StageContext(project, status)))
            except Exception as error:
                return error

        return build

    def _finish(self, job: _Job, result: Built | Exception) -> None:
        status = job.status
        if not isinstance(result, Exception):
            self._settle(job, result)
            self._reporter.finished(status, *result, time.monotonic() - (job.started or 0))
            return
        self._reporter.stopped(status, result)
        if isinstance(result, DamagedError):
            self._retry_once(job, result)
        else:
            self._settle(job, result)

    def _retry_once(self, job: _Job, error: HyperSimError) -> None:
        """Queues a job again behind its inputs, one of which was damaged or removed after it was planned."""
        if job.status.label in self._retried:
            self._settle(job, error)
            return
        self._retried.add(job.status.label)
        self._reporter.say(str(error), logging.WARNING)
        self._settle(job, None)
        self.add([job.status])

    def _settle(self, job: _Job, result: Built | Exception | None) -> None:
        del self._jobs[job.status.label]
        if result is not None:
            self._results[job.status.label] = result
        # Wakes a caller that is about to wait for news, since other jobs may now start.
        self._events.put(lambda: None)

    def _report(self, job: _Job, event: object) -> None:
        match event:
            case Progress():
                self._reporter.progressed(job.status, event)
            case Curves():
                self._reporter.trained(job.status, event)
            case LogLine():
                self._reporter.say(event.text, event.level)
            case FirstClip():
                name = "-".join([*job.status.node.key.split("/"), *filter(None, [job.status.scan])])
                clip = self._plan.project.internal / "clips" / f"{name}.mp4"
                write_atomically(clip, event.mp4)
                self._reporter.filmed(job.status, clip)

    def _close_threaded(self) -> None:
        """Frees the memory and the GPU that the fits held."""
        if self._threaded:
            self._threaded.close()
            self._threaded = None


def _upstream_error(parent: Status, error: Built | Exception) -> Exception:
    assert isinstance(error, Exception)
    return HyperSimError(f"{parent.label} failed: {error}") if isinstance(error, HyperSimError) else error
