import numpy as np
import pytest
from rosbags import rosbag2

from hypersim.calibration.registration.frame_joints import frame_postures, still_posture
from hypersim.calibration.registration.register import register_standing_robot, register_wrist_scan
from hypersim.calibration.registration.wrist import fit_wrist_scan
from hypersim.calibration.shape import RobotShape
from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_rpy, from_yaw
from hypersim.scan.capture import Frame
from hypersim.scan.stored import open_capture
from hypersim.scene.config import PlacementSettings, PoseSettings
from hypersim.scene.site.scanned_robot import boxes_around_robot
from hypersim.scene.site.space import ScanHeights, inside_any
from tests.calibration.factories import bent, pose_error, room_with_table, walk_around, write_scan
from tests.scan.factories import ingested
from tests.scan.test_rgbd_bag import STORE, header, message
from tests.scene.factories import between
from tests.sim.factories import shipped_robot

SCAN_FROM_BASE = from_rpy((2.1, -0.6, 0.9), (3, -1, 2))
MOUNT = from_rpy((0.3, -1.2, 2.0), (0.05, -0.02, 0.08))


@pytest.fixture(scope="module")
def shape():
    return RobotShape(shipped_robot("panda").settings, "wrist")


def posed_meshes(robot, state, room_from_base):
    poses = room_from_base @ robot.link_poses(state)
    return [mesh.moved(pose) for meshes, pose in zip(robot.meshes, poses, strict=True) for mesh in meshes]


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    folder, rng, robot = tmp_path_factory.mktemp("scan"), np.random.default_rng(1), shipped_robot("panda")
    state = bent(robot, rng)
    return folder, write_scan(folder, robot, [state] * 5, walk_around(robot, state, rng, 5), rng)


def test_a_robot_that_stands_in_a_scan_is_found(standing, shape):
    folder, scan_from_base = standing
    result = register_standing_robot(folder / "joints.csv", shape, open_capture(folder), folder, PlacementSettings())
    millimetres, degrees = pose_error(result.fit.scan_from_base, scan_from_base)
    assert result.fit.weakness is None
    assert millimetres < 10 and degrees < 1


def test_a_posture_that_the_scan_does_not_show_is_refused(standing, shape, tmp_path):
    folder, _ = standing
    (tmp_path / "joints.csv").write_text(",".join(shape.arm_joints) + "\n0,-1,0,-1,0,1,0\n")
    result = register_standing_robot(tmp_path / "joints.csv", shape, open_capture(folder), folder, PlacementSettings())
    assert "joint" in result.fit.weakness


@pytest.mark.integration
def test_of_two_like_robots_the_one_near_a_rough_pose_is_taken(tmp_path, rng, shape):
    robot = shipped_robot("panda")
    meshes, room_from_base = room_with_table(robot)
    twin = posed_meshes(robot, robot.home, room_from_base @ from_yaw(0, (0, 0.45, 0)))
    cameras = walk_around(robot, robot.home, rng, 8, 5.5)
    truth = write_scan(tmp_path, robot, [robot.home] * 8, cameras, rng, room=([*meshes, *twin], room_from_base))
    arguments = tmp_path / "joints.csv", shape, open_capture(tmp_path), tmp_path
    assert "several robots" in register_standing_robot(*arguments, PlacementSettings()).fit.weakness
    rough = PlacementSettings(base=PoseSettings(xyz=apply(truth, np.array([0.1, -0.1, 0])).tolist()))
    assert pose_error(register_standing_robot(*arguments, rough).fit.scan_from_base, truth)[0] < 10


def test_a_wrist_cameras_scan_gives_the_base_and_the_cameras_mount(tmp_path, rng, shape):
    robot = shipped_robot("panda")
    states = [bent(robot, rng, 0.7) for _ in range(14)]
    cameras = [robot.views(robot.link_poses(state))["wrist"].world_from_camera for state in states]
    truth = write_scan(tmp_path / "scan", robot, states, cameras, rng, width=48, drift=0.002)
    capture, _ = ingested(tmp_path / "scan", check=False)
    result = register_wrist_scan(tmp_path / "scan" / "joints.csv", shape, capture, tmp_path)
    millimetres, degrees = pose_error(result.fit.scan_from_base, truth)
    assert result.fit.weakness is None
    assert millimetres < 10 and degrees < 1
    stated = shape.camera_settings
    assert pose_error(result.link_from_camera, from_rpy(stated.rpy, stated.position))[0] < 10


def wrist_path(rng, turns=(1, 1, 1)):
    """The link's and the camera's poses."""
    links = np.array([from_rpy(rng.uniform(-0.6, 0.6, 3) * turns, rng.normal(0.4, 0.2, 3)) for _ in range(24)])
    return links, SCAN_FROM_BASE @ links @ MOUNT @ [from_rpy(*rng.normal(0, 0.001, (2, 3))) for _ in links]


def test_frames_whose_tracking_was_lost_do_not_move_the_base(rng):
    links, cameras = wrist_path(rng)
    cameras[[3, 4, 15]] @= from_rpy((0.4, 0, 0.2), (0.3, 0, 0))
    fit, _ = fit_wrist_scan(cameras, links, None)
    assert fit.weakness is None and fit.confidence == 21 / 24
    assert pose_error(fit.scan_from_base, SCAN_FROM_BASE)[0] < 4


def test_a_wrist_that_turns_about_one_axis_needs_a_calibrated_camera(rng):
    links, cameras = wrist_path(rng, turns=(0, 0, 1))
    assert fit_wrist_scan(cameras, links, None)[0].weakness is not None
    fit, _ = fit_wrist_scan(cameras, links, MOUNT)
    assert fit.weakness is None and pose_error(fit.scan_from_base, SCAN_FROM_BASE)[0] < 4


def test_joints_of_other_frames_and_a_scan_of_another_scale_are_refused(rng):
    links, cameras = wrist_path(rng)
    assert "its own joint positions" in fit_wrist_scan(cameras, np.roll(links, 1, axis=0), None)[0].weakness
    cameras[:, :3, 3] *= 1.2
    assert "1.2" in fit_wrist_scan(cameras, links, None)[0].weakness


def test_a_bag_gives_each_frame_the_joints_of_its_time(tmp_path, shape):
    with rosbag2.Writer(tmp_path / "bag", version=9) as writer:
        for topic, sign in (("/joint_states", 1), ("/joint_commands", -1)):
            connection = writer.add_connection(topic, "sensor_msgs/msg/JointState", typestore=STORE)
            for time in np.arange(0, 1, 0.05):
                positions, none = np.full(7, sign * time), np.zeros(0)
                state = message(
                    "sensor_msgs/JointState", header(50 + time, ""), shape.arm_joints, positions, none, none
                )
                writer.write(connection, round((50 + time) * 1e9), STORE.serialize_cdr(state, connection.msgtype))
    frames = [Frame(None, None, None, time=time) for time in (50.12, 50.5, 52)]
    postures = frame_postures(tmp_path / "bag", shape, frames)
    assert list(postures) == frames[:2]
    assert [positions[0] for positions in postures.values()] == pytest.approx([0.12, 0.5])
    with pytest.raises(InputError, match="--camera"):
        still_posture(tmp_path / "bag", shape)


def test_a_sheet_that_names_no_frame_is_refused_with_both_spellings(tmp_path, shape):
    (tmp_path / "joints.csv").write_text(f"image,{','.join(shape.arm_joints)}\nshot_1,0,-1,0,-1,0,1,0\n")
    with pytest.raises(InputError, match=r"'shot_1'.*'images/0001.jpg'"):
        frame_postures(tmp_path / "joints.csv", shape, [Frame(None, None, None, name="images/0001.jpg")])


def test_the_boxes_hold_a_scanned_robot_and_spare_its_table_and_floor(rng):
    points = rng.uniform((-0.3, -0.3, 0), (0.3, 0.3, 1.2), (2000, 3))
    points = points[(points[:, 0] < -0.1) | (points[:, 2] > 0.76)]
    carved = [between((-0.3, 0, 0.9), (0.3, 0.3, 1.2))]
    boxes = boxes_around_robot(points, ScanHeights(0, 0.76), carved)
    is_off_both = (points[:, 2] > 0.06) & (np.abs(points[:, 2] - 0.76) > 0.02)
    assert inside_any(boxes + carved, points[is_off_both]).all()
    table, floor = rng.uniform((0, -0.3, 0.75), (0.3, 0.3, 0.77), (500, 3)), points * (1, 1, 0)
    assert not inside_any(boxes, np.concatenate([table, floor])).any()
