import math
import re

import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.expert.demonstrate import demonstrate
from hypersim.robot.config import MODELS
from hypersim.robot.link_frames import link_poses
from hypersim.robot.model import load_robot
from hypersim.robot.urdf import read_urdf
from hypersim.scene.catalog import build_catalog
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.study.load import load_study, make_study
from tests.sim.factories import make_layouts

ARM = [("z", 0.05), ("y", 0.1), ("y", 0.35), ("z", 0.2), ("y", 0.15), ("z", 0.06)]
"""Each joint's axis and its height above the last. At zero the arm points straight up."""
AXES = {"x": "1 0 0", "y": "0 1 0", "z": "0 0 1"}


def link(name, size, centre):
    """A box with no collision shape, as some makers ship their links."""
    box = f'<origin xyz="{centre}"/><geometry><box size="{size}"/></geometry>'
    return f'<link name="{name}"><inertial><mass value="0.5"/></inertial><visual>{box}</visual></link>'


def joint(name, kind, parent, xyz, axis, limits, extra=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}_link"/><origin xyz="{xyz}"/>'
        f'<axis xyz="{AXES[axis]}"/><limit lower="{limits[0]}" upper="{limits[1]}" effort="80"/>{extra}</joint>'
    )


def sliding_fingers():
    return "".join(
        joint(name, "prismatic", "j5_link", "0 0 0.05", "y", sorted((0, 0.04 * side)))
        + link(f"{name}_link", "0.02 0.01 0.08", f"0 {0.005 * side} 0.04")
        for name, side in (("a", 1), ("b", -1))
    )


def linkage_fingers():
    """Two parallelograms, with no <mimic> tags to say so."""
    return "".join(
        joint(name, "revolute", "j5_link", f"0 {0.01 * side} 0.05", "x", sorted((0, -0.8 * side)))
        + link(f"{name}_link", "0.02 0.008 0.06", "0 0 0.03")
        + joint(f"{name}_tip", "revolute", f"{name}_link", "0 0 0.06", "x", (-1, 1))
        + link(f"{name}_tip_link", "0.02 0.01 0.05", f"0 {-0.005 * side} 0.025")
        for name, side in (("a", 1), ("b", -1))
    )


def arm_text(fingers, yaw=0.0, pan=3.1):
    text = '<link name="world"/><joint name="fix" type="fixed"><parent link="world"/><child link="base"/>'
    text += f'<origin rpy="0 0 {yaw}"/></joint>' + link("base", "0.1 0.1 0.05", "0 0 0.025")
    lengths = [height for _, height in ARM[1:]] + [0.05]
    for index, ((axis, height), length) in enumerate(zip(ARM, lengths, strict=True)):
        limits = {0: (-pan, pan), 1: (-1, 2), 2: (0, 2.7)}.get(index, (-2.9, 2.9))
        text += joint(f"j{index}", "revolute", f"j{index - 1}_link" if index else "base", f"0 0 {height}", axis, limits)
        text += link(f"j{index}_link", f"0.04 0.04 {length}", f"0 0 {length / 2}")
    return f'<robot name="mine" xmlns:xacro="http://www.ros.org/wiki/xacro">{text}{fingers}</robot>'


def study_of(tmp_path, text, name="arm.urdf", **robot):
    (tmp_path / name).write_text(text)
    return make_study({"robot": {"urdf": name, **robot}, "tasks": {"stack": None}}, tmp_path)


def successes(study, cache, attempts=3):
    (task,) = study.tasks.values()
    catalog = build_catalog(task, study.library, cache)
    setup = TaskSetup(load_robot(study.robot, cache), task, catalog, study.surface, adversary=study.adversary)
    simulation = Simulation(setup)
    layouts = make_layouts(setup, attempts)
    return sum(demonstrate(simulation, layout, True, images=False).episode is not None for layout in layouts)


@pytest.mark.parametrize(("fingers", "width"), [(sliding_fingers, 0.08), (linkage_fingers, 0.12 * math.sin(0.8))])
def test_a_file_alone_is_enough_to_stack_blocks(tmp_path, fingers, width):
    study = study_of(tmp_path, arm_text(fingers()))
    assert study.robot.joints == tuple(f"j{index}" for index in range(6))
    assert study.robot.gripper.width == pytest.approx(width, abs=0.001)
    assert successes(study, tmp_path) == 3


def test_a_base_that_faces_sideways_is_turned_to_the_table(tmp_path):
    study = study_of(tmp_path, arm_text(sliding_fingers(), yaw=-math.pi / 2, pan=1.2))
    assert study.robot.heading == pytest.approx(math.pi / 2)
    robot = load_robot(study.robot)
    tool = robot.cell_from_base(0) @ robot.tool_poses(robot.home)[0]
    assert tool[:2, 3] == pytest.approx(0, abs=0.005) and tool[2, 0] == pytest.approx(-1, abs=1e-3)
    assert successes(study, tmp_path) == 3


def test_what_the_study_states_is_kept_and_the_rest_is_fitted_to_it(tmp_path):
    text = arm_text(sliding_fingers())
    robot = study_of(tmp_path, text, stand=[-0.42, 0.1], gripper={"force": 30}, cameras={"wrist": {}}).robot
    assert (robot.stand, robot.gripper.force, list(robot.cameras)) == ((-0.42, 0.1), 30, ["wrist"])
    model = load_robot(robot)
    assert model.tool_poses(model.home)[0][:2, 3] == pytest.approx((0.42, -0.1), abs=0.005)
    assert list(study_of(tmp_path, text, cameras={"wrist": None}).robot.cameras) == ["head"]


def test_a_gripper_that_a_xacro_file_leaves_out_is_switched_on(tmp_path):
    hand = f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{sliding_fingers()}</robot>'
    (tmp_path / "hands").mkdir()
    (tmp_path / "hands" / "hand.xacro").write_text(hand)
    optional = '<xacro:arg name="add_gripper" default="false"/><xacro:if value="$(arg add_gripper)">'
    text = arm_text(f'{optional}<xacro:include filename="$(find hands)/hand.xacro"/></xacro:if>')
    robot = study_of(tmp_path, text, "arm.xacro").robot
    assert robot.xacro_args == {"add_gripper": True}
    assert tmp_path / "hands" / "hand.xacro" in list(robot.input_files())
    with pytest.raises(ValueError, match="Did you mean 'add_gripper'"):
        study_of(tmp_path, text, "arm.xacro", xacro_args={"add_griper": True})


def test_mjcf_gives_the_same_robot_and_its_coupled_fingers(tmp_path):
    bodies = ""
    for name, side in (("a", 1), ("b", -1)):
        ends = " ".join(map(str, sorted((0, 0.04 * side))))
        bodies += f'<body pos="0 0 .05"><joint name="{name}" type="slide" axis="0 1 0" range="{ends}"/>'
        bodies += f'<geom type="box" size=".01 .005 .04" pos="0 {0.005 * side} .04"/></body>'
    for index, (axis, height) in reversed(list(enumerate(ARM))):
        # The body's origin is 1 cm from its joint.
        start = f'<body pos="0 0 {height + 0.01 * (index == 0)}"><geom type="capsule" size=".02 .02"/>'
        hinge = f'<joint name="j{index}" pos="0 0 -.01" axis="{AXES[axis]}" range="-2.7 2.7"/>'
        bodies = f"{start}{hinge}{bodies}</body>"
    text = f"""<mujoco><compiler angle="radian"/><default><joint damping="5"/></default>
        <worldbody><geom type="plane" size="1 1 1"/>{bodies}<body><freejoint/><geom size=".02"/></body></worldbody>
        <equality><joint joint1="b" joint2="a" polycoef="0 -1 0 0 0"/></equality>
        <actuator><position joint="a" kp="100" ctrlrange="0 .03"/></actuator></mujoco>"""
    robot = study_of(tmp_path, text, "arm.xml").robot
    assert np.array(list(robot.gripper.joints.values())) == pytest.approx(np.array([[0, 0.03], [0, -0.03]]), abs=1e-3)
    tool = load_robot(robot).arms[0].chain.forward_kinematics(np.zeros(6))
    assert tool[:3, 3] == pytest.approx((0, 0, sum(height for _, height in ARM) + 0.14 - 0.008), abs=1e-3)


@pytest.mark.parametrize(
    ("text", "robot", "message"),
    [
        (arm_text(""), {}, "it has no gripper"),
        ("<sdf/>", {}, "it begins with <sdf>"),
        ("<mujoco><wordbody/></mujoco>", {}, "wordbody"),
        (arm_text('<xacro:include filename="$(find absent)/hand.xacro"/>'), {}, "Put that package beside"),
        (arm_text(sliding_fingers()), {"joints": ["j0", "jl"]}, "unknown moving joint 'jl'"),
        (arm_text(sliding_fingers()), {"stand": [-4, 0]}, "no pose points the gripper down"),
    ],
    ids=["no gripper", "SDF", "bad MJCF", "missing package", "misspelt joint", "too far"],
)
def test_a_file_that_describes_no_usable_arm_is_named_with_the_cause(tmp_path, text, robot, message):
    with pytest.raises(ValueError, match=rf"(?s)arm\.urdf.*{re.escape(message)}"):
        study_of(tmp_path, text, **robot)


def test_a_mistyped_setting_is_reported_and_not_what_would_have_been_inferred(tmp_path):
    (tmp_path / "arm.urdf").write_text(arm_text(sliding_fingers()))
    (tmp_path / "study.yaml").write_text("robot:\n  urdf: arm.urdf\n  stnad: [0, 0]\n")
    with pytest.raises(InputError, match=r"line 3.*Did you mean 'stand'") as refusal:
        load_study(tmp_path / "study.yaml")
    assert "required" not in str(refusal.value)


def test_a_project_infers_once_until_the_file_changes(tmp_path, monkeypatch):
    (tmp_path / "arm.urdf").write_text(arm_text(sliding_fingers()))
    (tmp_path / "study.yaml").write_text("robot: {urdf: arm.urdf}\n")
    first = load_study(tmp_path / "study.yaml").robot
    with monkeypatch.context() as patch:
        patch.delattr("hypersim.robot.inference.infer.infer_description")
        assert load_study(tmp_path / "study.yaml").robot == first
    (tmp_path / "arm.urdf").write_text(arm_text(linkage_fingers()))
    assert len(load_study(tmp_path / "study.yaml").robot.gripper.joints) == 4


def test_shipped_tasks_shrink_for_a_small_arm_but_what_the_study_states_does_not(tmp_path):
    own = {"objects": {"red_block": {"size": [0.03, 0.03, 0.03]}}}
    study = make_study({"robot": {"base": "so101"}, "tasks": {"stack": own}})
    catalog = build_catalog(study.tasks["stack"], study.library, tmp_path)
    assert np.ptp(catalog["red_block"].solid.points, axis=0) == pytest.approx(0.03)
    assert np.ptp(catalog["blue_block"].solid.points[:, 0]) == pytest.approx(0.05 * study.robot.task_scale)
    assert study.surface.size[1] == pytest.approx(0.95 * study.robot.task_scale)


def test_the_so101_stacks_with_its_five_joints_and_one_jaw(tmp_path):
    assert successes(make_study({"robot": {"base": "so101"}, "tasks": {"stack": None}}), tmp_path) == 3


def test_the_shipped_so101_moves_like_the_makers(real_data, rng):
    ours = read_urdf(MODELS / "so101.urdf")
    makers = read_urdf(real_data / "robots/so101/so101_new_calib.urdf")
    for positions in rng.uniform(-1.5, 1.5, (20, 6)):
        joints = dict(zip(ours.joints, positions, strict=True))
        jaws = [link_poses(urdf, joints)[urdf.joints["gripper"].child] for urdf in (ours, makers)]
        np.testing.assert_allclose(*jaws, atol=1e-4)


@pytest.mark.integration
@pytest.mark.parametrize(
    "file",
    [
        "so101/so101_new_calib.xml",
        "ur5_robotiq85/urdf/ur5_robotiq_85.urdf",
        "xarm/xarm_description/urdf/xarm_device.urdf.xacro",
        "viperx/interbotix_xsarm_descriptions/urdf/vx300s.urdf.xacro",
    ],
)
def test_makers_arms_sort_from_a_bin_as_they_are_shipped(real_data, tmp_path, file):
    study = make_study({"robot": {"urdf": str(real_data / "robots" / file)}})
    assert successes(study, tmp_path, attempts=6) >= 5
