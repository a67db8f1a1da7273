"""Turns targets into commands that are safe to send: in range, smooth, and never through anything solid."""

import math
from collections import deque

import numpy as np
import ruckig

from hypersim.deploy.collisions import CollisionChecker, Contact
from hypersim.deploy.joint_limits import JointLimits
from hypersim.robot.model import RobotModel

BACK_OFF = 0.001
"""A command that slides along a surface stays this many metres short of where it would be cut."""
SLIDES = 3
"""A bin's corner has three surfaces."""

Sample = tuple[np.ndarray, np.ndarray]
"""The joints' positions and velocities at the time of one command."""


class Limiter:
    """Follows targets along trajectories of limited speed and acceleration, one command at a time.

    A trajectory is taken up only once all of it, down to a standstill, has been checked for collisions. If a new target
    gives no free trajectory, the last one is followed to its end. So the arm can always brake in free space.
    """

    def __init__(self, robot: RobotModel, limits: JointLimits, checker: CollisionChecker, slowdown: int = 1) -> None:
        self._robot = robot
        self._joints = robot.groups.joints
        self._checker = checker
        self._period = 1 / robot.settings.rate
        self._stride = limits.speed * self._period
        self._generator = ruckig.Ruckig(len(self._joints))
        self._trajectory = ruckig.Trajectory(len(self._joints))
        self._problem = ruckig.InputParameter(len(self._joints))
        self._problem.max_velocity = (limits.speed / slowdown).tolist()
        self._problem.max_acceleration = limits.acceleration.tolist()
        self._problem.synchronization = ruckig.Synchronization.Phase  # From rest, that is a straight line.
        self._ahead: deque[Sample] = deque()
        self.obstacle: str | None = None
        """What the last target was cut short by."""
        self.start_from(robot.home)

    @property
    def is_moving(self) -> bool:
        """Whether the last command left the arm short of a standstill."""
        return bool(self._ahead)

    def start_from(self, state: np.ndarray) -> None:
        """Takes the arm to be standing still at a state."""
        self._position = state[self._joints]
        self._velocity = np.zeros(len(self._joints))
        self._ahead.clear()

    def towards(self, target: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """The joints of the next command on the way to a target, given the state that the fingers are `measured` in.

        A target inside an obstacle is moved back to its surface, so that the tool slides along a bin's wall or floor
        as it would in contact.
        """
        goal = np.clip(target[self._joints], self._robot.lower, self._robot.upper)
        contact = self._take_up(goal, measured)
        self.obstacle = contact.obstacle if contact else None
        if contact:
            contact = self._take_up(self._slide(goal, measured), measured)
        if contact and not self.is_moving:
            self._take_up(contact.last_free[self._joints], measured)
        return self.onwards()

    def onwards(self) -> np.ndarray:
        """The joints of the next command along the trajectory that was last taken up."""
        if self._ahead:
            self._position, self._velocity = self._ahead.popleft()
        return self._position

    def _take_up(self, goal: np.ndarray, measured: np.ndarray) -> Contact | None:
        """Takes up the trajectory to a goal, unless it meets an obstacle or would brake beyond a joint's range."""
        samples = self._sample_trajectory(goal)
        positions = np.array([self._position, *(position for position, _ in samples)])
        lower = np.minimum(self._robot.lower, self._position) - 1e-9
        upper = np.maximum(self._robot.upper, self._position) + 1e-9
        contact = self._checker.first_contact(self._states(positions, measured))
        if contact is None and ((lower <= positions) & (positions <= upper)).all():
            self._ahead = deque(samples)
        return contact

    def _sample_trajectory(self, goal: np.ndarray) -> list[Sample]:
        """The quickest way to a standstill at the goal, at the time of each command."""
        problem = self._problem
        problem.current_position = self._position.tolist()
        problem.current_velocity = self._velocity.tolist()
        problem.target_position = goal.tolist()
        try:
            self._generator.calculate(problem, self._trajectory)
        except ruckig.RuckigError:
            return list(self._ahead) or [(self._position, self._velocity)]
        times = self._period * np.arange(1, math.ceil(self._trajectory.duration / self._period))
        moving = [self._trajectory.at_time(time) for time in times]
        return [*((np.array(position), np.array(velocity)) for position, velocity, _ in moving), (goal, 0 * goal)]

    def _slide(self, goal: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """The joints within one frame's stride that are free, and bring the tool nearest to where the goal would."""
        start = self._position
        for _ in range(SLIDES + 1):
            goal = start + (goal - start) / max(1, np.max(np.abs(goal - start) / self._stride))
            line = self._states(np.array([start, goal]), measured)
            contact = self._checker.first_contact(line)
            if contact is None:
                return goal
            way_out = self._checker.way_out(contact)
            if way_out is None:
                break
            arm, outward = self._robot.arms[way_out[0]], way_out[1]
            slid, joints = line[1], arm.group.joints
            wanted = arm.chain.forward_kinematics(slid[joints])
            reached = arm.chain.forward_kinematics(contact.last_free[joints])
            overshoot = max((reached[:3, 3] - wanted[:3, 3]) @ outward, 0)
            wanted[:3, 3] += (overshoot + BACK_OFF) * outward
            slid[joints], _ = arm.chain.inverse_kinematics(wanted, slid[joints], steps=4)
            goal = slid[self._joints]
        assert contact is not None
        return contact.last_free[self._joints]

    def _states(self, positions: np.ndarray, measured: np.ndarray) -> np.ndarray:
        return self._robot.groups.join(positions, measured[self._robot.groups.grippers])
