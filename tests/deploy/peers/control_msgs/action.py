"""A stand-in for ROS 2's `GripperCommand`, of which there is no wheel.

The action is rclpy's own, of a type from `test_msgs`. Its goal's one integer holds the position in millionths.
"""

from test_msgs.action import Fibonacci as GripperCommand


class _Command:
    __slots__ = ("_goal", "max_effort")

    def __init__(self, goal):
        self._goal = goal

    @property
    def position(self):
        return self._goal.order / 1e6

    @position.setter
    def position(self, value):
        self._goal.order = round(value * 1e6)


GripperCommand.Goal.command = property(_Command)
