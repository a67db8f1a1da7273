"""An arm behind one of LeRobot's drivers."""

import importlib
import math
import pkgutil
import time
from contextlib import suppress
from typing import Any

import numpy as np

from hypersim.deploy.config import LeRobotDriverSettings
from hypersim.deploy.robot import Reading
from hypersim.errors import HyperSimError, InputError, unknown_name
from hypersim.robot.model import RobotModel


class LeRobotRobot:
    """LeRobot's observations carry no time, so an image's age is how long it has been exactly the same."""

    def __init__(self, driver: Any, settings: LeRobotDriverSettings, model: RobotModel) -> None:
        """`driver` is a `lerobot.robots.Robot` that is not yet connected."""
        self.cameras = {name: mounted.sensor for name, mounted in model.cameras.items()}
        self._driver, self._keys = driver, [*settings.joints, settings.gripper]
        self._image_keys = {name: settings.images.get(name, name) for name in self.cameras}
        if len(settings.joints) != len(model.settings.joints):
            raise InputError(f"{len(settings.joints)} joints are listed for an arm of {len(model.settings.joints)}")
        for key in [*self._keys, *self._image_keys.values()]:
            if key not in driver.observation_features:
                raise unknown_name("key of the LeRobot driver", key, driver.observation_features)
        if getattr(driver.config, "use_degrees", None) not in (None, settings.units == "degrees"):
            raise InputError("set `use_degrees: true` for the driver and `units: degrees` for the connection")
        closed, opened = settings.gripper_range
        unit = math.degrees(1) if settings.units == "degrees" else 1
        self._scale = np.array([*[unit] * len(settings.joints), opened - closed])
        self._offset = np.array([*[0] * len(settings.joints), closed])
        self._seen: dict[str, tuple[np.ndarray, float]] = {}
        self._grip: dict[str, float] = {}
        driver.connect(calibrate=False)
        if not driver.is_calibrated:
            driver.disconnect()
            raise HyperSimError("the robot is not calibrated. Run `lerobot-calibrate` first.")

    def state(self) -> Reading:
        start = time.monotonic()
        observation = self._driver.get_observation()
        values = np.array([observation[key] for key in self._keys], float)
        return Reading((values - self._offset) / self._scale, time.monotonic() - start)

    def images(self) -> dict[str, Reading]:
        observation, now = self._driver.get_observation(), time.monotonic()
        for name, key in self._image_keys.items():
            if name not in self._seen or not np.array_equal(self._seen[name][0], observation[key]):
                self._seen[name] = np.array(observation[key]), now
        return {name: Reading(image, now - since) for name, (image, since) in self._seen.items()}

    def command(self, target: np.ndarray) -> None:
        action = dict(zip(self._keys, (target * self._scale + self._offset).tolist(), strict=True))
        self._grip = {self._keys[-1]: action[self._keys[-1]]}
        self._driver.send_action(action)

    def stop(self) -> None:
        """Holds the measured joints, and keeps the grip."""
        observation = self._driver.get_observation()
        held = {key: float(observation[key]) for key in self._keys} | self._grip
        if np.isfinite(list(held.values())).all():
            self._driver.send_action(held)

    def close(self) -> None:
        self._driver.disconnect()


def make_driver(fields: dict[str, Any]) -> Any:
    """LeRobot's driver for a `RobotConfig`. Unless told otherwise it keeps its torque on closing, and does not fall."""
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
    if hasattr(config, "disable_torque_on_disconnect") and "disable_torque_on_disconnect" not in fields:
        config.disable_torque_on_disconnect = False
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
