"""What HyperSim asks of a robot. Only the safety layer calls it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from hypersim.errors import HyperSimError
from hypersim.geometry.camera import Camera


class EquipmentFault(HyperSimError):
    """The robot, a camera or the driver is not working. The arm is stopped, and the trial is not recorded."""


@dataclass(frozen=True, eq=False)
class Reading:
    """A sensor's latest value."""

    value: np.ndarray
    age: float = 0.0
    """Seconds since it was measured."""


@runtime_checkable
class Robot(Protocol):
    """Position-controlled arms with grippers and cameras. Creating it must not move it.

    Its methods are called one at a time from a background thread. Only `stop` may be called while another is blocked.
    """

    @property
    def cameras(self) -> Mapping[str, Camera]:
        """The calibration of the images that `images` returns, under the study's names for the cameras."""
        ...

    def state(self) -> Reading:
        """For each arm, its joints in the study's order in radians or metres, then its gripper from 0 (closed) to 1."""
        ...

    def images(self) -> Mapping[str, Reading]:
        """Each camera's (H, W, 3) uint8 RGB image, uncropped."""
        ...

    def command(self, target: np.ndarray) -> None:
        """Sets a target, laid out like `state`. Hardware returns at once; a simulated robot advances one frame."""
        ...

    def stop(self) -> None:
        """Halts the arms where they are, still holding their weight, until the next command."""
        ...

    def close(self) -> None:
        """Disconnects."""
        ...


@runtime_checkable
class SelfCheckingRobot(Robot, Protocol):
    """A robot that can tell whether it is the one that the study describes, and ready."""

    def check_ready(self) -> None:
        """Raises `EquipmentFault` if the arm must not move. It is called before each motion begins."""
        ...


@runtime_checkable
class ParkingRobot(Robot, Protocol):
    """A robot that has no brakes, and so falls when its torque is cut anywhere but at a rest pose."""

    def rest_joints(self) -> np.ndarray | None:
        """The arms' joints, without the grippers, at which it lies still without torque; None if they are unknown."""
        ...

    def would_fall(self) -> bool:
        """Whether `close` would now cut the torque away from the rest pose."""
        ...
