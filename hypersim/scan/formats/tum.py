"""The TUM RGB-D layout: `rgb.txt`, `depth.txt` and `groundtruth.txt`, each on its own timestamps."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.config import IntrinsicsSettings, ScanSettings
from hypersim.scan.files import existing, image_size, inside, read_color, read_depth, read_index
from hypersim.scan.lens import stated_camera
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame
from hypersim.scan.tables import TextTable
from hypersim.scan.trajectory import Trajectory, nearest_times

FREIBURG = {
    "1": IntrinsicsSettings(fx=517.3, fy=516.5, cx=318.6, cy=255.3),
    "2": IntrinsicsSettings(fx=520.9, fy=521.0, cx=325.1, cy=249.7),
    "3": IntrinsicsSettings(fx=535.4, fy=539.2, cx=320.1, cy=247.6),
}
"""The benchmark's three Kinects. Its downloads name the sensor, and hold no calibration."""
MAX_SKEW = 0.02
"""The most seconds between a colour image and its depth."""
POSE_COLUMNS = ("timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw")
_HEADING_BYTES = 500


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the folder."""
    heading = read_index(inside(source, "rgb.txt"))[:_HEADING_BYTES].decode(errors="replace")
    sensor = re.search(r"freiburg([123])", (source.name + heading).lower())
    intrinsics = settings.intrinsics or (FREIBURG[sensor[1]] if sensor else None)
    if intrinsics is None:
        raise InputError(f"{source}: the TUM layout holds no calibration. Set `intrinsics: {{fx, fy, cx, cy}}`")
    times, color_names = _read_image_list(inside(source, "rgb.txt"))
    depth_times, depth_names = _read_image_list(inside(source, "depth.txt"))
    trajectory = _read_trajectory(inside(source, "groundtruth.txt"))
    nearest_depth = nearest_times(depth_times, times)
    has_pose = trajectory.covers(times)
    poses = trajectory.at(times)

    def read_frame(index: int) -> RawFrame:
        name = color_names[index]
        if not has_pose[index]:
            raise UnusableFrame("bad_pose", f"{name}: groundtruth.txt has no pose near {times[index]:.3f} s")
        if abs(depth_times[nearest_depth[index]] - times[index]) > MAX_SKEW:
            raise UnusableFrame("no_depth", f"{name}: depth.txt has no image within {MAX_SKEW} s of it")
        color = existing(source, name)
        depth = existing(source, depth_names[nearest_depth[index]])
        camera = stated_camera(intrinsics, image_size(color))
        load_color = partial(read_color, color, name, camera, settings.exif)
        return RawFrame(name, camera, poses[index], load_color, partial(read_depth, depth))

    dropped = DroppedFrames()
    frames = dropped.usable(read_frame, range(len(times)))
    up = np.array([0.0, 0.0, 1.0]) if sensor else None
    return RawScan(source, frames, Convention(depth_unit=1 / 5000).overridden(settings), dropped, up)


def _read_image_list(path: Path) -> tuple[np.ndarray, list[str]]:
    """The images' times in order, and their names."""
    table = TextTable.read(path)
    times, first = np.unique(table.timed_numbers(("timestamp",))[:, 0], return_index=True)
    names = [" ".join(fields[1:]).strip() for fields in table.rows.values()]
    if not all(names):
        raise InputError(f"{path}, line {list(table.rows)[names.index('')]}: no file's name follows its timestamp")
    return times, [names[index] for index in first]


def _read_trajectory(path: Path) -> Trajectory:
    table = TextTable.read(path)
    if any(re.search(r"q_?w.*q_?x", " ".join(heading)) for heading in table.headings):
        raise InputError(f"{path}: its heading puts qw first. The columns must be `{' '.join(POSE_COLUMNS)}`")
    rows = table.timed_numbers(POSE_COLUMNS)
    if any(len(fields) > len(POSE_COLUMNS) for fields in table.rows.values()):
        raise InputError(f"{path} has more columns than `{' '.join(POSE_COLUMNS)}`")
    trajectory = Trajectory.from_rows(rows)
    if trajectory is None or len(trajectory.times) < 2:
        raise InputError(f"{path} needs two or more lines of `{' '.join(POSE_COLUMNS)}` with unit quaternions")
    return trajectory
