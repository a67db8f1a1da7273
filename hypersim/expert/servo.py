"""The expert's motion: a funnel that lowers the tool onto a waypoint as its sideways and turning errors shrink.

The next pose follows from the present one and the waypoint, not from a clock, so that a policy can learn it from
single frames.
"""

import math
from dataclasses import dataclass, replace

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
LOW_ENOUGH, TOO_LOW = 0.01, 0.035
"""The tool travels at full speed until it is the first of these too low, and not at all when the second lower still."""
BRAKING = 0.02
"""How far above the clear height the tool slows down to its funnel's `most_descent`."""
FLATTEST = 0.55
"""A tool whose slope from the level has a smaller sine comes straight down on its waypoint."""


@dataclass(frozen=True)
class Funnel:
    """Heights are above the waypoint."""

    slope: float
    """Height gained for each metre of error."""
    clear: float
    """Below this, the tool rises before it travels."""
    ceiling: float
    throat: float = THROAT
    least_descent: float = 0.0
    """The tool comes down no slower than this, in m/s, until it is low enough."""
    most_descent: float = SPEED
    """Near and below the clear height, it comes down no faster than this."""

    def narrowed(self, scale: float) -> "Funnel":
        """The funnel for objects at this share of their full size, which leave less room for error."""
        return replace(self, slope=self.slope / scale, throat=self.throat * scale)


def velocity(tool: np.ndarray, waypoint: np.ndarray, funnel: Funnel, held_back: float, seconds: float) -> np.ndarray:
    """(6,): linear, then angular velocity. `held_back` adds to the error, while the fingers are still opening."""
    offset = waypoint[:3, 3] - tool[:3, 3]
    axis = waypoint[:3, 0]
    turn = cv2.Rodrigues(waypoint[:3, :3] @ tool[:3, :3].T)[0].ravel()
    height = -offset[2]
    # Below the clear height, the tool slides along the waypoint's approach axis.
    lean = axis[:2] if axis[2] < -FLATTEST else np.zeros(2)
    sideways = offset[:2] + lean / min(axis[2], -0.5) * min(max(height, 0), funnel.clear)
    error = math.hypot(*sideways) + LEVER * math.hypot(*turn) + held_back
    wanted_height = min(funnel.slope * max(error - funnel.throat, 0), funnel.ceiling)
    too_low = min(wanted_height, funnel.clear) - height
    travel = min(max(1 - (too_low - LOW_ENOUGH) / TOO_LOW, 0), 1)
    gain = (1 - math.exp(-seconds / SETTLING)) / seconds
    rise = min(max(gain * (wanted_height - height), -SPEED), SPEED)
    if height > wanted_height:
        rise = min(rise, -min(funnel.least_descent, (height - wanted_height) / seconds))
    if height < funnel.clear + BRAKING:
        rise = max(rise, -funnel.most_descent)
    # A tool that is too low to travel backs out along its own axis.
    along = (1 - travel) * tool[:2, 0]
    if height < funnel.clear:
        along += travel * lean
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
