"""A `Compute` on a running Ray cluster. All that a worker needs travels through Ray's object store."""

import logging
import os
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, Self

from hypersim.errors import HyperSimError
from hypersim.processes import ATTEMPTS, LOOK_AHEAD, WORKER_ENVIRONMENT, in_order
from hypersim.stage import R, T

_worker: dict[str, Callable[[Any], Any]] = {}
"""In one of Ray's long-lived processes: the worker of the last `map` that it served."""


class RayCluster:
    """Use it in a `with` block. It connects when there is first work, and never starts a cluster of its own."""

    def __init__(self, address: str, workers: int | None = None) -> None:
        self._address = address
        self._workers = workers
        self._ray: ModuleType | None = None

    def map(self, make_worker: Callable[[], Callable[[T], R]], items: Sequence[T]) -> Iterator[R]:
        ray = self._connect()
        task = ray.remote(num_cpus=1, max_retries=ATTEMPTS)(_run)
        # Inside a list the reference reaches the task as it is, so only a process without this worker fetches it.
        name, setup = uuid.uuid4().hex, [ray.put(pickle.dumps(make_worker, pickle.HIGHEST_PROTOCOL))]
        window = self._workers or LOOK_AHEAD * max(1, int(ray.cluster_resources().get("CPU", 0)))
        try:
            yield from in_order(lambda item: _Pending(ray, task.remote(name, setup, item)), items, window)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise HyperSimError(f"The Ray cluster at {self._address} lost a piece of work: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._ray:
            self._ray.shutdown()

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
    def __init__(self, ray: ModuleType, reference: object) -> None:
        self._ray = ray
        self._reference = reference

    def result(self) -> Any:
        return self._ray.get(self._reference)

    def cancel(self) -> None:
        """Ray would interrupt a task that has begun, in a process that later tasks share; this one just runs out."""


def _run(name: str, setup: list[Any], item: object) -> object:
    import ray

    if name not in _worker:
        _worker.clear()
        _worker[name] = pickle.loads(ray.get(setup[0]))()
    return _worker[name](item)
