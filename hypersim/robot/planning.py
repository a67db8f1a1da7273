"""Paths around obstacles, by OMPL's RRT-Connect in joint space."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from hypersim.robot.kinematics import Chain

RESOLUTION = 0.03
"""Radians between the states that are checked along a motion."""
MARGIN = 1.0
"""How far beyond its start and goal a joint may stray, in radians."""


def plan(
    chain: Chain,
    start: np.ndarray,
    goal: np.ndarray,
    is_free: Callable[[np.ndarray], bool],
    rng: np.random.Generator,
    checks: int = 4000,
) -> np.ndarray | None:
    """(N, J) corners of a free path, or None. The budget is in checks, not seconds, so a seed gives one answer."""
    if _sees(start, goal, is_free):
        return np.array([start, goal])
    corners = _search(chain, start, goal, is_free, int(rng.integers(1, 2**31)), checks)
    if corners is None:
        return None
    path, here = [corners[0]], 0
    while here < len(corners) - 1:
        farther = range(len(corners) - 1, here + 1, -1)
        here = next((i for i in farther if _sees(corners[here], corners[i], is_free)), here + 1)
        path.append(corners[here])
    return np.array(path)


def time_parameterize(corners: np.ndarray, most: np.ndarray) -> np.ndarray:
    """A target for each frame along a path, easing in and out of each corner; no joint moves more than `most`."""
    targets = []
    for start, end in itertools.pairwise(corners):
        frames = max(1, int(np.ceil(np.pi / 2 * np.max(np.abs(end - start) / most))))
        progress = (1 - np.cos(np.pi * np.arange(1, frames + 1) / frames)) / 2
        targets.append(start + progress[:, None] * (end - start))
    return np.concatenate(targets)


def _sees(start: np.ndarray, end: np.ndarray, is_free: Callable[[np.ndarray], bool]) -> bool:
    count = int(np.linalg.norm(end - start) / RESOLUTION) + 2
    return all(map(is_free, np.linspace(start, end, count)[1:]))


def _search(
    chain: Chain, start: np.ndarray, goal: np.ndarray, is_free: Callable[[np.ndarray], bool], seed: int, checks: int
) -> np.ndarray | None:
    from ompl import base, geometric, util

    util.noOutputHandler()
    util.RNG.setSeed(seed)
    size, spent = len(start), 0
    space, bounds = base.RealVectorStateSpace(size), base.RealVectorBounds(size)
    low = np.maximum(np.minimum(start, goal) - MARGIN, np.minimum(chain.lower, start))
    high = np.minimum(np.maximum(start, goal) + MARGIN, np.maximum(chain.upper, start))
    ends = space.allocState(), space.allocState()
    for joint in range(size):
        bounds.setLow(joint, low[joint])
        bounds.setHigh(joint, high[joint])
        ends[0][joint], ends[1][joint] = start[joint], goal[joint]
    space.setBounds(bounds)
    space.setLongestValidSegmentFraction(RESOLUTION / space.getMaximumExtent())

    def joints(state: Any) -> np.ndarray:
        return np.array([state[joint] for joint in range(size)])

    def is_valid(state: Any) -> bool:
        nonlocal spent
        spent += 1
        return np.array_equal(joints(state), start) or bool(is_free(joints(state)))

    setup = geometric.SimpleSetup(space)
    setup.setStateValidityChecker(is_valid)
    setup.setStartAndGoalStates(*ends)
    planner = geometric.RRTConnect(setup.getSpaceInformation())
    planner.setRange(0.3)
    setup.setPlanner(planner)
    if is_free(goal):
        setup.solve(base.PlannerTerminationCondition(lambda: spent > checks))
    if not setup.haveExactSolutionPath():
        return None
    return np.array([joints(state) for state in setup.getSolutionPath().getStates()])
