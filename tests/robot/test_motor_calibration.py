import json
import math

import pytest

from hypersim.errors import InputError
from hypersim.robot.motor_calibration import read_motor_calibration

QUARTER_TURN = {"id": 1, "drive_mode": 0, "homing_offset": -37, "range_min": 1000, "range_max": 2024}


def written(tmp_path, **changes):
    (path := tmp_path / "arm.json").write_text(json.dumps({"elbow": QUARTER_TURN | changes}))
    return path


@pytest.mark.parametrize(("units", "top"), [("degrees", 45), ("range_m100_100", 100), ("range_0_100", 100)])
def test_the_top_of_the_range_is_the_same_angle_in_every_unit(tmp_path, units, top):
    scale, offset = read_motor_calibration(written(tmp_path))["elbow"].to_radians(units)
    assert scale * top + offset == pytest.approx(math.pi / 4, abs=1e-3)


def test_the_drive_mode_turns_only_normalised_positions_round(tmp_path):
    motor = read_motor_calibration(written(tmp_path, drive_mode=1))["elbow"]
    assert motor.to_radians("range_m100_100")[0] < 0 < motor.to_radians("degrees")[0]
    assert motor.to_radians("range_m100_100", inverts_in_software=False)[0] > 0


@pytest.mark.parametrize("changes", [{"range_max": 1000}, {"range_min": None}])
def test_a_bad_entry_is_named(tmp_path, changes):
    with pytest.raises(InputError, match=r"arm\.json is not a LeRobot calibration file: elbow"):
        read_motor_calibration(written(tmp_path, **changes))
