"""The shifts that change a task's objects: more clutter in shapes that no dataset has, and a larger target."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hypersim.errors import InputError
from hypersim.robustness import shifts
from hypersim.scene.builtins import BuiltIn
from hypersim.scene.catalog import choices
from hypersim.scene.config import ObjectSettings
from hypersim.scene.layout import Layout
from hypersim.scene.model import ObjectModel
from hypersim.scene.shape_builder import ShapeBuilder
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.roles import clutter_of, targets_of
from hypersim.sim.task_setup import TaskSetup

ADDED_CLUTTER = "unseen_clutter"
"""The group that a task with no clutter is given, since twice nothing would test nothing."""
ADDED_PIECES, ADDED_WIDTH = 2, 0.042
OBJECT_SHIFTS = frozenset({"clutter", "geometry"})
"""Under these, a layout must be solved again."""


def _cross(body: ShapeBuilder) -> None:
    x, y, z = body.size
    body.box((x, y / 3, z), (0, 0, z / 2))
    body.box((x / 3, y, z), (0, 0, z / 2))


def _steps(body: ShapeBuilder) -> None:
    x, y, z = body.size
    for step in range(3):
        height = z * (step + 1) / 3
        body.box((x / 3, y, height), ((step - 1) * x / 3, 0, height / 2))


def _channel(body: ShapeBuilder) -> None:
    x, y, z = body.size
    body.box((x, y / 2, z / 3), (0, 0, z / 6))
    for side in (-1, 1):
        body.box((x, y / 4, z), (0, side * y * 3 / 8, z / 2))


def _spool(body: ShapeBuilder) -> None:
    body.hull(body.turned([(0, 0), (1, 0), (1, 0.2), (0.45, 0.3), (0.45, 0.7), (1, 0.8), (1, 1), (0, 1)], 8))


def _dome(body: ShapeBuilder) -> None:
    body.hull(body.turned([(0, 0), (1, 0), (0.9, 0.45), (0.55, 0.85), (0, 1)], 8))


def _triangle(body: ShapeBuilder) -> None:
    body.hull(body.turned([(0, 0), (1, 0), (1, 1), (0, 1)], 3))


UNSEEN_SHAPES = {
    "cross": BuiltIn(_cross, (1.1, 1.1, 0.4), (0.2, 0.3, 0.55)),
    "steps": BuiltIn(_steps, (1.2, 0.7, 0.7), (0.5, 0.6, 0.3)),
    "channel": BuiltIn(_channel, (1.2, 0.8, 0.55), (0.75, 0.7, 0.85)),
    "spool": BuiltIn(_spool, (0.85, 0.85, 0.8), (0.1, 0.45, 0.4)),
    "dome": BuiltIn(_dome, (1, 1, 0.6), (0.45, 0.75, 0.95)),
    "triangle": BuiltIn(_triangle, (1.3, 1.3, 0.5), (0.4, 0.35, 0.3)),
}
"""Their sizes are in widths of the clutter that they replace. A study cannot name them."""


def with_shifted_objects(cell: TaskSetup, active: Collection[str]) -> TaskSetup:
    """The cell with the models and the counts of the `clutter` and `geometry` shifts, where those are on."""
    if "geometry" in active:
        keys = [key for name in targets_of(cell.task) for key in choices(cell.catalog, name)]
        larger = {key: cell.catalog[key].scaled(shifts.TARGET_SCALE) for key in keys}
        cell = replace(cell, catalog=cell.catalog | larger)
    if "clutter" not in active:
        return cell
    objects, catalog = dict(cell.task.objects), dict(cell.catalog)
    for name in clutter_of(cell.task):
        replaced = [catalog.pop(key) for key in choices(catalog, name)]
        width = float(np.mean([np.ptp(model.solid.points, axis=0).max() for model in replaced]))
        objects[name] = ObjectSettings(tag="unseen", count=shifts.CLUTTER_FACTOR * objects[name].count)
        catalog |= _unseen_models(name, width)
    if not clutter_of(cell.task):
        objects[ADDED_CLUTTER] = ObjectSettings(tag="unseen", count=ADDED_PIECES)
        catalog |= _unseen_models(ADDED_CLUTTER, ADDED_WIDTH * cell.robot.settings.task_scale)
    return replace(cell, task=cell.task.model_copy(update={"objects": objects}), catalog=catalog)


def _unseen_models(group: str, width: float) -> dict[str, ObjectModel]:
    return {
        f"{group}/{name}": shape.build(name, np.multiply(shape.size, width)) for name, shape in UNSEEN_SHAPES.items()
    }


class Rearranger:
    """Solves a layout again from its seed, for a cell with shifted objects.

    Args:
        cell: The cell with the shifted objects.
        whose: Names those objects, for the error that is raised if they do not fit.
        remedy: What else the user can then do.
    """

    def __init__(self, cell: TaskSetup, whose: str, remedy: str = "") -> None:
        self._cell = cell
        self._whose = whose
        self._remedy = remedy
        self._solver: LayoutSolver | None = None

    def __call__(self, layout: Layout) -> Layout:
        cell = self._cell
        self._solver = self._solver or LayoutSolver(cell.task, cell.catalog, cell.surface)
        try:
            return self._solver.solve(layout.index, layout.seed)
        except InputError as error:
            raise InputError(
                f"the objects of {self._whose} do not fit the task's layout. Give them more room, or lower the "
                f"clutter's `count`{self._remedy}. There is {error}"
            ) from error
