from dataclasses import replace

import numpy as np
import pytest

from hypersim.deploy.config import DeploySettings, SafetySettings
from hypersim.deploy.homing import go_home, is_home
from hypersim.deploy.robot import EquipmentFault
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.unattended import run_unattended
from hypersim.errors import InputError
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.protocol import SafetyStop
from hypersim.evaluation.table import read_trials
from hypersim.geometry.transforms import to_vector
from hypersim.robot.config import MODELS, RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scene.room import Room
from tests.deploy.factories import IdealRobot, PhysicsRobot, bin_interior, in_bin, pose_at, tool_of
from tests.evaluation.factories import AT_ONCE, Scripted, cell, entry_of, expert_actions, layouts
from tests.sim.factories import shipped_robot

SETTINGS = SafetySettings()


def released(start=None, where=None, settings=SETTINGS, **options):
    robot = IdealRobot(start, where and where.robot)
    arm = SafeArm(robot, where or cell(), settings, **options)
    arm.release(layouts()[0])
    return robot, arm


def turned(by, joint=5):
    return cell().robot.home + by * np.eye(7)[joint]


def push(robot, arm, step, frames):
    """Asks, frame after frame, for the tool to be `step` from where it is."""
    for _ in range(frames):
        arm.act(np.append(to_vector(pose_at(tool_of(robot.position) + step)), robot.position[-1]), "tool")


def gap(arm, state):
    """The distance to the table or a bin, up to a centimetre."""
    return min([0.01, *(value - SETTINGS.contact_depth for value in arm.checker.clearances(state, 0.02).values())])


def deepest(robot, arm, start):
    """The least clearance anywhere along the commanded motion."""
    path = np.array([start, *robot.commands])
    return min(gap(arm, state) for state in np.linspace(path[:-1], path[1:], 6).reshape(-1, len(start)))


def test_nothing_moves_before_release():
    robot = IdealRobot()
    with pytest.raises(SafetyStop, match="not been released"):
        SafeArm(robot, cell(), SETTINGS).act(turned(0.1), "joint")
    assert robot.commands == []


def test_a_sound_command_passes_unchanged():
    robot, arm = released()
    arm.act(turned(0.01), "joint")
    np.testing.assert_allclose(robot.commands, [turned(0.01)])


def test_speed_and_range_are_limited_without_a_stop():
    upper = cell().robot.arms[0].chain.upper[5]
    start = turned(upper - 0.25 - cell().robot.home[5])
    robot, arm = released(start, settings=SafetySettings(joint_speed=1, joint_acceleration=100))
    for _ in range(4):
        arm.act(start + np.array([0, 0, 0, 0, 0, 0.9, 5]), "joint")
    np.testing.assert_allclose([command[5] - upper for command in robot.commands], [-0.155, -0.055, 0, 0], atol=1e-9)
    assert (robot.position[-1], arm.latched) == (1, None)


def test_a_slowed_arm_takes_the_same_path_in_smaller_steps():
    robot, arm = released(slowdown=4)
    arm.act(turned(0.04), "joint")
    np.testing.assert_allclose(robot.commands, [turned(by) for by in (0.01, 0.02, 0.03, 0.04)])


@pytest.mark.parametrize(
    ("action", "kind", "cause"),
    [
        ([np.nan] * 7, "joint", "not finite"),
        ([0.0] * 6, "joint", "shape"),
        ([0.5, 0, 1, 0, 0, 1, 0, 0, 1, 1], "tool", "rotation"),
        ([-0.6, -0.5, 1.8, 0, 0, 1, 0, 1, 0, 1], "tool", "jump"),
    ],
)
def test_a_dangerous_action_latches_until_release(action, kind, cause):
    robot, arm = released()
    for attempt in ((np.array(action), kind), (turned(0.01), "joint")):
        with pytest.raises(SafetyStop, match=cause):
            arm.act(*attempt)
    assert (robot.commands, robot.stops) == ([], 1)
    arm.release(layouts()[0])
    arm.act(turned(0.01), "joint")
    assert len(robot.commands) == 1


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        ({"state_age": 0.6}, EquipmentFault, "joint state is 0.60 s old"),
        ({"state_age": np.nan}, EquipmentFault, "joint state is nan s old"),
        ({"image_age": 0.6}, EquipmentFault, "camera's image is 0.60 s old"),
        ({"position": np.full(7, np.nan)}, EquipmentFault, "not finite"),
        ({"position": np.full(7, 45.0)}, SafetyStop, "outside its range"),
        ({"stuck": [5]}, SafetyStop, "joint6 is .* rad from where it was told to be"),
    ],
)
def test_a_faulty_robot_is_stopped(fault, kind, cause):
    robot, arm = released()
    vars(robot).update(fault)
    with pytest.raises(kind, match=cause):
        for _ in range(15):
            arm.observe(images=True)
            arm.act(turned(0.5) + 0.05 * np.eye(7)[0], "joint")
    assert robot.stops == 1


def test_a_driver_s_error_stops_the_arm_and_is_not_taken_for_the_policy_s():
    robot, arm = released()
    robot.command = lambda target: 1 / 0
    with pytest.raises(ZeroDivisionError):
        arm.act(turned(0.01), "joint")
    assert robot.stops == 1


def test_images_are_reframed_for_the_policy_and_a_wrong_size_is_refused():
    robot, arm = released()
    image = arm.observe(images=True).images["head"]
    assert (image.shape, image[30, 40].tolist()) == ((72, 96, 3), [200, 100, 0])
    images = robot.images()
    robot.images, robot.cameras["head"] = lambda: images, robot.cameras["head"].resized(640, 480)
    with pytest.raises(InputError, match="calibration is for uint8 RGB at 640 × 480"):
        arm.observe(images=True)


def test_pressing_on_the_bin_s_floor_slides_along_it():
    robot, arm = released(start := in_bin())
    push(robot, arm, (0, 0.005, -0.02), 12)
    assert arm.limiter.obstacle == "bin"
    assert tool_of(robot.position)[1] - tool_of(start)[1] > 0.05
    assert -SETTINGS.contact_depth - 0.002 < deepest(robot, arm, start) < 0
    push(robot, arm, (0, 0, 0.02), 6)
    assert gap(arm, robot.position) == 0.01


@pytest.mark.parametrize("step", [(0, 0.08, 0), (0, -0.08, 0), (0.08, 0, 0), (0.05, 0.05, -0.05)])
def test_no_stride_is_long_enough_to_pass_through_a_wall(step):
    low, high = bin_interior()
    robot, arm = released(start := in_bin(height=0.09))
    push(robot, arm, step, 10)
    tool = tool_of(robot.position)
    assert (low[:2] < tool[:2]).all() and (tool[:2] < high[:2]).all() or tool[2] > high[2]  # noqa: RUF021
    assert -SETTINGS.contact_depth - 0.002 < deepest(robot, arm, start) < 0


def test_the_scan_is_solid():
    x, y, z = tool_of(cell().robot.home)
    shelf = np.array([(x + dx, y + dy, z - 0.05) for dx in (-0.1, 0.1) for dy in (-0.1, 0.1)])
    robot, arm = released(where=replace(cell(), room=Room(None, shelf, np.array([[0, 2, 1], [1, 2, 3]]))))
    push(robot, arm, (0, 0, -0.03), 8)
    assert arm.limiter.obstacle == "the scan"
    assert tool_of(robot.position)[2] > z - 0.06


def test_a_dry_run_sends_nothing():
    robot, arm = released(dry_run=True)
    for _ in range(10):
        arm.act(turned(0.5), "joint")
    with pytest.raises(SafetyStop):
        arm.act(np.full(7, np.inf), "joint")
    assert (robot.commands, robot.stops) == ([], 0)


def test_homing_from_the_next_bin_opens_first_and_touches_nothing():
    low, high = bin_interior()
    joints, _ = (
        cell().robot.arms[0].chain.inverse_kinematics(pose_at((0, high[1] + 0.13, low[2] + 0.05)), cell().robot.home)
    )
    robot, arm = released(start := np.append(joints, 0))
    go_home(arm)
    assert is_home(arm) and arm.latched
    np.testing.assert_allclose(robot.commands[0], np.append(joints, 1))
    assert deepest(robot, arm, start) > 0


def test_homing_obeys_the_safety_layer():
    robot, arm = released(in_bin())
    robot.stuck = [1]
    with pytest.raises(SafetyStop, match=r"told to be|did not get home"):
        go_home(arm)
    assert robot.stops == 1


def test_the_expert_s_motion_passes_the_layer_on_an_unattended_robot(tmp_path):
    actions = expert_actions(0)
    settings = EvaluationSettings(trials=1, attempt_seconds=len(actions) / 20 + 0.5, clips=0)
    # The actions are played blind, so the arm must keep up with them, as one does that is slowed down by default.
    safety = DeploySettings().stand_in_safety
    metrics = run_unattended(PhysicsRobot, cell(), layouts(), entry_of(Scripted(actions)), settings, safety, tmp_path)
    assert (read_trials(tmp_path)[0].score, metrics["source"]) == (AT_ONCE, "stand-in")


@pytest.mark.parametrize(("robot_name", "slowdown"), [("panda", 1), ("panda", 4), ("r1_both", 1)])
def test_wild_targets_never_exceed_a_limit_or_bring_the_arm_into_anything(rng, robot_name, slowdown):
    where = replace(cell(), robot=shipped_robot(robot_name))
    robot, arm = released(where=where, slowdown=slowdown)
    model, joints = where.robot, where.robot.groups.joints
    heading, obstacles = np.zeros(len(model.home)), set()
    for frame in range(80):
        if frame % 8 == 0:
            heading[joints] = rng.uniform(-0.6, 0.6, len(joints))
            heading[1] = 0.6 if frame % 32 == 0 else heading[1]
        arm.act(robot.position + heading, "joint")
        obstacles.add(arm.limiter.obstacle)
    path = np.array([model.home, model.home, *robot.commands])
    assert len(obstacles) > 1
    assert np.abs(np.diff(path[:, joints], axis=0)).max() * 10 <= 2.5 / slowdown + 1e-6
    assert 4 < np.abs(np.diff(path[:, joints], 2, axis=0)).max() * 10**2 <= SETTINGS.joint_acceleration + 1e-6
    assert ((model.lower <= path[:, joints] + 1e-9) & (path[:, joints] <= model.upper + 1e-9)).all()
    assert min(arm.checker.least_clearance(state, 0) for state in path) > -0.002


def test_the_panda_cannot_fold_its_hand_into_itself():
    where = replace(cell(), robot=shipped_robot("panda"))
    robot, arm = released(where=where)
    folded = np.array([0, -0.6, 0, -3.0, 0, 0.5, 0.785, 1])
    assert min(arm.checker.own_clearances(folded).values()) < -0.02
    for _ in range(30):
        arm.act(robot.position + np.clip(folded - robot.position, -0.5, 0.5), "joint")
    assert arm.limiter.obstacle.startswith("the arm itself")
    assert not any(map(arm.checker.own_clearances, robot.commands))


def test_two_arms_keep_out_of_each_other_and_go_home_in_turn():
    where = replace(cell(), robot=shipped_robot("r1_both"))
    robot, arm = released(where=where)
    model = where.robot
    meeting = model.tool_poses(model.home)
    meeting[:, :3, 3] = meeting[:, :3, 3].mean(axis=0)
    for _ in range(25):
        poses = model.tool_poses(robot.position)
        poses[:, :3, 3] += np.clip(meeting[:, :3, 3] - poses[:, :3, 3], -0.04, 0.04)
        arm.act(model.groups.join(to_vector(poses).ravel(), [0.2, 0.7], "tool"), "tool")
    assert (arm.limiter.obstacle, robot.position[model.groups.grippers].tolist()) == ("the other arm", [0.2, 0.7])
    assert deepest(robot, arm, model.home) > -SETTINGS.contact_depth - 0.002
    go_home(arm)
    assert is_home(arm)


def test_a_sliding_joint_is_limited_in_metres(tmp_path):
    hinge = '<joint name="right_arm_joint1" type="revolute">'
    (urdf := tmp_path / "rail.urdf").write_text(
        (MODELS / "r1.urdf").read_text().replace(hinge, hinge.replace("revolute", "prismatic"))
    )
    model = load_robot(RobotSettings(base="r1", urdf=urdf, home=(0, *cell().robot.home[1:6])))
    robot, arm = released(where=replace(cell(), robot=model))
    arm.release(replace(layouts()[0], placements=()))
    for _ in range(6):
        arm.act(model.home + 0.19 * np.eye(7)[0], "joint")
    steps = np.diff([model.home[0], *(command[0] for command in robot.commands)])
    assert (steps[0], steps.max()) == pytest.approx((0.005, 0.025))
    with pytest.raises(SafetyStop, match=r"jump by 0\.300 m"):
        arm.act(robot.position + 0.3 * np.eye(7)[0], "joint")


def test_the_stand_in_is_sent_the_path_that_a_slowed_physical_robot_would_be():
    deploy = DeploySettings()
    physical, slowed = released(slowdown=deploy.slowdown)
    stand_in, at_full_speed = released(settings=deploy.stand_in_safety)
    for action in expert_actions(0):
        slowed.act(action, "joint")
        at_full_speed.act(action, "joint")
        np.testing.assert_allclose(stand_in.position, physical.position, atol=0.02)
