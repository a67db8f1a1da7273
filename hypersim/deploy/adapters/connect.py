"""From the study's `deploy.connection` to a robot."""

import pkgutil

from hypersim.deploy.adapters.lerobot import LeRobotRobot, make_driver
from hypersim.deploy.adapters.ros2 import Ros2Robot
from hypersim.deploy.config import DeploySettings, PythonSettings, Ros2Settings
from hypersim.deploy.robot import Robot
from hypersim.errors import InputError
from hypersim.robot.model import RobotModel


def connect(settings: DeploySettings, model: RobotModel) -> Robot:
    """Connects without moving anything."""
    match settings.connection:
        case None:
            raise InputError("the study does not say how to reach a robot: set deploy.connection")
        case Ros2Settings() as ros2:
            return Ros2Robot(ros2, model)
        case PythonSettings() as python:
            return _from_factory(python)
        case lerobot:
            return LeRobotRobot(make_driver(lerobot.robot), lerobot, model)


def _from_factory(settings: PythonSettings) -> Robot:
    try:
        factory = pkgutil.resolve_name(settings.factory)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {settings.factory}: {error}. Is its folder on PYTHONPATH?") from error
    robot = factory(**settings.arguments)
    if not isinstance(robot, Robot):
        raise InputError(f"what {settings.factory} returns lacks part of hypersim.deploy.robot.Robot")
    return robot
