"""One video of Apple's ARKitScenes, from its `raw` or `3dod` download, as `DATA.md` in its repository describes it."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import image_size, inside, read_color, read_confident_depth
from hypersim.scan.keyframes import keyframes
from hypersim.scan.lens import opencv_camera, stated_camera
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame
from hypersim.scan.tables import TextTable
from hypersim.scan.trajectory import Trajectory, nearest_times

COLOR_FOLDERS = ("vga_wide", "lowres_wide", "wide")
"""The first of these that was downloaded is used. `wide` is the sharpest, but has few of the frames."""
MAX_SKEW = 0.01
"""The most seconds between a photograph and its depth or intrinsics. Depth comes 60 times a second."""
POSE_COLUMNS = ("timestamp", "rx", "ry", "rz", "tx", "ty", "tz")
_TIME_IN_NAME = re.compile(r"[^.].*_(\d+\.\d+)")


@dataclass(frozen=True, eq=False)
class _TimedFiles:
    """The files of one folder, which are named `<video>_<seconds>`, in order of time."""

    folder: Path
    times: np.ndarray
    paths: list[Path]

    @classmethod
    def of(cls, source: Path, name: str) -> "_TimedFiles":
        folder = inside(source, name)
        matches = ((_TIME_IN_NAME.fullmatch(path.stem), path) for path in folder.glob("*"))
        timed = sorted((float(match[1]), inside(folder, path.name)) for match, path in matches if match)
        if not timed:
            raise InputError(f"{folder} is missing or empty. Download the asset `{name}` and unpack it there")
        return cls(folder, np.array([time for time, _ in timed]), [path for _, path in timed])

    def at(self, time: float) -> Path:
        index = int(nearest_times(self.times, np.array([time]))[0])
        if abs(self.times[index] - time) > MAX_SKEW:
            raise UnusableFrame("missing_file", f"{self.folder} has no file within {MAX_SKEW} s of {time:.3f} s")
        return self.paths[index]


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the video's folder, or the `<video>_frames` folder in it. The world's z axis points up."""
    source = next((path.parent for path in sorted(source.glob("*_frames/lowres_wide.traj"))), source)
    trajectory = _read_trajectory(inside(source, "lowres_wide.traj"))
    color_folder = next((name for name in COLOR_FOLDERS if (source / name).is_dir()), "lowres_wide")
    colors = _TimedFiles.of(source, color_folder)
    depths = _TimedFiles.of(source, "lowres_depth")
    lenses = None if settings.intrinsics else _TimedFiles.of(source, f"{color_folder}_intrinsics")
    has_pose = trajectory.covers(colors.times)
    poses = trajectory.at(colors.times)

    def camera_of(index: int) -> Camera:
        if lenses:
            return _read_pincam(lenses.at(colors.times[index]))
        assert settings.intrinsics
        return stated_camera(settings.intrinsics, image_size(colors.paths[index]))

    def read_frame(index: int) -> RawFrame:
        color = colors.paths[index]
        name = f"{color_folder}/{color.name}"
        if not has_pose[index]:
            raise UnusableFrame("bad_pose", f"{name}: lowres_wide.traj has no pose near that time")
        depth = depths.at(colors.times[index])
        camera = camera_of(index)
        load_depth = partial(read_confident_depth, depth, inside(source, f"confidence/{depth.name}"))
        return RawFrame(name, camera, poses[index], partial(read_color, color, name, camera, settings.exif), load_depth)

    dropped = DroppedFrames()
    frames = keyframes(dropped.usable(read_frame, _best_posed(colors.times, trajectory)))
    return RawScan(source, frames, Convention().overridden(settings), dropped, up=np.array([0.0, 0.0, 1.0]))


def _best_posed(times: np.ndarray, trajectory: Trajectory) -> list[int]:
    """Poses come ten times a second. If most have a photograph, those that would need interpolating are left out."""
    nearest = nearest_times(times, trajectory.times)
    simultaneous = np.unique(nearest[np.abs(times[nearest] - trajectory.times) < MAX_SKEW / 2])
    return simultaneous.tolist() if len(simultaneous) > len(trajectory.times) / 2 else list(range(len(times)))


def _read_trajectory(path: Path) -> Trajectory:
    """Each line is a time, then an axis-angle rotation and a translation from the world to OpenCV camera axes."""
    rows = TextTable.read(path).timed_numbers(POSE_COLUMNS)
    rows = rows[np.isfinite(rows).all(axis=1)]
    world_from_camera = Rotation.from_rotvec(rows[:, 1:4]).inv()
    positions = -world_from_camera.apply(rows[:, 4:])
    trajectory = Trajectory.from_rows(np.column_stack([rows[:, 0], positions, world_from_camera.as_quat()]))
    if trajectory is None or len(trajectory.times) < 2:
        raise InputError(f"{path} needs two or more lines of `{' '.join(POSE_COLUMNS)}`")
    return trajectory


def _read_pincam(path: Path) -> Camera:
    rows = TextTable.read(path).numbers(("width", "height", "fx", "fy", "cx", "cy"))
    if not (np.isfinite(rows).all() and rows.min() >= 1):
        raise UnusableFrame("unreadable", f"{path}: its intrinsics are not positive")
    width, height, fx, fy, cx, cy = rows[0].tolist()
    return opencv_camera((int(width), int(height)), fx, fy, cx, cy)
