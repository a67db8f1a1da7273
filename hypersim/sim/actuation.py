"""What lies between a command and the motors: a delay, and servos that lag."""

import math
from collections import deque

import numpy as np

from hypersim.errors import InputError, unknown_name
from hypersim.robot.groups import JointGroups
from hypersim.sim.config import RandomisationSettings


class Delay:
    """A value as it was some frames ago, taken to change evenly from frame to frame."""

    def __init__(self, frames: float, first: np.ndarray) -> None:
        self._values: deque[np.ndarray] = deque(maxlen=math.floor(frames) + 2)
        self._share = frames % 1
        self.fill(first)

    def fill(self, value: np.ndarray) -> None:
        """Makes it as if the value had always been this."""
        self._values.extend([value] * (self._values.maxlen or 0))

    def push(self, value: np.ndarray) -> None:
        """Adds the next frame's value."""
        self._values.append(value)

    def late(self) -> np.ndarray:
        """The delayed value."""
        older, newer = self._values[0], self._values[1]
        return newer + self._share * (older - newer)


class Actuation:
    """Turns each frame's command into the motors' target, by a delay and then a first-order lag.

    A command that changes at a steady rate is followed `delay + lag` seconds late, on top of the frame that the
    motors always take.

    Args:
        delay: In seconds.
        lag: (state size,) seconds, for each joint and gripper.
        rate: Frames a second.
        start: The robot's state, at which it has been at rest.
    """

    def __init__(self, delay: float, lag: np.ndarray, rate: int, start: np.ndarray) -> None:
        self._commands = Delay(delay * rate, start)
        self._memory = lag / (lag + 1 / rate)
        self._target = start

    def __call__(self, command: np.ndarray) -> np.ndarray:
        self._commands.push(command)
        arrived = self._commands.late()
        self._target = arrived + self._memory * (self._target - arrived)
        return self._target


def sample_response(
    settings: RandomisationSettings, groups: JointGroups, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Draws an episode's delay, and the (state size,) lag of each joint and gripper, in seconds."""
    delay = settings.delay + settings.delay_spread * rng.uniform(-1, 1)
    lag = central_lag(settings, groups)
    lag[groups.joints] += settings.servo_lag_spread * rng.uniform(-1, 1, len(groups.joints))
    return max(delay, 0), np.maximum(lag, 0)


def central_lag(settings: RandomisationSettings, groups: JointGroups) -> np.ndarray:
    """The (state size,) middle of each joint's and gripper's range of lag."""
    by_name = settings.servo_lag
    if not isinstance(by_name, dict):
        by_name = dict.fromkeys(groups.joint_names, by_name)
    for name in sorted(by_name.keys() - groups.names):
        raise InputError(f"randomisation.servo_lag: {unknown_name('joint', name, groups.names)}")
    return np.array([by_name.get(name, 0) for name in groups.names], float)
