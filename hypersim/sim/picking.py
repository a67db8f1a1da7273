"""Chooses a grasp. The hand leans away from a container's walls, and drags out what it cannot grasp there."""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from hypersim.geometry.transforms import apply, from_vector, invert
from hypersim.physics.solid import Convex, Solid
from hypersim.robot.model import RobotModel
from hypersim.scene.grasps import Grasps, sample_grasps
from hypersim.sim.body import Place
from hypersim.sim.cell import arm_points
from hypersim.sim.episode import Failure
from hypersim.sim.simulation import Simulation
from hypersim.sim.waypoints import ROOMY, UP, Candidates, Waypoint, best

LEAN, LEAN_FROM, LEAN_FULLY = 0.3, 0.11, 0.03
"""The hand's slope away from a wall grows to LEAN between these two distances from it."""
TIP_GAP = 0.004
"""Between the fingertips and what the object stands on."""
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


def choose_grasp(simulation: Simulation, subtask: int, avoid: list[Waypoint]) -> Waypoint | Failure:
    """The best grasp of the subtask's target; those like the ones to `avoid` come last."""
    found = []
    for search in SEARCHES:
        chosen = best(simulation, _candidates(simulation, subtask, search, avoid), simulation.targets[subtask])
        found += [chosen] if isinstance(chosen, Waypoint) else []
        if any(waypoint.cost < CONTENT or search is not SEARCHES[0] for waypoint in found):
            break
    return min(found, key=lambda waypoint: waypoint.cost, default=chosen)


def choose_drag(simulation: Simulation, subtask: int) -> Waypoint | None:
    """Closed fingertips just above the top of a target in a container, and the way to the container's middle."""
    place = simulation.target(subtask).place
    if (container := _container(simulation, place)) is None:
        return None
    inward = np.append(container.region.corners.mean(axis=0) - place.position[:2], 0)
    inward /= np.linalg.norm(inward) + 1e-9
    options = itertools.product((0.3, 0.6, 0.9, 1.2), (0, -0.5, 0.5), np.radians(range(0, 360, 15)))
    slope, swing, yaw = np.array(list(options)).T[..., None]
    x = -UP - slope * (inward * np.cos(swing) + np.cross(UP, inward) * np.sin(swing))
    y = np.c_[np.cos(yaw), np.sin(yaw), np.zeros_like(yaw)]
    poses, (closed, opened) = from_vector(np.c_[np.zeros_like(x), x, y]), _hand(simulation.robot)
    corners = closed @ poses[:, :3, :3].mT
    lowest = corners[np.arange(len(poses)), corners[..., 2].argmin(axis=1)]
    poses[:, :3, 3] = (*place.position[:2], place.top + TIP_GAP) - lowest
    costs, shut = (slope + np.abs(swing))[:, 0] + 0.3 * _angles(y, simulation.tool[:3, 1]), np.zeros(len(poses))
    candidates = Candidates(poses, shut, costs, _wall_gaps(container, poses, shut, closed, opened))
    chosen = best(simulation, candidates, simulation.targets[subtask])
    return replace(chosen, drag=inward) if isinstance(chosen, Waypoint) else None


def _candidates(simulation: Simulation, subtask: int, search: Search, avoid: list[Waypoint]) -> Candidates:
    place, stroke = simulation.target(subtask).place, simulation.robot.settings.gripper.width
    grasps, container = _grasps(place.model.solid.parts, stroke - 0.003), _container(simulation, place)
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
    closed, opened = _hand(simulation.robot)
    dip = closed[:, 0].max() * -poses[:, 2, 0] + gaps / 2 * np.abs(poses[:, 2, 1])
    poses[:, 2, 3] = np.maximum(poses[:, 2, 3], place.bottom + dip + TIP_GAP)

    costs = (
        grasps.costs[which] + (1.5 * np.abs(pitch) + 2 * np.abs(roll) + 2 * np.abs(twist) + 12 * (0.05 - slack))[:, 0]
    )
    costs += 0.6 * _angles(y, simulation.tool[:3, 1])
    for tried in avoid:
        costs += 1.5 * (_angles(y, tried.pose[:3, 1]) < 0.3)
    openings, wall_gaps = gaps / stroke, np.full(len(poses), ROOMY)
    if container:
        wall_gaps = _wall_gaps(container, poses, openings, closed, opened)
    return Candidates(poses, openings, costs, wall_gaps)


def _wall_gaps(
    container: Place, poses: np.ndarray, openings: np.ndarray, closed: np.ndarray, opened: np.ndarray
) -> np.ndarray:
    """For each pose, the least that a corner of the hand is inside the container's walls or above its rim."""
    normals, offsets = container.region.edges
    planes = np.c_[np.r_[-normals, [[0, 0]]], np.r_[np.zeros(len(normals)), 1], np.r_[offsets, ROOMY - container.top]]
    seen = (planes @ poses).astype(np.float32)
    corners = np.r_[closed.T, np.ones((1, len(closed))), (opened - closed).T].astype(np.float32)
    weights = np.concatenate([seen, seen[..., :3] * openings[:, None, None].astype(np.float32)], axis=2)
    distances = (weights.reshape(-1, 7) @ corners).reshape(len(poses), len(planes), len(closed))
    return np.maximum(distances[:, :-1].min(axis=1), distances[:, -1]).min(axis=1)


def _container(simulation: Simulation, place: Place) -> Place | None:
    """The container that an object is in, below the rim."""
    places = (body.place for body in simulation.bodies.values() if body.model.interior is not None)
    return next((c for c in places if c.top > place.top and c.edge_distances(place.position).min() > 0), None)


def _approach(container: Place | None, place: Place) -> np.ndarray:
    if container is None:
        return -UP
    nearness = np.clip((LEAN_FROM - container.edge_distances(place.position)) / (LEAN_FROM - LEAN_FULLY), 0, 1)
    return np.append(LEAN * nearness @ container.region.edges[0], -1)


@functools.lru_cache(maxsize=4)
def _hand(robot: RobotModel) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the last link and the fingers in the tool's frame, closed and open."""
    tool_from_base, wrist = invert(robot.chain.tool_pose(robot.home)), len(robot.efforts) - 1
    closed, opened = (arm_points(robot, tool_from_base, np.append(robot.home[:-1], end), wrist) for end in (0, 1))
    return closed, opened


@functools.lru_cache(maxsize=16)
def _grasps(parts: tuple[Convex, ...], widest: float) -> Grasps:
    return sample_grasps(Solid(parts), widest)


def _angles(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.arccos(np.clip(directions @ other, -1, 1))
