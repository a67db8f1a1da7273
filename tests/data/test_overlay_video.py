import av
import numpy as np
import pytest

from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.find import find_recordings
from hypersim.data.recordings.overlay_video import OUTLINE, overlay_frames, write_overlay_video
from hypersim.errors import InputError
from tests.data.recordings import states_of, write_v3


@pytest.fixture(scope="module")
def recording(tmp_path_factory, robot):
    return write_v3(tmp_path_factory.mktemp("lerobot") / "monday", robot.groups.names, states_of(robot, 2), ["a", "a"])


def test_the_model_is_drawn_where_the_mapped_joints_put_it(recording, robot):
    def tool_is_covered(settings):
        episode = find_recordings([recording], settings)[0].episodes[0]
        frame = next(overlay_frames(episode, robot, settings))
        assert (frame == OUTLINE).all(axis=-1).any()
        poses = robot.link_poses(robot.home)
        sensor = robot.cameras["head"].sensor.resized(frame.shape[1] // 2, frame.shape[0])
        hand = np.linalg.inv(robot.views(poses)["head"].world_from_camera) @ poses[6]
        x, y = sensor.project(hand[:3, 3]).astype(int)
        return np.abs(frame[y, x] - np.array([0, 200, 30])).max() > 15

    assert tool_is_covered(DemoSettings())
    assert not tool_is_covered(DemoSettings(joint_conversion={robot.groups.names[0]: {"offset": 1.5}}))


def test_the_video_shows_the_named_episode(recording, robot, tmp_path):
    assert write_overlay_video(recording, robot, DemoSettings(), tmp_path / "a.mp4", "1") == "monday/1"
    with av.open(tmp_path / "a.mp4") as container:
        assert len(list(container.decode(video=0))) == 13
    with pytest.raises(InputError, match=r"unknown episode '7'.*monday/0-1"):
        write_overlay_video(recording, robot, DemoSettings(), tmp_path / "b.mp4", "7")
