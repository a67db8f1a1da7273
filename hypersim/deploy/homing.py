"""Bringing the arm home, through the safety layer like any other motion."""

import numpy as np

from hypersim.deploy.safety import SafeArm
from hypersim.evaluation.protocol import SafetyStop
from hypersim.robot.planning import plan, time_parameterize

AT_HOME = 0.05
"""Radians."""
OPEN = 0.9
MARGIN = 0.02
"""The way home keeps this far from obstacles, unless it starts or ends nearer."""
PACE = 0.4
"""The share of the speed limit at which it is followed."""
SETTLING_SECONDS = 1.0


def is_home(arm: SafeArm) -> bool:
    state = arm.state()
    return bool(np.abs(state - arm.model.home)[:-1].max() < AT_HOME and state[-1] > OPEN)


def go_home(arm: SafeArm) -> None:
    """Opens a released arm's gripper, lifts it clear of the loose objects, and follows a free path."""
    model, state = arm.model, arm.state()
    corners = _way_home(arm, state)
    if corners is None:
        arm.stop("there is no free way home")
        raise SafetyStop("there is no free way home; bring the arm nearer to it with the robot's own controls")
    pause = round(SETTLING_SECONDS * model.settings.rate)
    path = time_parameterize(corners, PACE * arm.limiter.stride)
    for joints in (*[corners[0]] * (pause if state[-1] < OPEN else 0), *path, *[corners[-1]] * pause):
        arm.act(np.append(joints, 1.0), "joint")
    arrived = is_home(arm)
    arm.stop("the arm is home" if arrived else "the arm did not get home")
    if not arrived:
        raise SafetyStop("the arm did not get home, or its gripper did not open")


def _way_home(arm: SafeArm, state: np.ndarray) -> np.ndarray | None:
    chain, home = arm.model.chain, arm.model.home

    def gap(joints: np.ndarray) -> float:
        return arm.limiter.gap(np.append(joints, 1.0), MARGIN)

    corners = [state[:-1]]
    raised = chain.forward_kinematics(state)
    raised[2, 3] = max(raised[2, 3], chain.forward_kinematics(home)[2, 3])
    steps = np.linspace(chain.forward_kinematics(state), raised, 5)[1:]
    lifted = [corners[0]]
    for pose in steps:
        lifted.append(chain.inverse_kinematics(pose, lifted[-1])[0])
    least = min(gap(corners[0]), 0) - 1e-3
    if all(gap(joints) >= least for joints in np.linspace(lifted[:-1], lifted[1:], 8).reshape(-1, len(home) - 1)):
        corners = lifted
    needed = min(gap(corners[-1]), gap(home[:-1])) - 1e-3
    rest = plan(chain, corners[-1], home[:-1], lambda joints: gap(joints) >= needed, np.random.default_rng(0))
    return None if rest is None else np.array([*corners, *rest[1:]])
