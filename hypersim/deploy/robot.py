"""What HyperSim asks of a robot. Only the safety layer calls it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from hypersim.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class Reading:
    """A sensor's latest value."""

    value: np.ndarray
    age: float = 0.0
    """Seconds since it was measured."""


@runtime_checkable
class Robot(Protocol):
    """One position-controlled arm with a gripper and cameras. Creating it must not move it."""

    @property
    def cameras(self) -> Mapping[str, Camera]:
        """The calibration of the images that `images` returns, under the study's names for the cameras."""
        ...

    def state(self) -> Reading:
        """The arm's joints in the study's order, in radians or metres, then the gripper from 0 (closed) to 1."""
        ...

    def images(self) -> Mapping[str, Reading]:
        """Each camera's (H, W, 3) uint8 RGB image, uncropped."""
        ...

    def command(self, target: np.ndarray) -> None:
        """Sets a target, laid out like `state`. Hardware returns at once; a simulated robot advances one frame."""
        ...

    def stop(self) -> None:
        """Halts the arm where it is, still holding its weight, until the next command."""
        ...

    def close(self) -> None:
        """Disconnects."""
        ...
