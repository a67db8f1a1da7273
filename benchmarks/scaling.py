"""The rows that set each stage and command at ten times the usual size against itself, and those with a fixed bound.

A job is a fresh project at one size. It yields what it timed as (work, seconds, peak bytes): a stage's seconds come
from its manifest, so that the command's start-up hides nothing.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchmarks.bench import Bench, attempt
from benchmarks.measure import CannotRun, Usage, side
from benchmarks.project import TASK, Project
from benchmarks.table import Comparison, Figure, Limit, Row
from hypersim.store.manifest import Artifact

GROWTH = 10
KEPT_RATE = 0.8
"""Work counts as growing no faster than its job if it keeps this share of its rate."""
LAYOUTS, DATASET, CHECKPOINT = (
    f"{TASK}/train_layouts",
    f"{TASK}/dataset/3dgs_ad_sim",
    f"{TASK}/checkpoint/act/3dgs_ad_sim",
)
DEMOS = f"{TASK}/dataset/demos"

Timing = tuple[str, float, int]
Job = Callable[[Bench, int], Iterator[Timing]]


def _fresh(bench: Bench, **study: Any) -> Project:
    shutil.rmtree(bench.folder / "scaling", ignore_errors=True)
    return Project(bench.folder / "scaling", **study)


def _stages(project: Project, *assets: str) -> Iterator[Timing]:
    for asset in assets:
        built = project.build(asset)
        yield f"`{asset.removeprefix(f'{TASK}/')}`", max(built.artifact.manifest.seconds, 0.01), built.usage.peak


def _command(name: str, usage: Usage) -> Timing:
    return f"`hypersim {name}`", usage.wall, usage.peak


def _growth(bench: Bench, job: Job, unit: str, usual: int) -> Iterator[Row]:
    small, large = bench.scaled(usual), GROWTH * bench.scaled(usual)
    try:
        timings = zip(list(job(bench, small)), list(job(bench, large)), strict=True)
    except CannotRun as reason:
        yield Comparison(f"{large:,} {unit}", f"{unit} a second", str(reason), f"{small:,}", str(reason), KEPT_RATE)
        return
    for (work, short, low_peak), (_, long, high_peak) in timings:
        ours, theirs = Figure([large / long], high_peak), Figure([small / short], low_peak)
        yield Comparison(f"{work}, {large:,} {unit}", f"{unit} a second", ours, f"{small:,}", theirs, KEPT_RATE)


def episodes(bench: Bench) -> Iterator[Row]:
    worker_peaks = []

    def job(bench: Bench, count: int) -> Iterator[Timing]:
        project = _fresh(bench, dataset={"episodes": count}, policies={"act": {"steps": 20}}, gaussians={"passes": 4})
        project.build(f"{TASK}/workcell")
        yield from _stages(project, LAYOUTS)
        built = project.build(DATASET)
        worker_peaks.append(built.usage.child_peak)
        yield "`dataset/3dgs_ad_sim`", built.artifact.manifest.seconds, built.usage.peak
        yield from _stages(project, CHECKPOINT)
        yield _command("lineage", project.command("lineage", CHECKPOINT))
        yield _command(
            "export", project.command("export", DATASET, project.root / "export", "--format", "lerobot-v2.1")
        )

    yield from _growth(bench, job, "episodes", 400)
    if len(worker_peaks) == 2:
        note = f"A worker's peak memory: {worker_peaks[0] / 1e6:.0f} MB, then {worker_peaks[1] / 1e6:.0f} MB."
        growth = Figure([100 * (worker_peaks[1] / worker_peaks[0] - 1)], note=note)
        yield Limit("Growth of a worker's peak memory with ten times the episodes", "%", growth, 10)


def demos(bench: Bench) -> Iterator[Row]:
    def job(bench: Bench, count: int) -> Iterator[Timing]:
        project = _fresh(bench, preset="smoke", stand_in={"demonstrations": count}, layouts={"demos": 2 * count})
        yield "The stand-in's `dataset/demos`", *next(_stages(project, DEMOS))[1:]
        yield _command("demos add", project.command("demos", "add", project.newest(DEMOS).folder))
        yield "Importing a user's recordings", *next(_stages(project, DEMOS))[1:]

    yield from _growth(bench, job, "recordings", 35)


def frames(bench: Bench) -> Iterator[Row]:
    def job(bench: Bench, count: int) -> Iterator[Timing]:
        project = _fresh(bench, stand_in={"scan": {"frames": count}}, gaussians={"passes": 4})
        yield from _stages(project, "scan/capture", "scan/gaussians", "scan/mesh", f"{TASK}/workcell")
        capture = project.newest("scan/capture").folder
        cameras, renders = capture / "transforms.json", project.root / "renders"
        yield _command("render", project.command("render", "--cameras", cameras, "--out", renders))
        yield _command("scan add", project.command("scan", "add", capture, "--id", "copy"))
        yield "Ingesting a user's capture", *next(_stages(project, "scan/capture"))[1:]

    yield from _growth(bench, job, "frames", 100)


def objects(bench: Bench) -> Iterator[Row]:
    def job(bench: Bench, count: int) -> Iterator[Timing]:
        task: dict[str, Any] = {
            "instruction": "Put the plug in the tray",
            "objects": {"tray": {"model": "tray", "fixed": True}, "plug": {"model": "plug"}},
            "layout": [
                {"pose2D": {"object": name, "x": [0, 0], "y": [y, y]}} for name, y in (("tray", 0.2), ("plug", -0.1))
            ],
            "subtasks": [{"do": "pick", "target": "plug"}, {"do": "place_in", "target": "tray"}],
        }
        task["objects"]["clutter"] = {"tag": "clutter", "count": count - 2}
        project = _fresh(bench, tasks={TASK: task}, dataset={"episodes": 20}, layouts={"train": 100})
        yield from _stages(project, LAYOUTS, f"{TASK}/dataset/base_sim")

    yield from _growth(bench, job, "objects", 5)


def scans(bench: Bench) -> Iterator[Row]:
    def job(bench: Bench, count: int) -> Iterator[Timing]:
        project = _fresh(bench, preset="smoke")
        capture = project.build("scan/capture").artifact.folder
        for number in range(count):
            project.command("scan", "add", capture, "--id", f"room{number}")
            project.command("run", "scan/capture", "--scan", f"room{number}")
        yield _command("status", project.command("status", "--json"))
        yield _command("run", project.command("run", "scan/capture", "--scan", "room0"))
        yield _command("gc", project.command("gc"))

    yield from _growth(bench, job, "scans", 2)


def trials(bench: Bench) -> Iterator[Row]:
    def job(bench: Bench, count: int) -> Iterator[Timing]:
        layouts = count // 2
        project = _fresh(bench, preset="smoke", layouts={"eval": layouts}, evaluation={"trials": layouts})
        yield from _stages(project, f"{TASK}/sim_eval/act/ad_sim")
        report = project.newest(f"{TASK}/report")
        yield "`report`", report.manifest.seconds, 0
        records = side("ours.records:score", count=count)
        yield "Importing and scoring records", count / records.median, records.peak

    yield from _growth(bench, job, "trials", 1000)


def latency(bench: Bench) -> Iterator[Row]:
    yield Limit("Compact ACT's answer, on one core", "ms", attempt(lambda: side("ours.policy:answer")), 10)


def _seconds_in_stages(artifacts: Iterable[Artifact]) -> float:
    """The time during which at least one stage was running, since stages run side by side."""
    ends = [(artifact.manifest.created.timestamp(), artifact.manifest.seconds) for artifact in artifacts]
    total = covered_until = 0.0
    for start, end in sorted((end - seconds, end) for end, seconds in ends):
        total += max(0.0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total


def overhead(bench: Bench) -> Iterator[Row]:
    def share() -> Figure:
        preset = "cpu" if bench.scale >= 1 else "smoke"
        project = _fresh(bench, preset=preset)
        # With workers, stages overlap, and their seconds add up to more than the run's.
        usage = project.command("run", "--workers", "0")
        stages = _seconds_in_stages(project.store.artifacts())
        note = f"The `{preset}` demo took {usage.wall:.0f} s and {usage.peak / 1e9:.1f} GB; its stages {stages:.0f} s."
        return Figure([100 * (1 - stages / usage.wall)], note=note)

    yield Limit("The demo's time outside its stages: Dagster, start-up, checks and checksums", "%", attempt(share), 10)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    row.__name__: row for row in (episodes, demos, frames, objects, scans, trials, latency, overhead)
}
