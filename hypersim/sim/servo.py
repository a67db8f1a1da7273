"""The expert's motion: a funnel that lowers the tool onto a waypoint as its sideways and turning errors shrink.

The next pose follows from the present one and the waypoint, not from a clock, so that a policy can learn it from
single frames.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.geometry.transforms import rigid

SPEED, TURN_SPEED = 0.3, 2.2
"""In m/s and rad/s."""
ACCELERATION = 1.6
SETTLING = 0.11
"""The time constant with which errors fade, in seconds."""
LEVER = 0.04
"""A radian of error counts as this many metres."""
THROAT = 0.006
"""With less error than this, the tool goes all the way down."""


@dataclass(frozen=True)
class Funnel:
    """Heights are above the waypoint."""

    slope: float
    """Height gained for each metre of error."""
    clear: float
    """Below this, the tool rises before it travels."""
    ceiling: float


def errors(tool: np.ndarray, waypoint: np.ndarray) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    cosine = (np.vdot(tool[:3, :3], waypoint[:3, :3]) - 1) / 2
    return math.dist(tool[:3, 3], waypoint[:3, 3]), math.acos(min(1.0, max(-1.0, cosine)))


def velocity(tool: np.ndarray, waypoint: np.ndarray, funnel: Funnel, held_back: float, seconds: float) -> np.ndarray:
    """Linear, then angular velocity. `held_back` adds to the error, while the fingers are still opening."""
    offset, axis = waypoint[:3, 3] - tool[:3, 3], waypoint[:3, 0]
    turn = cv2.Rodrigues(waypoint[:3, :3] @ tool[:3, :3].T)[0].ravel()
    height, angle = -offset[2], math.hypot(*turn)
    sideways = offset[:2] + axis[:2] / min(axis[2], -0.5) * min(max(height, 0), funnel.clear)
    error = math.hypot(*sideways) + LEVER * angle + held_back
    wanted = min(funnel.slope * max(error - THROAT, 0), funnel.ceiling)
    travel = min(max(1 - (min(wanted, funnel.clear) - height - 0.01) / 0.035, 0), 1)
    gain, climb = (1 - math.exp(-seconds / SETTLING)) / seconds, wanted - height
    # The tool slides along the waypoint's approach axis, or backs out along its own.
    along = travel * axis[:2] * (height < funnel.clear) + (1 - travel) * tool[:2, 0]
    rise = min(max(gain * climb, -SPEED), SPEED)
    linear = np.append(travel * _limited(gain * sideways, SPEED) - along * rise, rise)
    return np.append(_limited(linear, SPEED), travel * _limited(gain * turn, TURN_SPEED))


def eased(wanted: np.ndarray, last: np.ndarray, seconds: float) -> np.ndarray:
    """The velocity nearest to `wanted` that the tool can change to within a frame."""
    return np.append(last[:3] + _limited(wanted[:3] - last[:3], ACCELERATION * seconds), wanted[3:])


def advanced(tool: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """A pose after a displacement and a rotation vector."""
    return rigid(cv2.Rodrigues(motion[3:])[0] @ tool[:3, :3], tool[:3, 3] + motion[:3])


def _limited(vector: np.ndarray, most: float) -> np.ndarray:
    return vector * (most / max(math.hypot(*vector), most))
