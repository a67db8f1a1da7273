import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag2 import StoragePlugin

from hypersim.data.demos import EPISODE_NAMES, validate_demos
from hypersim.data.export import export_dataset_v21
from hypersim.data.lerobot import LeRobotFolder
from hypersim.data.reader import Dataset
from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.motion import open_or_closed
from hypersim.errors import InputError
from tests.data.factories import write
from tests.data.recordings import (
    LEROBOT_MAPPING,
    ONE_GOAL,
    TWO_GOALS,
    imported,
    joints_at,
    mapping,
    opening_at,
    write_bag,
    write_v21,
)


@pytest.fixture(scope="module")
def bag(tmp_path_factory, robot):
    return write_bag(tmp_path_factory.mktemp("bags") / "take1", robot)


@pytest.fixture(scope="module")
def v21(tmp_path_factory, robot):
    return write_v21(tmp_path_factory.mktemp("lerobot") / "monday", robot)


def first_imported(*arguments):
    return imported(*arguments)[0]


def assert_is_the_motion(episode, robot):
    times = 0.5 + np.arange(21) / 10
    np.testing.assert_allclose(episode.state[:, :-1], [joints_at(robot, time) for time in times], atol=3e-3)
    np.testing.assert_allclose(episode.state[:, -1], opening_at(times), atol=1e-3)
    np.testing.assert_allclose(episode.tool[5], robot.tool_vectors(episode.state[5]), atol=1e-5)
    np.testing.assert_allclose(episode.tool_action[5, :9], robot.tool_vectors(episode.action[5]), atol=1e-5)
    for frames in episode.images.values():
        colours = frames.mean((1, 2))
        np.testing.assert_allclose(colours[:, 0], 80 * times - 1, atol=4)
        np.testing.assert_allclose(colours[:, 1:], np.tile((200, 30), (21, 1)), atol=4)


def test_a_bag_without_commands_takes_the_next_state_and_squeezes(bag, robot, tmp_path):
    episode = first_imported(bag, robot, mapping(), tmp_path)
    assert_is_the_motion(episode, robot)
    np.testing.assert_array_equal(episode.action[:-1, :-1], episode.state[1:, :-1])
    assert episode.action[:, -1].tolist() == [1] * 5 + [0] * 10 + [1] * 6
    assert (episode.instruction, Dataset(tmp_path / "dataset").source) == ("Sort the plug.", "physical")


def test_command_topics_become_the_actions(bag, robot, tmp_path):
    commands = {"joint_commands": [{"source": "/targets"}], "gripper_command": {"source": "/grip"}}
    episode = first_imported(bag, robot, mapping(**commands, gripper_command_range=[0, 100], trim_idle=False), tmp_path)
    times = np.arange(31) / 10
    np.testing.assert_allclose(episode.action[:, :-1], [joints_at(robot, time + 0.2) for time in times], atol=1e-5)
    assert episode.action[:, -1].tolist() == [1] * 9 + [0] * 10 + [1] * 12


def test_a_lone_sqlite_file_of_raw_images_reads_the_same(robot, tmp_path):
    file = next(write_bag(tmp_path / "take", robot, StoragePlugin.SQLITE3).glob("*.db3"))
    cameras = {name: {"source": f"/{name}/raw"} for name in robot.cameras}
    assert_is_the_motion(first_imported(file, robot, mapping(cameras=cameras), tmp_path), robot)


def test_a_ros1_bag_of_yuyv_images_reads_the_same(robot, tmp_path):
    cameras = {name: {"source": f"/{name}/yuyv"} for name in robot.cameras}
    bag = write_bag(tmp_path / "take.bag", robot)
    assert_is_the_motion(first_imported(bag, robot, mapping(cameras=cameras), tmp_path), robot)


@pytest.mark.parametrize(
    ("stamp", "clock", "lateness"),
    [
        (lambda time: time, "auto", 0),
        (lambda time: time, "arrival", 0.2),
        (lambda time: time + 40, "auto", 0.2),
        (lambda time: time - 2, "auto", 0.2),
        (lambda time: 0, "auto", 0.2),
    ],
)
def test_late_images_are_timed_by_their_stamps_only_if_those_are_sound(robot, tmp_path, stamp, clock, lateness):
    bag = write_bag(tmp_path / "take", robot, delay=0.2, stamp=stamp)
    episode = first_imported(bag, robot, mapping(clock=clock), tmp_path)
    joint_times = 0.5 + (episode.state[2:-2, 0] - robot.home[0]) / 0.2
    image_times = episode.images["head"][2:-2, ..., 0].mean((1, 2)) / 80
    assert np.mean(joint_times - image_times) == pytest.approx(lateness + 1 / 40, abs=0.02)


def test_split_reordered_columns_in_other_units_are_mapped(v21, robot, tmp_path):
    episode = first_imported(v21, robot, mapping(LEROBOT_MAPPING), tmp_path)
    assert_is_the_motion(episode, robot)
    np.testing.assert_allclose(episode.action[:-1, :-1], episode.state[1:, :-1], atol=1e-5)
    assert set(episode.action[:, -1]) == {0, 1}


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_dataset_in_the_robots_names_needs_no_mapping_and_keeps_its_source(bag, robot, tmp_path, version):
    original = first_imported(bag, robot, mapping(goal=1), tmp_path / "first", TWO_GOALS)
    recorded = write(tmp_path / "v3.0", [original], "stand-in", robot.declaration())
    export_dataset_v21(recorded, tmp_path / "v2.1")
    again = first_imported(tmp_path / version, robot, DemoSettings(), tmp_path, TWO_GOALS)
    assert_is_the_motion(again, robot)
    np.testing.assert_array_equal(again.action, original.action)
    assert (again.goal, Dataset(tmp_path / "dataset").source) == (1, "stand-in")


def test_simulated_data_is_not_taken_for_demonstrations(bag, robot, tmp_path):
    sim = write(tmp_path / "sim", [first_imported(bag, robot, mapping(), tmp_path)], "sim", robot.declaration())
    with pytest.raises(InputError, match="generated in simulation"):
        validate_demos(sim, robot, ONE_GOAL, DemoSettings())


def test_images_of_another_shape_are_cropped_by_their_intrinsics_and_never_squashed(robot, tmp_path):
    def disc(time, size):
        return cv2.circle(np.zeros((size[1], size[0], 3), np.uint8), (size[0] // 2, size[1] // 2), 20, (255,) * 3, -1)

    bag = write_bag(tmp_path / "take", robot, image_at=disc, sizes={"head": (160, 90), "wrist": (160, 160)})
    with pytest.raises(InputError, match=r"160 × 160, another shape .* give its `intrinsics`"):
        validate_demos(bag, robot, ONE_GOAL, mapping())
    cameras = mapping().cameras | {"wrist": {"source": "/wrist/compressed", "intrinsics": [90, 90, 80, 80]}}
    white = first_imported(bag, robot, mapping(cameras=cameras), tmp_path).images["wrist"][0, ..., 0] > 128
    camera = robot.cameras["wrist"].camera
    extent = white.any(0).sum(), white.any(1).sum()
    assert extent == pytest.approx((40 / 90 * camera.fx, 40 / 90 * camera.fy), abs=1.5)


@pytest.mark.parametrize(("exclude", "kept"), [([1], [0, 2]), (["1-2"], [0]), (["monday/0", " 2 "], [1])])
def test_failed_episodes_are_left_out(v21, robot, tmp_path, exclude, kept):
    first_imported(v21, robot, mapping(LEROBOT_MAPPING, exclude=exclude), tmp_path)
    assert json.loads((tmp_path / "dataset" / EPISODE_NAMES).read_text()) == [f"monday/{index}" for index in kept]


def test_a_damaged_bag_among_others_is_named_and_can_be_left_out(bag, robot, tmp_path):
    for name in ("left/take1", "right/take2", "right/take3"):
        shutil.copytree(bag, tmp_path / "bags" / name)
    damaged = next((tmp_path / "bags/right/take2").glob("*.mcap"))
    damaged.write_bytes(bytes(5000))
    with pytest.raises(InputError, match="take2 is damaged or no ROS bag"):
        validate_demos(tmp_path / "bags", robot, ONE_GOAL, mapping())
    first_imported(
        tmp_path / "bags", robot, mapping(exclude=["take2"], goal={"left": 0, "right": 1}), tmp_path, TWO_GOALS
    )
    assert [Dataset(tmp_path / "dataset").episode(index, images=False).goal for index in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"exclude": [7]}, "unknown episode to exclude '7'.*monday/0-2"),
        ({"exclude": ["0-2"]}, "no episode is left"),
        ({"angle_unit": "rad"}, "monday/0-2: right_arm_joint1 spans .* check `angle_unit`"),
        ({"gripper_range": [0, 1]}, "the gripper spans 0 to 40, but `gripper_range`"),
        ({"gripper_range": [0, 1000]}, "the gripper spans 0 to 40, but `gripper_range`"),
        ({"cameras": {}}, r"no images for 'head' .* can map observation\.images\.top"),
        ({"cameras": {"haed": {"source": "x"}}}, "Did you mean 'head'"),
        ({"joints": [{"source": "sholder"}]}, "Did you mean 'shoulder'"),
        ({"joints": [{"source": "forearm"}]}, r"has 6 joints .* forearm gives 4 numbers \(hand, d, e, f\)"),
        ({"gripper": {"source": "forearm", "pick": [4]}}, "4 is not one of the numbers in forearm"),
        ({"gripper": {"source": "forearm"}}, "the gripper is one number"),
        ({"joint_commands": [{"source": "action", "pick": [1, 0, 2, 3, 4, 5]}]}, "not its absolute targets"),
    ],
)
def test_a_wrong_mapping_is_told_what_differs(v21, robot, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        first_imported(v21, robot, mapping(LEROBOT_MAPPING, **change), tmp_path)


def test_absent_episodes_are_listed_as_exclude_accepts_them(robot, tmp_path):
    folder = write_v21(tmp_path / "monday", robot, episodes=4)
    for index in (0, 2, 3):
        (folder / f"data/{index:06d}.parquet").unlink()
    with pytest.raises(InputError, match="monday/0, monday/2-3: listed in the metadata, but absent"):
        validate_demos(folder, robot, ONE_GOAL, mapping(LEROBOT_MAPPING))
    assert (
        validate_demos(folder, robot, ONE_GOAL, mapping(LEROBOT_MAPPING, exclude=["monday/0", "monday/2-3"]))[
            "episodes"
        ]
        == 1
    )


def test_a_camera_that_drops_out_is_refused(robot, tmp_path):
    with pytest.raises(InputError, match=r"- take: /head/compressed has no image for over 0\.5 s"):
        first_imported(write_bag(tmp_path / "take", robot, silent=(1, 2)), robot, mapping(), tmp_path)


@pytest.mark.parametrize("path", ["../{episode_index}.parquet", "/data/0.parquet", "{episode_index.real}"])
def test_metadata_cannot_point_outside_its_dataset(v21, tmp_path, path):
    shutil.copytree(v21 / "meta", tmp_path / "meta")
    info = json.loads((tmp_path / "meta/info.json").read_text())
    (tmp_path / "meta/info.json").write_text(json.dumps(info | {"data_path": path}))
    with pytest.raises(InputError, match=r"info\.json"):
        LeRobotFolder(tmp_path)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(0, 0.8), st.integers(1, 6), st.integers(0, 1000))
def test_a_grasp_of_any_width_is_one_close_and_one_open_despite_noise(width, frames, seed):
    opening = np.interp(np.arange(40), [10, 10 + frames, 25, 25 + frames], [1, width, width, 1])
    commands = open_or_closed(opening + np.random.default_rng(seed).uniform(-0.005, 0.005, 40))
    assert np.flatnonzero(np.diff(commands)).tolist() == [9, 24]


def test_the_real_incomplete_g1_recording_decodes(real_data):
    folder = LeRobotFolder(real_data / "demos/g1_lerobot_v21")
    key = "observation.images.cam_high"
    present = [episode for episode in folder.episodes if not folder.absent_files(episode, [key])]
    assert (len(folder.episodes), [episode.index for episode in present]) == (100, [1, 2])
    assert folder.columns(present[1])["observation.state"].shape == (343, 26)
    assert [frame.shape for frame in folder.frames(present[1], key) if frame.any()] == [(480, 640, 3)] * 343


def test_the_real_g1_recording_is_refused_for_the_r1_with_every_difference(real_data, robot):
    with pytest.raises(InputError) as refusal:
        validate_demos(real_data / "demos/g1_lerobot_v21", robot, ONE_GOAL, DemoSettings())
    for difference in ("'Unitree_G1_Inspire'", "cam_high", "26 numbers (kLeftShoulderPitch", "g1_lerobot_v21/3-99"):
        assert difference in str(refusal.value)
