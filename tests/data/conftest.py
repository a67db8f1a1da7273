import pytest

from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot


@pytest.fixture(scope="package")
def robot():
    return load_robot(RobotSettings())
