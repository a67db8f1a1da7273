from contextlib import nullcontext

import cv2
import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import from_yaw
from hypersim.robot.calibration import cropped, read_hand_eye, read_intrinsics
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot

K, LENS = [600.0, 0, 319.5, 0, 610.0, 239.5, 0, 0, 1], [-0.1, 0.02, 0.001, 0, 0]
CAMERA = Camera(640, 480, 600, 610, 320, 240, tuple(LENS))
ROS = f"""image_width: 640
image_height: 480
camera_matrix: {{rows: 3, cols: 3, data: {K}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {LENS}}}
"""
ECHOED = f"height: 480\nwidth: 640\ndistortion_model: plumb_bob\nD: {LENS}\nK: {K}\n---\nheight: 480\n"


def written(tmp_path, text):
    (path := tmp_path / "camera.yaml").write_text(text)
    return path


@pytest.mark.parametrize("text", [ROS, ECHOED, "\ufeff" + ROS.replace("\n", "\r\n")])
def test_ros_intrinsics_are_read_with_pixel_centres_moved(tmp_path, text):
    assert read_intrinsics(written(tmp_path, text)) == CAMERA


@pytest.mark.parametrize("name", ["camera.yaml", "camera.json"])
def test_what_opencv_writes_is_read(tmp_path, name):
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("camera_matrix", np.reshape(K, (3, 3)))
    storage.write("distortion_coefficients", np.array([LENS]))
    storage.release()
    assert read_intrinsics(tmp_path / name) == CAMERA


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("image_width: 640", "", "lacks 'image_width'"), ("640", "64", "does not fit"), ("plumb_bob", "omni", "omni")],
)
def test_bad_intrinsics_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"camera\.yaml.*{message}"):
        read_intrinsics(written(tmp_path, ROS.replace(old, new)))


@pytest.mark.parametrize(
    "text",
    [
        "matrix: [[0, -1, 0, 0.1], [1, 0, 0, 0], [0, 0, 1, 0.05], [0, 0, 0, 1]]",
        "transform: {translation: {x: 0.1, y: 0, z: 0.05}, rotation: {x: 0, y: 0, z: 0.7071068, w: 0.7071068}}",
        "transformation: {x: 0.1, y: 0, z: 5e-2, qx: 0, qy: 0, qz: 0.7071068, qw: 0.7071068}",
    ],
)
def test_hand_eye_files_agree(tmp_path, text):
    assert read_hand_eye(written(tmp_path, text)) == pytest.approx(from_yaw(np.pi / 2, (0.1, 0, 0.05)), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("transformation: {x: 100, y: 0, z: 50, qx: 0, qy: 0, qz: 0, qw: 1}", "must be in metres"),
        ("transformation: {x: 0, y: 0, z: 0, qx: 0, qy: 0, qz: 1.57, qw: 1}", "does not have length 1"),
        ("matrix: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0.1, 0, 0.05, 1]]", "transposed"),
        ("transformation:\n\tx: 0", "line 2: it is not YAML"),
    ],
)
def test_a_hand_eye_file_that_is_no_pose_in_metres_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_hand_eye(written(tmp_path, text))


@pytest.mark.parametrize(
    ("camera", "x", "accepted"),
    [
        ({"link": "right_realsense_link"}, 0.04, True),
        ({"link": "right_realsense_link"}, 4, False),
        ({"link": "right_realsense_link"}, 1.2, False),
        ({"link": "zed_link"}, 1.2, False),
        ({"link": "base_link"}, 1.2, True),
        ({"link": "base_link"}, 4, False),
    ],
)
def test_a_hand_eye_file_in_centimetres_is_refused_and_a_tripod_is_not(tmp_path, camera, x, accepted):
    path = written(tmp_path, f"transformation: {{x: {x}, y: 0, z: 0, qx: 0, qy: 0, qz: 0, qw: 1}}")
    for pose in ({"hand_eye": path}, {"position": (x, 0, 0)}):
        with nullcontext() if accepted else pytest.raises(InputError, match="not centimetres"):
            load_robot(RobotSettings.model_validate({"cameras": {"wrist": camera | pose}}))


def test_a_calibration_file_reaches_the_robots_camera(tmp_path):
    path = written(tmp_path, ROS)
    settings = RobotSettings.model_validate({"cameras": {"wrist": {"intrinsics": path}}})
    assert load_robot(settings).cameras["wrist"].sensor == CAMERA and path in settings.input_files()


def test_a_crop_is_never_squashed_and_stays_inside_its_window(rng):
    for _ in range(50):
        low, high = rng.uniform(0, 0.4, 2), rng.uniform(0.6, 1, 2)
        camera = cropped(CAMERA, (*low, *high), (96, 72))
        corners = np.c_[([[0, 0], [96, 72]] - np.array([camera.cx, camera.cy])) / camera.fx, [1, 1]]
        slack = (CAMERA.project(corners) / (640, 480) - [low, high]) * [[1], [-1]]
        assert camera.fx == camera.fy and slack.min() == pytest.approx(0, abs=1e-6)
