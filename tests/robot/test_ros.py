"""What a description takes from ROS: packages, soft limits and topics."""

import pytest

from hypersim.errors import InputError
from hypersim.robot.config import MODELS, RobotSettings
from hypersim.robot.urdf import read_urdf


def urdf_naming(root, packages, files, manifests=()):
    """Writes files, and a URDF in `src/arm/urdf` that takes `meshes/base.stl` from each package."""
    for folder in files:
        (root / folder / "meshes").mkdir(parents=True)
        (root / folder / "meshes/base.stl").write_text("solid")
    for folder, name in dict(manifests).items():
        (root / folder / "package.xml").write_text(f"<package><name>{name}</name></package>")
    visuals = "".join(
        f'<visual><geometry><mesh filename="package://{package}/meshes/base.stl"/></geometry></visual>'
        for package in packages
    )
    path = root / "src/arm/urdf/robot.urdf"
    path.parent.mkdir(parents=True)
    path.write_text(f'<robot><link name="base">{visuals}</link></robot>')
    return path


@pytest.mark.parametrize(
    ("packages", "folders", "manifests"),
    [
        (["arm", "hand"], ["src/arm", "src/hand"], {}),
        (["arm", "hand"], ["src/arm", "src/grippers/hand"], {}),
        (["maker_arm", "hand"], ["src/arm", "src/hand-main"], {"src/arm": "maker_arm", "src/hand-main": "hand"}),
        (["arm", "hand"], ["src/arm", "src/hand"], {"src/arm": "collection_of_robots"}),
        (["exported_by_cad"], ["src/arm"], {}),
    ],
)
def test_each_mesh_comes_from_its_own_package(tmp_path, packages, folders, manifests):
    visuals = read_urdf(urdf_naming(tmp_path, packages, folders, manifests)).links["base"].visuals
    assert [shape.path for shape in visuals] == [tmp_path / folder / "meshes/base.stl" for folder in folders]


@pytest.mark.parametrize(
    ("packages", "manifests"), [(["arm", "hand"], {}), (["hand"], {"src/arm": "arm"}), (["hand", "maker_arm"], {})]
)
def test_a_missing_package_is_never_replaced_by_anothers_mesh_of_the_same_name(tmp_path, packages, manifests):
    with pytest.raises(InputError, match=r"package://hand/meshes/base\.stl' is missing"):
        read_urdf(urdf_naming(tmp_path, packages, ["src/arm"], manifests))


def test_a_sourced_workspace_supplies_a_package(tmp_path, monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "opt/ros/jazzy"))
    path = urdf_naming(tmp_path, ["arm", "hand"], ["src/arm", "opt/ros/jazzy/share/hand"])
    assert read_urdf(path).links["base"].visuals[1].path.is_relative_to(tmp_path / "opt")


def test_a_safety_controller_narrows_the_joints_range():
    joint = read_urdf(RobotSettings(base="panda").urdf).joints["panda_joint4"]
    assert (joint.lower, joint.upper) == (-3.0718, -0.0698)


def test_a_shipped_robots_topics_follow_its_arm_and_never_reach_another_model():
    assert RobotSettings().ros.arm.topic.endswith("arm_right")
    assert RobotSettings(base="r1_left").ros.arm.topic.endswith("arm_left")
    assert RobotSettings(base="r1_both").ros.second_gripper.topic.endswith("gripper_left")
    assert RobotSettings(base="r1", urdf=MODELS / "r1.urdf").ros is None
    assert RobotSettings(joints=RobotSettings(base="r1_left").joints).ros is None


def test_topics_are_no_part_of_a_version():
    assert RobotSettings(ros={"rate": 50}).versioned() == RobotSettings().versioned()
