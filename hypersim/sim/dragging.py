"""Drags an object out from a container's walls with a fingertip, where it cannot be grasped.

Whether a pressed object slides, turns, rolls over or stays depends on its shape and friction and on how far behind
its middle the hand can reach. So the expert rehearses the likeliest strokes in a copy of the scene.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.geometry.transforms import apply, rigid, yaw_of
from hypersim.scene.footprint import top_of
from hypersim.scene.grasps import crossings
from hypersim.sim.hand import TIP_GAP, angles, container_of
from hypersim.sim.pressing import Presses
from hypersim.sim.scene_object import ObjectState
from hypersim.sim.simulation import Simulation
from hypersim.sim.waypoints import UP, Waypoint, best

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


def choose_drag(simulation: Simulation, subtask: int) -> Waypoint | None:
    """A fingertip just above the top of a target in a container, with the stroke that frees it most."""
    name, place = simulation.targets[subtask], simulation.target(subtask).place
    if (container := container_of(simulation, place)) is None:
        return None
    inward = np.append(container.region.corners.mean(axis=0) - place.position[:2], 0)
    inward /= np.linalg.norm(inward) + 1e-9
    presses, rate = Presses(simulation, container, inward), simulation.robot.settings.rate
    options = ((best(simulation, presses.at(spot), name), ways) for spot, ways in _pulls(place, container, inward))
    reached = itertools.islice(((press, ways) for press, ways in options if isinstance(press, Waypoint)), MOST_SPOTS)
    rehearsal, chosen, most = _Rehearsal(simulation, name, container), None, -math.inf
    for press, ways in reached:
        for sink, way in itertools.product(SINKS, ways):
            waypoint = replace(press, stroke=_stroke(way, sink, rate))
            if (gain := rehearsal.gain(waypoint)) >= ENOUGH:
                return waypoint
            if gain > most:
                chosen, most = waypoint, gain
    return chosen


def drag(simulation: Simulation, waypoint: Waypoint) -> Iterator[np.ndarray]:
    """The actions of a waypoint's stroke."""
    for offset in () if waypoint.stroke is None else waypoint.stroke:
        joints, _ = simulation.inverse_kinematics(rigid(waypoint.pose[:3, :3], waypoint.pose[:3, 3] + offset))
        yield np.append(joints, waypoint.opening)
    for _ in range(simulation.robot.settings.rate):
        if all(simulation.world.at_rest(body.id) for body in simulation.bodies.values()):
            break
        yield np.append(joints, waypoint.opening)


class _Rehearsal:
    """The scene as it is now, in a world of its own."""

    def __init__(self, simulation: Simulation, item: str, container: ObjectState) -> None:
        self._real, self._item, self._container = simulation, item, container
        self._copy = Simulation(replace(simulation.cell, room=None))
        self._copy.reset(simulation.layout)

    def gain(self, waypoint: Waypoint) -> float:
        """How much farther from the walls a stroke leaves the object, or minus infinity if the arm strikes one."""
        copy, item = self._copy, self._copy.bodies[self._item]
        for name, body in copy.bodies.items():
            body.move(self._real.bodies[name].pose)
        copy.place_arm(np.append(waypoint.joints, waypoint.opening))
        before = self._freedom(item.place)
        for action in drag(copy, waypoint):
            copy.step(action)
            if any(copy.world.touching(copy.arm.arms[0].body, body.id) for body in copy.bodies.values() if body.fixed):
                return -math.inf
        return self._freedom(item.place) - before

    def _freedom(self, place: ObjectState) -> float:
        return float(np.minimum(self._container.edge_distances(place.position), CLEAR).sum())


def _stroke(direction: np.ndarray, sink: float, rate: int) -> np.ndarray:
    """Settles over the object, presses, pulls and lifts off."""
    pressed = -(TIP_GAP + PRESS) * UP
    pulled = pressed + DRAG * direction - sink * UP
    legs = (np.zeros(3), 0.1), (pressed, 0.1), (pulled, DRAG / SPEED), (pulled + (LIFT + sink) * UP, 0.2)
    offsets = [np.zeros(3)]
    for end, seconds in legs:
        offsets += list(np.linspace(offsets[-1], end, math.ceil(seconds * rate - 1e-6) + 1)[1:])
    return np.array(offsets[1:])


def _pulls(place: ObjectState, container: ObjectState, inward: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Spots on an object's top, each with the directions in which to drag it from there, the likeliest first.

    The floor's friction acts an object's height below the finger, and so moves the centre of pressure ahead of the
    contact by that height times the coefficient. Where this nears the foot's edge, the object tips and does not slide.
    """
    spots, foot = _spots(place), top_of(place.points * (1, 1, -1))
    bearings = yaw_of(container.pose) + np.radians(range(0, 360, 30))
    directions = np.c_[np.cos(bearings), np.sin(bearings), np.zeros_like(bearings)]
    normals, offsets = container.region.edges
    room = np.maximum(offsets - (place.points[:, :2] @ normals.T).max(axis=0), 0)
    directions = directions[(DRAG * directions[:, :2] @ normals.T <= room + 1e-3).all(axis=1)]
    ahead = (place.top - place.bottom) * place.model.solid.friction * container.model.solid.friction
    inside = (foot.edges[1] - (spots[:, None, :2] + ahead * directions[:, :2]) @ foot.edges[0].T).min(axis=2)
    costs = np.maximum(1 - inside / STEADY, 0) + 0.5 * angles(directions, inward)
    for spot in np.argsort(costs.min(axis=1, initial=np.inf), kind="stable"):
        yield spots[spot], directions[np.argsort(costs[spot], kind="stable")[:DIRECTIONS]]


def _spots(place: ObjectState) -> np.ndarray:
    """(N, 3): where a grid of vertical lines meets the object's upward faces, away from their edges."""
    offsets = np.arange(-GRID, GRID + 1) / GRID * np.ptp(place.points[:, :2], axis=0).max() / 2
    grid = place.position[:2] + np.array(list(itertools.product(offsets, offsets)))
    around = RIM * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    lines = np.c_[(around[:, None] + grid).reshape(-1, 2), np.full(len(around) * len(grid), place.top)]
    planes = [ConvexHull(apply(place.pose, part.points)).equations for part in place.model.solid.parts]
    near, far, _ = crossings(lines, np.tile(-UP, (len(lines), 1)), planes)
    depths = np.where(far > near, near, 1).min(axis=1).reshape(len(around), -1)
    level = (depths[0] < 1) & (np.ptp(depths, axis=0) < 1.5 * RIM)
    return np.c_[grid, place.top - depths[0]][level]
