"""The expert's success, counting every attempt and replaying every success: `python -m benchmarks.expert --help`."""

import argparse
import collections
import functools
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.bench import IMAGE_SIZE
from hypersim.data.config import VideoSettings
from hypersim.data.encode import encode_episode
from hypersim.expert.demonstrate import demonstrate, replay
from hypersim.processes import Processes
from hypersim.robot.model import load_robot
from hypersim.scene.catalog import build_catalog
from hypersim.scene.layouts import layout_seed
from hypersim.scene.solver import LayoutSolver
from hypersim.shipped import shipped_names
from hypersim.sim.config import TASKS, TaskSettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.study.load import make_study

WALLS = [("left",), ("right",), ("top",), ("bottom",)]
CORNERS = [(across, along) for across in ("top", "bottom") for along in ("left", "right")]


@dataclass(frozen=True)
class Outcome:
    """How one attempt went. Its processor time leaves out the layout and the replay."""

    name: str
    frames: int
    images: int
    cpu_seconds: float


def at_walls(walls: tuple[str, ...]) -> dict[str, Any]:
    """`bin_sort` with the plug within 5 mm of these walls."""
    edge = {"object": "plug", "reference": "bin", "gap": [0, 0.005]}
    layout = TaskSettings.model_validate({"base": "bin_sort"}).layout
    return {"base": "bin_sort", "layout": [*layout, *({f"place_{wall}_edge": edge} for wall in walls)]}


def make_cell(robot: str, task: dict[str, Any], library: Path | None, cache: Path) -> TaskSetup:
    described = {"urdf": robot} if Path(robot).is_file() else {"base": robot}
    # The adversary spares no attempt, which is the harder case.
    sections = {"tasks": {"task": task}, "library": {"folder": library}, "adversary": {"spared": 0}}
    study = make_study({"robot": described | {"image_size": IMAGE_SIZE}, **sections})
    settings = study.tasks["task"]
    catalog = build_catalog(settings, study.library, cache)
    robot_model = load_robot(study.robot_for("task"), cache)
    return TaskSetup(
        robot_model, settings, catalog, study.surface, randomisation=study.randomisation, adversary=study.adversary
    )


def worker(cells: list[TaskSetup], adversarial: bool, seed: int, images: bool) -> Callable[[int], Outcome]:
    """Gives each attempt's outcome. The cells take turns. One attempt on other seeds warms each of them up."""
    pairs = [(Simulation(cell), LayoutSolver(cell.task, cell.catalog, cell.surface)) for cell in cells]
    for simulation, solver in pairs:
        demonstrate(simulation, solver.solve(0, layout_seed(seed, "demos", 0)), adversarial, images)

    def outcome(index: int) -> Outcome:
        simulation, solver = pairs[index % len(pairs)]
        layout = solver.solve(index, layout_seed(seed, "train", index))
        started = time.process_time()
        attempt = demonstrate(simulation, layout, adversarial, images)
        episode = attempt.episode
        if images and episode is not None:
            encode_episode(episode, simulation.robot.settings.rate, VideoSettings())
        seconds = time.process_time() - started
        if episode is None:
            return Outcome(str(attempt.failure), 0, 0, seconds)
        name = "success" if replay(simulation, layout, episode) else "no_replay"
        return Outcome(name, len(episode), len(episode) * len(episode.images), seconds)

    return outcome


def cases(arguments: argparse.Namespace) -> list[tuple[str, list[dict[str, Any]], bool]]:
    """Each row's name, its tasks, and whether the adversary is on."""
    rows = [(task, [{"base": task}], True) for task in arguments.tasks]
    if arguments.walls:
        # The adversary's first move would take the plug away from the walls.
        rows += [("at a wall", list(map(at_walls, WALLS)), False), ("in a corner", list(map(at_walls, CORNERS)), False)]
    for path in sorted(arguments.objects.glob("*.urdf")) if arguments.objects else ():
        rows.append((path.stem, [{"base": "bin_sort", "objects": {"plug": {"model": path.stem}}}], True))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.expert", description=__doc__)
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2027, help="of the layouts")
    parser.add_argument("--robots", nargs="+", default=["r1"], help="shipped robots or description files")
    parser.add_argument("--tasks", nargs="*", default=shipped_names(TASKS), help="shipped tasks (default: all)")
    parser.add_argument("--walls", action="store_true", help="add bin_sort with the plug at a wall and in a corner")
    parser.add_argument("--objects", type=Path, help="a library whose URDFs each take the plug's place in bin_sort")
    parser.add_argument(
        "--images", action="store_true", help="draw and encode 320 × 240 images too, and give their rate"
    )
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    print("| Robot | Task | Succeeded and replayed | Failures | Frames | CPU ms an attempt | Images a core-second |")
    print("|---|---|---|---|---|---|---|")
    with Processes(arguments.workers) as compute, tempfile.TemporaryDirectory() as cache:
        for robot in arguments.robots:
            for name, tasks, adversarial in cases(arguments):
                cells = [make_cell(robot, task, arguments.objects, Path(cache)) for task in tasks]
                make_worker = functools.partial(worker, cells, adversarial, arguments.seed, arguments.images)
                print(_row(cells[0], name, list(compute.map(make_worker, range(arguments.attempts)))), flush=True)


def _row(cell: TaskSetup, name: str, outcomes: list[Outcome]) -> str:
    counts = collections.Counter(outcome.name for outcome in outcomes)
    succeeded = counts.pop("success", 0)
    failures = ", ".join(f"{count} `{reason}`" for reason, count in counts.most_common())
    frames = sum(outcome.frames for outcome in outcomes) / max(succeeded, 1)
    seconds = sum(outcome.cpu_seconds for outcome in outcomes)
    images = sum(outcome.images for outcome in outcomes)
    robot = cell.robot.settings.base or cell.robot.settings.name
    rate = f"{images / seconds:.0f}" if images else ""
    return (
        f"| `{robot}` | {name} | {succeeded} of {len(outcomes)} | {failures} | {frames:.0f} "
        f"| {1000 * seconds / len(outcomes):.0f} | {rate} |"
    )


if __name__ == "__main__":
    from benchmarks import expert  # Workers import what they run by its module's name, which `__main__` hides.

    expert.main()
