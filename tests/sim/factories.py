import functools
import tempfile
from dataclasses import replace
from pathlib import Path

from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scene.catalog import build_catalog
from hypersim.scene.config import LibrarySettings
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.config import AdversarySettings, TaskSettings
from hypersim.sim.task_setup import TaskSetup


@functools.cache
def shipped_robot(name="r1"):
    return load_robot(RobotSettings.model_validate({"base": name}))


def make_cell(task="bin_sort", robot="r1", library=None, cache=None, **changes):
    """A shipped task, with `changes` laid over it. Its adversary moves the target in every adversarial episode."""
    settings = TaskSettings.model_validate({"base": task, **changes})
    catalog = build_catalog(settings, library or LibrarySettings(), cache or Path(tempfile.gettempdir()))
    robot = shipped_robot(robot) if isinstance(robot, str) else robot
    return TaskSetup(robot, settings, catalog, adversary=AdversarySettings(spared=0))


def exact(cell):
    """The cell with the table in its place and servos that answer at once."""
    errors = dict.fromkeys(("table_offset", "table_height", "delay_spread", "servo_lag_spread"), 0)
    return replace(cell, randomisation=cell.randomisation.model_copy(update=errors))


def make_layouts(cell, count, seed=0):
    solver = LayoutSolver(cell.task, cell.catalog, cell.surface)
    return [solver.solve(index, seed + index) for index in range(count)]
