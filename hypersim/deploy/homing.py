"""Motions that no policy makes: going home, parking and trying the grippers. All pass the safety layer."""

import math

import numpy as np

from hypersim.deploy.robot import EquipmentFault
from hypersim.deploy.safety import SafeArm
from hypersim.evaluation.protocol import SafetyStop
from hypersim.robot.parts import Arm
from hypersim.robot.planning import plan

ARRIVED = {"radians": 0.05, "metres": 0.01}
OPEN, CLOSED = 0.9, 0.15
"""An empty gripper reads more than the first when it is open, and less than the second when it is closed."""
MARGIN = 0.02
"""A planned way keeps this many metres of clearance, unless it starts or ends with less."""
PACE = 0.4
"""The share of the limits of speed and acceleration at which it is followed."""
SETTLING_SECONDS = 2.0
GRIPPER_SECONDS = 4.0
LIFT_STEPS = 4


def is_at(arm: SafeArm, joints: np.ndarray) -> bool:
    """Whether the arms' joints are measured at these positions."""
    return bool((np.abs(arm.state()[arm.model.groups.joints] - joints) < arm.limits.each(**ARRIVED)).all())


def is_home(arm: SafeArm) -> bool:
    """Whether the arms are at home with their grippers open."""
    groups = arm.model.groups
    return is_at(arm, arm.model.home[groups.joints]) and bool((arm.state()[groups.grippers] > OPEN).all())


def go_home(arm: SafeArm) -> None:
    """Opens a released robot's grippers, lifts each arm clear of the loose objects, and follows a free path home."""
    with arm.stopping_on_error():
        _set_grippers(arm, 1.0)
        _move_to(arm, arm.model.home[arm.model.groups.joints], "home")
    arm.stop("the arm is home")


def park(arm: SafeArm, rest: np.ndarray) -> None:
    """Brings a released robot's joints to the pose in which it lies still without torque."""
    with arm.stopping_on_error():
        arm.checker.tolerate(arm.model.groups.join(rest, arm.state()[arm.model.groups.grippers]))
        _move_to(arm, rest, "to its rest pose")
    arm.stop("the arm is parked")


def try_grippers(arm: SafeArm) -> None:
    """Closes and opens a released robot's empty grippers. Raises `EquipmentFault` if one does not get there."""
    with arm.stopping_on_error():
        _set_grippers(arm, 0.0)
        _set_grippers(arm, 1.0)
    arm.stop("the grippers have been tried")


def _set_grippers(arm: SafeArm, opening: float) -> None:
    groups = arm.model.groups
    target = groups.join(arm.commanded[groups.joints], np.full(len(groups.arms), opening))
    for _ in range(_frames(arm, GRIPPER_SECONDS)):
        arm.act(target, "joint")
        state = arm.state()
        readings = {group.gripper_name: state[group.gripper] for group in groups.arms}
        late = [name for name, reading in readings.items() if (reading <= OPEN if opening else reading >= CLOSED)]
        if not late:
            return
    raise EquipmentFault(
        f"the {late[0]} was told to {'open' if opening else 'close'}, but reads {readings[late[0]]:.2f}, where 0 is "
        "closed and 1 is open. It is dead or blocked, or the range that is stated for it is not the driver's."
    )


def _move_to(arm: SafeArm, joints: np.ndarray, where: str) -> None:
    """Moves one arm after the other. The grippers stay as they are."""
    groups = arm.model.groups
    here = arm.commanded
    goal = groups.join(np.clip(joints, arm.model.lower, arm.model.upper), here[groups.grippers])
    arm.checker.tolerate(here)
    corners = [here]
    for moving in arm.model.arms:
        way = _free_way(arm, moving, corners[-1], goal)
        if way is None:
            raise SafetyStop(f"there is no free way {where}; bring the arm nearer with the robot's own controls")
        corners += way
    for corner in corners[1:]:
        for target in _eased(arm, arm.commanded, corner):
            arm.act(target, "joint")
    for _ in range(_frames(arm, SETTLING_SECONDS)):
        arm.act(goal, "joint")
        if not arm.limiter.is_moving and is_at(arm, goal[groups.joints]):
            return
    blocked = f", because of {arm.limiter.obstacle}" if arm.limiter.obstacle else ""
    raise SafetyStop(f"the arm did not get {where}{blocked}")


def _free_way(arm: SafeArm, moving: Arm, start: np.ndarray, goal: np.ndarray) -> list[np.ndarray] | None:
    """The states after `start` at the corners of one arm's way to its joints in `goal`, or None if there is none."""
    chain, span = moving.chain, moving.group.joints

    def state_with(joints: np.ndarray) -> np.ndarray:
        state = start.copy()
        state[span] = joints
        return state

    def clearance(joints: np.ndarray) -> float:
        return arm.checker.least_clearance(state_with(joints), MARGIN)

    lift = [start[span]]
    tool = chain.forward_kinematics(start[span])
    raised = tool.copy()
    raised[2, 3] = max(tool[2, 3], chain.forward_kinematics(moving.home)[2, 3])
    for pose in np.linspace(tool, raised, LIFT_STEPS + 1)[1:]:
        lift.append(chain.inverse_kinematics(pose, lift[-1])[0])
    if arm.checker.first_contact(np.array([state_with(joints) for joints in lift])):
        lift = lift[:1]
    needed = max(min(clearance(lift[-1]), clearance(goal[span])) - 1e-3, 0)
    rest = plan(chain, lift[-1], goal[span], lambda joints: clearance(joints) >= needed, np.random.default_rng(0))
    return None if rest is None else [state_with(joints) for joints in (*lift[1:], *rest[1:])]


def _eased(arm: SafeArm, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """A target for each frame of a straight move that speeds up and slows down along half a cosine."""
    distances = np.abs(end - start)[arm.model.groups.joints]
    by_speed = np.pi / 2 * np.max(distances / (PACE * arm.limits.speed))
    by_acceleration = np.pi * np.sqrt(np.max(distances / (2 * PACE * arm.limits.acceleration))) / arm.slowdown
    frames = math.ceil(max(by_speed, by_acceleration) * arm.model.settings.rate)
    progress = (1 - np.cos(np.linspace(0, np.pi, frames + 1)[1:])) / 2
    return start + progress[:, None] * (end - start)


def _frames(arm: SafeArm, seconds: float) -> int:
    """How many actions fill so many seconds by the clock, after the one that sets a new target."""
    return 1 + math.ceil(seconds * arm.model.settings.rate / arm.slowdown)
