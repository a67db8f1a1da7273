"""The robot's moving links in a physics world."""

import numpy as np

from hypersim.physics.bullet import bullet
from hypersim.physics.solid import Solid
from hypersim.physics.world import World
from hypersim.robot.model import RobotModel

STROKE_SECONDS = 0.35
"""How long the fingers take from open to closed."""
GENTLE, SQUEEZE_PACE = 0.2, 3
"""Fingers travel with this share of their force, and squeeze with all of it once they have stalled.

pybullet's solver builds a motor's force up in proportion to its speed limit, and a force that it has not reached by
its last pass pushes the fingers into a light object. So a squeeze has its speed limit raised by SQUEEZE_PACE.
"""


class ArticulatedRobot:
    """Position-controlled motors of limited effort. The fingers hold by contact and friction alone."""

    def __init__(self, world: World, robot: RobotModel, world_from_base: np.ndarray) -> None:
        self.world, self.robot = world, robot
        self.body = world.add(Solid(()), world_from_base, fixed=True, links=robot.chain.links)
        self._joints = list(range(len(robot.chain.links)))
        self.fingers = self._joints[len(robot.efforts) :]
        self._asked = 1.0
        self._strokes = robot.finger_travel[:, 1] - robot.finger_travel[:, 0]
        for finger, stroke in zip(self.fingers[1:], self._strokes[1:], strict=True):
            pair = (self.body, self.fingers[0], self.body, finger)
            gear = world.call("createConstraint", *pair, bullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0))
            world.call("changeConstraint", gear, gearRatio=-self._strokes[0] / stroke, erp=0.2, maxForce=200)

    def place(self, state: np.ndarray) -> None:
        """Puts the joints at a state, at rest."""
        positions = self.robot.joint_positions(state)[:, None].tolist()
        self.world.call("resetJointStatesMultiDof", self.body, self._joints, positions)

    def state(self) -> np.ndarray:
        """The arm's joints, then the gripper's opening."""
        positions = [joint[0] for joint in self.world.call("getJointStates", self.body, self._joints)]
        first = self.fingers[0]
        opening = (positions[first] - self.robot.finger_travel[0, 0]) / self._strokes[0]
        return np.array([*positions[:first], min(max(opening, 0), 1)])

    def command(self, target: np.ndarray, state: np.ndarray, seconds: float) -> None:
        """Moves the joints from `state` towards `target` at an even pace, to arrive in about `seconds`."""
        pace = np.minimum(1.1 * np.abs(target - state)[:-1] / seconds + 0.02, self.robot.chain.speed)
        finger_pace, finger_force = np.abs(self._strokes) / STROKE_SECONDS, self.robot.settings.gripper.force
        unmet = (self._asked - state[-1]) * (target[-1] - state[-1]) > 0.02**2
        if unmet and abs(self.world.call("getJointState", self.body, self.fingers[0])[1]) < finger_pace[0] / 2:
            finger_pace *= SQUEEZE_PACE
        else:
            finger_force *= GENTLE
        self._asked, speeds = target[-1], [*pace, *finger_pace]
        forces = np.array([*self.robot.efforts, *[finger_force] * len(self.fingers)]) * self.world.motor_scale(seconds)
        rows = zip(self._joints, self.robot.joint_positions(target), forces, speeds, strict=True)
        for joint, position, force, speed in rows:
            bullet.setJointMotorControl2(
                self.body,
                joint,
                bullet.POSITION_CONTROL,
                position,
                force=force,
                positionGain=0.5,
                maxVelocity=speed,
                physicsClientId=self.world.client,
            )
