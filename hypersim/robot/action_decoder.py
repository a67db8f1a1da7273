"""Turns a policy's action into joint targets."""

import numpy as np

from hypersim.geometry.transforms import from_vector
from hypersim.robot.arm_chains import RobotKinematics
from hypersim.robot.declaration import ActionType


class ActionDecoder:
    """The one meaning of an action, in simulation and on a robot. It limits nothing but the joints' range."""

    def __init__(self, robot: RobotKinematics, action_type: ActionType) -> None:
        self.robot = robot
        self.action_type = action_type

    def joint_action(self, action: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Each arm's joint targets, then its gripper's command. A tool pose is solved from the joints in `state`."""
        targets = np.empty(self.robot.groups.state_size)
        for arm in self.robot.arms:
            group, chain = arm.group, arm.chain
            if self.action_type == "tool":
                pose = from_vector(action[group.tool_target])
                targets[group.joints], _ = chain.inverse_kinematics(pose, state[group.joints], steps=6)
                targets[group.gripper] = np.clip(action[group.tool_gripper], 0, 1)
            else:
                targets[group.joints] = np.clip(action[group.joints], chain.lower, chain.upper)
                targets[group.gripper] = np.clip(action[group.gripper], 0, 1)
        return targets
