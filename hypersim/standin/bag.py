"""A ROS bag of the example room, from a hand-held rig of a camera, a spinning LiDAR and an IMU."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import from_rpy, to_xyzw
from hypersim.scan.raw import FROM_OPENCV
from hypersim.standin.room import example_room, room_triangles
from hypersim.standin.scanner import FIELD_OF_VIEW
from hypersim.standin.sensor import SCANNER
from hypersim.standin.surfaces import RayCaster
from hypersim.standin.tracer import Tracer

START, SECONDS = 1_800_000_000, 14.0
BEAMS, COLUMNS, RANGE_NOISE = 32, 360, 0.015
"""The LiDAR turns ten times a second and sees 45° above and below its horizon; noise is a spread in metres."""
MOUNTS = {
    "lidar": from_rpy((0.02, 0.1, 0.6), (0.0, 0.0, 0.12)),
    "camera_optical": from_rpy((0, 0.05, 0), (0.08, 0.02, 0.0)) @ FROM_OPENCV["ros"],
    "imu": from_rpy((math.pi, 0, math.pi / 2), (-0.03, 0.0, 0.02)),
}
"""`rig_from_sensor`."""


def true_path(times: np.ndarray) -> np.ndarray:
    """(N, 4, 4) `room_from_rig`, at seconds after `START`: a lap in 12 s, looking across the room, with a sway."""
    t = np.asarray(times, float)
    angle = 2 * math.pi / 12 * (t - 0.5 * (1 - np.exp(-2 * t)))
    turns = np.stack(
        [0.05 * np.sin(2.1 * t), 0.38 - 0.33 * np.cos(1.3 * t), angle + 2.6 + 0.1 * np.sin(t) ** 2], axis=1
    )
    poses = np.tile(np.eye(4), (len(t), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", turns).as_matrix()
    poses[:, :3, 3] = np.stack([0.8 * np.cos(angle), 1.2 * np.sin(angle), 1.35 + 0.015 * np.sin(9 * t)], axis=1)
    return poses


def photograph_times(seconds: float) -> np.ndarray:
    """Five a second, out of step with the LiDAR."""
    return np.arange(0.13, seconds - 0.1, 0.2)


def record_example_bag(path: Path, seconds: float = SECONDS, poses: bool = False, width: int = 320) -> None:
    """Writes a ROS 1 bag if `path` ends in `.bag`, and otherwise a ROS 2 folder. `poses` puts the true path in tf."""
    ros1, rng = path.suffix == ".bag", np.random.default_rng(0)
    make = _Messages(ros1)
    messages = [(0.0, "/tf_static", make.tf(0, "rig", MOUNTS))]
    messages += [*_camera(make, seconds, width, rng), *_lidar(make, seconds, rng), *_imu(make, seconds, rng)]
    if poses:
        times = np.arange(0, seconds, 0.02)
        messages += [(t, "/tf", make.tf(t, "room", {"rig": p})) for t, p in zip(times, true_path(times), strict=True)]
    serialize = make.store.serialize_ros1 if ros1 else make.store.serialize_cdr
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9) as writer:
        kinds = {topic: message.__msgtype__ for _, topic, message in messages}
        connections = {topic: writer.add_connection(topic, kind, typestore=make.store) for topic, kind in kinds.items()}
        for time, topic, message in sorted(messages, key=lambda entry: entry[0]):
            writer.write(connections[topic], START * 10**9 + round(time * 1e9), serialize(message, kinds[topic]))


class _Messages:
    def __init__(self, ros1: bool) -> None:
        self.ros1, self.store = ros1, get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        self.store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))

    def __call__(self, kind: str, *fields: Any) -> Any:
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def stamped(self, kind: str, time: float, frame: str, *fields: object) -> Any:
        seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
        stamp = self("builtin_interfaces/Time", START + seconds, nanoseconds)
        return self(kind, self("std_msgs/Header", *[0] * self.ros1, stamp, frame), *fields)

    def tf(self, time: float, parent: str, children: dict[str, np.ndarray]) -> Any:
        edges = []
        for child, pose in children.items():
            parts = self("geometry_msgs/Vector3", *pose[:3, 3]), self("geometry_msgs/Quaternion", *to_xyzw(pose))
            transform = self("geometry_msgs/Transform", *parts)
            edges.append(self.stamped("geometry_msgs/TransformStamped", time, parent, child, transform))
        return self("tf2_msgs/TFMessage", edges)


_Entries = Iterator[tuple[float, str, Any]]


def _camera(make: _Messages, seconds: float, width: int, rng: np.random.Generator) -> _Entries:
    camera, tracer = Camera.from_fov(width, width * 3 // 4, FIELD_OF_VIEW), Tracer(example_room())
    k = camera.matrix - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    lens = "plumb_bob", np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    region = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    info = camera.height, camera.width, *lens, 0, 0, region
    yield 0.0, "/camera/camera_info", make.stamped("sensor_msgs/CameraInfo", 0, "camera_optical", *info)
    times = photograph_times(seconds)
    for time, pose in zip(times, true_path(times) @ MOUNTS["camera_optical"], strict=True):
        light = tracer.trace(View(camera, pose)).light
        jpeg = cv2.imencode(".jpg", SCANNER.develop(light, SCANNER.wanted_gain(light), rng)[..., ::-1])[1]
        image = make.stamped("sensor_msgs/CompressedImage", time, "camera_optical", "jpeg", jpeg.ravel())
        yield time + 0.03, "/camera/image/compressed", image


def _lidar(make: _Messages, seconds: float, rng: np.random.Generator) -> _Entries:
    room = RayCaster(room_triangles())
    offsets = np.arange(COLUMNS) * 0.1 / COLUMNS
    azimuth, elevation = np.meshgrid(-20 * math.pi * offsets, np.radians(np.linspace(-45, 45, BEAMS)), indexing="ij")
    beams = np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1)
    fields = [make("sensor_msgs/PointField", name, 4 * i, 7, 1) for i, name in enumerate(("x", "y", "z", "time"))]
    for start in np.arange(round(seconds * 10)) / 10:
        poses = true_path(start + offsets) @ MOUNTS["lidar"]
        parts = np.broadcast_arrays(poses[:, None, :3, 3], beams @ poses[:, :3, :3].transpose(0, 2, 1))
        ranges = room.cast(np.concatenate(parts, axis=-1, dtype=np.float32).reshape(-1, 6))[0]
        points = beams.reshape(-1, 3) * rng.normal(np.nan_to_num(ranges, posinf=0), RANGE_NOISE)[:, None]
        data = np.c_[points, np.repeat(offsets, BEAMS)].astype("<f4").ravel().view(np.uint8)
        cloud = 1, len(points), fields, False, 16, len(data), data, True
        yield start + 0.1, "/lidar/points", make.stamped("sensor_msgs/PointCloud2", start, "lidar", *cloud)


def _imu(make: _Messages, seconds: float, rng: np.random.Generator) -> _Entries:
    times, step = np.arange(0.01, seconds, 0.01), 0.01
    before, poses, after = (true_path(times + shift) @ MOUNTS["imu"] for shift in (-step, 0, step))
    force = (before - 2 * poses + after)[:, :3, 3] / step**2 + (0, 0, 9.81)
    forces = np.einsum("nji,nj->ni", poses[:, :3, :3], force) + rng.normal((0.03, -0.02, 0.02), 0.05, force.shape)
    rates = Rotation.from_matrix(before[:, :3, :3].transpose(0, 2, 1) @ after[:, :3, :3]).as_rotvec() / (2 * step)
    unknown = make("geometry_msgs/Quaternion", 0, 0, 0, 1), np.r_[-1.0, np.zeros(8)]
    for time, rate, reading in zip(
        times, rates + rng.normal((0.002, -0.003, 0.002), 0.003, rates.shape), forces, strict=True
    ):
        values = make("geometry_msgs/Vector3", *rate), np.zeros(9), make("geometry_msgs/Vector3", *reading), np.zeros(9)
        yield time, "/imu", make.stamped("sensor_msgs/Imu", time, "imu", *unknown, *values)
