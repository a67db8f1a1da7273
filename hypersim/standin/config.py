"""The example scan, and the gap between the stand-in robot and the training simulator."""

from typing import Literal, get_args

from pydantic import Field

from hypersim.robustness.shifts import CAMERA_ANGLE, CAMERA_OFFSET, LATENCY
from hypersim.settings import Settings

StandInShift = Literal["light", "sensor", "fixtures", "clutter", "servo", "geometry"]


class ExampleScanSettings(Settings):
    """The hand-held RGB-D scan of the example room."""

    frames: int = Field(default=60, ge=6, le=10_000)
    """Photographs, shared among three laps of the room."""
    width: int = Field(default=320, ge=32, le=2048)
    """Pixels across."""
    height: int = Field(default=240, ge=24, le=2048)
    """Pixels down."""
    seed: int = Field(default=0, ge=0)
    """Seeds the sensor's noise and the unsteady hand. The room is always the same."""


class StandInSettings(Settings):
    """By default the stand-in has all the errors of the shift suite but `room`. The report says if it has fewer."""

    scan: ExampleScanSettings = ExampleScanSettings()
    """The scan through which the pipeline knows the room."""
    shifts: tuple[StandInShift, ...] = get_args(StandInShift)
    """The suite's shifts that it has, besides `cameras` and `latency`. Leave out one that makes your task impossible,
    as a larger target does where it must fit a hole."""
    camera_angle: float = Field(default=round(CAMERA_ANGLE, 5), ge=0.0175, le=0.1)
    """How far each camera is turned from its calibration, in radians."""
    camera_offset: float = Field(default=CAMERA_OFFSET, ge=0.005, le=0.03)
    """How far each camera is from its calibrated position, in metres."""
    latency: float = Field(default=LATENCY, ge=0.1, le=1)
    """Seconds lost around the control loop: half as the age of the images, half as the delay of commands."""
    physics_error: float = Field(default=0.2, ge=0.2, le=0.6)
    """Objects are heavier, and their friction is lower, by this share."""
    seed: int = Field(default=0, ge=0)
    """Seeds its look and the directions of its errors, which stay the same in every demonstration and trial."""

    @property
    def eased(self) -> list[str]:
        """The errors that are smaller than by default, or absent."""
        usual = StandInSettings()
        absent = [shift for shift in usual.shifts if shift not in self.shifts]
        sizes = ("camera_angle", "camera_offset", "latency")
        return absent + [name for name in sizes if getattr(self, name) < getattr(usual, name)]
