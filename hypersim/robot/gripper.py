"""The one interface of sliding, hinged and linkage fingers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

LINKAGE_ADVANCE = 0.003
"""A linkage's pads come forward by more than this many metres as they close."""


@dataclass(frozen=True, eq=False)
class Gripper:
    """Maps an opening, from 0 (closed) to 1 (open), to the finger joints, the gap and the grasp centre.

    `widths` and `centres` are sampled at K evenly spaced openings. Sliding fingers need only the two ends.
    """

    joint_names: tuple[str, ...]
    travel: np.ndarray
    """(F, 2): each finger joint's position when closed and when open. The first joint is the one that is read."""
    widths: np.ndarray
    """(K,): the gap between the pads in metres, increasing."""
    centres: np.ndarray
    """(K, 3): how far the point midway between the pads has moved from where it is when they are closed."""
    pads: tuple[frozenset[int], frozenset[int]]
    """The links of the arm's chain that press from each side. A fixed jaw is the arm's last link."""
    max_width: float
    """The widest gap at which the fingers still face each other, in metres. A hinged jaw may open farther."""
    force: float
    """What each finger joint's motor gives at most, in N, or in N m for a hinge."""

    @property
    def has_fixed_jaw(self) -> bool:
        """Whether only one side moves."""
        return bool(abs(self.centres[-1, 1]) > self.widths[-1] / 4)

    @property
    def has_linkage(self) -> bool:
        """Whether both pads swing forward as they close, as a Robotiq's do."""
        return not self.has_fixed_jaw and bool(np.ptp(self.centres[:, 0]) > LINKAGE_ADVANCE)

    @cached_property
    def widest_opening(self) -> float:
        """The opening that leaves `max_width` between the pads."""
        return float(self.opening_for(self.max_width))

    @cached_property
    def strokes(self) -> np.ndarray:
        """(F,): how far each finger joint moves from closed to open."""
        return self.travel[:, 1] - self.travel[:, 0]

    def joint_positions(self, opening: float) -> np.ndarray:
        """(F,): the finger joints at an opening."""
        return self.travel[:, 0] + opening * self.strokes

    def opening(self, first_joint: float) -> float:
        """The opening at which the first finger joint has this position."""
        return min(max((first_joint - self.travel[0, 0]) / self.strokes[0], 0.0), 1.0)

    def width(self, opening: float | np.ndarray) -> np.ndarray:
        """The gap between the pads at each opening, in metres."""
        return np.interp(opening, self._openings, self.widths)

    def opening_for(self, width: float | np.ndarray) -> np.ndarray:
        """The opening that leaves each of these gaps between the pads, or the nearest that there is."""
        return np.interp(width, self.widths, self._openings)

    def grasp_centre(self, opening: float | np.ndarray) -> np.ndarray:
        """(..., 3): the point midway between the pads at each opening, in the tool's frame."""
        return np.stack([np.interp(opening, self._openings, axis) for axis in self.centres.T], axis=-1)

    @cached_property
    def _openings(self) -> np.ndarray:
        return np.linspace(0, 1, len(self.widths))
