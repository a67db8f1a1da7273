import numpy as np
import pytest

from hypersim.geometry.transforms import from_xyzw, to_vector
from hypersim.physics.world import World
from hypersim.robot.action_decoder import ActionDecoder
from hypersim.robot.arm import ArticulatedRobot
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.robot.urdf import read_urdf
from tests.sim.factories import shipped_robot


@pytest.mark.parametrize("side", ["right", "left"])
def test_our_r1_moves_as_the_makers_urdf_does_in_pybullet(real_data, rng, side):
    path, world = real_data / "robots/galaxea_r1/r1.urdf", World()
    theirs = world.call("loadURDF", str(path), useFixedBase=True, flags=2**20 | 2**21)  # Without any shapes.
    infos = [world.call("getJointInfo", theirs, i) for i in range(world.call("getNumJoints", theirs))]
    joints, links = ({info[column].decode(): info[0] for info in infos} for column in (1, 12))
    for _ in range(10):
        posture = {f"torso_joint{i}": rng.uniform(-1, 1) for i in range(1, 5)}
        robot = load_robot(RobotSettings(base="r1" if side == "right" else "r1_left", posture=posture))
        state = np.append(rng.uniform(robot.arms[0].chain.lower, robot.arms[0].chain.upper), rng.random())
        names = [*robot.settings.joints, *robot.settings.gripper.joints]
        for name, position in (dict(zip(names, robot.joint_positions(state), strict=True)) | posture).items():
            world.call("resetJointState", theirs, joints[name], position)
        poses = robot.link_poses(state)
        ours = {
            "zed_link": robot.views(poses)["head"].world_from_camera,
            f"{side}_realsense_link": robot.views(poses)["wrist"].world_from_camera,
            f"{side}_gripper_link": robot.arms[0].chain.forward_kinematics(state)
            @ from_xyzw((0, 0, 0, 1), (-0.07, 0, 0)),
            f"{side}_gripper_finger_link1": poses[-2],
            f"{side}_gripper_finger_link2": poses[-1],
        }
        for name, pose in ours.items():
            position, quaternion = world.call("getLinkState", theirs, links[name], computeForwardKinematics=True)[4:6]
            assert pose == pytest.approx(from_xyzw(quaternion, position), abs=5e-5), name
    maker, our = read_urdf(path).joints, read_urdf(robot.settings.urdf).joints
    for name in [*names, *posture]:
        assert all(
            getattr(our[name], key) == getattr(maker[name], key) for key in ("lower", "upper", "effort", "speed")
        )


@pytest.mark.parametrize("name", ["r1", "panda"])
def test_inverse_kinematics_finds_a_pose_near_its_seed(rng, name):
    robot = shipped_robot(name)
    chain = robot.arms[0].chain
    for _ in range(50):
        wanted = chain.forward_kinematics(
            np.clip(robot.home[:-1] + rng.uniform(-0.4, 0.4, len(chain.lower)), chain.lower, chain.upper)
        )
        joints, error = chain.inverse_kinematics(wanted, robot.home)
        assert error < 1e-4 and chain.forward_kinematics(joints) == pytest.approx(wanted, abs=1e-3)


def test_a_pose_out_of_reach_gives_its_distance_and_joints_within_limits():
    robot = shipped_robot()
    joints, error = robot.arms[0].chain.inverse_kinematics(from_xyzw((0, 0, 0, 1), (3, 0, 1)), robot.home)
    assert error > 1.5 and (robot.arms[0].chain.lower <= joints).all() and (joints <= robot.arms[0].chain.upper).all()


def test_tool_and_joint_actions_mean_the_same(rng):
    robot = shipped_robot()
    joints = np.append(robot.home[:-1] + rng.uniform(-0.1, 0.1, 6), 0.3)
    tool = np.append(to_vector(robot.arms[0].chain.forward_kinematics(joints)), 0.3)
    assert ActionDecoder(robot, "tool").joint_action(tool, robot.home) == pytest.approx(joints, abs=2e-3)


@pytest.mark.parametrize("name", ["r1", "panda"])
def test_the_simulated_arm_is_where_the_kinematics_say_and_reaches_its_target(name):
    robot, world = shipped_robot(name), World()
    arm, target = ArticulatedRobot(world, robot, np.eye(4)), np.append(robot.home[:-1] + 0.1, 0.4)
    arm.place(robot.home)
    for _ in range(5):
        arm.command(target, arm.state(), 0.1)
        world.advance(0.1)
    assert arm.state() == pytest.approx(target, abs=2e-3)
    for link, pose in enumerate(robot.link_poses(arm.state())[1:]):
        position, quaternion = world.call("getLinkState", arm.arms[0].body, link, computeForwardKinematics=True)[4:6]
        assert pose == pytest.approx(from_xyzw(quaternion, position), abs=2e-4)
