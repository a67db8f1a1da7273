"""From the study's `deploy.connection` to a robot."""

from hypersim.deploy.config import DeploySettings, PythonSettings, RetiredRos2Settings, RosSettings
from hypersim.deploy.robot import Robot
from hypersim.errors import InputError
from hypersim.robot.model import RobotModel


def connect(settings: DeploySettings, model: RobotModel, key: str | None = None) -> Robot:
    """Connects without moving anything. `key` is that of the ROS bridge, if it has one."""
    match settings.connection:
        case None:
            raise InputError("the study does not say how to reach a robot: set deploy.connection")
        case RetiredRos2Settings():
            raise InputError(
                "`driver: ros2` has been replaced by a bridge. Write `deploy.connection: {driver: ros}`, move the "
                "topics to `robot.ros`, and run `hypersim bridge`'s file on the robot. See docs/drivers.md."
            )
        case RosSettings() as ros:
            from hypersim.deploy.adapters.ros import RosRobot

            return RosRobot(ros, model, key)
        case PythonSettings() as python:
            robot = python.load_factory()(**python.arguments)
            if not isinstance(robot, Robot):
                raise InputError(f"what {python.factory} returns lacks part of hypersim.deploy.robot.Robot")
            return robot
        case lerobot:
            from hypersim.deploy.adapters.lerobot import LeRobotRobot, make_driver

            return LeRobotRobot(make_driver(lerobot.robot), lerobot, model)
