"""The rows that run each stage and command at up to ten times the usual size, and those with a fixed bound."""

import csv
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchmarks.bench import Bench, attempt
from benchmarks.growth import Timing, command, growth, new_project, stages
from benchmarks.measure import CannotRun, side
from benchmarks.project import TASK
from benchmarks.table import Figure, Limit, Row
from hypersim.store.manifest import Artifact

LAYOUTS = f"{TASK}/train_layouts"
DATASET = f"{TASK}/dataset/3dgs_ad_sim"
CHECKPOINT = f"{TASK}/checkpoint/act/3dgs_ad_sim"
DEMOS = f"{TASK}/dataset/demos"
XARM = "robots/xarm/xarm_description/urdf/xarm_device.urdf.xacro"
REPEATED_EPISODES = 120
"""Those of the dataset that `streaming` repeats: one full video file."""


def episodes(bench: Bench) -> Iterator[Row]:
    worker_peaks = []

    def job(count: int) -> Iterator[Timing]:
        study = {"dataset": {"episodes": count}, "policies": {"act": {"steps": 20}}, "gaussians": {"passes": 4}}
        project = new_project(bench, **study)
        project.build(f"{TASK}/workcell")
        yield from stages(project, LAYOUTS)
        usage = project.build(DATASET).usage
        worker_peaks.append(usage.child_peak)
        yield Timing("`dataset/3dgs_ad_sim`", usage.cpu, usage.peak)
        yield from stages(project, CHECKPOINT)
        yield command(project, "lineage", CHECKPOINT)
        for layout in ("lerobot-v2.1", "lerobot-v3.0"):
            yield command(project, f"export --format {layout}", DATASET, project.root / layout)
        yield command(project, "export", CHECKPOINT, project.root / "policy")._replace(work="Exporting a checkpoint")
        yield command(project, "push", project.root / "remote")
        project.discard(DATASET, CHECKPOINT)
        yield command(project, "pull", project.root / "remote")

    yield from growth(bench, job, "episodes", 400)
    if len(worker_peaks) == 4:
        _, small, _, large = worker_peaks
        note = f"A worker's peak memory: {small / 1e6:.0f} MB, then {large / 1e6:.0f} MB."
        added = Figure([100 * (large / small - 1)], note=note)
        yield Limit("Growth of a worker's peak memory with ten times the episodes", "%", added, 10)


def streaming(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(40_000)

    def waiting() -> Figure:
        project = new_project(bench, dataset={"episodes": min(count, REPEATED_EPISODES)})
        small, large = project.build(f"{TASK}/dataset/ad_sim").artifact.folder, project.root / "repeated"
        side("ours.streaming:repeat", folder=small, out=large, episodes=count)
        return side("ours.streaming:train", cores=2, folder=large, scale=bench.scale)

    yield Limit(f"Training on {count:,} episodes: the time spent waiting for data", "%", attempt(waiting), 10)


def demos(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        project = new_project(bench, preset="smoke", stand_in={"demonstrations": count}, layouts={"demos": 2 * count})
        yield next(stages(project, DEMOS))._replace(work="The stand-in's `dataset/demos`")
        yield command(project, "demos add", project.newest(DEMOS).folder)
        yield next(stages(project, DEMOS))._replace(work="Importing a user's recordings")

    yield from growth(bench, job, "recordings", 35)


def frames(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        project = new_project(bench, stand_in={"scan": {"frames": count}}, gaussians={"passes": 4})
        project.discard("scan/capture")
        yield from stages(project, "scan/capture", "scan/gaussians", "scan/mesh", f"{TASK}/workcell")
        capture = project.newest("scan/capture").folder
        yield command(project, "render", "--cameras", capture / "transforms.json", "--out", project.root / "renders")
        yield command(project, "scan add", capture, "--id", "copy")
        yield next(stages(project, "scan/capture"))._replace(work="Ingesting a user's capture")

    yield from growth(bench, job, "frames", 100)


def objects(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        task: dict[str, Any] = {
            "instruction": "Put the plug in the tray",
            "objects": {"tray": {"model": "tray", "fixed": True}, "plug": {"model": "plug"}},
            "layout": [
                {"pose2D": {"object": name, "x": [0, 0], "y": [y, y]}} for name, y in (("tray", 0.2), ("plug", -0.1))
            ],
            "subtasks": [{"do": "pick", "target": "plug"}, {"do": "place_in", "target": "tray"}],
        }
        task["objects"]["clutter"] = {"tag": "clutter", "count": count - 2}
        project = new_project(bench, tasks={TASK: task}, dataset={"episodes": 20}, layouts={"train": 100})
        yield from stages(project, LAYOUTS, f"{TASK}/dataset/base_sim")

    yield from growth(bench, job, "objects", 5)


def scans(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        project = new_project(bench, preset="smoke")
        project.discard("scan/capture")
        capture = project.build("scan/capture").artifact.folder
        for number in range(count):
            project.command("scan", "add", capture, "--id", f"room{number}")
            project.command("run", "scan/capture", "--scan", f"room{number}")
        yield command(project, "status", "--json")
        yield command(project, "run", "scan/capture", "--scan", "room0")
        yield command(project, "gc")

    yield from growth(bench, job, "scans", 2)


def seeds(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        project = new_project(bench, preset="smoke", policies={"act": {"seeds": count}})
        yield command(project, "status", "--json")
        yield command(project, "run --dry-run", "*")
        usage = project.command("run", f"{TASK}/sim_eval/*/base_sim")
        yield Timing("Training, trying and reporting them", usage.cpu, usage.peak)

    yield from growth(bench, job, "seeds", 2)


def trials(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        layouts = count // 2
        project = new_project(bench, preset="smoke", layouts={"eval": layouts}, evaluation={"trials": layouts})
        evaluation = f"{TASK}/sim_eval/act/base_sim"
        yield from stages(project, evaluation)
        yield command(project, "report", project.root / "report")
        yield command(project, "replay", evaluation, "--trial", "1")
        records = side("ours.records:score", count=count)
        yield Timing("Importing and scoring records", count / records.median, records.peak)

    yield from growth(bench, job, "trials", 1000)


def shifts(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        project = new_project(bench, preset="smoke", layouts={"eval": count}, evaluation={"trials": count})
        yield from stages(project, f"{TASK}/robustness/act/base_sim")

    yield from growth(bench, job, "layouts", 20)


def corrections(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        mixtures = {"corrected": {"sim": "base_sim", "corrects": "base_sim"}}
        project = new_project(bench, preset="smoke", mixtures=mixtures, corrections={"rollouts": count})
        yield from stages(project, f"{TASK}/corrections/act/base_sim")

    yield from growth(bench, job, "rollouts", 20)


def steps(bench: Bench) -> Iterator[Row]:
    def job(count: int) -> Iterator[Timing]:
        project = new_project(bench, gaussians={"passes": 4})
        project.build(f"{TASK}/workcell")
        stepping = side("ours.python_api:step", project=project.root, count=count)
        yield Timing("`lab.env`, in the scanned room", stepping.median, stepping.peak)

    yield from growth(bench, job, "steps", 500)
    project = bench.folder / "scaling/project"
    dragging = attempt(lambda: side("ours.python_api:drag", project=project))
    yield Limit("The viewer's slowest answer to a drag, without the browser", "core-seconds", dragging, 1)


def calibration(bench: Bench) -> Iterator[Row]:
    """Past the number that there are, the photographs repeat."""

    def job(count: int) -> Iterator[Timing]:
        if bench.data is None:
            raise CannotRun("HYPERSIM_TEST_DATA does not name the folder with photos/xarm7")
        photos, urdf = bench.data / "photos/xarm7", bench.data / XARM
        project = new_project(bench, robot={"urdf": str(urdf)})
        folder = project.root / "photos"
        (folder / "images").mkdir(parents=True)
        shutil.copyfile(photos / "camera_info.yaml", folder / "camera_info.yaml")
        header, *rows = csv.reader((photos / "joints.csv").read_text("utf-8").splitlines())
        lines = [",".join(header)]
        for number in range(count):
            image, *joints = rows[number % len(rows)]
            shutil.copyfile(photos / "images" / image, folder / f"images/{number}.jpg")
            lines.append(",".join([f"{number}.jpg", *joints]))
        (folder / "joints.csv").write_text("\n".join(lines), "utf-8")
        yield command(project, "calibrate", folder, "--camera", "head", "--out", project.root / "pose.yaml")

    yield from growth(bench, job, "photographs", 6)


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
        preset = "demo" if bench.scale >= 1 else "smoke"
        shutil.rmtree(bench.folder / "scaling", ignore_errors=True)
        project = new_project(bench, preset=preset)
        # With workers, stages overlap, and their seconds add up to more than the run's.
        usage = project.command("run", "--workers", "0")
        in_stages = _seconds_in_stages(project.store.artifacts())
        note = f"`{preset}` took {usage.wall:.0f} s and {usage.peak / 1e9:.1f} GB; its stages {in_stages:.0f} s."
        return Figure([100 * (1 - in_stages / usage.wall)], note=note)

    yield Limit("The demo's time outside its stages: Dagster, start-up, checks and checksums", "%", attempt(share), 10)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    row.__name__: row
    for row in (
        episodes,
        streaming,
        demos,
        frames,
        objects,
        scans,
        seeds,
        trials,
        shifts,
        corrections,
        steps,
        calibration,
        latency,
        overhead,
    )
}
