"""What counts as an action at all, in simulation and on a robot."""

import numpy as np

from hypersim.evaluation.protocol import SafetyStop
from hypersim.robot.action_decoder import ActionDecoder
from hypersim.robot.arm_chains import RobotKinematics
from hypersim.robot.declaration import ActionType


def joint_target(robot: RobotKinematics, action: np.ndarray, kind: ActionType, state: np.ndarray) -> np.ndarray:
    """The joint targets and gripper command that an action stands for. One that stands for none is a safety stop."""
    action = np.asarray(action, float)
    if action.shape != (robot.groups.action_size(kind),):
        raise SafetyStop(f"an array of shape {action.shape} is not a {kind} action")
    if not (np.abs(action) < 1e6).all():
        raise SafetyStop("the action is not finite")
    for arm in robot.groups.arms if kind == "tool" else ():
        _, x, y = action[arm.tool_target].reshape(3, 3)
        if (x @ x) * (y @ y) - (x @ y) ** 2 < 1e-6:
            raise SafetyStop("the action's axes do not make a rotation")
    return ActionDecoder(robot, kind).joint_action(action, state)
