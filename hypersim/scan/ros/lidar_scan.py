"""Reads a bag of a camera and a LiDAR. The fused cloud gives the photographs their depth."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import invert
from hypersim.scan.inertial import Imu
from hypersim.scan.keyframes import keyframes
from hypersim.scan.odometry import Sweep, disagreement, estimate_path, fuse
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame, rigid_pose
from hypersim.scan.ros.bag import MessageCursor
from hypersim.scan.ros.images import color_of
from hypersim.scan.ros.messages import points_of
from hypersim.scan.ros.rig import LIDAR_KINDS, Rig
from hypersim.scan.trajectory import Trajectory
from hypersim.stage import track

MAX_DISAGREEMENT = 0.03
"""The most metres by which later sweeps may miss the surfaces of earlier ones; see `odometry.disagreement`."""
MIN_SWEEP_POINTS = 100


def read_lidar_scan(rig: Rig) -> RawScan:
    """Takes the LiDAR's poses from the bag or estimates them, and fuses its sweeps."""
    bag, settings = rig.bag, rig.settings
    if not bag.topics(*LIDAR_KINDS):
        raise bag.lacks("depth: neither depth images nor a LiDAR's PointCloud2 or CustomMsg")
    topic = bag.choose(settings.bag.lidar, "bag.lidar", *LIDAR_KINDS)
    lidar_frame = rig.frame(topic)
    lidar_from_camera = _lidar_from_camera(rig, lidar_frame)
    # A missing calibration is reported before the minutes that fusing can take.
    _ = rig.camera
    pose_source, recorded = rig.recorded_path(lidar_frame) or ("KISS-ICP", None)

    def sweeps(purpose: str) -> Iterable[Sweep]:
        posed = (s for s in _sweeps(rig, topic) if recorded is None or recorded.covers(np.array([s.middle]))[0])
        return track(posed, purpose, bag.count(topic))

    times = np.array([sweep.middle for sweep in sweeps("Reading sweeps")])
    if len(times) < 2:
        when = f", at times for which {pose_source} has poses (or set `bag.poses: estimate`)" if recorded else ""
        raise InputError(f"{bag.path}: {topic} needs sweeps between `bag.min_range` and `bag.max_range`{when}")
    imu = rig.imu(lidar_frame)
    world_from_lidar = recorded or estimate_path(sweeps, settings.bag.voxel, _attitude(imu, times))
    residual = disagreement(sweeps("Checking the path"), world_from_lidar, len(times) // 2)
    if settings.check and residual > MAX_DISAGREEMENT:
        raise InputError(
            f"{bag.path}: along {pose_source}'s poses its sweeps disagree by {residual * 100:.0f} cm. "
            f"{_remedy(recorded, imu)}"
        )
    cloud = fuse(sweeps("Fusing the cloud"), world_from_lidar, settings.bag.voxel)
    dropped = DroppedFrames()
    frames = _photographs(rig, world_from_lidar, lidar_from_camera, dropped)
    notes: dict[str, float | int | str] = {"poses": pose_source, "cloud_points": len(cloud)}
    if np.isfinite(residual):
        notes["sweep_residual_mm"] = 1000 * residual
    up = imu.up(world_from_lidar) if imu else None
    return RawScan(bag.path, frames, Convention().overridden(settings), dropped, up, cloud, notes=notes)


def _lidar_from_camera(rig: Rig, lidar_frame: str) -> Trajectory:
    if stated := rig.settings.bag.camera_from_lidar:
        camera_from_lidar = rigid_pose(np.reshape(stated, (3, 4)), "bag.camera_from_lidar")
        return Trajectory(np.zeros(1), invert(camera_from_lidar)[None])
    return rig.transform(lidar_frame, rig.camera_frame, "Set `bag.camera_from_lidar`")


def _sweeps(rig: Rig, topic: str) -> Iterator[Sweep]:
    """The LiDAR's sweeps in rising time, less those that are nearly empty."""
    limits = rig.settings.bag
    last_time = -np.inf
    for _, message in rig.bag.messages(topic):
        points, times = points_of(message, f"{rig.bag.path}: {topic}")
        ranges = np.linalg.norm(points, axis=1)
        kept = (ranges > limits.min_range) & (ranges < limits.max_range)
        sweep = Sweep(points[kept], times[kept])
        if len(sweep.points) >= MIN_SWEEP_POINTS and sweep.middle > last_time:
            last_time = sweep.middle
            yield sweep


def _attitude(imu: Imu | None, times: np.ndarray) -> Trajectory | None:
    """The IMU's attitude, if it has a gyroscope and ran all the while."""
    attitude = imu.attitude() if imu and imu.rates.any() else None
    return attitude if attitude and attitude.covers(times[2:-2]).all() else None


def _remedy(recorded: Trajectory | None, imu: Imu | None) -> str:
    if recorded:
        return "Set `bag.poses: estimate`"
    if imu:
        return "Check the IMU's frame in tf, or set `bag.imu: none`; or record it again more slowly"
    return "Record it again, more slowly and with an IMU that tf places"


def _photographs(
    rig: Rig, world_from_lidar: Trajectory, lidar_from_camera: Trajectory, dropped: DroppedFrames
) -> list[RawFrame]:
    recorded, times = rig.image_times(rig.image_topic)
    cursor = MessageCursor(rig.bag, rig.image_topic)
    has_pose = world_from_lidar.covers(times) & lidar_from_camera.covers(times)
    poses = world_from_lidar.at(times) @ lidar_from_camera.at(times)

    def load_color(index: int, name: str) -> np.ndarray:
        return color_of(cursor.at(recorded[index]), name)

    def read_frame(index: int) -> RawFrame:
        name = f"{rig.image_topic} at {times[index]:.3f} s"
        if not has_pose[index]:
            span = f"the LiDAR's run from {world_from_lidar.times[0]:.3f} to {world_from_lidar.times[-1]:.3f} s"
            raise UnusableFrame("bad_pose", f"{name}: it has no pose; {span}; see `bag.time_offset`")
        return RawFrame(name, rig.camera, poses[index], partial(load_color, index, name), time=float(times[index]))

    return keyframes(dropped.usable(read_frame, range(len(times))), at_least=1)
