"""Drags an object out from a container's walls with a fingertip, where it cannot be grasped.

Whether a pressed object slides, turns, rolls over or stays depends on its shape and friction and on how far behind
its middle the hand can reach. So the expert rehearses the likeliest strokes in a copy of the scene.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.expert.pressing import Presses
from hypersim.expert.waypoints import Waypoint, WaypointSearch, with_arm
from hypersim.geometry.transforms import apply, yaw_of
from hypersim.scene.footprint import top_of
from hypersim.scene.grasps import crossings
from hypersim.scene.scene_object import ObjectState
from hypersim.sim.simulation import Simulation
from hypersim.skills.gripper_outline import TIP_GAP, angles
from hypersim.skills.motions import shifted
from hypersim.skills.progress import Assignment
from hypersim.skills.scene import Scene
from hypersim.skills.skill import UP, Action

DRAG, SPEED = 0.07, 0.14
"""A stroke's length, and its speed in m/s."""
PRESS, LIFT = 0.0015, 0.02
SINKS = (0.0, 0.008)
"""How far the fingertip descends along a stroke. A level one slides the object; one that sinks rolls it over."""
RIM = 0.004
"""About the least distance from a contact to the edge of the object's top."""
GRID = 5
"""Spots are tried at this many steps either way from the middle."""
STEADY = 0.012
"""An object is safe from tipping while its centre of pressure is this far inside its foot."""
CLEAR = 0.11
"""Farther from a wall than this, an object gains nothing more."""
ENOUGH, MOST_SPOTS, DIRECTIONS = 0.05, 8, 3
"""Rehearsals end at a stroke that gains ENOUGH, or after so many spots within reach, with so many directions each."""


@dataclass(frozen=True, eq=False)
class Drag:
    """Where the fingertip starts, just above the object, and how it moves."""

    start: Waypoint
    stroke: np.ndarray
    """(frames, 3): the tool's offset from its start."""


def choose_drag(simulation: Simulation, pick: Assignment) -> Drag | None:
    """The stroke that frees a pick's target most from the walls of the container that it is in, if it is in one."""
    target = pick.skill.target
    container = pick.scene.container_of(target.state)
    if container is None:
        return None
    inward = np.append(container.region.corners.mean(axis=0) - target.state.position[:2], 0)
    inward /= np.linalg.norm(inward) + 1e-9
    presses = Presses(pick.scene.arm, container, inward)
    search = WaypointSearch(simulation, pick)
    options = ((search.best(presses.at(spot)), ways) for spot, ways in _pulls(target.state, container, inward))
    reached = itertools.islice(((start, ways) for start, ways in options if start is not None), MOST_SPOTS)
    rehearsal = _Rehearsal(simulation, pick, container)
    chosen, most = None, -math.inf
    for start, ways in reached:
        for sink, way in itertools.product(SINKS, ways):
            candidate = Drag(start, _stroke(way, sink, pick.scene.rate))
            gain = rehearsal.gain(candidate)
            if gain >= ENOUGH:
                return candidate
            if gain > most:
                chosen, most = candidate, gain
    return chosen


def drag(scene: Scene, start: np.ndarray, opening: float, stroke: np.ndarray) -> Iterator[Action]:
    """The actions of a stroke from a tool pose, and of waiting for the objects to come to rest."""
    for offset in stroke:
        yield Action(shifted(start, offset), opening)
    for _ in scene.frames(1.0):
        if all(body.is_at_rest() for body in scene.objects.values()):
            break
        yield Action(shifted(start, stroke[-1]), opening)


class _Rehearsal:
    """The scene as it is now, in a world of its own."""

    def __init__(self, simulation: Simulation, pick: Assignment, container: ObjectState) -> None:
        self._real = simulation
        self._container = container
        # The real stroke makes up for the servos' lag, so this one has none.
        prompt_servos = simulation.cell.randomisation.model_copy(update={"servo_lag": 0.0, "servo_lag_spread": 0})
        self._copy = Simulation(replace(simulation.cell, room=None, randomisation=prompt_servos))
        self._copy.reset(simulation.layout)
        self._arm = self._copy.arms[pick.scene.arm.index]
        self._target = self._copy.bodies[pick.skill.target.name]

    def gain(self, candidate: Drag) -> float:
        """How much farther from the walls a stroke leaves the object, or minus infinity if the arm strikes one."""
        copy, arm, start = self._copy, self._arm, candidate.start
        for name, body in copy.bodies.items():
            if body.parts:
                body.set_joints([part.position for part in self._real.bodies[name].parts])
            if body.base is body:
                body.move(self._real.bodies[name].pose)
        copy.place_arm(with_arm(self._real.state, arm, start.joints, start.opening))
        before = self._freedom(self._target.state)
        for action in drag(copy.scene, start.pose, start.opening, candidate.stroke):
            joints, _ = arm.inverse_kinematics(action.pose)
            copy.step(with_arm(self._real.state, arm, joints, action.opening))
            if any(arm.touches(body) for body in copy.bodies.values() if not body.is_loose):
                return -math.inf
        return self._freedom(self._target.state) - before

    def _freedom(self, state: ObjectState) -> float:
        return float(np.minimum(self._container.edge_distances(state.position), CLEAR).sum())


def _stroke(direction: np.ndarray, sink: float, rate: int) -> np.ndarray:
    """Settles over the object, presses, pulls and lifts off."""
    pressed = -(TIP_GAP + PRESS) * UP
    pulled = pressed + DRAG * direction - sink * UP
    legs = (np.zeros(3), 0.1), (pressed, 0.1), (pulled, DRAG / SPEED), (pulled + (LIFT + sink) * UP, 0.2)
    offsets = [np.zeros(3)]
    for end, seconds in legs:
        offsets += list(np.linspace(offsets[-1], end, math.ceil(seconds * rate - 1e-6) + 1)[1:])
    return np.array(offsets[1:])


def _pulls(state: ObjectState, container: ObjectState, inward: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Spots on an object's top, each with the directions in which to drag it from there, the likeliest first.

    The floor's friction acts an object's height below the finger, and so moves the centre of pressure ahead of the
    contact by that height times the coefficient. Where this nears the foot's edge, the object tips and does not slide.
    """
    spots, foot = _spots(state), top_of(state.points * (1, 1, -1))
    bearings = yaw_of(container.pose) + np.radians(range(0, 360, 30))
    directions = np.c_[np.cos(bearings), np.sin(bearings), np.zeros_like(bearings)]
    normals, offsets = container.region.edges
    room = np.maximum(offsets - (state.points[:, :2] @ normals.T).max(axis=0), 0)
    directions = directions[(DRAG * directions[:, :2] @ normals.T <= room + 1e-3).all(axis=1)]
    ahead = (state.top - state.bottom) * state.model.solid.friction * container.model.solid.friction
    inside = (foot.edges[1] - (spots[:, None, :2] + ahead * directions[:, :2]) @ foot.edges[0].T).min(axis=2)
    costs = np.maximum(1 - inside / STEADY, 0) + 0.5 * angles(directions, inward)
    for spot in np.argsort(costs.min(axis=1, initial=np.inf), kind="stable"):
        yield spots[spot], directions[np.argsort(costs[spot], kind="stable")[:DIRECTIONS]]


def _spots(state: ObjectState) -> np.ndarray:
    """(N, 3): where a grid of vertical lines meets the object's upward faces, away from their edges."""
    offsets = np.arange(-GRID, GRID + 1) / GRID * np.ptp(state.points[:, :2], axis=0).max() / 2
    grid = state.position[:2] + np.array(list(itertools.product(offsets, offsets)))
    around = RIM * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    lines = np.c_[(around[:, None] + grid).reshape(-1, 2), np.full(len(around) * len(grid), state.top)]
    planes = [ConvexHull(apply(state.pose, part.points)).equations for part in state.model.solid.parts]
    near, far, _ = crossings(lines, np.tile(-UP, (len(lines), 1)), planes)
    depths = np.where(far > near, near, 1).min(axis=1).reshape(len(around), -1)
    level = (depths[0] < 1) & (np.ptp(depths, axis=0) < 1.5 * RIM)
    return np.c_[grid, state.top - depths[0]][level]
