"""The expert's success, counting every attempt: `python -m benchmarks.expert [ATTEMPTS] [OBJECT_LIBRARY]`."""

import collections
import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hypersim.expert.demonstrate import demonstrate, replay
from hypersim.processes import Processes
from hypersim.robot.model import load_robot
from hypersim.scene.catalog import build_catalog
from hypersim.scene.layouts import layout_seed
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.config import TaskSettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.study.load import make_study

WALLS = [("left",), ("right",), ("top",), ("bottom",)]
CORNERS = [(across, along) for across in ("top", "bottom") for along in ("left", "right")]


def at_walls(walls: tuple[str, ...]) -> dict[str, Any]:
    """`bin_sort` with the plug within 5 mm of these walls."""
    edge = {"object": "plug", "reference": "bin", "gap": [0, 0.005]}
    layout = TaskSettings.model_validate({"base": "bin_sort"}).layout
    return {"base": "bin_sort", "layout": [*layout, *({f"place_{wall}_edge": edge} for wall in walls)]}


def make_cell(robot: str, task: dict[str, Any], library: str | None, cache: Path) -> TaskSetup:
    study = make_study({"robot": {"base": robot}, "tasks": {"task": task}, "library": {"folder": library}})
    settings = study.tasks["task"]
    return TaskSetup(load_robot(study.robot), settings, build_catalog(settings, study.library, cache))


def worker(cells: list[TaskSetup], adversarial: bool) -> Callable[[int], str]:
    """Gives each attempt's outcome. The cells take turns."""
    pairs = [(Simulation(cell), LayoutSolver(cell.task, cell.catalog, cell.surface)) for cell in cells]

    def outcome(index: int) -> str:
        simulation, solver = pairs[index % len(pairs)]
        layout = solver.solve(index, layout_seed(1, "train", index))
        attempt = demonstrate(simulation, layout, adversarial, images=False)
        if attempt.episode is None:
            return str(attempt.failure)
        return "success" if replay(simulation, layout, attempt.episode) else "no_replay"

    return outcome


def main(attempts: int, library: str | None) -> None:
    """The adversary is off for walls and corners, since its first move would take the plug away from them."""
    cases = [(task, [{"base": task}], True) for task in ("bin_sort", "cup_place", "stack")]
    cases += [("at a wall", list(map(at_walls, WALLS)), False), ("in a corner", list(map(at_walls, CORNERS)), False)]
    rows = [(robot, *case) for robot in ("r1", "r1_left", "panda") for case in cases]
    for path in sorted(Path(library).glob("*.urdf")) if library else ():
        rows.append(("r1", path.stem, [{"base": "bin_sort", "objects": {"plug": {"model": path.stem}}}], True))
    print("| Robot | Task | Succeeded and replayed | Failures |\n|---|---|---|---|")
    with Processes(2) as compute, tempfile.TemporaryDirectory() as cache:
        for robot, name, tasks, adversarial in rows:
            cells = [make_cell(robot, task, library, Path(cache)) for task in tasks]
            counts = collections.Counter(compute.map(functools.partial(worker, cells, adversarial), range(attempts)))
            succeeded = counts.pop("success", 0)
            failures = ", ".join(f"{count} `{reason}`" for reason, count in counts.most_common())
            print(f"| `{robot}` | {name} | {succeeded} of {attempts} | {failures} |", flush=True)


if __name__ == "__main__":
    from benchmarks import expert  # Workers import what they run by its module's name, which `__main__` hides.

    expert.main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2] if sys.argv[2:] else None)
