"""Where the safety layer lets the arms be: clear of the room, the task's fixed objects, and themselves."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hypersim.deploy.surroundings import Surroundings
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex, Solid
from hypersim.robot.collision import ROOM, Clearance
from hypersim.robot.model import RobotModel
from hypersim.scene.layout import Layout
from hypersim.scene.rules import TABLE
from hypersim.scene.surface import table_model
from hypersim.sim.task_setup import TaskSetup

LEAST_STEP = 0.002
"""Along a path no point of an arm moves farther between two checks than its clearance, or else this many metres."""
OWN_STEP = 0.04
"""An arm is checked against itself each time that a point of it has moved this many metres, and at each command."""
HULL_ERROR = 0.002
"""The convex hulls of two links may overlap by this many metres, as they do near some joints' limits."""
NEAR_TOLERATED, TOLERANCE = 0.35, 0.003
"""Within so many radians of a tolerated state, an arm may be so many metres deeper in an obstacle than it is there."""
WALL_THICKNESS = 4.0
WORKSPACE = "the workspace's"
SIDES = (("back", "front"), ("right side", "left side"), ("bottom", "top"))
FLOOR = "the floor"
UNDER_FLOOR = Box(np.array([-5.0, -5.0, -1.0]), np.array([5.0, 5.0, 0.0]))


@dataclass(frozen=True, eq=False)
class Contact:
    """The first place on a path at which an arm is nearer to something than it may be."""

    obstacle: str
    state: np.ndarray
    last_free: np.ndarray
    """The last state before it that was checked and allowed."""


class CollisionChecker:
    """Measures clearances: how much farther each obstacle is than it must be, in metres."""

    def __init__(self, cell: TaskSetup, surroundings: Surroundings, contact_depth: float) -> None:
        self._cell = cell
        self._depth = contact_depth
        self._distances = Clearance(cell.robot, cell.cell_from_base, surroundings.scan)
        table, cell_from_table = table_model(cell.surface)
        self._lasting = {TABLE: (table.solid, cell_from_table), FLOOR: _block(UNDER_FLOOR)}
        self._least_gaps = {} if surroundings.scan_margin is None else {ROOM: surroundings.scan_margin}
        if surroundings.workspace:
            walls = {
                name: (solid, cell.cell_from_base @ pose) for name, (solid, pose) in _walls(surroundings.workspace)
            }
            self._lasting |= walls
            self._least_gaps |= dict.fromkeys(walls, 0.0)
        self._distances.set_obstacles(self._lasting)
        self._widest_gap = max(self._least_gaps.values(), default=-contact_depth)
        pairs = _link_pairs(cell.robot)
        # Convex hulls that overlap at home, as around a compact wrist, say nothing about the links themselves.
        overlapping = self._distances.own_gaps(cell.robot.home, pairs)
        self._pairs = {pair: name for pair, name in pairs.items() if pair not in overlapping}
        self._tolerated: list[tuple[np.ndarray, dict[str, float]]] = []
        self._first_links = np.cumsum([0, *(len(arm.chain.links) for arm in cell.robot.arms[:-1])])
        boxes = [Box.around(link.solid.points if link.solid.parts else np.zeros((1, 3))) for link in cell.robot.links]
        self._corners = np.array([np.c_[box.corners(), np.ones(8)].T for box in boxes])

    def set_layout(self, layout: Layout) -> None:
        """Places a layout's fixed objects, without their moving parts.

        The arm is meant to push loose objects, drawers and lids about, and they do not stay where they start.
        """
        fixed = {}
        for placement in layout.placements:
            if not placement.fixed:
                continue
            solid = self._cell.catalog[placement.model].scaled(placement.scale).solid
            if solid.collides:
                fixed[placement.name] = solid, placement.cell_from_object
        self._distances.set_obstacles(fixed | self._lasting)
        self._tolerated.clear()

    def tolerate(self, state: np.ndarray) -> None:
        """Until the next layout, allows the overlaps of a state that the real arm can be in, such as its rest pose."""
        clearances = self.clearances(state, 0) | self.own_clearances(state)
        self._tolerated.append((state, {name: TOLERANCE - value for name, value in clearances.items() if value < 0}))

    def clearances(self, state: np.ndarray, within: float) -> dict[str, float]:
        """The clearance of each obstacle for which it is at most `within`. Others may be given too."""
        gaps = self._distances.gaps(state, max(within + self._widest_gap, 0))
        clearances = {name: gap - self._least_gaps.get(name, -self._depth) for name, gap in gaps.items()}
        return self._with_tolerance(state, clearances)

    def own_clearances(self, state: np.ndarray) -> dict[str, float]:
        """The clearance, which is negative, of each pair of an arm's own links that overlap too far."""
        gaps = self._distances.own_gaps(state, self._pairs)
        overlaps = {self._pairs[pair]: gap + HULL_ERROR for pair, gap in gaps.items() if gap < -HULL_ERROR}
        return self._with_tolerance(state, overlaps)

    def least_clearance(self, state: np.ndarray, within: float) -> float:
        """The least of all clearances, or `within` if that is less."""
        overlaps = [value for value in self.own_clearances(state).values() if value < 0]
        return min([within, *self.clearances(state, within).values(), *overlaps])

    def first_contact(self, path: np.ndarray) -> Contact | None:
        """The first contact on the straight segments between (N, state size) states.

        A path that starts too near an obstacle is allowed as long as it gets no nearer, so a way out is always open.
        """
        corners = np.array([self._cell.robot.link_poses(state)[1:] for state in path]) @ self._corners
        by_link = np.linalg.norm(np.diff(corners, axis=0), axis=2).max(axis=2)
        # Two arms can near each other by as much as both move.
        lengths = np.maximum.reduceat(by_link, self._first_links, axis=1).sum(axis=1)
        travel = np.r_[0, np.cumsum(np.maximum(lengths, 1e-9))]

        def state_at(distance: float) -> np.ndarray:
            return np.array([np.interp(distance, travel, values) for values in path.T])

        clearances = self.clearances(path[0], travel[-1])
        floors = _floors(clearances)
        own_floors: dict[str, float] | None = None
        own_checks = np.union1d(travel[1:], np.arange(OWN_STEP, travel[-1], OWN_STEP)).tolist()
        next_check = _step(clearances)
        last_free = path[0]
        while own_checks:
            distance = min(own_checks[0], next_check)
            state = state_at(distance)
            # The end of a path is checked if it lies within the least step, beyond what is known to be free.
            if distance == next_check or (len(own_checks) == 1 and _step(clearances) == LEAST_STEP):
                clearances = self.clearances(state, travel[-1] - distance)
                next_check = distance + _step(clearances)
                if obstacle := _deepest_below(clearances, floors):
                    return Contact(obstacle, state, last_free)
            if distance == own_checks[0]:
                own_checks.pop(0)
                if overlaps := self.own_clearances(state):
                    own_floors = _floors(self.own_clearances(path[0])) if own_floors is None else own_floors
                    if obstacle := _deepest_below(overlaps, own_floors):
                        return Contact(obstacle, state, last_free)
            last_free = state
        return None

    def way_out(self, contact: Contact) -> tuple[int, np.ndarray] | None:
        """The arm that is in contact, and the direction in the base's frame that leads it out; None against itself."""
        within = max(self._widest_gap, 0) + LEAST_STEP
        arms = range(len(self._cell.robot.arms))
        gaps = [self._distances.gaps(contact.state, within, arm=arm).get(contact.obstacle, math.inf) for arm in arms]
        if min(gaps) == math.inf:
            return None
        arm = int(np.argmin(gaps))
        outward = self._distances.way_out(contact.state, contact.obstacle, within, arm)
        return arm, self._cell.cell_from_base[:3, :3].T @ outward

    def _with_tolerance(self, state: np.ndarray, clearances: dict[str, float]) -> dict[str, float]:
        joints = self._cell.robot.groups.joints
        for tolerated, allowances in self._tolerated:
            if np.abs(state - tolerated)[joints].max() < NEAR_TOLERATED:
                clearances = {name: value + allowances.get(name, 0) for name, value in clearances.items()}
        return clearances


def _step(clearances: dict[str, float]) -> float:
    return max(min(clearances.values(), default=math.inf), LEAST_STEP)


def _floors(clearances: dict[str, float]) -> dict[str, float]:
    """The clearances that are negative at the start of a path, below which the path may not go."""
    return {name: value - 1e-6 for name, value in clearances.items() if value < 0}


def _deepest_below(clearances: dict[str, float], floors: dict[str, float]) -> str | None:
    too_near = [name for name, value in clearances.items() if value < floors.get(name, 0)]
    return min(too_near, key=clearances.__getitem__, default=None)


def _link_pairs(robot: RobotModel) -> dict[tuple[int, int, int], str]:
    """The pairs of an arm's links that could collide, as `Clearance.own_gaps` takes them, with a name for each.

    Neighbours along the chain meet at their joint, and the fingers meet each other and the hand.
    """
    pairs = {}
    for index, arm in enumerate(robot.arms):
        names = (*arm.group.joint_names, *arm.gripper.joint_names)
        wrist = len(arm.home) - 1
        solid = [link for link in range(len(names)) if arm.chain.links[link].solid.parts]
        for first, second in itertools.combinations(solid, 2):
            has_link_between = any(first < link < second and link <= wrist for link in solid)
            if has_link_between:
                pairs[index, first, second] = f"the arm itself (the links after {names[first]} and {names[second]})"
    return pairs


def _walls(workspace: Box) -> Iterator[tuple[str, tuple[Solid, np.ndarray]]]:
    """Six named blocks that enclose a box."""
    outer = workspace.grown(WALL_THICKNESS)
    for axis, (low_name, high_name) in enumerate(SIDES):
        along = np.arange(3) == axis
        yield f"{WORKSPACE} {low_name}", _block(Box(outer.low, np.where(along, workspace.low, outer.high)))
        yield f"{WORKSPACE} {high_name}", _block(Box(np.where(along, workspace.high, outer.low), outer.high))


def _block(box: Box) -> tuple[Solid, np.ndarray]:
    return Solid((Convex.of_box(box.size, np.eye(4)),)), rigid(position=box.centre)
