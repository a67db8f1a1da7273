"""Fits how the joints follow their commands: one delay for all of them, then a first-order lag for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from hypersim.data.recordings.motion import Motion
from hypersim.robot.groups import JointGroups

DELAYS = np.arange(0, 0.5, 0.004)
LAGS = np.arange(0, 0.4, 0.002)
LEAST_TRAVEL = 0.02
"""A joint whose commands have a smaller standard deviation, in radians, shows nothing of its lag."""
LEAST_EXPLAINED = 0.5
"""The share of the joints' motion from frame to frame that the fit must explain."""


@dataclass(frozen=True)
class CommandTiming:
    """Seconds beyond the one frame in which the simulator's motors reach a command."""

    delay: float
    lags: dict[str, float]
    """The time constant of each joint that moved enough."""
    idle_joints: tuple[str, ...] = ()
    """The others."""


def fit_timing(motions: Sequence[Motion], groups: JointGroups, rate: int) -> CommandTiming | None:
    """The delay and lags that best turn the commands into the next frames' positions, as `Actuation` applies them.

    Changes from frame to frame are compared, so a joint that sags or has another zero than its command is no matter.
    The result is None if the joints hardly move, or do not follow the commands.
    """
    commands = [motion.action[:-1, groups.joints] for motion in motions]
    steps = np.concatenate([np.diff(motion.state[1:, groups.joints], axis=0) for motion in motions])
    moves = np.concatenate([each - each.mean(axis=0) for each in commands]).std(axis=0) > LEAST_TRAVEL
    if not moves.any() or not len(steps):
        return None
    errors = np.empty((len(DELAYS), len(LAGS), len(groups.joints)))
    for column, lag in enumerate(LAGS):
        kept = lag / (lag + 1 / rate)
        lagged = [lfilter([1 - kept], [1, -kept], np.diff(each, axis=0), axis=0) for each in commands]
        by_frames = [_delayed(lagged, frames) for frames in range(int(DELAYS[-1] * rate) + 2)]
        for row, delay in enumerate(DELAYS):
            frames, share = divmod(delay * rate, 1)
            predicted = (1 - share) * by_frames[int(frames)] + share * by_frames[int(frames) + 1]
            errors[row, column] = np.abs(predicted - steps).sum(axis=0)
    best_by_delay = errors.min(axis=1)[:, moves].sum(axis=1)
    row = int(best_by_delay.argmin())
    if best_by_delay[row] > (1 - LEAST_EXPLAINED) * np.abs(steps[:, moves]).sum():
        return None
    lags = LAGS[errors[row].argmin(axis=0)]
    named = {name: float(lag) for name, lag, moved in zip(groups.joint_names, lags, moves, strict=True) if moved}
    return CommandTiming(float(DELAYS[row]), named, tuple(name for name in groups.joint_names if name not in named))


def _delayed(episodes: list[np.ndarray], frames: int) -> np.ndarray:
    """The episodes' (T, joints) changes a whole number of frames later, one episode after another."""
    return np.concatenate([np.pad(changes, ((frames, 0), (0, 0)))[: len(changes)] for changes in episodes])
