"""ROS messages as arrays and cameras."""

import io

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import IntrinsicsSettings
from hypersim.scan.files import read_color
from hypersim.scan.lens import stated_camera, with_distortion
from hypersim.scan.raw import UnusableFrame
from hypersim.scan.ros.bag import Message

ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGRBG2RGB),
}
"""Bytes a pixel, and OpenCV's conversion to RGB."""
TIME_FIELDS = ("t", "time", "timestamp", "offset_time", "time_stamp")
_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def stamp(message: Message) -> float:
    """The header's time in seconds."""
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def frame_of(message: Message) -> str:
    """tf ignores a leading slash."""
    return message.header.frame_id.lstrip("/")


def pose_row(time: float, position: Message, rotation: Message) -> tuple[float, ...]:
    """As `Trajectory.from_rows` takes it."""
    return time, position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w


def imu_row(message: Message) -> tuple[float, ...]:
    """The time, the rate of turn and the specific force."""
    rate, force = message.angular_velocity, message.linear_acceleration
    return stamp(message), rate.x, rate.y, rate.z, force.x, force.y, force.z


def color_of(message: Message, name: str, camera: Camera) -> np.ndarray:
    """(H, W, 3) uint8 RGB from an `Image` or a `CompressedImage`."""
    if not hasattr(message, "encoding"):
        return read_color(io.BytesIO(message.data.tobytes()), name, camera, "ignore")
    if message.encoding.lower() not in ENCODINGS:
        raise InputError(f"{name}: the encoding {message.encoding!r} is not one of {', '.join(ENCODINGS)}")
    size, conversion = ENCODINGS[message.encoding.lower()]
    if not 0 < message.width * size <= message.step or not 0 < message.height * message.step == len(message.data):
        raise UnusableFrame("unreadable", f"{name}: its data is not of the size that it states")
    rows = message.data.reshape(message.height, message.step)[:, : message.width * size]
    image = np.ascontiguousarray(rows).reshape(message.height, message.width, size)
    return image if conversion is None else cv2.cvtColor(image, conversion)


def camera_of(info: Message, name: str, rectified: bool) -> Camera:
    """A `CameraInfo`'s camera. ROS 1 spells its matrices in capitals."""
    k, p, d = (getattr(info, key if hasattr(info, key) else key.upper()) for key in "kpd")
    fx, cx, fy, cy = map(float, p[[0, 2, 5, 6]] if rectified and p[0] > 0 else k[[0, 2, 4, 5]])
    fisheye = info.distortion_model in ("equidistant", "fisheye")
    if not (np.isfinite(np.r_[fx, fy, cx, cy, d]).all() and min(fx, fy, cx, cy, info.width, info.height) > 0):
        raise InputError(f"{name} holds no calibration. Set `intrinsics`")
    if d[8:].any() or (d.any() and not fisheye and info.distortion_model not in ("plumb_bob", "rational_polynomial")):
        raise InputError(f"{name}: the distortion model {info.distortion_model!r} is not supported. Set `intrinsics`")
    camera = stated_camera(IntrinsicsSettings(fx=fx, fy=fy, cx=cx, cy=cy), (info.width, info.height))
    return camera if rectified else with_distortion(camera, d[:8].tolist(), fisheye)


def points_of(cloud: Message, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A `PointCloud2`'s (N, 3) points, and the second at which each was measured (the header's, if it is not said)."""
    fields = {field.name.lower(): field for field in cloud.fields}

    def column(key: str) -> np.ndarray:
        dtype = np.dtype("<>"[cloud.is_bigendian] + _FIELD_TYPES[fields[key].datatype])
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


def _seconds(times: np.ndarray, header: float) -> np.ndarray:
    """Drivers count in seconds or a thousandth, millionth or billionth of one, from the header or from 1970."""
    if not len(times) or not np.ptp(times):
        return np.full(len(times), header)
    times = times / 1000 ** max(np.ceil(np.log10(np.ptp(times)) / 3), 0)
    if np.abs(times).max() < 1:
        return header + times
    return times if abs(times.min() - header) < 1 else header + (times - times.min())
