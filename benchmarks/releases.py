"""The rows that set this checkout against another one. Both start cold: with no project, and no kernel compiled."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.bench import Bench, attempt
from benchmarks.measure import ROOT, CannotRun, Usage, run
from benchmarks.project import CORES, Project
from benchmarks.table import Comparison, Figure, Limit, Row

DEMO_SHARE = 0.55
RECONSTRUCTION_SHARE = 0.5
"""The most of the other checkout's time that each may take."""


def demo(bench: Bench) -> Iterator[Row]:
    """Installing is not timed. With a scale under 1, both build the `smoke` preset."""

    def make_demo(checkout: Path, folder: Path) -> Figure:
        project = folder / "demo"
        if bench.scale < 1:
            Project(project, preset="smoke")
        started = time.time()
        usage = _run_cold(["make", "--directory", checkout, "demo", f"DEMO={project}"], folder)
        clips = [clip.stat().st_mtime - started for clip in project.glob(".hypersim/clips/*.mp4")]
        return _figure("make demo", checkout, usage, {"first_clip": min(clips)} if clips else {})

    row = _side_by_side(bench, "`make demo`, cold", make_demo, DEMO_SHARE)
    yield row
    if isinstance(row.ours, Figure):
        first_clip = row.ours.facts.get("first_clip")
        yield Limit("The demo's peak memory", "GB", Figure([row.ours.peak / 1e9]), 6)
        yield Limit("The demo's first clip", "s", Figure([first_clip]) if first_clip else "it made none", 60)


def reconstruction(bench: Bench) -> Iterator[Row]:
    def reconstruct(checkout: Path, folder: Path) -> Figure:
        project = Project(folder / "scan", preset="smoke" if bench.scale < 1 else "cpu")
        hypersim: list[str | Path] = [checkout / ".venv/bin/hypersim", "-C", project.root]
        if bench.scan:
            _run_cold([*hypersim, "scan", "add", bench.scan, "--id", "room"], folder)
        return _figure("hypersim run scan/mesh", checkout, _run_cold([*hypersim, "run", "scan/mesh"], folder), {})

    yield _side_by_side(bench, f"From {bench.room} to its mesh, cold", reconstruct, RECONSTRUCTION_SHARE)


def _side_by_side(bench: Bench, work: str, measure: Callable[[Path, Path], Figure], share: float) -> Comparison:
    def once(checkout: Path | None, name: str) -> Figure:
        if checkout is None:
            raise CannotRun("name another checkout with --against")
        folder = bench.folder / "releases" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        run(["make", "--directory", checkout, "setup"], CORES)
        return measure(checkout, folder)

    ours, theirs = attempt(lambda: once(ROOT, "ours")), attempt(lambda: once(bench.against, "theirs"))
    other = bench.against.name if bench.against else "Another checkout"
    return Comparison(work, "runs an hour", ours, other, theirs, round(1 / share, 2))


def _run_cold(command: Sequence[str | Path], folder: Path) -> Usage:
    """Nothing of this process's settings reaches the command, such as its path for imports or its limits on threads."""
    inherited = [name for name in os.environ if name == "PYTHONPATH" or name.endswith("_NUM_THREADS")]
    unset = [f"--unset={name}" for name in inherited]
    return run(["env", *unset, *command], CORES, {"NUMBA_CACHE_DIR": str(folder / "kernels")})


def _figure(name: str, checkout: Path, usage: Usage, facts: dict[str, float]) -> Figure:
    whose = "this checkout" if checkout == ROOT else checkout.name
    note = f"`{name}` in {whose}: {usage.wall:.0f} s, with {usage.cpu / usage.wall:.2f} of {CORES} cores busy."
    return Figure([3600 / usage.wall], usage.peak, note, facts)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {row.__name__: row for row in (demo, reconstruction)}
