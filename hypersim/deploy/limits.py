"""Cuts a joint target down to one that is safe to send: in range, not too fast, and not through anything solid."""

import numpy as np

from hypersim.deploy.config import SafetySettings
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex, Solid
from hypersim.robot.collision import Clearance
from hypersim.scene.layout import Layout
from hypersim.scene.rules import TABLE
from hypersim.scene.surface import table_model
from hypersim.sim.task_setup import TaskSetup

LEAST_STEP = 0.002
"""Along a path no point of the arm moves farther than its clearance between two checks, or else than this."""
BACK_OFF = 0.001
"""A command that slides along a surface stays this far short of the depth at which it would be cut."""
SLIDES = 3
"""A bin's corner has three surfaces."""
_FLOOR = Solid((Convex.of_box((10, 10, 1), np.eye(4)),)), rigid(position=(0, 0, -0.5))


class Limiter:
    """Knows the robot's own body, the floor, the scan, the table and a layout's fixed objects."""

    def __init__(self, cell: TaskSetup, settings: SafetySettings) -> None:
        model, room = cell.robot, cell.room
        self._cell, self._model, self._depth = cell, model, settings.contact_depth
        self._base_from_cell = cell.cell_from_base[:3, :3].T
        self._clearance = Clearance(model, cell.cell_from_base, (room.vertices, room.faces) if room else None)
        self._table = table_model(cell.surface)
        self.stride = np.minimum(model.chain.speed, settings.joint_speed) / model.settings.rate
        """The most that each joint moves in a frame."""
        solids = [link.solid for link in model.chain.links]
        corners = [Box.around(solid.points if solid.parts else np.zeros((1, 3))).corners() for solid in solids]
        self._corners = np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=1).transpose(0, 2, 1)
        self.obstacle: str | None = None
        """What the last target was cut short by."""

    def set_layout(self, layout: Layout) -> None:
        """Loose objects are left out: the arm is meant to touch them, and they do not stay where they start."""
        obstacles = {
            placement.name: (
                self._cell.catalog[placement.model].scaled(placement.scale).solid,
                placement.cell_from_object,
            )
            for placement in layout.placements
            if placement.fixed
        }
        table, cell_from_table = self._table
        self._clearance.set_obstacles(obstacles | {TABLE: (table.solid, cell_from_table), "the floor": _FLOOR})

    def gap(self, state: np.ndarray, within: float) -> float:
        """The distance to the nearest obstacle, or `within` if that is less."""
        return min(self._clearance.gap(state, within), within)

    def limit(self, start: np.ndarray, target: np.ndarray, opening: float) -> np.ndarray:
        """The joints to go to in one frame, given that the fingers are at `opening`.

        A target inside an obstacle is moved back to its surface, so that the tool slides along a bin's wall or floor
        as it would in contact. A way out of an obstacle is always open.
        """
        chain = self._model.chain
        target, self.obstacle = np.clip(target, chain.lower, chain.upper), None
        for _ in range(SLIDES + 1):
            target = start + (target - start) / max(1, np.max(np.abs(target - start) / self.stride))
            reached, contact = self._advance(np.append(start, opening), np.append(target, opening))
            if contact is None:
                break
            self.obstacle, outward = contact
            wanted = chain.forward_kinematics(target)
            overshoot = (chain.forward_kinematics(reached)[:3, 3] - wanted[:3, 3]) @ outward
            wanted[:3, 3] += (max(overshoot, 0) + BACK_OFF) * outward
            target, _ = chain.inverse_kinematics(wanted, target, steps=4)
        return reached[:-1]

    def _advance(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, tuple[str, np.ndarray] | None]:
        """The last allowed state on the straight way, and what is in the way with the direction out of it."""
        travel = max(self._travel(start, end), 1e-9)
        gaps = self._clearance.gaps(start, within=max(travel - self._depth, 0))
        floors = {name: gap - 1e-6 for name, gap in gaps.items() if gap < -self._depth}
        done, reached = 0.0, start
        while (room := min(gaps.values(), default=np.inf) + self._depth) < travel - done and done < travel:
            done = min(done + max(room, LEAST_STEP), travel)
            state = start + (end - start) * done / travel
            gaps = self._clearance.gaps(state, within=max(travel - done - self._depth, 0))
            if too_deep := [name for name, gap in gaps.items() if gap < floors.get(name, -self._depth)]:
                name = min(too_deep, key=gaps.__getitem__)
                return reached, (name, self._base_from_cell @ self._clearance.way_out(state, name))
            reached = state
        return end, None

    def _travel(self, start: np.ndarray, end: np.ndarray) -> float:
        """How far the fastest corner of any link's bounding box moves."""
        before, after = (self._model.chain.link_poses(self._model.joint_positions(state)) for state in (start, end))
        return float(np.sqrt(np.square((after - before) @ self._corners).sum(axis=1).max()))
