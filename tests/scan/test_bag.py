from types import SimpleNamespace as Message

import numpy as np
import pytest
from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import invert
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import validate
from hypersim.scan.raw import FROM_OPENCV
from hypersim.scan.readers import open_scan
from hypersim.scan.ros.images import color_of
from hypersim.scan.ros.messages import camera_of, points_of
from hypersim.standin.bag import MOUNTS, START, record_example_bag, true_path
from hypersim.standin.truth import align_to_bag
from tests.scan.factories import ingested, surface_error

SECONDS = 1.6
HEADER = Message(stamp=Message(sec=1_700_000_000, nanosec=0))


@pytest.fixture(scope="module")
def posed(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "posed"
    record_example_bag(path, SECONDS, poses=True, width=128)
    return path


def rewritten(source, path, edit):
    """A copy as MCAP. `edit` may change a message in place, and drops it by returning False."""
    with (
        AnyReader([source]) as reader,
        rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer,
    ):
        copies = {
            c.id: writer.add_connection(c.topic, c.msgtype, typestore=reader.typestore) for c in reader.connections
        }
        for connection, time, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if edit(connection.topic, message) is not False:
                writer.write(copies[connection.id], time, reader.typestore.serialize_cdr(message, connection.msgtype))
    return path


def test_a_ros1_bag_without_poses_gives_the_true_path_surfaces_and_gravity(tmp_path):
    record_example_bag(tmp_path / "room.bag", 2.5, width=128)
    capture, metrics = ingested(tmp_path / "room.bag")
    scan_from_room, errors = align_to_bag(capture, 2.5)
    assert metrics["poses"] == "KISS-ICP" and len(errors) > 6 and errors.max() < 0.008
    assert surface_error(capture, scan_from_room) < 0.006 and metrics["depth_coverage"] > 0.8
    assert capture.up @ scan_from_room[:3, 2] > np.cos(np.radians(2))


def test_the_imu_keeps_a_narrow_lidar_from_losing_its_tilt(posed, tmp_path):
    def narrow(topic, message):
        if topic == "/lidar/points":
            rows = message.data.view("<f4").reshape(-1, 4)
            rows = rows[np.abs(rows[:, 2]) < 0.27 * np.linalg.norm(rows[:, :3], axis=1)]
            message.data, message.width, message.row_step = rows.ravel().view(np.uint8), len(rows), rows.nbytes

    def worst_turn(**bag):
        with open_scan(path, ScanSettings(bag={"poses": "estimate", **bag}, check=False)) as scan:
            shots = scan.frames
        truth = true_path([float(shot.name.split()[-2]) - START for shot in shots]) @ MOUNTS["camera_optical"]
        errors = np.linalg.inv(invert(truth[0]) @ truth) @ invert(shots[0].pose) @ [shot.pose for shot in shots]
        return np.degrees(Rotation.from_matrix(errors[:, :3, :3]).magnitude().max())

    path = rewritten(posed, tmp_path / "copy", narrow)
    assert worst_turn() < 1.5 < 5 < worst_turn(imu="none")


def test_a_ros2_bag_with_poses_in_tf_keeps_their_frame(posed):
    capture, metrics = ingested(posed)
    assert metrics["poses"] == "tf" and surface_error(capture) < 0.005
    np.testing.assert_allclose(align_to_bag(capture, SECONDS)[0], np.eye(4), atol=1e-3)


def test_poses_can_come_from_an_odometry_topic(posed, tmp_path):
    with AnyReader([posed]) as reader, rosbag2.Writer(tmp_path / "copy", version=9) as writer:
        store, kind = get_typestore(Stores.ROS2_HUMBLE), "nav_msgs/msg/Odometry"
        topics = {c.topic: ("/odom", kind) if c.topic == "/tf" else (c.topic, c.msgtype) for c in reader.connections}
        copies = {topic: writer.add_connection(*copy, typestore=store) for topic, copy in topics.items()}
        for connection, time, data in reader.messages():
            if connection.topic == "/tf":
                edge, message = reader.deserialize(data, connection.msgtype).transforms[0], _blank(store, kind)
                message.header, message.child_frame_id = edge.header, edge.child_frame_id
                message.pose.pose.position = edge.transform.translation
                message.pose.pose.orientation = edge.transform.rotation
                data = store.serialize_cdr(message, kind)
            writer.write(copies[connection.topic], time, data)
    capture, metrics = ingested(tmp_path / "copy", bag={"poses": "odom"})
    assert metrics["poses"] == "/odom" and surface_error(capture) < 0.005


def _blank(store, kind):
    """An Odometry message of zeros: the encoding's mark, a stamp, two empty names, then the pose and the twist."""
    empty = b"\1\0\0\0\0\0\0\0"
    return store.deserialize_cdr(b"\0\1\0\0" + bytes(8) + 2 * empty + bytes(8 * (7 + 36 + 6 + 36)), kind)


def test_a_camera_frame_that_is_not_optical_is_named(posed):
    body = invert(MOUNTS["camera_optical"] @ invert(FROM_OPENCV["ros"])) @ MOUNTS["lidar"]
    with pytest.raises(InputError, match="set `axes: ros`"):
        validate(posed, ScanSettings(bag={"camera_from_lidar": body[:3].ravel().tolist()}))


def test_recorded_poses_that_smear_the_cloud_are_refused(posed, tmp_path):
    def stretch(topic, message):
        if topic == "/tf":
            position = message.transforms[0].transform.translation
            position.x, position.y, position.z = 2 * position.x, 2 * position.y, position.y

    with pytest.raises(InputError, match=r"sweeps disagree.*`bag\.poses: estimate`"):
        validate(rewritten(posed, tmp_path / "copy", stretch), ScanSettings())


@pytest.mark.parametrize(
    "lost, message",
    [
        ("/tf_static", r"tf does not join.*`bag\.camera_from_lidar`"),
        ("/camera/camera_info", "Set `intrinsics`"),
        ("/lidar/points", "no depth: neither depth images nor a LiDAR.* It holds: /camera"),
    ],
)
def test_a_bag_is_told_what_it_lacks(posed, tmp_path, lost, message):
    with pytest.raises(InputError, match=message):
        validate(rewritten(posed, tmp_path / "copy", lambda topic, _: topic != lost), ScanSettings())


def test_wrong_topics_clocks_and_files_are_named(posed, tmp_path):
    with pytest.raises(InputError, match="Did you mean '/lidar/points'"):
        validate(posed, ScanSettings(bag={"lidar": "/lidar/point"}))
    with pytest.raises(InputError, match=r"no usable frame.*bag\.time_offset"):
        validate(posed, ScanSettings(bag={"time_offset": 9}))
    (tmp_path / "cut.bag").write_bytes(b"#ROSBAG V2.0\n" + bytes(50))
    with pytest.raises(InputError, match=r"cut\.bag is damaged"):
        validate(tmp_path / "cut.bag", ScanSettings())


@pytest.mark.parametrize(
    "name, kind, datatype, zero, tick",
    [
        ("time", "<f4", 7, 0, 1),
        ("t", "<u4", 6, 0, 1e-9),
        ("timestamp", "<f8", 8, 1.7e9, 1),
        ("timestamp", ">f8", 8, 1.7e18, 1e-9),
    ],
)
def test_each_drivers_point_times_become_seconds(name, kind, datatype, zero, tick):
    layout = np.dtype({"names": [*"xyz", name], "formats": [kind[0] + "f4"] * 3 + [kind], "offsets": [0, 4, 8, 18]})
    offsets, rows = np.array([0, 0.03, 0.06, 0.099]), np.zeros(4, layout)
    rows["x"], rows[name] = (1, 2, np.nan, 4), zero + offsets / tick
    fields = [Message(name=n, offset=layout.fields[n][1], datatype=datatype if n == name else 7) for n in layout.names]
    shape = {"height": 2, "width": 2, "point_step": layout.itemsize, "row_step": 2 * layout.itemsize}
    cloud = Message(header=HEADER, fields=fields, is_bigendian=kind[0] == ">", data=rows.view(np.uint8), **shape)
    points, times = points_of(cloud, "cloud")
    assert points[:, 0].tolist() == [1, 2, 4]
    np.testing.assert_allclose(times - 1.7e9, offsets[[0, 1, 3]], atol=1e-5)


@pytest.mark.parametrize(
    "encoding, rows",
    [
        ("rgb8", [[200, 90, 10] * 4] * 4),
        ("bgra8", [[10, 90, 200, 255] * 4] * 4),
        ("bayer_rggb8", [[200, 90] * 2, [90, 10] * 2] * 2),
        ("bayer_gbrg8", [[90, 10] * 2, [200, 90] * 2] * 2),
    ],
)
def test_raw_images_with_padded_rows_become_rgb(encoding, rows):
    data = np.pad(np.array(rows, np.uint8), ((0, 0), (0, 3)))
    image = Message(encoding=encoding, width=4, height=4, step=data.shape[1], data=data.ravel())
    assert color_of(image, "image")[1, 1].tolist() == [200, 90, 10]


def test_a_rectified_topic_uses_the_projection_and_no_distortion():
    k, p = np.array([90.0, 0, 64, 0, 91, 48, 0, 0, 1]), np.array([80.0, 0, 60, 0, 0, 81, 45, 0, 0, 0, 1, 0])
    info = Message(width=128, height=96, distortion_model="plumb_bob", K=k, P=p, D=np.array([-0.2, 0, 0, 0, 0]))
    raw, rectified = (camera_of(info, "info", rectified) for rectified in (False, True))
    assert (raw.fx, raw.cx, raw.distortion[0]) == (90, 64.5, -0.2)
    assert (rectified.fx, rectified.cy, rectified.distortion) == (80, 45.5, ())
