"""Users' calibration files, and the ideal camera that is cut from a sensor's image."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import from_rpy, from_xyzw
from hypersim.robot.config import CameraSettings

MAX_BYTES = 5_000_000
MAX_MOUNT_DISTANCE = 0.5
"""The most metres between a camera and a link that carries it, such as a wrist or a head."""
MAX_TRIPOD_DISTANCE = 3.0
"""The most metres between the robot's base and a camera that stands by itself."""
FISHEYE = {"plumb_bob": False, "rational_polynomial": False, "equidistant": True, "fisheye": True}


def sensor_of(settings: CameraSettings) -> Camera:
    """The whole sensor, with its lens distortion."""
    if settings.intrinsics:
        return read_intrinsics(settings.intrinsics)
    return Camera.from_fov(*settings.resolution, *map(math.radians, settings.fov_degrees))


def mount_of(settings: CameraSettings, on_base: bool) -> np.ndarray:
    """`link_from_camera`. Only a camera whose link is the robot's base, as `on_base` says, may be far from its link."""
    max_distance = MAX_TRIPOD_DISTANCE if on_base else MAX_MOUNT_DISTANCE
    if settings.hand_eye:
        return read_hand_eye(settings.hand_eye, max_distance)
    if math.hypot(*settings.position) > max_distance:
        raise InputError(f"a camera's position on {settings.link!r} {_too_far(settings.position, max_distance)}")
    return from_rpy(settings.rpy, settings.position)


def cropped(sensor: Camera, crop: tuple[float, float, float, float], size: tuple[int, int]) -> Camera:
    """The ideal camera with square pixels and this size that sees the most of `crop`, centred on it."""
    pixels = np.reshape(crop, (2, 2)) * (sensor.width, sensor.height)
    corners = (pixels - (sensor.cx, sensor.cy)) / (sensor.fx, sensor.fy)
    focal = max(size / (corners[1] - corners[0]))
    cx, cy = np.divide(size, 2) - focal * corners.mean(axis=0)
    focal, cx, cy = np.round([focal, cx, cy], 6).tolist()
    return Camera(*size, focal, focal, cx, cy)


def read_intrinsics(path: Path) -> Camera:
    """Reads ROS's `camera_calibration` file, an echoed `CameraInfo`, or OpenCV's YAML or JSON."""
    with _fields(path) as fields:
        matrix = _array(_first(fields, "camera_matrix", "cameramatrix", "k")).reshape(3, 3)
        lens = _array(_first(fields, "distortion_coefficients", "distcoeffs", "dist_coeffs", "d")).ravel()
        width = round(float(_array(_first(fields, "image_width", "width"))))
        height = round(float(_array(_first(fields, "image_height", "height"))))
        model = str(fields.get("distortion_model") or "plumb_bob").lower()
        if model not in FISHEYE:
            raise ValueError(f"its distortion model is {model!r}, not one of {', '.join(FISHEYE)}")
        fisheye = FISHEYE[model] or str(fields.get("fisheye_model")).lower() in ("1", "true")
        if len(lens) not in ((4,) if fisheye else (0, 4, 5, 8)):
            raise ValueError(f"{len(lens)} distortion coefficients do not fit its lens model")
        (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
        if min(fx, fy) <= 0 or not (0 < cx < width and 0 < cy < height):
            raise ValueError(f"its camera matrix does not fit an image of {width} × {height}")
        return Camera(width, height, fx, fy, cx + 0.5, cy + 0.5, tuple(lens.tolist()) if lens.any() else (), fisheye)


def read_hand_eye(path: Path, max_distance: float = MAX_TRIPOD_DISTANCE) -> np.ndarray:
    """Reads `link_from_camera`: a 4 × 4 `matrix`, ROS's `translation` and `rotation`, or easy_handeye's file.

    A camera more than `max_distance` metres from its link is refused, since its lengths are in another unit.
    """
    with _fields(path) as fields:
        pose = fields.get("transform") or fields.get("transformation") or fields
        if "matrix" in pose:
            matrix = _array(pose["matrix"]).reshape(4, 4)
            if not np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-3) or np.linalg.det(matrix) < 0:
                raise ValueError("its matrix is not a rigid transform")
            if not np.allclose(matrix[3], (0, 0, 0, 1)):
                raise ValueError("its matrix does not end in the row 0, 0, 0, 1. Is it transposed?")
        elif "qw" in pose:
            matrix = _rigid([pose[f"q{axis}"] for axis in "xyzw"], [pose[axis] for axis in "xyz"])
        else:
            rotation, position = _first(pose, "rotation"), _first(pose, "translation")
            matrix = _rigid([rotation[axis] for axis in "xyzw"], [position[axis] for axis in "xyz"])
        if np.linalg.norm(matrix[:3, 3]) > max_distance:
            raise ValueError(f"it {_too_far(matrix[:3, 3], max_distance)}")
        return matrix


def _rigid(xyzw: list[str], position: list[str]) -> np.ndarray:
    if not math.isclose(np.linalg.norm(_array(xyzw)), 1, abs_tol=0.02):
        raise ValueError("its quaternion does not have length 1")
    return from_xyzw(_array(xyzw), _array(position))


def _too_far(position: ArrayLike, max_distance: float) -> str:
    return (
        f"puts the camera {np.linalg.norm(position):.2f} m from its link, where at most {max_distance:g} m is "
        "believed. Lengths must be in metres, not centimetres or millimetres."
    )


@contextmanager
def _fields(path: Path) -> Iterator[dict[str, Any]]:
    """The file's top-level keys in lower case. Values stay text, so OpenCV's tags and numbers need no special case."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        text = path.read_text("utf-8-sig").replace("%YAML:1.0", "%YAML 1.1")
        fields = next(YAML(typ="base", pure=True).load_all(text), None)
        if not isinstance(fields, dict):
            raise ValueError("it is not a map of names to values")
        yield {key.lower(): value for key, value in fields.items()}
    except KeyError as error:
        raise InputError(f"{path}: it lacks {error}") from error
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: it is not YAML or JSON: {error.problem}") from error
    except (OSError, ValueError, TypeError, RecursionError, YAMLError) as error:
        raise InputError(f"{path}: {error}") from error


def _first(fields: Mapping[str, Any], *names: str) -> Any:
    return fields[next((name for name in names if name in fields), names[0])]


def _array(value: Any) -> np.ndarray:
    array = np.array(value["data"] if isinstance(value, dict) else value, float)
    if not np.isfinite(array).all():
        raise ValueError("it holds a number that is not finite")
    return array
