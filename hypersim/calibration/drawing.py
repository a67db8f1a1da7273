"""Which of the robot's faces each pixel shows. The fit needs faces, and not the colours that the renderer gives."""

import numpy as np

from hypersim.calibration.shape import RobotShape
from hypersim.geometry.camera import Camera
from hypersim.simd.cache import njit

NEAR = 0.03
NO_FACE = -1


def draw_faces(
    shape: RobotShape, faces: np.ndarray, camera_from_links: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) images of the nearest of `faces`, or `NO_FACE`, and of its depth, for (links, 4, 4) poses."""
    nearest = np.full((camera.height, camera.width), NO_FACE, np.int32)
    depth = np.full(nearest.shape, np.inf, np.float32)
    lens = (float(camera.fx), float(camera.fy), camera.cx - 0.5, camera.cy - 0.5)
    _rasterise(shape.triangles, shape.links, faces, np.ascontiguousarray(camera_from_links), lens, nearest, depth)
    return nearest, depth


def silhouettes(shape: RobotShape, faces: np.ndarray, camera_from_links: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, H, W): whether the robot covers each pixel, for (N, links, 4, 4) poses."""
    return np.stack([draw_faces(shape, faces, poses, camera)[0] != NO_FACE for poses in camera_from_links])


Vector = tuple[float, float, float]


@njit(inline="always")
def _moved(pose: np.ndarray, point: np.ndarray) -> Vector:
    x, y, z = point[0], point[1], point[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@njit(inline="always")
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(inline="always")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(inline="always")
def _pixel_range(a: Vector, b: Vector, c: Vector, axis: int, focal: float, centre: float, size: int) -> tuple[int, int]:
    """The pixels along one axis that a face may cover. One that reaches behind the camera may cover any."""
    if min(a[2], b[2], c[2]) < NEAR / 10:
        return 0, size
    slopes = (a[axis] / a[2], b[axis] / b[2], c[axis] / c[2])
    first = int(np.ceil(min(slopes) * focal + centre))
    last = int(np.floor(max(slopes) * focal + centre))
    return max(first, 0), min(last + 1, size)


@njit(cache=True, error_model="numpy")
def _rasterise(
    triangles: np.ndarray,
    links: np.ndarray,
    faces: np.ndarray,
    poses: np.ndarray,
    lens: tuple[float, float, float, float],
    nearest: np.ndarray,
    depth: np.ndarray,
) -> None:
    """A ray meets a face if it lies inside the three planes through the camera and the face's edges."""
    fx, fy, cx, cy = lens
    height, width = nearest.shape
    for face in faces:
        pose = poses[links[face]]
        a, b, c = _moved(pose, triangles[face, 0]), _moved(pose, triangles[face, 1]), _moved(pose, triangles[face, 2])
        plane_a, plane_b, plane_c = _cross(c, b), _cross(a, c), _cross(b, a)
        volume = _dot(a, plane_a)
        faces_away = volume <= 0
        if faces_away or max(a[2], b[2], c[2]) < NEAR:
            continue
        left, right = _pixel_range(a, b, c, 0, fx, cx, width)
        top, bottom = _pixel_range(a, b, c, 1, fy, cy, height)
        for row in range(top, bottom):
            for column in range(left, right):
                ray = ((column - cx) / fx, (row - cy) / fy, 1.0)
                share_a, share_b, share_c = _dot(ray, plane_a), _dot(ray, plane_b), _dot(ray, plane_c)
                if min(share_a, share_b, share_c) < 0:
                    continue
                z = volume / (share_a + share_b + share_c)
                if NEAR < z < depth[row, column]:
                    depth[row, column] = z
                    nearest[row, column] = face
