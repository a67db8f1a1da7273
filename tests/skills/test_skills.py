"""Skills on objects and in combinations that no shipped task has."""

import math

import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.geometry.transforms import yaw_of
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scene.config import LibrarySettings
from tests.sim.factories import make_cell
from tests.skills.factories import own_task, solved, started

CHEST_OF_DRAWERS = """<robot name="chest">
<link name="world"/><joint name="root" type="fixed"><parent link="world"/><child link="case"/></joint>
<link name="case"><collision><origin xyz="0 0 90"/><geometry><box size="120 200 180"/></geometry></collision></link>
{drawers}</robot>"""
DRAWER = """<joint name="{name}" type="prismatic"><parent link="case"/><child link="{name}_link"/>
<origin xyz="-66 0 {height}" rpy="0 0 3.14159265"/><axis xyz="1 0 0"/><limit lower="0" upper="90"/></joint>
<link name="{name}_link"><collision><geometry><box size="10 190 70"/></geometry></collision>
<collision><origin xyz="45 0 0"/><geometry><box size="12 110 12"/></geometry></collision>
<collision><origin xyz="22 49 0"/><geometry><box size="34 12 12"/></geometry></collision>
<collision><origin xyz="22 -49 0"/><geometry><box size="34 12 12"/></geometry></collision></link>"""


@pytest.fixture
def library(tmp_path):
    """A chest in millimetres, whose two drawers have bar handles."""
    drawers = DRAWER.format(name="upper", height=135) + DRAWER.format(name="lower", height=50)
    (tmp_path / "drawers.urdf").write_text(CHEST_OF_DRAWERS.format(drawers=drawers))
    return {
        "library": LibrarySettings(folder=tmp_path, models={"drawers": {"units": "mm"}}),
        "cache": tmp_path / ".cache",
    }


def drawers_task(library, target, **entry):
    objects = {"chest": {"model": "drawers", "fixed": True, **entry}}
    return own_task(objects, {"chest": (0.17, 0)}, [{"do": "open", "target": target}], **library)


def test_a_drawer_of_a_users_urdf_is_opened_by_its_bar(library):
    simulation, _ = solved(drawers_task(library, "chest.upper", joints={"lower": [0.01, 0.02]}))
    assert simulation.scene["chest.upper"].position > 0.067
    assert 0.009 < simulation.scene["chest.lower"].position < 0.021


@pytest.mark.parametrize(
    ("target", "entry", "message"),
    [
        ("chest", {}, "name one of chest.upper, chest.lower"),
        ("chest.uper", {}, "Did you mean 'chest.upper'"),
        ("chest.upper", {"joints": {"upper": 0.2}}, "moves only from 0 to 0.09"),
        ("chest.upper", {"grasps": [{"position": [-200, 0, 300], "across": [0, 0, 1]}]}, r"grasps\[0\].*find nothing"),
    ],
)
def test_a_wrong_joint_or_grasp_is_named(library, target, entry, message):
    with pytest.raises(InputError, match=message):
        started(drawers_task(library, target, **entry))


def test_a_lid_is_raised_and_stays_up():
    cell = own_task(
        {"chest": {"model": "chest", "fixed": True}}, {"chest": (0, 0, 1.57)}, [{"do": "open", "target": "chest"}]
    )
    simulation, episode = solved(cell)
    for _ in range(10):
        simulation.step(episode.action[-1])
    assert simulation.scene["chest.lid"].position > math.radians(60)


def test_a_stated_grasp_is_the_one_that_is_used():
    grasps = [{"position": [0.04, 0, 0.015], "across": [0, 1, 0]}]
    objects = {"bar": {"model": "block", "size": [0.12, 0.03, 0.03], "grasps": grasps}}
    simulation, _ = solved(own_task(objects, {"bar": (0, 0, 0.5)}, [{"do": "pick", "target": "bar"}]))
    bar = simulation.scene["bar"]
    assert (simulation.scene.tool_pose[:3, 3] - bar.state.position) @ bar.pose[:3, 0] == pytest.approx(0.04, abs=0.008)


def test_a_cup_wider_than_the_gripper_is_taken_by_its_rim():
    solved(
        make_cell(
            "cup_place", "panda", objects={"cup": {"size": [0.1, 0.1, 0.08]}, "coaster": {"size": [0.13, 0.13, 0.01]}}
        )
    )


def test_a_small_tray_takes_four_blocks_side_by_side():
    names = {"a": (-0.08, -0.08), "b": (-0.08, -0.2), "c": (0.06, -0.08), "d": (0.06, -0.2)}
    objects = {"tray": {"model": "tray", "size": [0.17, 0.17, 0.03], "fixed": True}} | {
        name: {"model": "block"} for name in names
    }
    subtasks = [
        step for name in names for step in ({"do": "pick", "target": name}, {"do": "place_in", "target": "tray"})
    ]
    simulation, _ = solved(own_task(objects, {"tray": (0.03, 0.13), **names}, subtasks))
    assert all(simulation.scene[name].state.bottom < 0.775 for name in names)


def test_an_object_is_placed_at_a_pose():
    subtasks = [
        {"do": "pick", "target": "plug"},
        {"do": "place_at", "target": "table", "position": [0.05, 0.1], "yaw": 1},
    ]
    simulation, _ = solved(own_task({"plug": {"model": "plug"}}, {"plug": (0, -0.1, 0)}, subtasks))
    pose = simulation.scene["plug"].pose
    assert pose[:2, 3] == pytest.approx((0.05, 0.1), abs=0.008)
    assert yaw_of(pose) == pytest.approx(1, abs=np.radians(7))


def test_a_peg_goes_into_a_hole():
    objects = {
        "peg": {"model": "block", "size": [0.025, 0.025, 0.07]},
        "hole": {"model": "bin", "size": [0.042, 0.042, 0.04], "fixed": True},
    }
    subtasks = [{"do": "pick", "target": "peg"}, {"do": "insert", "target": "hole"}]
    simulation, _ = solved(own_task(objects, {"peg": (0, -0.1), "hole": (0.03, 0.1, 0.4)}, subtasks))
    assert simulation.scene["peg"].state.bottom < 0.775


def test_two_pandas_pick_and_place_at_the_same_time():
    robot = load_robot(RobotSettings(base="panda", stand=(-0.5, -0.25), second_stand=(-0.5, 0.25)))
    objects = {"a": {"model": "cube"}, "b": {"model": "can"}, "p": {"model": "coaster"}, "q": {"model": "coaster"}}
    places = {"a": (0, -0.35), "b": (0, 0.35), "p": (0.05, -0.15), "q": (0.05, 0.15)}
    subtasks = [
        {"do": "pick", "target": "a", "arm": "right"},
        {"do": "pick", "target": "b", "arm": "left", "together": True},
        {"do": "place_on", "target": "p", "arm": "right"},
        {"do": "place_on", "target": "q", "arm": "left", "together": True},
    ]
    _, episode = solved(own_task(objects, places, subtasks, robot))
    moving = [np.abs(np.diff(episode.state[:, arm.joints], axis=0)).max(axis=1) > 0.01 for arm in robot.groups.arms]
    assert np.mean(moving[0] & moving[1]) > 0.5


def test_what_was_handed_over_is_placed_by_the_other_hand():
    subtasks = [
        {"do": "pick", "target": "baton", "arm": "right"},
        {"do": "hand_over", "target": "baton"},
        {"do": "place_at", "target": "table", "position": [0, 0.25], "within": 0.03},
    ]
    solved(make_cell("hand_over", "r1_both", subtasks=subtasks))


def test_an_object_is_taken_out_of_a_drawer():
    subtasks = [
        {"do": "open", "target": "cabinet", "joint_position": 0.12},
        {"do": "pick", "target": "red_block"},
        {"do": "place_at", "target": "table", "position": [0, -0.2]},
        {"do": "close", "target": "cabinet"},
    ]
    layout = [
        {"pose2D": {"object": "cabinet", "x": 0.14, "y": 0.05}},
        {"place_bottom_edge": {"object": "red_block", "reference": "cabinet", "gap": [0.025, 0.035], "margin": 0.025}},
    ]
    solved(make_cell("put_in_drawer", layout=layout, subtasks=subtasks))
