"""One or two arms behind one of LeRobot's drivers."""

import importlib
import pkgutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hypersim.deploy.adapters import lerobot_motors as motors
from hypersim.deploy.config import LeRobotDriverSettings
from hypersim.deploy.robot import EquipmentFault, Reading
from hypersim.errors import HyperSimError, InputError, unknown_name
from hypersim.robot.motor_calibration import open_position

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel
    from hypersim.robot.parts import Arm

AT_REST = 0.15
"""An arm whose joints are all within this many radians of the rest pose settles there when its torque is cut."""
TORQUE_SETTING = "disable_torque_on_disconnect"


class LeRobotRobot:
    """A `ParkingRobot`. Its torque is cut on closing only at the rest pose, unless its driver always cuts it."""

    def __init__(self, driver: Any, settings: LeRobotDriverSettings, model: "RobotModel") -> None:
        """`driver` is a `lerobot.robots.Robot` that is not yet connected."""
        self.cameras = {name: mounted.sensor for name, mounted in model.cameras.items()}
        self._driver = driver
        self._bus_lock = threading.Lock()
        self._joints = model.groups.joints
        self._grippers = model.groups.grippers
        self._keys = _state_keys(driver, settings, model)
        self._image_keys = {name: settings.images.get(name, name) for name in self.cameras}
        for key in [*self._keys, *self._image_keys.values()]:
            if key not in driver.observation_features:
                raise unknown_name("key of the LeRobot driver", key, driver.observation_features)
        units = {index: motors.motor_units(driver, self._keys[index], settings.units) for index in self._joints}
        for arm in model.arms:
            units[arm.group.gripper] = _gripper_units(driver, self._keys[arm.group.gripper], settings, arm)
        self._scale, self._offset = np.array([units[index] for index in range(len(units))]).T
        self._is_gripper_calibrated = settings.gripper_range is None
        self._rest = None if settings.rest is None else np.array(settings.rest)
        if self._rest is not None and len(self._rest) != len(self._joints):
            raise InputError(f"deploy.connection.rest has {len(self._rest)} values for {len(self._joints)} joints")
        self._grips: dict[str, float] = {}
        self._configs = [arm.config for arm in motors.arms_of(driver).values()]
        self._keeps_torque = [getattr(config, TORQUE_SETTING, None) is False for config in self._configs]
        self._cut_torque_on_closing(False)
        try:
            self._connect()
        except (OSError, RuntimeError) as error:
            raise HyperSimError(f"LeRobot's driver cannot connect: {str(error).strip()}") from error

    def state(self) -> Reading:
        start = time.monotonic()
        return Reading(self._to_state(self._observe()), time.monotonic() - start)

    def images(self) -> dict[str, Reading]:
        """LeRobot's images carry no time. Its cameras refuse old ones, and the safety layer notices repeated ones."""
        observation = self._observe()
        return {name: Reading(observation[key]) for name, key in self._image_keys.items()}

    def command(self, target: np.ndarray) -> None:
        positions = (target - self._offset) / self._scale
        self._grips = {self._keys[index]: float(positions[index]) for index in self._grippers}
        self._send(dict(zip(self._keys, positions.tolist(), strict=True)))

    def stop(self) -> None:
        """Holds the measured joints, and keeps the grip. If they cannot be read, the last command stands."""
        with suppress(EquipmentFault):
            observation = self._observe()
            held = {key: float(observation[key]) for key in self._keys} | self._grips
            if np.isfinite(list(held.values())).all():
                self._send(held)

    def rest_joints(self) -> np.ndarray | None:
        return self._rest

    def would_fall(self) -> bool:
        return not all(hasattr(config, TORQUE_SETTING) for config in self._configs) and not self._lies_at_rest()

    def close(self) -> None:
        self._cut_torque_on_closing(self._lies_at_rest())
        self._driver.disconnect()

    def _connect(self) -> None:
        seen = motors.look_before_connecting(self._driver)
        if seen:
            positions, has_torque = seen
            joints = self._to_state(positions)[self._joints]
            if has_torque and not self._is_rest(joints):
                raise HyperSimError(
                    "The arm's motors are holding it, away from any known rest pose, and LeRobot's driver cuts their "
                    "torque as it connects. Support the arm, switch its power off, lay it down, and switch it on again."
                )
        self._driver.connect(calibrate=False)
        if not self._driver.is_calibrated:
            self._driver.disconnect()
            raise motors.uncalibrated(self._driver)
        if self._rest is None:
            self._rest = joints if seen else self.state().value[self._joints]

    def _is_rest(self, joints: np.ndarray) -> bool:
        return self._rest is not None and bool(np.abs(joints - self._rest).max() < AT_REST)

    def _lies_at_rest(self) -> bool:
        with suppress(EquipmentFault):
            return self._is_rest(self.state().value[self._joints])
        return False

    def _cut_torque_on_closing(self, cut: bool) -> None:
        for config, keeps_torque in zip(self._configs, self._keeps_torque, strict=True):
            if hasattr(config, TORQUE_SETTING):
                setattr(config, TORQUE_SETTING, cut and not keeps_torque)

    def _to_state(self, observation: Mapping[str, Any]) -> np.ndarray:
        state = self._scale * np.array([observation[key] for key in self._keys], float) + self._offset
        if self._is_gripper_calibrated:
            # A jaw can be opened by hand beyond what the description calls open.
            state[self._grippers] = np.minimum(state[self._grippers], 1)
        return state

    def _observe(self) -> Mapping[str, Any]:
        try:
            with self._bus_lock:
                return self._driver.get_observation()
        except (OSError, RuntimeError) as error:
            raise EquipmentFault(f"LeRobot's driver cannot read the robot: {error}") from error

    def _send(self, action: dict[str, float]) -> None:
        try:
            with self._bus_lock:
                self._driver.send_action(action)
        except (OSError, RuntimeError) as error:
            raise EquipmentFault(f"LeRobot's driver cannot command the robot: {error}") from error


def _state_keys(driver: Any, settings: LeRobotDriverSettings, model: "RobotModel") -> list[str]:
    """The driver's key for each number of the robot's state."""
    groups = model.groups
    prefixes = [f"{arm.name}_" if len(motors.arms_of(driver)) > 1 else "" for arm in groups.arms]
    joints = settings.joints or [
        f"{prefix}{name.removeprefix('second_')}.pos"
        for prefix, arm in zip(prefixes, groups.arms, strict=True)
        for name in arm.joint_names
    ]
    grippers = [settings.gripper] if isinstance(settings.gripper, str) else settings.gripper
    grippers = grippers or [f"{prefix}gripper.pos" for prefix in prefixes]
    if (len(joints), len(grippers)) != (len(groups.joints), len(groups.grippers)):
        raise InputError(
            f"deploy.connection lists {len(joints)} joints and {len(grippers)} grippers, "
            f"for a robot with {len(groups.joints)} and {len(groups.grippers)}"
        )
    keys = dict(zip([*groups.joints, *groups.grippers], [*joints, *grippers], strict=True))
    if len(set(keys.values())) < len(keys):
        raise InputError("deploy.connection uses one key of the driver for two joints")
    return [keys[index] for index in range(len(keys))]


def _gripper_units(driver: Any, key: str, settings: LeRobotDriverSettings, arm: "Arm") -> tuple[float, float]:
    """The `scale` and `offset` for which a gripper's opening is `scale * position + offset`."""
    if settings.gripper_range is None:
        units = motors.calibrated_units(driver, key)
        return 1 / open_position(arm, units[0] if units else None), 0.0
    closed, opened = settings.gripper_range
    if opened == closed:
        raise InputError("the two positions of deploy.connection.gripper_range must differ")
    return 1 / (opened - closed), -closed / (opened - closed)


def make_driver(fields: dict[str, Any]) -> Any:
    """LeRobot's driver for a `RobotConfig`, not yet connected."""
    try:
        import draccus
        from lerobot import cameras, robots
        from lerobot.utils.import_utils import register_third_party_plugins
    except ImportError as error:
        raise HyperSimError(f"LeRobot cannot be imported ({error}). Install hypersim[lerobot].") from error
    register_third_party_plugins()
    for package in (cameras, robots):
        _register_configs(package)
    try:
        config = draccus.decode(robots.RobotConfig, fields)
    except (draccus.utils.DraccusException, ValueError) as error:
        raise InputError(f"deploy.connection.robot is not a LeRobot RobotConfig: {error}") from error
    try:
        return robots.make_robot_from_config(config)
    except ImportError as error:
        raise HyperSimError(f"LeRobot's driver lacks a package: {error}") from error


def _register_configs(package: Any) -> None:
    """A configuration's `type` is known only once its module is imported. Some need a maker's SDK to import."""
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.ispkg:
            with suppress(ImportError):
                importlib.import_module(module.name)
