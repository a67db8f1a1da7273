import sqlite3
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import from_rpy, invert, look_at, to_xyzw
from hypersim.scan.ros.bag import Bag
from hypersim.scan.ros.images import depth_of
from hypersim.scan.ros.messages import points_of
from tests.scan.factories import CAMERA, ingested, millimetres, photograph, shots, surface_error

STORE = get_typestore(Stores.ROS2_HUMBLE)
DEPTH_CAMERA = Camera(160, 120, 100.0, 100.0, 80.0, 60.0)
COLOR_FROM_DEPTH = from_rpy((0.01, -0.02, 0), (0.05, 0, 0))


def message(kind, *fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](*fields)


def header(time, frame):
    return message("std_msgs/Header", message("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9)), frame)


def image(time, frame, pixels, encoding):
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    return message(
        "sensor_msgs/Image", header(time, frame), *pixels.shape[:2], encoding, 0, len(data) // len(pixels), data
    )


def camera_info(time, frame, camera):
    matrix = camera.matrix - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    region = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    calibration = ("plumb_bob", np.zeros(5), matrix.ravel(), np.eye(3).ravel(), np.c_[matrix, np.zeros(3)].ravel())
    return message(
        "sensor_msgs/CameraInfo", header(time, frame), camera.height, camera.width, *calibration, 0, 0, region
    )


def tf(time, parent, child, pose):
    parts = message("geometry_msgs/Vector3", *pose[:3, 3]), message("geometry_msgs/Quaternion", *to_xyzw(pose))
    edge = message(
        "geometry_msgs/TransformStamped", header(time, parent), child, message("geometry_msgs/Transform", *parts)
    )
    return message("tf2_msgs/TFMessage", [edge])


def rvl(depth):
    """Wilson's encoder, a pixel at a time."""
    numbers, pixels, previous = [], depth.ravel().tolist(), 0
    while pixels:
        empty = next((i for i, value in enumerate(pixels) if value), len(pixels))
        measured = [*pixels[empty:], 0].index(0)
        numbers += [empty, measured]
        for value in pixels[empty : empty + measured]:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        pixels = pixels[empty + measured :]
    digits = ""
    for number in numbers:
        while number > 7:
            digits, number = digits + f"{number & 7 | 8:x}", number >> 3
        digits += f"{number:x}"
    words = [int(digits[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *depth.shape[::-1], *words)


def compressed_depth(time, frame, depth, encoding):
    numerator = 100 * 101
    offset = 1 - numerator / 10
    stored = millimetres(depth) if encoding == "16UC1" else np.rint(numerator / depth + offset).astype(np.uint16)
    data = struct.pack("<iff", 0, numerator, offset) + cv2.imencode(".png", stored)[1].tobytes()
    fields = header(time, frame), f"{encoding}; compressedDepth png", np.frombuffer(data, np.uint8)
    return message("sensor_msgs/CompressedImage", *fields)


def aligned_depth(time, shot):
    return {"/camera/aligned_depth_to_color/image_raw": image(time, "color", millimetres(shot.depth), "16UC1")}


def unaligned_depth(time, shot):
    depth = photograph(shot.pose @ COLOR_FROM_DEPTH, DEPTH_CAMERA).depth
    return {
        "/camera/depth/image_rect_raw": image(time, "depth", millimetres(depth), "16UC1"),
        "/camera/depth/camera_info": camera_info(time, "depth", DEPTH_CAMERA),
        "/camera/infra1/image_rect_raw": image(time, "depth", np.zeros((4, 4), np.uint8), "mono8"),
        "/tf_static": tf(0, "color", "depth", COLOR_FROM_DEPTH),
    }


def write_bag(path, depth=aligned_depth, edges=lambda pose: [("map", "color", pose)], views=None, camera=CAMERA):
    with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        connections = {}
        for i, shot in enumerate(views or shots()):
            time = 100 + 0.2 * i
            messages = [
                ("/camera/color/image_raw", image(time, "color", shot.color, "rgb8")),
                ("/camera/color/camera_info", camera_info(time, "color", camera)),
                *depth(time + 0.004, shot).items(),
                *(("/tf", tf(time, *edge)) for edge in edges(shot.pose)),
            ]
            for topic, each in messages:
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, each.__msgtype__, typestore=STORE)
                writer.write(connections[topic], round(time * 1e9), STORE.serialize_cdr(each, each.__msgtype__))
    return path


@pytest.mark.parametrize(
    ("depth", "tolerance"),
    [
        (aligned_depth, 0.001),
        (lambda time, shot: {"/depth": image(time, "color", shot.depth, "32FC1")}, 0.001),
        (lambda time, shot: {"/depth/compressedDepth": compressed_depth(time, "color", shot.depth, "16UC1")}, 0.001),
        (lambda time, shot: {"/depth/compressedDepth": compressed_depth(time, "color", shot.depth, "32FC1")}, 0.002),
        (unaligned_depth, 0.012),
    ],
)
def test_depth_in_any_encoding_or_camera_gives_the_true_surfaces(tmp_path, depth, tolerance):
    capture, metrics = ingested(write_bag(tmp_path / "bag", depth))
    assert (metrics["frames"], metrics["poses"]) == (8, "tf") and metrics["depth_coverage"] > 0.95
    assert surface_error(capture, percentile=80) < tolerance


@settings(derandomize=True, max_examples=30, deadline=None)
@given(arrays(np.uint16, (3, 5), elements=st.sampled_from([0, 0, 1, 900, 905, 30_000])))
def test_rvl_depth_is_decoded_exactly(depth):
    packed = SimpleNamespace(format="16UC1; compressedDepth rvl", data=np.frombuffer(bytes(12) + rvl(depth), np.uint8))
    np.testing.assert_array_equal(depth_of(packed, "depth"), depth)


def test_a_conflict_in_tf_matters_only_on_the_path_that_is_used(tmp_path):
    def unused(pose):
        still = np.eye(4)
        return [
            ("odom", "color", pose),
            ("a", "wheel", still),
            ("b", "wheel", still),
            ("a", "odom", still),
            ("b", "odom", still),
        ]

    assert surface_error(ingested(write_bag(tmp_path / "unused", edges=unused))[0]) < 0.001
    used = write_bag(tmp_path / "used", edges=lambda pose: [("map", "color", pose), ("odom", "color", invert(pose))])
    with pytest.raises(InputError, match=r"tf gives 'color' several parents, 'map' and 'odom'.*`bag\.poses`"):
        ingested(used)


def test_a_bag_without_poses_is_tracked(tmp_path):
    camera = CAMERA.resized(384, 288)
    poses = [look_at((0.6 - 0.1 * i, 0.4, 1.4 + 0.02 * i), (-0.2 - 0.15 * i, 2.4, 0.7)) for i in range(5)]
    views = [photograph(pose, camera) for pose in poses]
    capture, metrics = ingested(write_bag(tmp_path / "bag", edges=lambda pose: [], views=views, camera=camera))
    assert (metrics["poses"], metrics["frames"]) == ("visual odometry", 5)
    for frame, pose in zip(capture.frames, poses, strict=True):
        np.testing.assert_allclose(poses[0] @ frame.view.world_from_camera, pose, atol=0.015)


def test_a_killed_scan_gives_its_whole_chunks_and_says_so(tmp_path):
    file = next(write_bag(tmp_path / "bag").glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:-500])
    (tmp_path / "bag/metadata.yaml").unlink()
    metrics = ingested(tmp_path / "bag")[1]
    assert (metrics["frames"], metrics["unfinished_files"], metrics["recovered_messages"]) == (8, 1, 32)


def test_livox_points_are_read_from_a_bag_without_message_definitions(tmp_path):
    store = get_typestore(Stores.ROS2_HUMBLE)
    point = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
    sweep = (
        "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\nCustomPoint[] points"
    )
    kind = "livox_ros_driver2/msg/CustomMsg"
    store.register(get_types_from_msg(point, kind.replace("Msg", "Point")) | get_types_from_msg(sweep, kind))
    points = [store.types[kind.replace("Msg", "Point")](40_000_000 * i, i, 2, 3, 0, 0, 0) for i in range(3)]
    with rosbag2.Writer(tmp_path / "bag", version=8) as writer:
        data = store.serialize_cdr(
            store.types[kind](header(7, "livox"), 7 * 10**9, 3, 0, np.zeros(3, np.uint8), points), kind
        )
        writer.write(writer.add_connection("/livox/lidar", kind, typestore=store), 7 * 10**9, data)
    (tmp_path / "bag/metadata.yaml").unlink()
    with sqlite3.connect(tmp_path / "bag/bag.db3") as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    positions, times = points_of(Bag(tmp_path / "bag").first("/livox/lidar"), "lidar")
    assert positions.tolist() == [[0, 2, 3], [1, 2, 3], [2, 2, 3]] and times == pytest.approx([7, 7.04, 7.08])
