"""Ranks candidate tool poses by clearance and reach."""

from dataclasses import dataclass

import numpy as np

from hypersim.geometry.transforms import rigid
from hypersim.sim.episode import ExpertFailure
from hypersim.sim.simulation import Simulation

UP = np.array([0.0, 0.0, 1.0])
ROOMY = 0.013
"""Clearance beyond this is worth nothing more."""
NUDGE = 0.004
"""How far the hand may push a loose object aside."""
NEAR_ENOUGH = 0.003
FARTHEST_TURN = 3.0
"""A joint that must turn farther would go the long way round, which the funnel never takes."""
GOOD_ENOUGH = 0.15
"""The search ends once no candidate is left that could be cheaper by this."""
MOST_TRIED = 300


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A tool pose in the cell frame, and the gripper's opening there."""

    pose: np.ndarray
    opening: float
    joints: np.ndarray
    cost: float
    stroke: np.ndarray | None = None
    """Where the object cannot be grasped: the tool's offset from `pose` at each frame of a drag."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """N ways to grasp or to release."""

    poses: np.ndarray
    openings: np.ndarray
    costs: np.ndarray
    wall_gaps: np.ndarray
    """The most clearance that each can have, from what is known without asking the physics."""


def best(
    simulation: Simulation, candidates: Candidates, item: str, tool_from_held: np.ndarray | None = None
) -> Waypoint | ExpertFailure:
    """The cheapest candidate that is within reach and free. `item` is what is grasped, or held."""
    clearance, chain = simulation.clearance(), simulation.robot.chain
    bounds = candidates.costs + crowding(candidates.wall_gaps)
    chosen, reached = None, False
    for index in np.argsort(bounds.round(4), kind="stable")[:MOST_TRIED]:
        least = chosen.cost if chosen else np.inf
        if bounds[index] >= least - GOOD_ENOUGH:
            break
        pose, opening = candidates.poses[index], candidates.openings[index]
        # Clearance is judged a little higher up, where what the object stands on does not count.
        raised, error = simulation.inverse_kinematics(rigid(pose[:3, :3], pose[:3, 3] + ROOMY * UP))
        if error > NEAR_ENOUGH or np.abs(raised - simulation.state[:-1]).max() > FARTHEST_TURN:
            continue
        reached, gaps = True, clearance.gaps(np.append(raised, opening), ROOMY, ignoring=(item,))
        cost = (
            candidates.costs[index]
            + 2 * np.maximum(0.15 - np.minimum(raised - chain.lower, chain.upper - raised), 0).sum()
        )
        cost += sum(
            0.4 * (1 - gap / ROOMY) if _is_loose(simulation, name) else 1 - gap / ROOMY for name, gap in gaps.items()
        )
        if cost >= least or blockers(simulation, gaps):
            continue
        joints, error = simulation.inverse_kinematics(pose, raised)
        if tool_from_held is None:
            free = not blockers(simulation, clearance.gaps(np.append(joints, opening)))
        else:
            free = clearance.object_gap(item, pose @ tool_from_held) > -NUDGE / 2
        if free and error < NEAR_ENOUGH:
            chosen = Waypoint(pose, opening, joints, cost)
    if chosen is None and np.isfinite(bounds).any() and not reached:
        return ExpertFailure.UNREACHABLE
    return chosen or (ExpertFailure.NO_GRASP if tool_from_held is None else ExpertFailure.NO_PATH)


def crowding(gaps: np.ndarray) -> np.ndarray:
    """The cost of being this near something fixed."""
    return np.where(gaps < 0, np.inf, np.maximum(1 - gaps / ROOMY, 0))


def blockers(simulation: Simulation, gaps: dict[str, float]) -> dict[str, float]:
    """The overlaps that matter."""
    return {name: gap for name, gap in gaps.items() if gap < (-NUDGE if _is_loose(simulation, name) else 0)}


def _is_loose(simulation: Simulation, name: str) -> bool:
    return name in simulation.bodies and not simulation.bodies[name].fixed
