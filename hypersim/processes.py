"""A `Compute` of long-lived local processes, one thread each.

Workers are fresh interpreters, since Polars and Delta deadlock after a fork. They start when there is first work for
them and serve every later `map`, so imports and numba's kernels are loaded once.
"""

import ctypes
import functools
import gc
import math
import os
import pickle
import platform
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Protocol, Self

from hypersim.errors import HyperSimError
from hypersim.stage import R, T

ATTEMPTS = 3
"""How many workers one item may outlive."""
LOOK_AHEAD = 3
"""Items a worker that may be under way or finished before the caller takes them."""
WAIT_SECONDS = 0.2
WORKER_BYTES = 2**30
"""The memory that is set aside for a worker."""
GARBAGE_THRESHOLD = 50_000
"""New objects between collections. With Python's 700, collecting takes a sixth of a worker's start-up."""
CGROUP = Path("/sys/fs/cgroup")
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
# By default glibc hands each episode's frames back to the system, and faults them in again for the next.
_MMAP_FROM, _TRIM_FROM = 2**25, 2**27
WORKER_ENVIRONMENT = ONE_THREAD | {"MALLOC_MMAP_THRESHOLD_": str(_MMAP_FROM), "MALLOC_TRIM_THRESHOLD_": str(_TRIM_FROM)}
_REPLYING = threading.Lock()


def keep_freed_memory() -> None:
    """Gives this process the workers' settings of glibc, which spare a training step some 700 page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(trim_threshold, _TRIM_FROM)
        libc.mallopt(mmap_threshold, _MMAP_FROM)


def usable_cores() -> int:
    """The cores that this process may use, within its container's share of them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, (CGROUP / "cpu.max").read_bytes().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def usable_memory() -> int:
    """The bytes of memory that new work could take, within its container's limit."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        kilobytes = Path("/proc/meminfo").read_bytes().partition(b"MemAvailable:")[2].partition(b"kB")[0]
        memory = int(kilobytes) * 1024
    with suppress(OSError, ValueError):
        memory = min(memory, int((CGROUP / "memory.max").read_bytes()))
    return memory


def default_workers() -> int:
    """One worker for each core, as far as the memory goes."""
    return max(1, min(usable_cores(), usable_memory() // WORKER_BYTES))


class Pending(Protocol):
    """The part of a `Future` that `in_order` uses."""

    def result(self) -> Any: ...

    def cancel(self) -> object: ...


def in_order(submit: Callable[[T], Pending], items: Sequence[T], window: int) -> Iterator[Any]:
    """Yields each item's result in order, with at most `window` submitted and not yet yielded."""
    pending: deque[Pending] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@dataclass(frozen=True)
class _Attended:
    """A future whose caller has something else to do while it waits."""

    future: Future
    while_waiting: Callable[[], None]

    def result(self) -> Any:
        while not wait([self.future], WAIT_SECONDS).done:
            self.while_waiting()
        return self.future.result()

    def cancel(self) -> object:
        return self.future.cancel()


class Processes:
    """Use it in a `with` block. Workers also end by themselves when the caller dies.

    Args:
        workers: How many processes there may be; by default one for each core.
        threads: How many threads the numerical libraries use in each.
    """

    def __init__(self, workers: int | None = None, threads: int = 1) -> None:
        self.size = workers or default_workers()
        environment = WORKER_ENVIRONMENT | dict.fromkeys(THREAD_VARIABLES, str(threads))
        # Threads that spin while they wait would slow all other work tenfold on a busy machine.
        environment["OMP_WAIT_POLICY"] = "passive"
        self._workers = [_Worker(environment) for _ in range(self.size)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._couriers = ThreadPoolExecutor(len(self._workers), "hypersim-worker")

    def map(
        self,
        make_worker: Callable[[], Callable[[T], R]],
        items: Sequence[T],
        while_waiting: Callable[[], None] | None = None,
    ) -> Iterator[R]:
        """As `Compute.map`. `while_waiting` is called a few times a second for as long as a result is not ready."""
        setup = pickle.dumps(make_worker, pickle.HIGHEST_PROTOCOL)

        def submit(item: T) -> Pending:
            future = self._couriers.submit(self._call, setup, item)
            return _Attended(future, while_waiting) if while_waiting else future

        return in_order(submit, items, LOOK_AHEAD * self.size)

    def call(self, function: Callable[[Callable[[Any], None]], R], on_message: Callable[[Any], None]) -> R:
        """Runs `function(send)` in the next free worker. Whatever it sends is given to `on_message`, in a thread."""
        setup = pickle.dumps(functools.partial(_with_send, function), pickle.HIGHEST_PROTOCOL)
        return self._couriers.submit(self._call, setup, None, on_message).result()

    def close(self) -> None:
        """Ends the workers at once, whatever they are doing."""
        for worker in self._workers:
            worker.close()
        self._couriers.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, setup: bytes, item: object, on_message: Callable[[Any], None] | None = None) -> Any:
        worker = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    reply, value = worker.call(setup, item, on_message)
                except (EOFError, OSError):
                    status = worker.stop()
                    continue
                if reply == "result":
                    return value
                raise value
        finally:
            self._idle.put(worker)
        raise HyperSimError(
            f"A worker died {ATTEMPTS} times on the same piece of work, last with exit status {status}. "
            "If memory ran out, lower `runtime.workers`."
        )


class _Worker:
    """The caller's end of one process, which is started on demand."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._lock = threading.RLock()
        self._closed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._setup: bytes | None = None

    def call(self, setup: bytes, item: object, on_message: Callable[[Any], None] | None) -> tuple[str, Any]:
        """The worker's reply: `result` or `error`, and its value."""
        connection = self._connect()
        connection.send((None if setup is self._setup else setup, pickle.dumps(item, pickle.HIGHEST_PROTOCOL)))
        self._setup = setup
        while True:
            reply, value = connection.recv()
            if reply != "message":
                return reply, value
            if on_message:
                on_message(value)

    def stop(self) -> int | None:
        """Ends the process, if there is one, and returns its exit status."""
        with self._lock:
            process, self._process, self._setup = self._process, None, None
            if process is None:
                return None
            with process:
                process.kill()
            shutil.rmtree(self._temporary, ignore_errors=True)
            return process.returncode

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.stop()

    def _connect(self) -> Connection:
        with self._lock:
            if self._closed:
                raise HyperSimError("The workers were closed.")
            if self._process is None:
                self._connection, theirs = Pipe()
                # A worker is ended without warning, so its temporary files go in a folder that is removed for it.
                self._temporary = tempfile.mkdtemp(prefix="hypersim-worker-")
                places = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": self._temporary}
                with theirs:
                    # In a session of its own a worker does not get the terminal's Ctrl-C: the caller ends it.
                    self._process = subprocess.Popen(
                        [
                            sys.executable,
                            "-P",
                            "-c",
                            f"import {__name__}; {__name__}._main()",
                            str(theirs.fileno()),
                            self._temporary,
                        ],
                        stdin=subprocess.PIPE,
                        pass_fds=[theirs.fileno()],
                        env=os.environ | self._environment | places,
                        start_new_session=True,
                    )
            return self._connection


def _with_send(function: Callable[[Callable[[Any], None]], R]) -> Callable[[None], R]:
    return lambda _: function(functools.partial(_reply, "message"))


@functools.cache
def _caller() -> Connection:
    return Connection(int(sys.argv[1]))


def _reply(kind: str, value: object) -> None:
    with _REPLYING:
        _caller().send((kind, value))


def _serve() -> None:
    threading.Thread(target=_exit_with_caller, daemon=True).start()
    setup, work = b"", None
    while True:
        new_setup, item = _caller().recv()
        if new_setup is not None:
            setup, work = new_setup, None
        try:
            work = work or pickle.loads(setup)()
            _reply("result", work(pickle.loads(item)))
        except Exception as error:
            _reply("error", _portable(error))


def _exit_with_caller() -> None:
    """Only the caller holds the other end of standard input, so it closes however the caller ends."""
    os.read(0, 1)
    _leave(1)


def _leave(status: int) -> None:
    shutil.rmtree(sys.argv[2], ignore_errors=True)
    os._exit(status)


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note, in a form that survives pickling."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(f"In a worker:\n{trace}")
    return error


def _main() -> None:
    gc.set_threshold(GARBAGE_THRESHOLD)
    try:
        _serve()
    except (EOFError, ConnectionError):
        _leave(0)
