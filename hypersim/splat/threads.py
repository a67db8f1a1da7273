"""A few threads that share out calls of kernels, which release the GIL."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

R = TypeVar("R")

_MOST = 8
"""More threads than this spend longer waking up than a step of fitting takes."""


def thread_count() -> int:
    """One for each core that this process may use, or `NUMBA_NUM_THREADS`."""
    return min(numba.config.NUMBA_NUM_THREADS, _MOST)  # type: ignore[attr-defined]


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST - 1, "splat")


def share(work: Callable[[int], R], count: int, threads: int) -> list[R]:
    """`[work(i) for i in range(count)]`, on the calling thread and up to `threads - 1` others."""
    results: list[Any] = [None] * count
    waiting = iter(range(count))

    def drain() -> None:
        for i in waiting:
            results[i] = work(i)

    helpers = [_pool().submit(drain) for _ in range(min(threads, count) - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def parts(count: int, size: int) -> list[slice]:
    """Cuts a range into slices of a size that does not depend on the number of threads, so neither do sums."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
