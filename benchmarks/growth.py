"""Whether work grows faster than its job, told by the cost of added work, so that no start-up can hide it.

A job runs at the usual size, at four times and at ten times that. The step from four to ten must keep most of the rate
of the step from one to four. Work that is quadratic keeps 0.36 of it.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from benchmarks.bench import Bench
from benchmarks.measure import CannotRun
from benchmarks.project import TASK, Project
from benchmarks.table import Comparison, Figure, Row

FACTORS = 1, 4, 10
KEPT_RATE = 0.8
"""Work counts as growing no faster than its job if it keeps this share of its rate."""
RESOLUTION = 0.05
"""Two runs of one command differ by about this share of its time, so a smaller added cost counts as this much."""
SHARED = "store/scan", f"store/{TASK}/workcell", ".hypersim/cache"
"""What the sizes of one job share, unless their settings differ."""


class Timing(NamedTuple):
    """What one part of a job cost."""

    work: str
    seconds: float
    """Of processor time."""
    peak: int = 0


Job = Callable[[int], Iterator[Timing]]
"""Does its work at a given size."""


def new_project(bench: Bench, **study: Any) -> Project:
    """A project that holds nothing but the room that the job's last size reconstructed."""
    root, earlier = bench.folder / "scaling/project", bench.folder / "scaling/earlier"
    if root.exists():
        root.rename(earlier)
    for name in SHARED:
        if (earlier / name).exists():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (earlier / name).rename(root / name)
    shutil.rmtree(earlier, ignore_errors=True)
    return Project(root, **study)


def stages(project: Project, *assets: str) -> Iterator[Timing]:
    """Builds each asset with a command of its own."""
    for asset in assets:
        usage = project.build(asset).usage
        yield Timing(f"`{asset.removeprefix(f'{TASK}/')}`", usage.cpu, usage.peak)


def command(project: Project, name: str, *arguments: Any) -> Timing:
    """Runs `hypersim NAME ARGUMENTS`."""
    usage = project.command(*name.split(), *arguments)
    return Timing(f"`hypersim {name}`", usage.cpu, usage.peak)


def growth(bench: Bench, job: Job, unit: str, usual: int) -> Iterator[Row]:
    """A row for each part of a job. A first run, a little larger, compiles the kernels and is not counted."""
    sizes = [factor * bench.scaled(usual) for factor in FACTORS]
    shutil.rmtree(bench.folder / "scaling", ignore_errors=True)
    try:
        _, *runs = [list(job(size)) for size in (sizes[0] + 1, *sizes)]
    except CannotRun as reason:
        yield Comparison(f"{sizes[-1]:,} {unit}", unit, str(reason), f"{sizes[0]:,}", str(reason), KEPT_RATE)
        return
    for timings in zip(*runs, strict=True):
        yield compare_added_work(timings, sizes, unit)


def compare_added_work(timings: Sequence[Timing], sizes: Sequence[int], unit: str) -> Comparison:
    """The rate of the work added from the second size to the third, against that from the first to the second."""
    least = RESOLUTION * timings[0].seconds
    figures = []
    for step in (1, 2):
        added = timings[step].seconds - timings[step - 1].seconds
        note = (
            f"{timings[0].work}: from {sizes[step - 1]:,} to {sizes[step]:,} {unit} it adds too little to be measured."
        )
        rate = (sizes[step] - sizes[step - 1]) / max(added, least)
        figures.append(Figure([rate], timings[step].peak, note if added < least else ""))
    seconds = ", ".join(f"{timing.seconds:.1f}" for timing in timings)
    work = f"{timings[0].work}, {sizes[1]:,} to {sizes[2]:,} {unit} ({seconds} core-seconds)"
    against = f"{sizes[0]:,} to {sizes[1]:,}"
    return Comparison(work, f"added {unit} a core-second", figures[1], against, figures[0], KEPT_RATE)
