"""Turns a policy's action into joint targets."""

import numpy as np

from hypersim.geometry.transforms import from_vector
from hypersim.robot.declaration import ActionType
from hypersim.robot.model import RobotModel


class ActionDecoder:
    """The one meaning of an action, in simulation and on a robot. It limits nothing but the joints' range."""

    def __init__(self, robot: RobotModel, action_type: ActionType) -> None:
        self.chain, self.action_type = robot.chain, action_type

    def joint_action(self, action: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Joint targets, then the gripper's command. A tool pose is solved from the joints in `state`."""
        if self.action_type == "tool":
            joints, _ = self.chain.inverse_kinematics(from_vector(action[:9]), state, steps=6)
        else:
            joints = np.clip(action[:-1], self.chain.lower, self.chain.upper)
        return np.append(joints, np.clip(action[-1], 0, 1))
