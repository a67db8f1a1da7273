"""Where the tool grasps or releases: candidates from geometry, ranked by clearance and reach."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import apply, from_vector, invert, rigid
from hypersim.physics.solid import Convex, Solid
from hypersim.robot.collision import Clearance
from hypersim.scene.grasps import Grasps, sample_grasps
from hypersim.sim.body import Place
from hypersim.sim.cell import arm_points
from hypersim.sim.episode import Failure
from hypersim.sim.simulation import Simulation

UP = np.array([0.0, 0.0, 1.0])
TILTS = np.array(list(itertools.product((0, -0.2, 0.2, -0.45, 0.45), (0, -0.15, 0.15, -0.3, 0.3))))
"""Slopes added to the preferred approach: across the fingers' stroke, and along it."""
SLACKS = {0.05: 0.0, 0.025: 0.25, 0.008: 0.6}
"""How much wider than the object the fingers open, and what that costs."""
LEAN, LEAN_FROM, LEAN_FULLY = 0.3, 0.11, 0.03
"""The hand's slope away from a wall grows to LEAN between these two distances from it."""
ROOMY = 0.015
"""Clearance beyond this is worth nothing more."""
TIP_GAP = 0.004
MOST_TRIED = 1200


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A tool pose in the cell frame, and the gripper's opening on the way there."""

    pose: np.ndarray
    opening: float
    joints: np.ndarray


@dataclass(frozen=True, eq=False)
class _Candidates:
    vectors: np.ndarray
    """(N, 9) tool poses."""
    openings: np.ndarray
    costs: np.ndarray


def choose_grasp(simulation: Simulation, subtask: int, avoid: list[Waypoint]) -> Waypoint | Failure:
    """The best grasp of the subtask's target; those like the ones to `avoid` come last."""
    place, stroke = simulation.target(subtask).place, simulation.robot.settings.gripper.width
    grasps = _grasps(place.model.solid.parts, stroke - min(SLACKS))
    axes = grasps.axes @ place.pose[:3, :3].T
    level = np.flatnonzero(np.abs(axes[:, 2]) < 0.5)
    grid = np.meshgrid(level, (1, -1), range(len(TILTS)), range(len(SLACKS)), indexing="ij")
    which, sign, tilt, slack = (index.ravel() for index in grid)
    y, gaps = axes[which] * sign[:, None], np.minimum(grasps.widths[which] + np.array([*SLACKS])[slack], stroke)
    x = _approach(simulation, place) + TILTS[tilt, :1] * np.cross(y, UP) + TILTS[tilt, 1:] * y
    poses = from_vector(np.c_[apply(place.pose, grasps.centres)[which], x, y])
    x, y = poses[:, :3, 0], poses[:, :3, 1]
    dip = _fingertip(simulation) * -x[:, 2] + gaps / 2 * np.abs(y[:, 2])
    poses[:, 2, 3] = np.maximum(poses[:, 2, 3], place.bottom + dip + TIP_GAP)
    costs = grasps.costs[which] + np.array([*SLACKS.values()])[slack] + np.abs(TILTS[tilt]) @ (1.5, 2.0)
    costs += 0.6 * _angles(y, simulation.tool[:3, 1])
    for tried in avoid:
        costs += 1.5 * (_angles(y, tried.pose[:3, 1]) < 0.3)
    candidates = _Candidates(np.c_[poses[:, :3, 3], x, y], gaps / stroke, costs)
    return _best(simulation, candidates, simulation.targets[subtask], None)


def choose_release(simulation: Simulation, subtask: int) -> Waypoint | Failure:
    """The best pose over the middle of the subtask's target at which to let go of what is held."""
    held, goal = simulation.target(subtask - 1).place, simulation.target(subtask).place
    settings, tool = simulation.cell.task.subtasks[subtask], simulation.tool
    tool_from_held, height = invert(tool) @ held.pose, goal.region.height + 0.002
    if settings.do == "place_in" and not settings.upright:
        height = max(height, goal.top - 0.05)
        turn = (simulation.cell_from_base @ simulation.robot.chain.tool_pose(simulation.robot.home))[:3, :3]
    else:
        axes = np.r_[held.pose[:3, :3].T, -held.pose[:3, :3].T]
        top = axes[2 if settings.upright else axes[:, 2].argmax()]
        turn = Rotation.align_vectors([UP], [top])[0].as_matrix() @ tool[:3, :3]
    yaws = np.radians(np.arange(-150, 181, 30))
    turns = Rotation.from_rotvec(np.outer(yaws, UP)).as_matrix() @ turn
    points = apply(tool_from_held, held.model.solid.points)
    positions = np.append(goal.region.corners.mean(axis=0), 0) - turns @ tool_from_held[:3, 3]
    positions[:, 2] = height - (turns[:, 2] @ points.T).min(axis=1)
    opening = min(1, simulation.state[-1] + 0.03 / simulation.robot.settings.gripper.width)
    vectors = np.c_[positions, turns[:, :, 0], turns[:, :, 1]]
    candidates = _Candidates(vectors, np.full(len(yaws), opening), 0.6 * np.abs(yaws))
    return _best(simulation, candidates, simulation.targets[subtask - 1], tool_from_held)


def _best(
    simulation: Simulation, candidates: _Candidates, item: str, tool_from_held: np.ndarray | None
) -> Waypoint | Failure:
    """Tries candidates cheapest first, until none is left that could beat the best even with ample clearance."""
    clearance, chain = simulation.clearance(), simulation.robot.chain
    best: Waypoint | Failure = Failure.UNREACHABLE if len(candidates.costs) else Failure.NO_GRASP
    least = np.inf
    for index in np.argsort(candidates.costs.round(4), kind="stable")[:MOST_TRIED]:
        cost, opening = candidates.costs[index], candidates.openings[index]
        if cost >= least:
            break
        pose = from_vector(candidates.vectors[index])
        # Clearance is judged a little higher up, where what the object stands on does not count.
        raised, error = simulation.reach(rigid(pose[:3, :3], pose[:3, 3] + (ROOMY - TIP_GAP) * UP))
        if error > 0.003:
            continue
        if best == Failure.UNREACHABLE:
            best = Failure.NO_GRASP if tool_from_held is None else Failure.NO_PATH
        cost += np.maximum(0.15 - np.minimum(raised - chain.lower, chain.upper - raised), 0).sum() * 2
        cost += _crowding(simulation, clearance, np.append(raised, opening), item)
        if cost >= least:
            continue
        joints, error = simulation.reach(pose, raised)
        if tool_from_held is None:
            free = not blockers(simulation, clearance.gaps(np.append(joints, opening)))
        else:
            free = clearance.object_gap(item, pose @ tool_from_held) > -0.002
        if free and error < 0.003:
            best, least = Waypoint(pose, opening, joints), cost
    return best


def blockers(simulation: Simulation, gaps: dict[str, float]) -> dict[str, float]:
    """The overlaps that matter: a loose object may be nudged by a few millimetres."""
    return {name: gap for name, gap in gaps.items() if gap < (-0.004 if _is_loose(simulation, name) else 0)}


def _is_loose(simulation: Simulation, name: str) -> bool:
    return name in simulation.bodies and not simulation.bodies[name].fixed


def _crowding(simulation: Simulation, clearance: Clearance, state: np.ndarray, item: str) -> float:
    gaps = clearance.gaps(state, ROOMY - 0.002, ignoring=(item,))
    if blockers(simulation, gaps):
        return np.inf
    return sum((1 - gap / (ROOMY - 0.002)) * (0.4 if _is_loose(simulation, name) else 1) for name, gap in gaps.items())


def _approach(simulation: Simulation, place: Place) -> np.ndarray:
    """Down, leaning smoothly away from the walls of a container that the object is in."""
    for body in simulation.bodies.values():
        container = body.place
        if body.model.interior is not None and container is not place and container.top > place.top:
            distances = container.edge_distances(place.position)
            if distances.min() > 0:
                nearness = np.clip((LEAN_FROM - distances) / (LEAN_FROM - LEAN_FULLY), 0, 1)
                return np.append(LEAN * nearness @ container.region.edges[0], -1)
    return -UP


def _fingertip(simulation: Simulation) -> float:
    """How far the fingers reach past the tool centre point."""
    robot = simulation.robot
    return float(arm_points(robot, invert(robot.chain.tool_pose(robot.home)), robot.home)[:, 0].max())


@functools.lru_cache(maxsize=16)
def _grasps(parts: tuple[Convex, ...], widest: float) -> Grasps:
    return sample_grasps(Solid(parts), widest)


def _angles(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.arccos(np.clip(directions @ other, -1, 1))
