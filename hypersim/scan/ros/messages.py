"""ROS messages as times, poses, cameras and points."""

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.lens import opencv_camera, with_distortion
from hypersim.scan.ros.bag import Message

TIME_FIELDS = ("t", "time", "timestamp", "offset_time", "time_stamp")
_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def stamp(message: Message) -> float:
    """The header's time in seconds."""
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def frame_of(message: Message) -> str:
    """The header's frame, without the leading slash that tf ignores."""
    return message.header.frame_id.lstrip("/")


def pose_row(time: float, position: Message, rotation: Message) -> tuple[float, ...]:
    """A pose as the row that `Trajectory.from_rows` takes."""
    return time, position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w


def imu_row(message: Message) -> tuple[float, ...]:
    """The time, the rate of turn and the specific force."""
    rate, force = message.angular_velocity, message.linear_acceleration
    return stamp(message), rate.x, rate.y, rate.z, force.x, force.y, force.z


def camera_of(info: Message, name: str, rectified: bool) -> Camera:
    """A `CameraInfo`'s camera. ROS 1 spells its matrices in capitals."""
    k, p, d = (getattr(info, key if hasattr(info, key) else key.upper()) for key in "kpd")
    fx, cx, fy, cy = map(float, p[[0, 2, 5, 6]] if rectified and p[0] > 0 else k[[0, 2, 4, 5]])
    fisheye = info.distortion_model in ("equidistant", "fisheye")
    is_finite = np.isfinite([fx, fy, cx, cy, *d]).all()
    if not is_finite or min(fx, fy, cx, cy, info.width, info.height) <= 0:
        raise InputError(f"{name} holds no calibration. Set `intrinsics`")
    is_known_model = fisheye or info.distortion_model in ("plumb_bob", "rational_polynomial")
    if d[8:].any() or (d.any() and not is_known_model):
        raise InputError(f"{name}: the distortion model {info.distortion_model!r} is not supported. Set `intrinsics`")
    camera = opencv_camera((info.width, info.height), fx, fy, cx, cy)
    return camera if rectified else with_distortion(camera, d[:8].tolist(), fisheye)


def points_of(cloud: Message, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 3) points of a `PointCloud2` or of Livox's `CustomMsg`, and the second at which each was measured.

    That is the header's time, if the points have none of their own.
    """
    if hasattr(cloud, "timebase"):
        return _livox_points(cloud)
    if not hasattr(cloud, "fields"):
        raise InputError(f"{name} is neither a PointCloud2 nor Livox's CustomMsg")
    fields = {field.name.lower(): field for field in cloud.fields}

    def column(key: str) -> np.ndarray:
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _FIELD_TYPES[fields[key].datatype])
        strides = cloud.row_step or cloud.width * cloud.point_step, cloud.point_step
        return np.ndarray((cloud.height, cloud.width), dtype, cloud.data, fields[key].offset, strides).ravel()

    if not cloud.width * cloud.height:
        return np.empty((0, 3)), np.empty(0)
    try:
        if cloud.width * cloud.height * 12 > len(cloud.data):
            raise ValueError
        points = np.stack([column(axis) for axis in "xyz"], axis=1, dtype=float)
        times = next((column(key).astype(float) for key in TIME_FIELDS if key in fields), np.zeros(len(points)))
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{name}: its data does not hold the x, y and z of the points that it states") from error
    finite = np.isfinite(points).all(axis=1) & np.isfinite(times)
    return points[finite], _seconds(times[finite], stamp(cloud))


def _livox_points(cloud: Message) -> tuple[np.ndarray, np.ndarray]:
    """Each point's time is in nanoseconds after the first point's, which the header holds."""
    rows = np.array([(point.x, point.y, point.z, point.offset_time) for point in cloud.points]).reshape(-1, 4)
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[:, :3], stamp(cloud) + rows[:, 3] / 1e9


def _seconds(times: np.ndarray, header: float) -> np.ndarray:
    """Drivers count in seconds or a thousandth, millionth or billionth of one, from the header or from 1970."""
    if not len(times) or not np.ptp(times):
        return np.full(len(times), header)
    times = times / 1000 ** max(np.ceil(np.log10(np.ptp(times)) / 3), 0)
    if np.abs(times).max() < 1:
        return header + times
    return times if abs(times.min() - header) < 1 else header + (times - times.min())
