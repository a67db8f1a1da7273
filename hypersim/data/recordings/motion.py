"""An episode's states and actions at the task's rate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hypersim.data.recordings.mapping import Signals
from hypersim.data.recordings.raw_episode import Channel
from hypersim.errors import InputError
from hypersim.robot.groups import JointGroups

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel

SAME_TIME = 1e-4
"""Seconds within which two times count as equal."""
IDLE_JOINT = 0.01
IDLE_GRIPPER = 0.05
"""A joint has moved once it is this many radians from where it was, and a gripper at this share of its stroke."""
GRIPPER_REVERSAL = 0.08
"""How far the fingers must come back, as a share of their stroke, for it to count as a new command."""
LIMIT_MARGIN = 0.2
"""Radians by which a recorded joint may overstep the model's limits."""
MAX_LAG = 0.5
"""Radians by which a joint may usually trail its command."""
MAX_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class Motion:
    """T frames, with the states and joint actions of an `Episode`."""

    times: np.ndarray
    """(T,) seconds on the recording's clock."""
    state: np.ndarray
    action: np.ndarray


def resample(signals: Signals, groups: JointGroups, start: float, rate: int, max_gap: float) -> Motion:
    """Samples signals that are in the robot's units, from `start` or the first measurement after it, to the last.

    States are interpolated. A frame's action is the last command given before the next frame, since a faster stream of
    commands would have brought the robot there by then. Before the first command it is the next state.
    """
    measured = [*signals.joints, *signals.grippers]
    start = max(start, *(channel.times[0] for channel in measured))
    duration = min(channel.times[-1] for channel in measured) - start + SAME_TIME
    if not 1 / rate <= duration <= MAX_SECONDS:
        raise InputError(f"its topics overlap for {max(duration, 0):.1f} s; an episode lasts at most {MAX_SECONDS} s")
    times = start + np.arange(int(duration * rate) + 1) / rate
    joints = np.column_stack([_interpolated(channel, times, max_gap) for channel in signals.joints])
    openings = np.column_stack([_interpolated(channel, times, max_gap) for channel in signals.grippers])

    joint_targets = np.concatenate([joints[1:], joints[-1:]])
    gripper_targets = np.column_stack([open_or_closed(opening) for opening in openings.T])
    frame_ends = times + 1 / rate - SAME_TIME
    for targets, commands in ((joint_targets, signals.joint_commands), (gripper_targets, signals.gripper_commands)):
        for column, command in enumerate(commands):
            last = np.searchsorted(command.times, frame_ends) - 1
            targets[last >= 0, column] = command.values[last[last >= 0]]
    return Motion(times, groups.join(joints, openings), groups.join(joint_targets, gripper_targets))


def open_or_closed(opening: np.ndarray) -> np.ndarray:
    """The (T,) commands, 0 or 1, that explain a measured opening.

    The gripper is closed from when the fingers start to close until they start to open, however wide the object that
    stopped them.
    """
    commands = np.empty(len(opening))
    is_open = opening[0] > 0.5
    furthest = opening[0]
    reversal_start = 0
    for frame, value in enumerate(opening):
        way_back = furthest - value if is_open else value - furthest
        if way_back > GRIPPER_REVERSAL:
            is_open = not is_open
            furthest = value
            commands[reversal_start:frame] = is_open
        elif way_back < 0:
            furthest = value
        if not GRIPPER_REVERSAL / 4 < way_back <= GRIPPER_REVERSAL:
            reversal_start = frame
        commands[frame] = is_open
    return commands


def without_idle_ends(motion: Motion, groups: JointGroups) -> Motion:
    """Keeps the frames from the one whose action starts the motion to the first one at rest after it."""
    thresholds = groups.join(np.full(len(groups.joints), IDLE_JOINT), np.full(len(groups.arms), IDLE_GRIPPER))

    def frames_away_from(frame: int, values: np.ndarray) -> np.ndarray:
        return np.flatnonzero((np.abs(values - values[frame]) > thresholds).any(axis=1))

    after_start = frames_away_from(0, motion.state)
    before_end = frames_away_from(-1, motion.state)
    if not len(after_start) or not len(before_end):
        raise InputError("the robot never moves")
    first = min([after_start[0] - 1, *frames_away_from(0, motion.action)[:1]])
    kept = slice(first, before_end[-1] + 2)
    return Motion(motion.times[kept], motion.state[kept], motion.action[kept])


def require_plausible(motion: Motion, robot: "RobotModel") -> None:
    """Refuses what this robot cannot have done, which is how wrong units and columns show."""
    groups = robot.groups
    for name, index, low, high in zip(groups.joint_names, groups.joints, robot.lower, robot.upper, strict=True):
        state = motion.state[:, index]
        if state.min() < low - LIMIT_MARGIN or state.max() > high + LIMIT_MARGIN:
            raise InputError(
                f"{name} spans {state.min():.2f} to {state.max():.2f} rad, and its limits are {low:.2f} to {high:.2f}; "
                "check `angle_unit` (or, for LeRobot's arms, `calibration`), `joint_conversion` and the order of "
                "`joints`"
            )
        if (lag := np.median(np.abs(motion.action[:, index] - state))) > MAX_LAG:
            raise InputError(
                f"the commands of {name} are usually {lag:.2f} rad from it, so they are not its absolute targets; "
                "map `joint_commands`, or set it to next_state"
            )


def _interpolated(channel: Channel, times: np.ndarray, max_gap: float) -> np.ndarray:
    is_within = (channel.times[1:] > times[0]) & (channel.times[:-1] < times[-1])
    gaps = np.where(is_within, np.diff(channel.times), 0)
    if gaps.max(initial=0) > max_gap:
        when = channel.times[gaps.argmax()]
        raise InputError(f"{channel.name or 'a joint'} is silent for {gaps.max():.2f} s after {when:.1f} s")
    return np.interp(times, channel.times, channel.values)
