import json

import av
import numpy as np
import pytest
from rosbags import rosbag2

from hypersim.calibration.recording import read_recording
from hypersim.calibration.refine import PoseEstimate, Refiner
from hypersim.calibration.registration.depth_views import PosedRobot
from hypersim.calibration.shape import RobotShape
from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.find import find_recordings
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import from_rpy, invert, look_at
from tests.calibration.factories import pose_error
from tests.data.recordings import states_of, write_v3
from tests.scan.test_rgbd_bag import STORE, header, image, message
from tests.sim.factories import shipped_robot

CAMERA = Camera.from_fov(128, 96, 1.2)
BASE_FROM_CAMERA = look_at((0.55, 0.35, 0.4), (0.12, 0, 0.15))
COLOR, DEPTH = "/side/color/image_raw", "/side/aligned_depth_to_color/image_raw"
MAPPING = DemoSettings(
    cameras={"side": {"source": COLOR, "intrinsics": (CAMERA.fx, CAMERA.fy, CAMERA.cx - 0.5, CAMERA.cy - 0.5)}},
    joints=[{"source": "/joint_states"}],
    gripper={"source": "/joint_states"},
    angle_unit="rad",
)


def write_bag(path, robot, shape, units_a_metre):
    """Its colour shows the arm only faintly, and another camera's depth is in it too."""
    with rosbag2.Writer(path, version=9) as writer:
        topics = (COLOR, DEPTH, DEPTH.replace("side", "a"))
        color, depth, other = (
            writer.add_connection(topic, "sensor_msgs/msg/Image", typestore=STORE) for topic in topics
        )
        joints = writer.add_connection("/joint_states", "sensor_msgs/msg/JointState", typestore=STORE)
        for time in np.arange(1, 3, 0.1):
            state = robot.home + np.sin(time * np.array([2, 3, 1.5, 2.5, 1, 0])) * (0.7, 0.3, 0.3, 0.2, 0.5, 0)
            positions = shape.positions(dict(zip(shape.arm_joints, state[:-1, None], strict=True)), [state[-1:]])
            posed = PosedRobot(shape, shape.faces(with_hand=True), shape.poses_in_base(positions)[0])
            metres = posed.draw(View(CAMERA, BASE_FROM_CAMERA), np.eye(4))[1]
            names, none = [*shape.arm_joints, "gripper"], np.zeros(0)
            messages = {
                joints.id: message("sensor_msgs/JointState", header(time, ""), names, state, none, none),
                color.id: image(time, "", np.where(metres > 0, 140, 100).astype(np.uint8), "mono8"),
                depth.id: image(time, "", np.rint(metres * units_a_metre).astype(np.uint16), "16UC1"),
                other.id: image(time, "", np.ones((96, 128), np.uint16), "16UC1"),
            }
            for connection in (joints, color, depth, other):
                data = STORE.serialize_cdr(messages[connection.id], connection.msgtype)
                writer.write(connection, round(time * 1e9), data)


@pytest.mark.parametrize(("units_a_metre", "is_used"), [(1030, True), (4000, False)])
def test_a_bags_aligned_depth_is_used_if_it_agrees_with_the_colour(tmp_path, units_a_metre, is_used):
    robot = shipped_robot("so101")
    shape = RobotShape(robot.settings, "side")
    write_bag(tmp_path / "bag", robot, shape, units_a_metre)
    scenes = read_recording(tmp_path / "bag", "side", robot, shape, MAPPING).scenes
    start = PoseEstimate(from_rpy((0.004, 0, 0), (0.002, 0, 0.005)) @ invert(BASE_FROM_CAMERA))
    estimate = Refiner(shape, [scenes[0].at_most(8)], 128, fit_latency=True).refine(start, 0.7, 8)
    assert estimate.depth_images == (8 if is_used else 0)
    assert estimate.depth_scale == pytest.approx(1.03 if is_used else 1, abs=0.008)
    assert pose_error(invert(estimate.camera_from_link), BASE_FROM_CAMERA)[0] < 5


def test_lerobots_depth_video_is_read_in_metres(tmp_path):
    robot = shipped_robot("so101")
    folder = write_v3(tmp_path / "dataset", robot.groups.names, states_of(robot, 1), ["Stack."])
    info = json.loads((folder / "meta/info.json").read_text())
    key = "observation.images.wrist"
    info["features"][key]["info"] = {"is_depth_map": True, "video.depth_max": 5.0}
    (folder / "meta/info.json").write_text(json.dumps(info))
    metres = np.tile(np.linspace(0, 4, 160), (96, 1))
    codes = np.rint(4095 * np.log((metres + 3.5) / 3.51) / np.log(8.5 / 3.51)).clip(0).astype(np.uint16)
    with av.open(folder / f"videos/{key}/chunk-000/file-000.mp4", "w") as container:
        options = {"x265-params": "lossless=1:log-level=none:pools=none"}
        stream = container.add_stream("hevc", 10, options, width=160, height=96, pix_fmt="gray12le")
        for _ in range(12):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(codes, "gray12le")))
        container.mux(stream.encode())
    (episode,) = find_recordings([folder], DemoSettings())[0].episodes
    depths = list(episode.depths(key))
    assert len(depths) == 12
    np.testing.assert_allclose(depths[5].metres(), metres, atol=0.002)
