import numpy as np
import pytest

from hypersim.physics.world import World
from hypersim.robot.action_decoder import ActionDecoder
from hypersim.robot.arm import ArticulatedRobot
from hypersim.robot.collision import OTHER_ARM, Clearance
from hypersim.robot.config import RobotSettings
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.robot.model import load_robot
from tests.sim.factories import shipped_robot


@pytest.fixture(scope="module", params=["r1_both", "two pandas"])
def robot(request):
    if request.param == "r1_both":
        return shipped_robot("r1_both")
    return load_robot(RobotSettings(base="panda", stand=(-0.5, -0.25), second_stand=(-0.5, 0.25)))


def test_a_declaration_of_one_arm_is_stored_without_arms():
    declaration = shipped_robot().declaration()
    assert "arms" not in declaration.model_dump()
    assert declaration.groups.names[6:] == ("gripper",) and declaration.groups.grippers == [6]


def test_a_stored_declaration_gives_the_robots_groups(robot):
    stored = EmbodimentSpec.model_validate_json(robot.declaration("tool").model_dump_json())
    assert stored.groups == robot.groups and stored.action_size == 20
    assert [stored.groups.names[index] for index in stored.groups.grippers] == ["right_gripper", "left_gripper"]


def test_tool_and_joint_actions_move_each_tool_alike(robot, rng):
    action = robot.home + rng.uniform(-0.1, 0, robot.groups.state_size)
    decoded = ActionDecoder(robot, "tool").joint_action(robot.tool_actions(action), robot.home)
    assert robot.tool_actions(decoded) == pytest.approx(robot.tool_actions(action), abs=2e-3)


def test_both_arms_reach_their_targets_at_once(robot, rng):
    world = World()
    arms = ArticulatedRobot(world, robot, np.eye(4))
    target = robot.groups.join(robot.home[robot.groups.joints] + rng.uniform(-0.02, 0.02), np.array([0.3, 0.7]))
    arms.place(robot.home)
    for _ in range(5):
        arms.command(target, arms.state(), 0.1)
        world.advance(0.1)
    assert arms.state() == pytest.approx(target, abs=2e-3)


def test_one_arm_is_an_obstacle_to_the_other(robot):
    clearance = Clearance(robot, np.eye(4))
    assert not clearance.gaps(robot.home)
    state = robot.home
    middle = robot.tool_poses(state)[:, :3, 3].mean(axis=0)
    for arm, pose in zip(robot.arms, robot.tool_poses(state), strict=True):
        pose[:3, 3] = middle
        state[arm.group.joints], _ = arm.chain.inverse_kinematics(pose, arm.home)
    assert clearance.gaps(state, arm=0)[OTHER_ARM] < 0
