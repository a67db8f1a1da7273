"""LeRobot's calibration of an arm's motors, which says what its normalised positions mean in radians."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from hypersim.errors import InputError

if TYPE_CHECKING:
    from hypersim.robot.parts import Arm

MAX_BYTES = 1_000_000
STEPS_PER_TURN = 4096
"""Of the encoders of Feetech's STS and Dynamixel's X motors."""

GRIPPER_OPEN = 100.0
"""LeRobot gives a gripper as zero to this, over its calibrated range."""

MotorUnits = Literal["degrees", "range_m100_100", "range_0_100"]
"""The values of LeRobot's `MotorNormMode`."""


class MotorCalibration(BaseModel):
    """One motor's entry. Angles count from the middle of its calibrated range, as LeRobot's degrees do."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    range_min: int
    """The least position that was seen while calibrating, in the encoder's steps."""
    range_max: int
    drive_mode: int = 0
    """Not zero for a motor whose normalised positions run against its steps."""

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.range_max <= self.range_min:
            raise ValueError("range_max must be greater than range_min")
        return self

    def to_radians(
        self, units: MotorUnits, steps_per_turn: int = STEPS_PER_TURN, inverts_in_software: bool = True
    ) -> tuple[float, float]:
        """The `scale` and `offset` for which the angle in radians is `scale * position + offset`.

        Args:
            units: How LeRobot gives the position.
            steps_per_turn: The encoder's resolution.
            inverts_in_software: Whether LeRobot applies `drive_mode`, as for Feetech. A Dynamixel applies it by itself.
        """
        if units == "degrees":
            return math.radians(1), 0.0
        span = 2 * math.pi * (self.range_max - self.range_min) / (steps_per_turn - 1)
        if self.drive_mode and inverts_in_software:
            span = -span
        return (span / 200, 0.0) if units == "range_m100_100" else (span / 100, -span / 2)


def open_position(arm: "Arm", radians_per_unit: float | None) -> float:
    """LeRobot's position of an open gripper, given its motor's scale if that is calibrated.

    A hinged jaw counts as open at the model's open angle, if the calibrated range is wider.
    """
    is_hinged = not arm.chain.links[len(arm.home)].slides
    if radians_per_unit is None or not is_hinged:
        return GRIPPER_OPEN
    return min(abs(arm.gripper.strokes[0] / radians_per_unit), GRIPPER_OPEN)


def read_motor_calibration(path: Path) -> dict[str, MotorCalibration]:
    """Reads the JSON file that `lerobot-calibrate` writes, and gives each motor's entry by its name."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large to be a LeRobot calibration file")
        return TypeAdapter(dict[str, MotorCalibration]).validate_json(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path} is not a LeRobot calibration file: {where}: {first['msg']}") from error
