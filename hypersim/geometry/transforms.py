"""Rigid transforms as 4 × 4 matrices. `a_from_b` takes points in frame b to frame a."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

_IDENTITY = np.eye(4)


def rigid(rotation: ArrayLike | None = None, position: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """The transform with a 3 × 3 rotation and a position."""
    transform = _IDENTITY.copy()
    if rotation is not None:
        transform[:3, :3] = rotation
    transform[:3, 3] = position
    return transform


def from_yaw(yaw: float, position: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """A turn about z."""
    c, s = math.cos(yaw), math.sin(yaw)
    return rigid(((c, -s, 0), (s, c, 0), (0, 0, 1)), position)


def from_rpy(rpy: ArrayLike, position: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Roll, pitch and yaw about the fixed x, y and z axes, as in URDF."""
    return rigid(Rotation.from_euler("xyz", rpy).as_matrix(), position)


def to_rpy(transform: np.ndarray) -> tuple[float, float, float]:
    """Roll, pitch and yaw as a URDF has them. It is exact at a pitch of 90° too."""
    yaw = yaw_of(transform)
    c, s = math.cos(yaw), math.sin(yaw)
    pitch = math.atan2(-transform[2, 0], c * transform[0, 0] + s * transform[1, 0])
    roll = math.atan2(s * transform[0, 2] - c * transform[1, 2], c * transform[1, 1] - s * transform[0, 1])
    return roll, pitch, yaw


def from_xyzw(quaternion: ArrayLike, position: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """A scalar-last quaternion, as in ROS and pybullet."""
    return rigid(Rotation.from_quat(quaternion).as_matrix(), position)


def to_xyzw(transform: np.ndarray) -> np.ndarray:
    """The scalar-last quaternion of one transform's rotation. An episode needs a hundred, and SciPy's is slow."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = transform[:3, :3].tolist()
    # Each row is the quaternion times four of one of its components, so the longest loses the least precision.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    row = rows[max(range(4), key=lambda index: rows[index][index])]
    return np.array(row) / math.hypot(*row)


def yaw_of(transform: np.ndarray) -> float:
    """The heading of the x axis, in (-pi, pi]."""
    return math.atan2(transform[1, 0], transform[0, 0])


def invert(transform: np.ndarray) -> np.ndarray:
    """`b_from_a`, given `a_from_b`."""
    rotation = transform[:3, :3].T
    return rigid(rotation, -rotation @ transform[:3, 3])


def apply(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Transforms points of shape (..., 3)."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0, 0, 1)) -> np.ndarray:
    """`world_from_camera` of a camera at `eye` that faces `target`."""
    forward = np.subtract(target, eye, dtype=float)
    right = np.cross(forward, np.asarray(up, float))
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    return rigid(axes / np.linalg.norm(axes, axis=0), eye)


def to_vector(transform: np.ndarray) -> np.ndarray:
    """(..., 9): the position, then the x and y axes. Unlike angles or quaternions, it has no jumps."""
    return np.concatenate([transform[..., :3, 3], transform[..., :3, 0], transform[..., :3, 1]], axis=-1)


def from_vector(vector: np.ndarray) -> np.ndarray:
    """The inverse of `to_vector`; the axes are made orthonormal, x first."""
    x, y = vector[..., 3:6].astype(float), vector[..., 6:9].astype(float)
    x = x / np.linalg.norm(x, axis=-1, keepdims=True)
    y = y - x * (x * y).sum(-1, keepdims=True)
    y = y / np.linalg.norm(y, axis=-1, keepdims=True)
    transform = np.zeros((*vector.shape[:-1], 4, 4))
    # np.cross takes several times as long on so few vectors.
    z = x[..., [1, 2, 0]] * y[..., [2, 0, 1]] - x[..., [2, 0, 1]] * y[..., [1, 2, 0]]
    transform[..., :3, :] = np.stack([x, y, z, vector[..., :3]], axis=-1)
    transform[..., 3, 3] = 1
    return transform
