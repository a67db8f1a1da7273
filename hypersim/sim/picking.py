"""Chooses a grasp. The hand leans away from a container's walls."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.transforms import apply, from_vector
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.grasps import Grasps, sample_grasps
from hypersim.sim.episode import ExpertFailure
from hypersim.sim.hand import TIP_GAP, angles, container_of, hand_of
from hypersim.sim.scene_object import ObjectState
from hypersim.sim.simulation import Simulation
from hypersim.sim.waypoints import ROOMY, UP, Candidates, Waypoint, best

LEAN, LEAN_FROM, LEAN_FULLY = 0.3, 0.11, 0.03
"""The hand's slope away from a wall grows to LEAN between these two distances from it."""
CONTENT = 2.0
"""A grasp that costs more than this starts the next, wider search."""


@dataclass(frozen=True)
class Search:
    """Every combination of these is a candidate."""

    grasps: int
    """How many of the object's grasps, best first."""
    pitches: tuple[float, ...]
    """Slopes added to the approach, across the fingers' stroke."""
    rolls: tuple[float, ...]
    """The same, along the stroke."""
    twists: tuple[float, ...]
    """Turns away from square to the object, which the squeeze undoes."""
    slacks: tuple[float, ...]
    """How much wider than the object the fingers open."""


SEARCHES = (
    Search(4, (0, -0.2, 0.2), (0, -0.15, 0.15), (0,), (0.05, 0.025)),
    Search(12, (0, -0.2, 0.2, -0.45, 0.45), (0, -0.2, 0.2), (0, -0.3, 0.3), (0.03, 0.008)),
    Search(30, (0, -0.3, 0.3, -0.6, 0.6), (0, -0.2, 0.2, -0.45, 0.45), (0, -0.3, 0.3, -0.6, 0.6), (0.012, 0.002)),
)


def choose_grasp(simulation: Simulation, subtask: int, avoid: list[Waypoint]) -> Waypoint | ExpertFailure:
    """The best grasp of the subtask's target; those like the ones to `avoid` come last."""
    found = []
    for search in SEARCHES:
        chosen = best(simulation, _candidates(simulation, subtask, search, avoid), simulation.targets[subtask])
        found += [chosen] if isinstance(chosen, Waypoint) else []
        if any(waypoint.cost < CONTENT or search is not SEARCHES[0] for waypoint in found):
            break
    return min(found, key=lambda waypoint: waypoint.cost, default=chosen)


def fits_gripper(simulation: Simulation, subtask: int) -> bool:
    """Whether the subtask's target has any grasp at all, wherever it might lie."""
    parts = simulation.target(subtask).model.solid.parts
    return len(_grasps(parts, simulation.robot.settings.gripper.width).widths) > 0


def _candidates(simulation: Simulation, subtask: int, search: Search, avoid: list[Waypoint]) -> Candidates:
    place, stroke = simulation.target(subtask).place, simulation.robot.settings.gripper.width
    grasps, container = _grasps(place.model.solid.parts, stroke), container_of(simulation, place)
    axes = grasps.axes @ place.pose[:3, :3].T
    level = np.flatnonzero(np.abs(axes[:, 2]) < 0.5)[: search.grasps]
    options = np.array(list(itertools.product((1, -1), search.pitches, search.rolls, search.twists, search.slacks)))
    which = np.repeat(level, len(options))
    sign, pitch, roll, twist, slack = np.tile(options, (len(level), 1)).T[..., None]

    square = axes[which] * sign
    y = square * np.cos(twist) + np.cross(UP, square) * np.sin(twist)
    x = _approach(container, place) + pitch * np.cross(y, UP) + roll * y
    poses = from_vector(np.c_[apply(place.pose, grasps.centres)[which], x, y])
    gaps = np.minimum(grasps.widths[which] / np.cos(twist[:, 0]) + 0.015 * np.abs(twist[:, 0]) + slack[:, 0], stroke)
    hand = hand_of(simulation.robot)
    dip = hand.closed[:, 0].max() * -poses[:, 2, 0] + gaps / 2 * np.abs(poses[:, 2, 1])
    poses[:, 2, 3] = np.maximum(poses[:, 2, 3], place.bottom + dip + TIP_GAP)

    costs = (
        grasps.costs[which] + (1.5 * np.abs(pitch) + 2 * np.abs(roll) + 2 * np.abs(twist) + 12 * (0.05 - slack))[:, 0]
    )
    costs += 0.6 * angles(y, simulation.tool[:3, 1])
    for tried in avoid:
        costs += 1.5 * (angles(y, tried.pose[:3, 1]) < 0.3)
    openings, wall_gaps = gaps / stroke, np.full(len(poses), ROOMY)
    if container:
        wall_gaps = hand.wall_gaps(container, poses, openings)
    return Candidates(poses, openings, costs, wall_gaps)


def _approach(container: ObjectState | None, place: ObjectState) -> np.ndarray:
    if container is None:
        return -UP
    nearness = np.clip((LEAN_FROM - container.edge_distances(place.position)) / (LEAN_FROM - LEAN_FULLY), 0, 1)
    return np.append(LEAN * nearness @ container.region.edges[0], -1)


@functools.lru_cache(maxsize=16)
def _grasps(parts: tuple[Convex, ...], stroke: float) -> Grasps:
    return sample_grasps(Solid(parts), stroke - 0.003)
