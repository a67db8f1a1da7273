"""The robot's moving links in a physics world."""

import numpy as np

from hypersim.physics.bullet import bullet
from hypersim.physics.solid import Solid
from hypersim.physics.world import World, substeps
from hypersim.robot.model import RobotModel

STROKE_SECONDS = 0.35
"""How long the fingers take from open to closed."""


class Arm:
    """Position-controlled motors of limited effort. The fingers hold by contact and friction alone."""

    def __init__(self, world: World, robot: RobotModel, world_from_base: np.ndarray) -> None:
        self.world, self.robot = world, robot
        self.body = world.add(Solid(()), world_from_base, fixed=True, links=robot.chain.links)
        self._joints = list(range(len(robot.chain.links)))
        self.fingers = self._joints[len(robot.efforts) :]
        self._forces = [*robot.efforts, *[robot.settings.gripper.force] * len(self.fingers)]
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
        speeds = [*pace, *np.abs(self._strokes) / STROKE_SECONDS]
        rows = zip(self._joints, self.robot.joint_positions(target), self._forces, speeds, strict=True)
        for joint, position, force, speed in rows:
            bullet.setJointMotorControl2(
                self.body,
                joint,
                bullet.POSITION_CONTROL,
                position,
                force=force / substeps(seconds),
                positionGain=0.5,
                maxVelocity=speed,
                physicsClientId=self.world.client,
            )
