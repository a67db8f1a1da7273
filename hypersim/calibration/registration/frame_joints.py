"""The robot's joint positions during a scan, from a sheet or from the `JointState` messages of a ROS bag."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from hypersim.calibration.joint_table import read_joint_table
from hypersim.calibration.shape import RobotShape
from hypersim.data.recordings.rosbag import is_bag
from hypersim.errors import InputError
from hypersim.scan.capture import Frame
from hypersim.scan.ros.bag import Bag
from hypersim.scan.ros.messages import stamp
from hypersim.scan.trajectory import nearest_times

STILL = 0.01
"""A joint of a robot that stands still may vary by this many radians or metres."""
MOST_GAP = 0.1
"""A frame needs a position of each of the arm's joints within this many seconds of it."""


def still_posture(path: Path, shape: RobotShape) -> np.ndarray:
    """(joints,): the one posture that a sheet or a bag holds."""
    if is_bag(path):
        series = _joint_series(path, shape)
        times = series[shape.arm_joints[0]][0]
        positions = _positions_at(times, series, shape)
    else:
        positions = read_joint_table(path, shape, with_images=False)[1]
    for name in shape.arm_joints:
        if np.ptp(positions[:, shape.joint_names.index(name)]) > STILL:
            raise InputError(
                f"{path} holds several positions of {name!r}. Give the one posture in which the robot was scanned or, "
                "if its own camera took the scan, name that with --camera."
            )
    return np.median(positions, axis=0)


def frame_postures(path: Path, shape: RobotShape, frames: Sequence[Frame]) -> dict[Frame, np.ndarray]:
    """The (joints,) positions at each of the frames that a sheet names, or whose time a bag covers."""
    if not frames:
        raise InputError("the scan is splats without frames, so it holds no path of a camera")
    return _from_bag(path, shape, frames) if is_bag(path) else _from_sheet(path, shape, frames)


def _from_sheet(path: Path, shape: RobotShape, frames: Sequence[Frame]) -> dict[Frame, np.ndarray]:
    """A row may name a frame with or without its folder and its suffix. Frames that the scan dropped are skipped."""
    rows: dict[str, np.ndarray] = {}
    for name, positions in zip(*read_joint_table(path, shape), strict=True):
        if name.replace("\\", "/") in rows:
            raise InputError(f"{path} has two rows for the image {name!r}")
        rows[name.replace("\\", "/")] = positions
    postures = {}
    for frame in frames:
        file = PurePosixPath(frame.name.replace("\\", "/"))
        spellings = (frame.name, str(file), file.name, file.stem, file.stem.lstrip("0") or "0")
        if spelling := next((each for each in spellings if each in rows), None):
            postures[frame] = rows[spelling]
    if not postures:
        raise InputError(
            f"{path} names images like {next(iter(rows))!r}, and the scan's frames are named like {frames[0].name!r}"
        )
    return postures


def _from_bag(path: Path, shape: RobotShape, frames: Sequence[Frame]) -> dict[Frame, np.ndarray]:
    if frames[0].time is None:
        raise InputError(f"the scan is no ROS bag, so its frames have no times to look up in {path}. Give a sheet")
    series = _joint_series(path, shape)
    times = np.array([frame.time for frame in frames], float)
    is_covered = np.ones(len(frames), bool)
    for name in shape.arm_joints:
        stamps = series[name][0]
        is_covered &= np.abs(stamps[nearest_times(stamps, times)] - times) <= MOST_GAP
    if not is_covered.any():
        raise InputError(
            f"the joints in {path} are stamped from {stamps[0]:.1f} to {stamps[-1]:.1f} s, and the scan's frames from "
            f"{times.min():.1f} to {times.max():.1f} s. See the scan's `bag.time_offset`"
        )
    positions = _positions_at(times, series, shape)
    return {frames[index]: positions[index] for index in np.flatnonzero(is_covered).tolist()}


def _joint_series(path: Path, shape: RobotShape) -> dict[str, np.ndarray]:
    """(2, T) for each of the robot's joints that the bag holds: stamps in rising order, and positions."""
    samples = defaultdict(list)
    with contextlib.closing(Bag(path)) as bag:
        topics = bag.topics("JointState")
        # Other topics of this type are often commands.
        for _, message in bag.messages(*[topic for topic in topics if topic.endswith("joint_states")] or topics):
            for name, position in zip(message.name, message.position, strict=False):
                if name in shape.joint_names and np.isfinite(position):
                    samples[name].append((stamp(message), position))
        for name in shape.arm_joints:
            if name not in samples:
                raise bag.lacks(f"`JointState` message with the joint {name!r}")
    return {name: np.array(sorted(rows)).T for name, rows in samples.items()}


def _positions_at(times: np.ndarray, series: dict[str, np.ndarray], shape: RobotShape) -> np.ndarray:
    measured = {name: np.interp(times, stamps, positions) for name, (stamps, positions) in series.items()}
    return shape.positions(measured, [np.ones(len(times))] * len(shape.arms))
