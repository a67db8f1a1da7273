"""A `Cluster` on Ray. All that a task needs travels through Ray's object store."""

import logging
import os
import pickle
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from hypersim.errors import HyperSimError
from hypersim.pipeline.cluster import NodeWork
from hypersim.pipeline.workers import Send
from hypersim.processes import ATTEMPTS, LOOK_AHEAD, WAIT_SECONDS, WORKER_ENVIRONMENT, in_order
from hypersim.stage import Metrics, R, T
from resources.ray_tasks import Chunks, append_chunk, read_chunks, run_piece, run_stage

CLOSE_SECONDS = 10


class RayCluster:
    """Use it in a `with` block. It connects when there is first work, and never starts a cluster of its own."""

    def __init__(self, address: str, workers: int | None = None) -> None:
        self._address = address
        self._workers = workers
        self._ray: ModuleType | None = None
        self._capacity: tuple[int, int] | None = None
        self._uploaded: dict[Path, Chunks] = {}
        self._uploading = threading.Lock()
        self._calls: set[threading.Thread] = set()
        self._closed = False

    def map(
        self,
        make_worker: Callable[[], Callable[[T], R]],
        items: Sequence[T],
        while_waiting: Callable[[], None] | None = None,
    ) -> Iterator[R]:
        ray = self._connect()
        task = ray.remote(num_cpus=1, max_retries=ATTEMPTS)(run_piece)
        # Inside a list the reference reaches the task as it is, so only a process without this worker fetches it.
        name, setup = uuid.uuid4().hex, [ray.put(pickle.dumps(make_worker, pickle.HIGHEST_PROTOCOL))]
        window = self._workers or LOOK_AHEAD * max(1, int(ray.cluster_resources().get("CPU", 0)))
        with self._explaining(ray):
            yield from in_order(
                lambda item: _Pending(ray, task.remote(name, setup, item), while_waiting), items, window
            )

    def capacity(self) -> tuple[int, int]:
        if self._capacity is None:
            resources = self._connect().cluster_resources()
            self._capacity = self._workers or max(1, int(resources.get("CPU", 0))), int(resources.get("GPU", 0))
        return self._capacity

    def call(self, work: NodeWork, inputs: Mapping[str, Path], out: Path, gpus: int, on_message: Send) -> Metrics:
        """A stage whose node dies starts again on another, from its beginning."""
        ray = self._connect()
        # Ray's own retry would pass over as many messages as the dead task had sent.
        task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=0)(run_stage)
        self._calls.add(threading.current_thread())
        try:
            arguments = pickle.dumps(work), {role: self._upload(ray, folder) for role, folder in inputs.items()}
            with self._explaining(ray):
                for _ in range(ATTEMPTS - 1):
                    try:
                        return self._receive(ray, task.remote(*arguments), out, on_message)
                    except ray.exceptions.RayError as error:
                        if isinstance(error, ray.exceptions.RayTaskError):
                            raise
                return self._receive(ray, task.remote(*arguments), out, on_message)
        finally:
            self._calls.discard(threading.current_thread())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Disconnects, which ends this run's tasks, once no thread is calling Ray."""
        self._closed = True
        deadline = time.monotonic() + CLOSE_SECONDS
        while self._calls and time.monotonic() < deadline:
            time.sleep(WAIT_SECONDS)
        if self._ray:
            self._ray.shutdown()

    def _upload(self, ray: ModuleType, folder: Path) -> Chunks:
        """Puts an artifact into the object store once, for all the stages that read it."""
        with self._uploading:
            if folder not in self._uploaded:
                self._uploaded[folder] = [(name, ray.put(content)) for name, content in read_chunks(folder)]
            return self._uploaded[folder]

    def _receive(self, ray: ModuleType, replies: Any, out: Path, on_message: Send) -> Metrics:
        shutil.rmtree(out)
        out.mkdir()
        while not self._closed:
            if ray.wait([replies], timeout=WAIT_SECONDS)[0]:
                kind, value = ray.get(next(replies))
                if kind == "message":
                    on_message(value)
                elif kind == "chunk":
                    append_chunk(out, *value)
                else:
                    return value
        raise HyperSimError("The run was stopped.")

    @contextmanager
    def _explaining(self, ray: ModuleType) -> Iterator[None]:
        try:
            yield
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise HyperSimError(f"The Ray cluster at {self._address} lost a piece of work: {error}") from error

    def _connect(self) -> ModuleType:
        if self._ray is None:
            if self._address == "local":
                raise HyperSimError("`runtime.ray` names a running cluster. For this machine alone, leave it out.")
            os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
            try:
                import ray
            except ImportError as error:
                raise HyperSimError("`runtime.ray` needs Ray: install HyperSim with its `ray` extra.") from error
            try:
                ray.init(self._address, runtime_env={"env_vars": WORKER_ENVIRONMENT}, logging_level=logging.WARNING)
            except (ConnectionError, ValueError) as error:
                raise HyperSimError(f"Cannot reach a Ray cluster at {self._address}: {error}") from error
            self._ray = ray
        return self._ray


class _Pending:
    def __init__(self, ray: ModuleType, reference: object, while_waiting: Callable[[], None] | None) -> None:
        self._ray = ray
        self._reference = reference
        self._while_waiting = while_waiting

    def result(self) -> Any:
        while self._while_waiting and not self._ray.wait([self._reference], timeout=WAIT_SECONDS)[0]:
            self._while_waiting()
        return self._ray.get(self._reference)

    def cancel(self) -> None:
        """Ray would interrupt a task that has begun, in a process that later tasks share; this one just runs out."""
