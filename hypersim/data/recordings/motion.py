"""A take's states and actions at the task's rate, in the robot's units."""

from dataclasses import dataclass

import numpy as np

from hypersim.data.config import DemoSettings
from hypersim.data.recordings.mapping import Signals
from hypersim.data.recordings.raw_episode import Channel
from hypersim.errors import InputError

SAME_TIME = 1e-4
IDLE_JOINT, IDLE_GRIPPER = 0.01, 0.05
GRIPPER_TURN = 0.08
"""How far the fingers must come back, as a share of their stroke, for it to count as a new command."""
LIMIT_MARGIN = 0.2
MAX_LAG = 0.5
"""Radians by which a joint may usually trail its command."""
MAX_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class Motion:
    """T frames, like `Episode`'s."""

    times: np.ndarray
    state: np.ndarray
    action: np.ndarray


def resample(signals: Signals, start: float, rate: int, settings: DemoSettings) -> Motion:
    """From `start`, or the first measurement after it, to the last.

    States are interpolated. A frame's action is the last command given before the next frame, since a faster stream of
    commands would have brought the robot there by then.
    """
    measured = [*signals.joints, signals.gripper]
    start, end = max(start, *(c.times[0] for c in measured)), min(c.times[-1] for c in measured)
    if not 1 / rate <= end - start + SAME_TIME <= MAX_SECONDS:
        raise InputError(f"its topics overlap for {max(0, end - start):.1f} s; a take lasts at most {MAX_SECONDS} s")
    times = start + np.arange(int((end - start + SAME_TIME) * rate) + 1) / rate
    state = np.stack([_interpolated(channel, times, settings.max_gap) for channel in measured], 1)
    scale = np.pi / 180 if settings.angle_unit == "deg" else 1.0
    state[:, :-1] *= scale
    state[:, -1] = _opening(state[:, -1], settings.gripper_range, "gripper_range")
    action = np.concatenate([state[1:], state[-1:]])
    action[:, -1] = open_or_closed(state[:, -1])
    until = times + 1 / rate - SAME_TIME
    for column, channel in enumerate(signals.joint_commands or ()):
        _hold(action[:, column], channel.times, scale * _finite(channel), until)
    if command := signals.gripper_command:
        ends = settings.gripper_command_range or settings.gripper_range
        _hold(action[:, -1], command.times, _opening(_finite(command), ends, "gripper_command_range"), until)
    return Motion(times, state, action)


def open_or_closed(opening: np.ndarray) -> np.ndarray:
    """The commands, 0 or 1, that explain a measured opening: closed from when the fingers start to close until they
    start to open, however wide the object that stopped them.
    """
    commands = np.empty(len(opening))
    is_open, extreme, since = opening[0] > 0.5, opening[0], 0
    for frame, value in enumerate(opening):
        back = extreme - value if is_open else value - extreme
        if back > GRIPPER_TURN:
            is_open, extreme = not is_open, value
            commands[since:frame] = is_open
        elif back < 0:
            extreme = value
        if not GRIPPER_TURN / 4 < back <= GRIPPER_TURN:
            since = frame
        commands[frame] = is_open
    return commands


def without_idle_ends(motion: Motion) -> Motion:
    """Keeps the frame whose action starts the motion, and the first one at rest after it."""
    thresholds = np.append(np.full(motion.state.shape[1] - 1, IDLE_JOINT), IDLE_GRIPPER)

    def away_from(frame: int, values: np.ndarray) -> np.ndarray:
        return np.flatnonzero((np.abs(values - values[frame]) > thresholds).any(1))

    begun, unfinished = away_from(0, motion.state), away_from(-1, motion.state)
    if not len(begun) or not len(unfinished):
        raise InputError("the robot never moves")
    kept = slice(min([begun[0] - 1, *away_from(0, motion.action)[:1]]), unfinished[-1] + 2)
    return Motion(motion.times[kept], motion.state[kept], motion.action[kept])


def require_plausible(motion: Motion, joints: tuple[str, ...], lower: np.ndarray, upper: np.ndarray) -> None:
    """Refuses what this robot cannot have done, which is how wrong units and columns show."""
    for name, state, action, low, high in zip(joints, motion.state.T, motion.action.T, lower, upper, strict=False):
        if state.min() < low - LIMIT_MARGIN or state.max() > high + LIMIT_MARGIN:
            raise InputError(
                f"{name} spans {state.min():.2f} to {state.max():.2f} rad, and its limits are {low:.2f} to {high:.2f}; "
                "check `angle_unit` and the order of `joints`"
            )
        if (lag := np.median(np.abs(action - state))) > MAX_LAG:
            raise InputError(
                f"the commands of {name} are usually {lag:.2f} rad from it, so they are not its absolute targets; "
                "map `joint_commands`, or set it to next_state"
            )


def _finite(channel: Channel) -> np.ndarray:
    if not np.isfinite(channel.values).all():
        raise InputError(f"{channel.name or 'a column'} holds values that are not finite numbers")
    return channel.values


def _interpolated(channel: Channel, times: np.ndarray, max_gap: float) -> np.ndarray:
    gaps = np.diff(channel.times) * (channel.times[1:] > times[0]) * (channel.times[:-1] < times[-1])
    if gaps.max(initial=0) > max_gap:
        when = channel.times[gaps.argmax()]
        raise InputError(f"{channel.name or 'a joint'} is silent for {gaps.max():.2f} s after {when:.1f} s")
    return np.interp(times, channel.times, _finite(channel))


def _hold(out: np.ndarray, times: np.ndarray, values: np.ndarray, until: np.ndarray) -> None:
    """Writes the last value before each of `until`. Frames before the first command keep what they have."""
    last = np.searchsorted(times, until) - 1
    out[last >= 0] = values[last[last >= 0]]


def _opening(values: np.ndarray, ends: tuple[float, float], setting: str) -> np.ndarray:
    opening = (values - ends[0]) / (ends[1] - ends[0])
    if opening.min() < -0.25 or not 0.25 < opening.max() < 1.25:
        raise InputError(
            f"the gripper spans {values.min():.4g} to {values.max():.4g}, "
            f"but `{setting}` says that it is closed at {ends[0]:g} and open at {ends[1]:g}"
        )
    return opening.clip(0, 1)
