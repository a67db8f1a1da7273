"""Runs one side of a comparison in this interpreter, which may be a peer's: it needs only the standard library.

Usage: python -m benchmarks.side MODULE:FUNCTION JSON_ARGUMENTS RESULT_FILE
"""

import json
import pkgutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

REPEATS = 3


class Samples(NamedTuple):
    """What a side returns."""

    values: list[float]
    note: str = ""
    facts: dict[str, float] | None = None
    """For a generator of images: `images_an_episode`, `triangles` and `splats`."""


def rates(work: Callable[[], int], seconds: float = 1.0) -> list[float]:
    """Units a core-second, `REPEATS` times. `work` says how many units it did, and is repeated for `seconds` each time.

    CPU time covers all the process's threads, so neither a thread pool nor another program flatters or harms a side.
    """
    values = []
    for _ in range(REPEATS):
        start, units = time.process_time(), 0
        while not units or time.process_time() - start < seconds:
            units += work()
        values.append(units / (time.process_time() - start))
    return values


if __name__ == "__main__":
    function, arguments, result = sys.argv[1:]
    Path(result).write_text(json.dumps(pkgutil.resolve_name(function)(**json.loads(arguments))), "utf-8")
