"""Checks of what a dataset holds."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hypersim.data.generate import read_attempts
from hypersim.data.reader import Dataset
from hypersim.data.workers import replayer
from hypersim.scene.layout import Layout
from hypersim.stage import INLINE, Compute, Metrics

if TYPE_CHECKING:
    from hypersim.sim.task_setup import TaskSetup

MIN_GRIPPER_TRAVEL = 0.25
"""The least share of the simulated gripper's travel that a recorded one must cover."""
MAX_GRIPPER_START_DIFFERENCE = 0.6


@dataclass(frozen=True)
class Verdict:
    """Whether a check passed, and what it found."""

    passed: bool
    message: str
    metrics: Metrics = field(default_factory=dict)


def same_actions(first: Path, second: Path, tolerance: float = 1e-6) -> Verdict:
    """Whether two datasets hold the same actions, so that they differ only in what the cameras saw."""
    a, b = Dataset(first), Dataset(second)
    if len(a) != len(b):
        return Verdict(False, f"one has {len(a)} episodes and the other {len(b)}")
    pairs = ((a.episode(i, images=False).action, b.episode(i, images=False).action) for i in range(len(a)))
    differing = [i for i, (x, y) in enumerate(pairs) if x.shape != y.shape or not np.allclose(x, y, 0, tolerance)]
    metrics: Metrics = {"episodes": len(a), "differing": len(differing)}
    if differing:
        return Verdict(False, f"{len(differing)} of {len(a)} episodes differ, first episode {differing[0]}", metrics)
    return Verdict(True, f"all {len(a)} episodes hold the same actions", metrics)


def replays(
    cell: "TaskSetup", layouts: Sequence[Layout], folder: Path, count: int = 8, compute: Compute = INLINE
) -> Verdict:
    """Whether `count` evenly spaced episodes succeed when their stored actions are played in a fresh simulation."""
    dataset = Dataset(folder)
    layout_of = dict(read_attempts(folder).drop_nulls("episode").select("episode", "layout").iter_rows())
    chosen = np.unique(np.linspace(0, len(dataset) - 1, count).round().astype(int)).tolist()
    stored = [(layouts[layout_of[i]], dataset.episode(i, images=False)) for i in chosen]
    outcomes = compute.map(functools.partial(replayer, cell), stored)
    failed = [i for i, succeeded in zip(chosen, outcomes, strict=True) if not succeeded]
    message = f"episodes {failed} fail when replayed" if failed else f"{len(chosen)} episodes succeed when replayed"
    return Verdict(not failed, message, {"replayed": len(chosen), "failed": len(failed)})


def actions_in_range(demos: Path, sim: Path, margin: float = 0.3, allowed: float = 0.25) -> Verdict:
    """Whether demonstrations command what the simulation does, which exposes wrong units, signs and orders.

    A joint fails if more than the share `allowed` of its commands is over `margin` radians outside the simulation's
    range. The gripper fails if it is never told to close, or starts closed where the simulation starts it open.
    """
    recorded, simulated = Dataset(demos), Dataset(sim)
    simulated.declaration.require(recorded.declaration, str(demos))
    groups = simulated.declaration.groups
    ours, our_start = _actions(simulated)
    theirs, their_start = _actions(recorded)
    is_outside = (theirs < ours.min(0) - margin) | (theirs > ours.max(0) + margin)
    share_outside = is_outside.mean(0)
    problems = [
        f"{groups.names[joint]} spans {_span(theirs[:, joint])} rad, against {_span(ours[:, joint])} in simulation"
        for joint in groups.joints
        if share_outside[joint] > allowed
    ]
    for index in groups.grippers:
        name = groups.names[index]
        if np.ptp(theirs[:, index]) < MIN_GRIPPER_TRAVEL * np.ptp(ours[:, index]):
            problems.append(
                f"the {name} spans {_span(theirs[:, index])}, against {_span(ours[:, index])} in simulation"
            )
        if abs(our_start[index] - their_start[index]) > MAX_GRIPPER_START_DIFFERENCE:
            starts = f"{their_start[index]:.2f}, against {our_start[index]:.2f}"
            problems.append(f"the {name} starts at {starts}: is its range reversed?")
    message = "; ".join(problems) or "the demonstrations' actions lie in the simulation's range"
    return Verdict(not problems, message, {"largest_share_outside": float(share_outside[groups.joints].max())})


def _actions(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """All of a dataset's actions, and the median of its episodes' first ones."""
    actions = [dataset.episode(index, images=False).action for index in range(len(dataset))]
    return np.concatenate(actions), np.median([action[0] for action in actions], axis=0)


def _span(values: np.ndarray) -> str:
    return f"{values.min():.2f} to {values.max():.2f}"
