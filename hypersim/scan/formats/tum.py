"""The TUM RGB-D layout: `rgb.txt`, `depth.txt` and `groundtruth.txt`, each on its own timestamps."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.config import IntrinsicsSettings, ScanSettings
from hypersim.scan.files import existing, image_size, inside, read_color, read_depth, read_index
from hypersim.scan.lens import stated_camera
from hypersim.scan.raw import Convention, Dropped, RawFrame, RawScan, UnusableFrame
from hypersim.scan.trajectory import Trajectory

FREIBURG = {
    "1": IntrinsicsSettings(fx=517.3, fy=516.5, cx=318.6, cy=255.3),
    "2": IntrinsicsSettings(fx=520.9, fy=521.0, cx=325.1, cy=249.7),
    "3": IntrinsicsSettings(fx=535.4, fy=539.2, cx=320.1, cy=247.6),
}
"""The benchmark's three Kinects. Its downloads name the sensor, and hold no calibration."""
MAX_SKEW = 0.02
"""Seconds between a colour image and its depth."""
POSE_COLUMNS = ("timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw")


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the folder."""
    sensor = re.search(r"freiburg([123])", (source.name + _text(inside(source, "rgb.txt"))[:500]).lower())
    intrinsics = settings.intrinsics or (FREIBURG[sensor[1]] if sensor else None)
    if intrinsics is None:
        raise InputError(f"{source}: the TUM layout holds no calibration. Set `intrinsics: {{fx, fy, cx, cy}}`")
    (times, colors), (depth_times, depths) = _images(inside(source, "rgb.txt")), _images(inside(source, "depth.txt"))
    trajectory = _trajectory(inside(source, "groundtruth.txt"))
    nearest = np.searchsorted((depth_times[1:] + depth_times[:-1]) / 2, times)
    posed, poses, shots, dropped = trajectory.covers(times), trajectory.at(times), [], Dropped()
    for i, name in enumerate(colors):
        try:
            if not posed[i]:
                raise UnusableFrame("bad_pose", f"{name}: groundtruth.txt has no pose near {times[i]:.3f} s")
            if abs(depth_times[nearest[i]] - times[i]) > MAX_SKEW:
                raise UnusableFrame("no_depth", f"{name}: depth.txt has no image within {MAX_SKEW} s of it")
            color, depth = existing(source, name), existing(source, depths[nearest[i]])
            camera = stated_camera(intrinsics, image_size(color))
            load_color = partial(read_color, color, name, camera, settings.exif)
            shots.append(RawFrame(name, camera, poses[i], load_color, partial(read_depth, depth)))
        except UnusableFrame as fault:
            dropped.add(fault)
    up = np.array([0.0, 0.0, 1.0]) if sensor else None
    return RawScan(source, shots, Convention(depth_unit=1 / 5000).overridden(settings), dropped, up)


def _text(path: Path) -> str:
    try:
        return read_index(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error


def _rows(path: Path, columns: tuple[str, ...], numbers: int) -> tuple[np.ndarray, list[str]]:
    """Each line's leading numbers, and its last field. Comments, empty rows and a heading are skipped."""
    values: list[list[float]] = []
    last = []
    for number, line in enumerate(_text(path).splitlines(), 1):
        line = line.strip(' \t,;"')
        if not line or line.startswith("#") or (not values and not re.match(r"[-+.]?\d", line)):
            continue
        fields = re.split(r'[\s,;"]+', line, maxsplit=len(columns) - 1)
        try:
            if len(fields) < len(columns) or re.match(r"\d+,\d+[\s;]", line):
                raise ValueError
            values.append([float(field) for field in fields[:numbers]])
        except ValueError:
            expected = " ".join(columns)
            raise InputError(f"{path}, line {number}: expected `{expected}` with decimal points: {line[:99]}") from None
        last.append(fields[-1])
    if not values:
        raise InputError(f"{path} has no line of `{' '.join(columns)}`")
    if len({row[0] for row in values}) <= len(values) / 2:
        raise InputError(f"{path}: its timestamps repeat. Has a spreadsheet rounded them?")
    return np.array(values), last


def _images(path: Path) -> tuple[np.ndarray, list[str]]:
    values, names = _rows(path, ("timestamp", "filename"), 1)
    times, first = np.unique(values[:, 0], return_index=True)
    return times, [names[i] for i in first]


def _trajectory(path: Path) -> Trajectory:
    if re.search(r"q_?w.*q_?x", _text(path)[:500], re.IGNORECASE):
        raise InputError(f"{path}: its heading puts qw first. The columns must be `{' '.join(POSE_COLUMNS)}`")
    trajectory = Trajectory.from_rows(_rows(path, POSE_COLUMNS, len(POSE_COLUMNS))[0])
    if trajectory is None or len(trajectory.times) < 2:
        raise InputError(f"{path} needs two or more lines of `{' '.join(POSE_COLUMNS)}` with unit quaternions")
    return trajectory
