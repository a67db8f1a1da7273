"""Watches for equipment that has failed quietly, which would otherwise be taken for a policy's failure.

Times are seconds of commanded motion, so a pause for the operator does not count.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from hypersim.deploy.robot import EquipmentFault

VISIBLE_MOTION = 0.1
"""A live camera's image changes when a joint turns this many radians, if only by its noise."""
FROZEN_SECONDS = 5.0
"""No live camera repeats an image exactly for this long, even of a scene in which nothing moves."""
GRIPPER_SECONDS = 1.5
GRIPPER_GAP, GRIPPER_NOISE = 0.3, 0.02
"""A gripper is in doubt when it is this share of its stroke from its command, and moves by less than that."""


@dataclass(frozen=True, eq=False)
class _FirstSeen:
    checksum: int
    time: float
    joints: np.ndarray


class FrozenCameraMonitor:
    """Notices a camera that gives the same image again and again, whatever age its driver states."""

    def __init__(self, stale_after: float) -> None:
        self._stale_after = stale_after
        self._latest: dict[str, _FirstSeen] = {}

    def see(self, name: str, image: np.ndarray, time: float, joints: np.ndarray) -> None:
        """Takes a camera's image and the joints at that time. Raises `EquipmentFault` if the camera is frozen."""
        checksum = zlib.crc32(np.ascontiguousarray(image).data)
        first = self._latest.get(name)
        if first is None or first.checksum != checksum:
            self._latest[name] = _FirstSeen(checksum, time, joints)
            return
        seconds = time - first.time
        has_moved = np.abs(joints - first.joints).max() > VISIBLE_MOTION
        if seconds > (self._stale_after if has_moved else FROZEN_SECONDS):
            raise EquipmentFault(f"the {name} camera is frozen: it has given the very same image for {seconds:.1f} s")


class GripperMonitor:
    """Notices a gripper that does not answer its commands. It may be dead, or the policy may have jammed it."""

    def __init__(self, opening: float) -> None:
        self._opening = opening
        self._was_closing = False
        self._answered_at = 0.0
        self.in_doubt = False
        """Whether it has ever stood still, far from its command, other than with its fingers closed on something."""

    def see(self, commanded: float, opening: float, time: float) -> None:
        """Takes the last command and the measured opening."""
        has_moved = abs(opening - self._opening) > GRIPPER_NOISE
        if has_moved:
            self._was_closing = opening < self._opening
            self._opening = opening
        is_holding = self._was_closing and commanded < opening
        if has_moved or is_holding or abs(commanded - opening) < GRIPPER_GAP:
            self._answered_at = time
        if time - self._answered_at > GRIPPER_SECONDS:
            self.in_doubt = True
