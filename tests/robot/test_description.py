import pytest

from hypersim.errors import InputError
from hypersim.robot.config import MODELS, RobotSettings
from hypersim.robot.model import load_robot
from hypersim.robot.urdf import read_urdf
from tests.robot.factories import makers_r1

ARM = [f"right_arm_joint{i}" for i in range(1, 7)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joints": [*ARM[:5], "right_arm_jiont6"]}, "Did you mean 'right_arm_joint6'"),
        ({"joints": [*ARM[:3], ARM[5], ARM[4], ARM[3]]}, "out of order"),
        ({"home": [0, -1, 0, 0, 0, 0]}, "outside 'right_arm_joint2'"),
        ({"tool": {"link": "torso_link4"}}, "not fixed to the arm's last link"),
        ({"cameras": {"head": {"link": "zedlink"}}}, "Did you mean 'zed_link'"),
        ({"posture": {ARM[0]: 0}}, "named twice"),
    ],
)
def test_a_description_that_does_not_fit_its_urdf_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_robot(RobotSettings.model_validate(changes))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "no element found"),
        ('<parent link="torso_link1"/>', '<parent link="torso_link3"/>', "loop"),
        ('<child link="zed_link"/>', '<child link="head"/>', "unknown link 'head'"),
        ('xyz="0 0 0.4"', 'xyz="0 0"', "needs 3 finite numbers"),
        ('<box size="0.6 0.62 0.05"/>', '<mesh filename="package://r1/base.stl"/>', "base.stl' is missing"),
        ('<robot name="galaxea_r1">', '<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:macro/>', "xacro"),
    ],
)
def test_a_broken_urdf_is_named_with_its_fault(tmp_path, old, new, message):
    path = tmp_path / "robot.urdf"
    path.write_text((MODELS / "r1.urdf").read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"robot\.urdf.*{message}"):
        read_urdf(path)


def test_heavy_meshes_are_simplified_and_are_inputs_of_the_version(real_data):
    robot = makers_r1(real_data)
    meshes = [mesh for link in robot.meshes for mesh in link]
    assert max(len(mesh.faces) for mesh in meshes) <= 3300
    assert sum(len(mesh.coarsest_within(1.0).faces) for mesh in meshes) < 12_000
    assert real_data / "robots/galaxea_r1/meshes/torso_link1.STL" in robot.settings.input_files()
