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

SO101_MOTORS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "extra")
RANGES = (2500, 2300, 2200, 2350, 4095, 3000)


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


class MotorBusRecording:
    """Encoder steps as LeRobot's `MotorsBus._normalize` reports them. The R1's model stands in for the arm's."""

    def __init__(self, robot, folder, units, smooth=False):
        steps = (
            100 + np.arange(20)[:, None] * np.array([13, -7, 9, 11, 17, 7]) + (0.3 * smooth) * np.arange(20)[:, None]
        )
        ranges = np.array(RANGES)
        values = steps * 360 / 4095 if units == "degrees" else steps / ranges * 200 * (1, -1, 1, 1, 1, 1)
        offsets = robot.home[:6] - steps[0] * 2 * np.pi / 4095
        self.radians = steps * 2 * np.pi / 4095 + offsets
        names = [f"{motor}.pos" for motor in (*SO101_MOTORS, "gripper")]
        recorded = np.c_[values, np.linspace(60, 0, 20)]
        self.path = write_v3(folder / "rec", names, [recorded], ["sort"], "so101_follower")
        motors = {
            motor: {"id": 1, "drive_mode": int(motor == "shoulder_lift"), "range_min": 0, "range_max": span}
            for motor, span in zip(SO101_MOTORS, RANGES, strict=True)
        }
        self.calibration = folder / "follower.json"
        self.calibration.write_text(json.dumps(motors))
        self._mapping = {
            "robot_type": "so101_follower",
            "joints": [{"source": "observation.state", "pick": SO101_MOTORS}],
            "joint_commands": "next_state",
            "gripper_range": [0, 100],
            "joint_conversion": {n: {"offset": x} for n, x in zip(robot.groups.joint_names, offsets, strict=True)},
            "trim_idle": False,
        }

    def settings(self, **changes):
        return DemoSettings.model_validate(self._mapping | changes)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("with_calibration", [False, True])
def test_minus_100_to_100_is_never_accepted_as_degrees(robot, tmp_path, smooth, with_calibration):
    recording = MotorBusRecording(robot, tmp_path, "range_m100_100", smooth)
    settings = recording.settings(angle_unit="deg", calibration=recording.calibration if with_calibration else None)
    with pytest.raises(InputError, match=r"seem to be LeRobot's -100 to 100 .* set `calibration`"):
        validate_demos(recording.path, robot, ONE_GOAL, settings)


@pytest.mark.parametrize(("units", "stated"), [("degrees", "deg"), ("degrees", None), ("range_m100_100", None)])
def test_lerobots_units_are_told_from_the_encoders_steps(robot, tmp_path, units, stated):
    recording = MotorBusRecording(robot, tmp_path, units)
    settings = recording.settings(angle_unit=stated, calibration=None if stated else recording.calibration)
    (episode,) = imported(recording.path, robot, settings, tmp_path)
    np.testing.assert_allclose(episode.state[:, :6], recording.radians, atol=1e-5)


def test_a_calibration_that_the_numbers_do_not_show_must_be_insisted_on(robot, tmp_path):
    recording = MotorBusRecording(robot, tmp_path, "range_m100_100", smooth=True)
    with pytest.raises(InputError, match="calibrated again"):
        validate_demos(recording.path, robot, ONE_GOAL, recording.settings(calibration=recording.calibration))
    settings = recording.settings(calibration=recording.calibration, angle_unit="range_m100_100")
    (episode,) = imported(recording.path, robot, settings, tmp_path)
    np.testing.assert_allclose(episode.state[:, :6], recording.radians, atol=1e-5)


def test_a_video_that_ends_early_is_refused_when_adding(robot, tmp_path):
    short = write_v3(tmp_path / "short", robot.groups.names, states_of(robot, 1), ["sort"])
    folder = write_v3(tmp_path / "rec", robot.groups.names, states_of(robot, 2), ["sort"] * 2)
    video = "videos/observation.images.head/chunk-000/file-000.mp4"
    (short / video).replace(folder / video)
    with pytest.raises(InputError, match=r"rec/1: .*file-000\.mp4 has no frame"):
        validate_demos(folder, robot, ONE_GOAL, DemoSettings())
