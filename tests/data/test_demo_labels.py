import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hypersim.data.demos import validate_demos
from hypersim.data.recordings.config import DemoSettings
from hypersim.errors import InputError
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from tests.data.recordings import ONE_GOAL, TWO_GOALS, imported, states_of, write_v3

RANGES = (2500, 2300, 2200, 2350, 4095, 1500)


@pytest.fixture(scope="module")
def prompted(tmp_path_factory, robot):
    prompts = ["to the left", "to the right", "to the left"]
    return write_v3(tmp_path_factory.mktemp("lerobot") / "monday", robot.groups.names, states_of(robot, 3), prompts)


def test_episodes_that_claim_the_same_frames_are_refused(robot, tmp_path):
    folder = write_v3(tmp_path / "rec", robot.groups.names, states_of(robot, 3), ["sort"] * 3, per_video=1)
    path = folder / "meta/episodes/chunk-000/file-000.parquet"
    rows = [row | {"videos/observation.images.wrist/file_index": 2} for row in pq.read_table(path).to_pylist()]
    pq.write_table(pa.Table.from_pylist(rows), path)
    with pytest.raises(InputError, match=r"episodes 0 and 1 claim the same span of .*wrist/chunk-000/file-002\.mp4"):
        validate_demos(folder, robot, ONE_GOAL, DemoSettings())


def test_a_task_with_several_goals_never_guesses_one(prompted, robot):
    with pytest.raises(InputError, match=r"monday/0, monday/2: the task has 2 goals .* 'to the left' .* Set `goal`"):
        validate_demos(prompted, robot, TWO_GOALS, DemoSettings())


@pytest.mark.parametrize(
    ("instructions", "goal", "expected"),
    [
        (["To the right.", "To the left!"], None, [1, 0, 1]),
        (TWO_GOALS, {"to the left": 0, "to the right": 1}, [0, 1, 0]),
        (TWO_GOALS, {"0-1": 1, 2: 0}, [1, 1, 0]),
        (TWO_GOALS, 1, [1, 1, 1]),
    ],
)
def test_goals_come_from_the_prompts_or_the_study(prompted, robot, tmp_path, instructions, goal, expected):
    episodes = imported(prompted, robot, DemoSettings(goal=goal), tmp_path, instructions)
    assert [(episode.goal, episode.instruction) for episode in episodes] == [(g, instructions[g]) for g in expected]


@pytest.mark.parametrize(("goal", "cause"), [(0, "labelled as goal 0, but its prompt"), (2, "the task has only 2")])
def test_a_goal_that_cannot_be_right_is_refused_when_adding(prompted, robot, goal, cause):
    with pytest.raises(InputError, match=cause):
        validate_demos(prompted, robot, ["To the left.", "To the right."], DemoSettings(goal=goal))


def test_without_instructions_episodes_keep_their_prompts(prompted, robot, tmp_path):
    episodes = imported(prompted, robot, DemoSettings(), tmp_path, None)
    assert [episode.instruction for episode in episodes] == ["to the left", "to the right", "to the left"]


def test_two_arms_are_found_by_name_in_any_order_with_their_own_grippers(tmp_path):
    both = load_robot(RobotSettings(base="r1_both"))
    (state,) = states_of(both, 1)
    recorded = state.copy()
    left, right = sorted(both.groups.arms, key=lambda arm: arm.name)
    recorded[:, left.gripper] *= 100
    recorded[:, right.gripper] = 0.8 * (1 - state[:, right.gripper])
    folder = write_v3(tmp_path / "rec", both.groups.names[::-1], [recorded[:, ::-1]], ["sort"])
    cameras = {name: {"source": "observation.images.head", "intrinsics": [40, 40, 80, 45]} for name in both.cameras}
    settings = DemoSettings(cameras=cameras, gripper_range={"left": [0, 100], "right": [0.8, 0]}, trim_idle=False)
    (episode,) = imported(folder, both, settings, tmp_path)
    np.testing.assert_allclose(episode.state, state, atol=1e-6)
    np.testing.assert_allclose(episode.tool_action, both.tool_actions(state), atol=1e-5)


def test_each_joint_may_have_its_own_scale_sign_and_offset(robot, tmp_path):
    (state,) = states_of(robot, 1)
    recorded = state.copy()
    recorded[:, :6] = np.degrees(state[:, :6])
    recorded[:, 1] = -np.degrees(state[:, 1] - 0.5)
    recorded[:, 2] = state[:, 2] / 0.001
    names = robot.groups.names
    conversion = {names[1]: {"sign": -1, "offset": 0.5}, names[2]: {"scale": 0.001}}
    settings = DemoSettings(angle_unit="deg", joint_conversion=conversion, trim_idle=False)
    (episode,) = imported(write_v3(tmp_path / "rec", names, [recorded], ["sort"]), robot, settings, tmp_path)
    np.testing.assert_allclose(episode.state, state, atol=1e-5)
    np.testing.assert_allclose(episode.action, state, atol=1e-5)


@pytest.fixture(scope="module")
def so101():
    return load_robot(RobotSettings(base="so101"))


class So101Recording:
    """Encoder steps as LeRobot's `MotorsBus` reports them. With `filtered`, the positions lie between steps."""

    def __init__(self, so101, folder, units, filtered=False):
        frames = np.arange(20)[:, None]
        steps = 100 + frames * (np.array([13, -7, 9, 11, 17]) + (0.3 if filtered else 0))
        self.radians = steps * 2 * np.pi / 4095
        values = np.degrees(self.radians) if units == "degrees" else steps / RANGES[:5] * 200 * (1, -1, 1, 1, 1)
        names = [f"{motor}.pos" for motor in so101.groups.names]
        self.path = write_v3(folder / "rec", names, [np.c_[values, 20 - frames]], ["sort"], "so_follower")
        motors = {
            motor: {"id": 1, "drive_mode": int(motor == "shoulder_lift"), "range_min": 0, "range_max": span}
            for motor, span in zip(so101.groups.names, RANGES, strict=True)
        }
        self.calibration = folder / "follower.json"
        self.calibration.write_text(json.dumps(motors))
        self._cameras = {
            name: {"source": f"observation.images.{name}", "intrinsics": [40, 40, 80, 45]} for name in so101.cameras
        }

    def settings(self, calibrated, **changes):
        calibration = self.calibration if calibrated else None
        return DemoSettings(cameras=self._cameras, calibration=calibration, trim_idle=False, **changes)


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize(("calibrated", "unit"), [(False, "deg"), (True, "deg"), (False, None)])
def test_minus_100_to_100_is_never_accepted_as_an_angle(so101, tmp_path, filtered, calibrated, unit):
    recording = So101Recording(so101, tmp_path, "range_m100_100", filtered)
    with pytest.raises(InputError, match=r"LeRobot's .*et `calibration` to the follower's file"):
        validate_demos(recording.path, so101, ONE_GOAL, recording.settings(calibrated, angle_unit=unit))


@pytest.mark.parametrize(("units", "stated"), [("degrees", "deg"), ("degrees", None), ("range_m100_100", None)])
def test_lerobots_units_are_told_from_the_encoders_steps(so101, tmp_path, units, stated):
    recording = So101Recording(so101, tmp_path, units)
    (episode,) = imported(recording.path, so101, recording.settings(not stated, angle_unit=stated), tmp_path)
    np.testing.assert_allclose(episode.state[:, :5], recording.radians, atol=1e-5)
    jaw = 0.2 * RANGES[5] * 2 * np.pi / 4095
    assert episode.state[0, 5] == pytest.approx(0.2 if stated else jaw / so101.arms[0].gripper.strokes[0])


def test_a_calibration_that_the_numbers_do_not_show_must_be_insisted_on(so101, tmp_path):
    recording = So101Recording(so101, tmp_path, "range_m100_100", filtered=True)
    with pytest.raises(InputError, match="calibrated again"):
        validate_demos(recording.path, so101, ONE_GOAL, recording.settings(True))
    (episode,) = imported(recording.path, so101, recording.settings(True, angle_unit="range_m100_100"), tmp_path)
    np.testing.assert_allclose(episode.state[:, :5], recording.radians, atol=1e-5)


def test_a_video_that_ends_early_is_refused_when_adding(robot, tmp_path):
    short = write_v3(tmp_path / "short", robot.groups.names, states_of(robot, 1), ["sort"])
    folder = write_v3(tmp_path / "rec", robot.groups.names, states_of(robot, 2), ["sort"] * 2)
    video = "videos/observation.images.head/chunk-000/file-000.mp4"
    (short / video).replace(folder / video)
    with pytest.raises(InputError, match=r"rec/1: .*file-000\.mp4 has no frame"):
        validate_demos(folder, robot, ONE_GOAL, DemoSettings())
