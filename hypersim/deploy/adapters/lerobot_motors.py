"""The motors behind a LeRobot driver: their real units, and whether they hold the arm up."""

import math
from collections.abc import Iterator
from typing import Any

from hypersim.errors import HyperSimError, InputError
from hypersim.robot.motor_calibration import MotorCalibration

UNITS = {"radians": 1.0, "degrees": math.radians(1)}


def arms_of(driver: Any) -> dict[str, Any]:
    """Each one-arm driver within a driver, by the prefix of its keys."""
    nested = {
        f"{side}_": getattr(driver, f"{side}_arm") for side in ("left", "right") if hasattr(driver, f"{side}_arm")
    }
    return nested or {"": driver}


def motor_units(driver: Any, key: str, stated: str | None) -> tuple[float, float]:
    """The `scale` and `offset` for which a key's angle in radians is `scale * position + offset`.

    A motor's own `norm_mode` and calibration say what they are. `stated` serves only for a driver without those.
    """
    if units := calibrated_units(driver, key):
        return units
    if stated is None:
        raise InputError(f"the driver's motors do not say what unit {key!r} is in: set deploy.connection.units")
    return UNITS[stated], 0.0


def calibrated_units(driver: Any, key: str) -> tuple[float, float] | None:
    """The same from the motor alone, or None if it states no unit."""
    for prefix, bus in _buses(driver):
        name = key.removeprefix(prefix).removesuffix(".pos")
        mode = getattr(bus.motors.get(name), "norm_mode", None) if key.startswith(prefix) else None
        if mode is None:
            continue
        if mode.value == "degrees":
            return UNITS["degrees"], 0.0
        if name not in (bus.calibration or {}):
            raise uncalibrated(driver)
        # Feetech's models are named sts..., scs... and sm...; a Dynamixel applies its drive mode by itself.
        model = bus.motors[name].model
        calibration = MotorCalibration.model_validate(bus.calibration[name])
        return calibration.to_radians(mode.value, bus.resolution(model), inverts_in_software=model.startswith("s"))
    return None


def uncalibrated(driver: Any) -> HyperSimError:
    files = [str(getattr(arm, "calibration_fpath", "its file")) for arm in arms_of(driver).values()]
    return HyperSimError(
        f"the robot's motors are not calibrated as {' and '.join(files)} says, or that file is missing. "
        "Run `lerobot-calibrate`, and give the same `id` in deploy.connection.robot."
    )


def look_before_connecting(driver: Any) -> tuple[dict[str, float], bool] | None:
    """Each motor's position by its key, and whether any has its torque on; None for a driver without a serial bus.

    LeRobot's own `connect` cuts the torque and then turns it on again, so this opens the buses alone. It also sets each
    free motor's goal to where it is, or the arm could jump to an old goal when its torque comes on.
    """
    buses = [(prefix, bus) for prefix, bus in _buses(driver) if hasattr(bus, "resolution")]
    if len(buses) < len(arms_of(driver)):
        return None
    positions: dict[str, float] = {}
    has_torque = False
    for prefix, bus in buses:
        bus.connect()
        try:
            if not bus.is_calibrated:
                raise uncalibrated(driver)
            torques = bus.sync_read("Torque_Enable", normalize=False)
            has_torque |= any(torques.values())
            positions |= {f"{prefix}{name}.pos": value for name, value in bus.sync_read("Present_Position").items()}
            if not has_torque:
                bus.sync_write("Goal_Position", bus.sync_read("Present_Position", normalize=False), normalize=False)
        finally:
            bus.disconnect(disable_torque=False)
    return positions, has_torque


def _buses(driver: Any) -> Iterator[tuple[str, Any]]:
    for prefix, arm in arms_of(driver).items():
        if isinstance(getattr(getattr(arm, "bus", None), "motors", None), dict):
            yield prefix, arm.bus
