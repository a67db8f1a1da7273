"""The example scan, and the gap between the stand-in robot and the training simulator."""

from pydantic import Field

from hypersim.settings import Settings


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
    """The bounds let the gap grow, and never shrink below what docs/stand-in.md states."""

    scan: ExampleScanSettings = ExampleScanSettings()
    """The scan through which the pipeline knows the room."""
    camera_angle: float = Field(default=0.02, ge=0.0175, le=0.1)
    """How far each camera is turned from its calibration, in radians."""
    camera_offset: float = Field(default=0.006, ge=0.005, le=0.03)
    """How far each camera is from its calibrated position, in metres."""
    latency: float = Field(default=0.1, ge=0.1, le=1)
    """Seconds lost around the control loop: half as the age of the images, half as the delay of commands."""
    physics_error: float = Field(default=0.2, ge=0.2, le=0.6)
    """Objects are heavier, and their friction is lower, by this share."""
    seed: int = Field(default=0, ge=0)
    """Seeds the directions of the calibration errors, which stay the same in every demonstration and trial."""
