"""A ROS bag of RGB, LiDAR and IMU. The fused cloud gives the photographs their depth."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.inertial import Imu
from hypersim.scan.odometry import Sweep, disagreement, estimate_path, fuse
from hypersim.scan.raw import Convention, Dropped, RawFrame, RawScan, UnusableFrame
from hypersim.scan.ros.bag import Bag, Cursor
from hypersim.scan.ros.messages import color_of, stamp
from hypersim.scan.ros.rig import Rig
from hypersim.scan.trajectory import Trajectory
from hypersim.stage import track

QUICK_SWEEPS = 30
KEYFRAME_STEP, KEYFRAME_TURN = 0.08, 0.09
"""A photograph is kept once the camera has moved this many metres, or turned this many radians."""
MAX_DISAGREEMENT = 0.03
"""Metres; see `odometry.disagreement`."""
_LOST = {
    False: "Record it again, more slowly and with an IMU that tf places",
    True: "Check the IMU's frame in tf, or set `bag.imu: none`; or record it again more slowly",
}


def read(source: Path, settings: ScanSettings, quick: bool = False) -> RawScan:
    """`quick` stops after the first sweeps that have poses."""
    if settings.scale not in (None, 1):
        raise InputError(f"{source}: a bag is in metres. Leave `scale` out")
    bag = Bag(source)
    rig = Rig(bag, settings)
    camera, mount, (origin, known) = rig.camera, rig.lidar_from_camera, rig.recorded_path() or ("KISS-ICP", None)

    def sweeps(purpose: str) -> Iterable[Sweep]:
        posed = (s for s in rig.sweeps() if known is None or known.covers(np.array([s.middle]))[0])
        return track(itertools.islice(posed, QUICK_SWEEPS if quick else None), purpose, bag.count(rig.lidar))

    middles = [sweep.middle for sweep in sweeps("Reading sweeps")]
    if len(middles) < 2:
        posed = f", at times for which {origin} has poses (or set `bag.poses: estimate`)" if known else ""
        raise InputError(f"{source}: {rig.lidar} needs sweeps between `bag.min_range` and `bag.max_range`{posed}")
    imu = rig.imu()
    path = known or estimate_path(sweeps, settings.bag.voxel, _attitude(imu, np.array(middles)))
    residual = disagreement(sweeps("Checking the path"), path, len(middles) // 2)
    if settings.check and residual > MAX_DISAGREEMENT:
        remedy = "Set `bag.poses: estimate`" if known else _LOST[imu is not None]
        raise InputError(f"{source}: along {origin}'s poses its sweeps disagree by {residual * 100:.0f} cm. {remedy}")
    cloud, dropped = fuse(sweeps("Fusing the cloud"), path, settings.bag.voxel), Dropped()
    images = _image_times(bag, rig.image, settings.bag.time_offset, middles[-1] if quick else np.inf)
    shots = list(_keyframes(Cursor(bag, rig.image), rig.image, images, camera, path, mount, dropped))
    notes: dict[str, float | int | str] = {"poses": origin, "cloud_points": len(cloud)}
    if quick:
        notes["read"] = f"only the first {len(middles)} sweeps"
    if np.isfinite(residual):
        notes["sweep_residual_mm"] = 1000 * residual
    return RawScan(
        source, shots, Convention().overridden(settings), dropped, imu.up(path) if imu else None, cloud, notes=notes
    )


def _attitude(imu: Imu | None, times: np.ndarray) -> Trajectory | None:
    """The IMU's, if it has a gyroscope and ran all the while."""
    attitude = imu.attitude() if imu and imu.rates.any() else None
    return attitude if attitude and attitude.covers(times[2:-2]).all() else None


def _image_times(bag: Bag, topic: str, offset: float, end: float) -> Iterator[tuple[int, float]]:
    """When each image was recorded, and when on the LiDAR's clock it was taken. The first comes even if too late."""
    for index, (recorded, message) in enumerate(bag.messages(topic)):
        if index and stamp(message) + offset > end:
            return
        yield recorded, stamp(message) + offset


def _keyframes(
    cursor: Cursor,
    topic: str,
    images: Iterator[tuple[int, float]],
    camera: Camera,
    path: Trajectory,
    mount: Trajectory,
    dropped: Dropped,
) -> Iterator[RawFrame]:
    recorded, listed = zip(*images, strict=True)
    times, last = np.array(listed), None
    posed, poses = path.covers(times) & mount.covers(times), path.at(times) @ mount.at(times)
    for at, time, known, pose in zip(recorded, times, posed, poses, strict=True):
        name = f"{topic} at {time:.3f} s"
        if not known:
            span = f"the LiDAR's run from {path.times[0]:.3f} to {path.times[-1]:.3f} s; see `bag.time_offset`"
            dropped.add(UnusableFrame("bad_pose", f"{name}: it has no pose; {span}"))
        elif last is None or _apart(last, pose):
            last = pose
            yield RawFrame(name, camera, pose, partial(_color, cursor, at, name, camera))


def _apart(a: np.ndarray, b: np.ndarray) -> bool:
    cosine = ((a[:3, :3] * b[:3, :3]).sum() - 1) / 2
    return bool(cosine < np.cos(KEYFRAME_TURN) or np.linalg.norm(a[:3, 3] - b[:3, 3]) > KEYFRAME_STEP)


def _color(cursor: Cursor, recorded: int, name: str, camera: Camera) -> np.ndarray:
    return color_of(cursor.at(recorded), name, camera)
