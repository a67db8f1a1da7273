import functools

from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot


@functools.cache
def makers_r1(real_data):
    """The R1's description on the maker's own URDF."""
    return load_robot(RobotSettings.model_validate({"base": "r1", "urdf": real_data / "robots/galaxea_r1/r1.urdf"}))
