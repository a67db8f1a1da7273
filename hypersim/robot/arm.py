"""The robot's moving links in a physics world."""

import numpy as np

from hypersim.physics.bullet import bullet
from hypersim.physics.solid import Solid
from hypersim.physics.world import World
from hypersim.robot.model import RobotModel
from hypersim.robot.parts import Arm

STROKE_SECONDS = 0.35
"""How long the fingers take from their widest grasp to closed."""
PAD_PATCH = 0.003
"""The lever, in metres, with which a soft pad's friction resists an object's twisting between the fingers."""
GENTLE, SQUEEZE_PACE = 0.2, 3
"""Fingers travel with this share of their force, and squeeze with all of it once they have stalled.

pybullet's solver builds a motor's force up in proportion to its speed limit, and a force that it has not reached by
its last pass pushes the fingers into a light object. So a squeeze has its speed limit raised by SQUEEZE_PACE.
"""


class ArticulatedArm:
    """One arm as a body with position-controlled motors of limited effort. Its fingers hold by friction alone."""

    def __init__(self, world: World, arm: Arm, world_from_base: np.ndarray) -> None:
        self.world = world
        self.model = arm
        self.body = world.add(Solid(()), world_from_base, fixed=True, links=arm.chain.links)
        self._joints = list(range(len(arm.chain.links)))
        self._fingers = self._joints[len(arm.efforts) :]
        self.asked_opening = 1.0
        self.is_squeezing = False
        for pad in frozenset.union(*arm.gripper.pads):
            world.call("changeDynamics", self.body, pad, spinningFriction=PAD_PATCH)
        strokes, closed = arm.gripper.strokes, arm.gripper.travel[:, 0]
        for index, finger in enumerate(self._fingers[1:], 1):
            pair = (self.body, self._fingers[0], self.body, finger)
            gear = world.call("createConstraint", *pair, bullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0))
            # A gear keeps the first joint's position plus `ratio` times the other's at `offset`.
            ratio = -strokes[0] / strokes[index]
            offset = closed[0] + ratio * closed[index]
            world.call("changeConstraint", gear, gearRatio=ratio, relativePositionTarget=offset, erp=0.2, maxForce=200)

    def place(self, joints: np.ndarray, opening: float) -> None:
        """Puts the arm's joints and its gripper there, at rest."""
        positions = self.model.joint_positions(joints, opening)[:, None].tolist()
        self.world.call("resetJointStatesMultiDof", self.body, self._joints, positions)

    def state(self) -> list[float]:
        """The arm's joints, then the gripper's opening."""
        positions = [joint[0] for joint in self.world.call("getJointStates", self.body, self._joints)]
        first = self._fingers[0]
        return [*positions[:first], self.model.gripper.opening(positions[first])]

    def holds(self, body: int) -> bool:
        """Whether pads on both sides press on a body."""
        pressing = self.world.touching(self.body, body)
        return not any(pressing.isdisjoint(side) for side in self.model.gripper.pads)

    def _finger_speed(self) -> float:
        return self.world.call("getJointState", self.body, self._fingers[0])[1]

    def command(self, target: np.ndarray, state: np.ndarray, seconds: float) -> None:
        """Moves this arm from the robot's `state` towards its `target` evenly, to arrive in about `seconds`."""
        arm, group = self.model, self.model.group
        joints, opening = target[group.joints], target[group.gripper]
        pace = np.minimum(1.1 * np.abs(joints - state[group.joints]) / seconds + 0.02, arm.chain.speed)
        finger_pace = np.abs(arm.gripper.strokes) * arm.gripper.widest_opening / STROKE_SECONDS
        finger_force = arm.gripper.force
        unmet = (self.asked_opening - state[group.gripper]) * (opening - state[group.gripper]) > 0.02**2
        self.is_squeezing = unmet and abs(self._finger_speed()) < finger_pace[0] / 2
        if self.is_squeezing:
            finger_pace *= SQUEEZE_PACE
        else:
            finger_force *= GENTLE
        self.asked_opening = opening
        forces = np.array([*arm.efforts, *[finger_force] * len(self._fingers)]) * self.world.motor_scale(seconds)
        rows = zip(self._joints, arm.joint_positions(joints, opening), forces, [*pace, *finger_pace], strict=True)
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


class ArticulatedRobot:
    """A robot's arms. Each is a body of its own, so that they collide with each other."""

    def __init__(self, world: World, robot: RobotModel, world_from_base: np.ndarray) -> None:
        self._world = world
        self.arms = [ArticulatedArm(world, arm, world_from_base) for arm in robot.arms]

    def place(self, state: np.ndarray) -> None:
        """Puts the joints at a state, at rest."""
        for arm in self.arms:
            arm.place(state[arm.model.group.joints], state[arm.model.group.gripper])

    def state(self) -> np.ndarray:
        """For each arm, its joints and then its gripper's opening."""
        return np.array([value for arm in self.arms for value in arm.state()])

    def command(self, target: np.ndarray, state: np.ndarray, seconds: float) -> None:
        """Moves the joints from `state` towards `target` at an even pace, to arrive in about `seconds`."""
        for arm in self.arms:
            arm.command(target, state, seconds)
        self._world.allow_for_squeeze(any(arm.is_squeezing for arm in self.arms))
