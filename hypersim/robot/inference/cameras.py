"""Default cameras for a robot whose file places none: one that faces it across the table, and one on its hand."""

from typing import Any

import numpy as np

from hypersim.geometry.transforms import invert, look_at, to_rpy
from hypersim.robot.parts import Arm

HEAD_POSITION = np.array([0.45, 0.0, 0.6])
"""From the centre of the work surface, for tasks at full size."""
WRIST_SETBACK = 0.09
"""How far behind the tool's origin the wrist camera is."""
WRIST_STANDOFF = 0.035
"""How far it stands off from the side of the hand."""
WRIST_AIM = np.array([0.03, 0.0, 0.0])
"""The point in the tool's frame that it looks at."""


def default_cameras(
    arm: Arm, home: np.ndarray, cell_from_base: np.ndarray, task_scale: float, links: tuple[str, str]
) -> dict[str, dict[str, Any]]:
    """The settings of the cameras `head` and `wrist`.

    Args:
        arm: The arm that carries the wrist camera.
        home: Its joints at home.
        cell_from_base: The base's pose, with the origin at the centre of the work surface.
        task_scale: The size of the tasks, where 1 is full size.
        links: The names of the base link and of the link that the arm's last joint moves.
    """
    base_from_head = invert(cell_from_base) @ look_at(HEAD_POSITION * task_scale, (0, 0, 0))
    base_from_tool = arm.chain.forward_kinematics(home)
    away_from_robot = np.sign((cell_from_base @ base_from_tool)[0, 2]) or 1.0
    hand = arm.hand_points(1.0)
    in_front = hand[hand[:, 0] > -WRIST_SETBACK]
    thickness = (away_from_robot * in_front[:, 2]).max()
    position = (-WRIST_SETBACK, 0, away_from_robot * (thickness + WRIST_STANDOFF))
    tool_from_camera = look_at(position, WRIST_AIM, up=(0, 0, away_from_robot))
    poses = base_from_head, arm.chain.wrist_from_tool @ tool_from_camera
    return {
        name: {"link": link, "position": pose[:3, 3].round(4).tolist(), "rpy": np.round(to_rpy(pose), 4).tolist()}
        for name, link, pose in zip(("head", "wrist"), links, poses, strict=True)
    }
