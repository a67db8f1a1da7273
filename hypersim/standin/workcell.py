"""The workcell as it truly is in the example room, which is not quite what the study says."""

import math
from dataclasses import replace

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_yaw, invert, yaw_of
from hypersim.render.scene import Backdrop
from hypersim.robustness.simulation import shifted_cell
from hypersim.scene.model import ObjectModel
from hypersim.scene.room import Room
from hypersim.sim.task_setup import TaskSetup
from hypersim.splat.gaussians import Gaussians
from hypersim.standin.config import StandInSettings
from hypersim.standin.room import LENGTH, SCAN_FROM_ROOM, WIDTH, room_triangles
from hypersim.standin.surfaces import RayCaster

REACH = 1.3
"""Furniture within this many metres of the work surface's centre is solid."""
_NO_SPLATS = Backdrop(Gaussians(*(np.empty((0, *shape)) for shape in ((3,), (3,), (4,), (), (1, 3)))), np.eye(4))


def stand(cell: TaskSetup, scan_from_cell: np.ndarray | None) -> np.ndarray:
    """`room_from_cell`: where placement says, but level on the true floor or table. None is the room's middle."""
    if scan_from_cell is None:
        return from_yaw(math.pi / 2)
    placed = invert(SCAN_FROM_ROOM) @ scan_from_cell
    x, y, z = placed[:3, 3]
    if (
        placed[2, 2] < math.cos(0.1)
        or abs(x) > WIDTH / 2
        or abs(y) > LENGTH / 2
        or not (_on_table(cell) or abs(z) < 0.1)
    ):
        raise InputError("the stand-in works in the example room, and this workcell does not stand on its floor")
    if not _on_table(cell):
        return from_yaw(yaw_of(placed), (x, y, 0))
    ray = np.array([[x, y, z + cell.surface.height + 0.05, 0, 0, -1]], np.float32)
    return from_yaw(yaw_of(placed), (x, y, z + 0.05 - RayCaster(room_triangles()).cast(ray)[0][0]))


def true_cell(cell: TaskSetup, room_from_cell: np.ndarray, settings: StandInSettings) -> TaskSetup:
    """The cell among the true furniture, with the shifts' objects and servos, and loose objects heavier and slippery.

    The study's randomisation is all turned off, so that changing it cannot change the stand-in.
    """
    furniture = _furniture(cell, room_from_cell)
    cell = shifted_cell(cell, settings.shifts)
    error = settings.physics_error
    loose = {name for name, entry in cell.task.objects.items() if not entry.fixed}
    catalog = {key: _off(m, error) if key.partition("/")[0] in loose else m for key, m in cell.catalog.items()}
    return replace(cell, catalog=catalog, room=furniture)


def _on_table(cell: TaskSetup) -> bool:
    return bool(cell.room and cell.room.has_table)


def _off(model: ObjectModel, error: float) -> ObjectModel:
    heavier = model.solid.weighing(model.solid.mass * (1 + error))
    return replace(model, solid=replace(heavier, friction=heavier.friction * (1 - error)))


def _furniture(cell: TaskSetup, room_from_cell: np.ndarray) -> Room:
    """The simulation brings its own floor and work surface, so those are left out."""
    corners = apply(invert(room_from_cell), room_triangles())
    low, high = corners.min(axis=1), corners.max(axis=1)
    near = np.linalg.norm(np.clip(0, low[:, :2], high[:, :2]), axis=1) < REACH
    base = cell.surface.height if _on_table(cell) else 0
    vertices = corners[near & (high[:, 2] > base + 0.01) & (low[:, 2] < 2)].reshape(-1, 3)
    return Room(_NO_SPLATS, vertices, np.arange(len(vertices)).reshape(-1, 3), _on_table(cell))
