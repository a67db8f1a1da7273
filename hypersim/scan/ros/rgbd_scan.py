"""Reads a bag of colour and depth images."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.keyframes import ENOUGH_FRAMES, keyframes
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame
from hypersim.scan.registration import register_depth
from hypersim.scan.ros.bag import MessageCursor
from hypersim.scan.ros.images import color_of, depth_of, depth_unit_of, is_aligned_depth
from hypersim.scan.ros.rig import Rig
from hypersim.scan.trajectory import Trajectory, nearest_times
from hypersim.scan.visual_odometry import track_frames

MAX_SKEW = 0.02
"""The most seconds between a colour image and its depth."""
TRACKING_RATE = 8
"""The most frames a second of a long bag whose poses are estimated."""
MIN_TRACKED_SHARE = 0.5


def read_rgbd_scan(rig: Rig, depth_topic: str) -> RawScan:
    """Pairs each colour image with the nearest depth image, and takes its pose from the bag or estimates it."""
    bag = rig.bag
    convention = Convention(depth_unit=depth_unit_of(bag.first(depth_topic))).overridden(rig.settings)
    dropped = DroppedFrames()
    timed_frames = _unposed_frames(rig, depth_topic, convention.depth_unit, dropped)
    if not timed_frames:
        return RawScan(bag.path, [], convention, dropped)
    if recorded := rig.recorded_path(rig.camera_frame):
        pose_source, world_from_camera = recorded
        frames = _with_recorded_poses(timed_frames, world_from_camera, pose_source, dropped)
    else:
        pose_source = "visual odometry"
        convention = replace(convention, axes="opencv", poses="camera_to_world")
        frames, world_from_camera = _with_estimated_poses(rig, timed_frames, convention, dropped)
    imu = rig.imu(rig.camera_frame)
    up = imu.up(world_from_camera) if imu else None
    notes: dict[str, float | int | str] = {"poses": pose_source, "depth_source": depth_topic}
    return RawScan(bag.path, keyframes(frames), convention, dropped, up, notes=notes)


def _unposed_frames(rig: Rig, depth_topic: str, depth_unit: float, dropped: DroppedFrames) -> dict[RawFrame, float]:
    """The frames that have both colour and depth, in order, each with its time."""
    color_recorded, times = rig.image_times(rig.image_topic)
    depth_recorded, depth_times = rig.image_times(depth_topic)
    nearest = nearest_times(depth_times, times)
    colors, depths = MessageCursor(rig.bag, rig.image_topic), MessageCursor(rig.bag, depth_topic)
    align = _depth_alignment(rig, depth_topic, depth_unit)

    def load_color(index: int, name: str) -> np.ndarray:
        return color_of(colors.at(color_recorded[index]), name)

    def load_depth(index: int, name: str) -> np.ndarray:
        return align(depth_of(depths.at(depth_recorded[nearest[index]]), f"the depth of {name}"))

    frames = {}
    for index, time in enumerate(times.tolist()):
        name = f"{rig.image_topic} at {time:.3f} s"
        if abs(depth_times[nearest[index]] - time) > MAX_SKEW:
            dropped.add(UnusableFrame("no_depth", f"{name}: {depth_topic} has no image within {MAX_SKEW} s of it"))
            continue
        loaders = partial(load_color, index, name), partial(load_depth, index, name)
        frames[RawFrame(name, rig.camera, np.eye(4), *loaders, time=time)] = time
    return frames


def _depth_alignment(rig: Rig, depth_topic: str, depth_unit: float) -> Callable[[np.ndarray], np.ndarray]:
    """The function that takes one of the topic's images to the colour camera's view."""
    depth_frame = rig.frame(depth_topic)
    depth_camera = rig.own_camera(depth_topic)
    has_own_lens = depth_camera is not None and not rig.settings.intrinsics
    if is_aligned_depth(depth_topic) or (depth_frame == rig.camera_frame and not has_own_lens):
        return lambda depth: depth
    remedy = "Record the depth that the camera's driver aligns to the colour"
    if depth_camera is None:
        raise InputError(
            f"{rig.bag.path}: {depth_topic} is measured in {depth_frame!r} and the colour in {rig.camera_frame!r}, "
            f"and the depth has no CameraInfo beside it. {remedy}"
        )
    if depth_frame == rig.camera_frame and depth_camera == rig.camera:
        return lambda depth: depth
    color_from_depth = rig.transform(rig.camera_frame, depth_frame, remedy).poses[0].copy()
    color_from_depth[:3, 3] /= depth_unit
    return partial(register_depth, source=depth_camera, target=rig.camera, target_from_source=color_from_depth)


def _with_recorded_poses(
    timed_frames: dict[RawFrame, float], world_from_camera: Trajectory, pose_source: str, dropped: DroppedFrames
) -> list[RawFrame]:
    times = np.array(list(timed_frames.values()))
    span = f"{pose_source} runs from {world_from_camera.times[0]:.3f} to {world_from_camera.times[-1]:.3f} s"
    frames = []
    poses = zip(world_from_camera.covers(times), world_from_camera.at(times), strict=True)
    for frame, (has_pose, pose) in zip(timed_frames, poses, strict=True):
        if has_pose:
            frames.append(replace(frame, pose=pose))
        else:
            dropped.add(UnusableFrame("bad_pose", f"{frame.name}: it has no pose; {span}; see `bag.time_offset`"))
    return frames


def _with_estimated_poses(
    rig: Rig, timed_frames: dict[RawFrame, float], convention: Convention, dropped: DroppedFrames
) -> tuple[list[RawFrame], Trajectory]:
    frames = list(timed_frames)
    times = np.array(list(timed_frames.values()))
    rate = len(frames) / max(np.ptp(times), 1e-9)
    frames = frames[:: max(min(int(rate / TRACKING_RATE), len(frames) // ENOUGH_FRAMES), 1)]
    poses = track_frames(frames, convention, dropped)
    if len(poses) < MIN_TRACKED_SHARE * len(frames):
        raise InputError(
            f"{rig.bag.path} holds no poses, and only {len(poses)} of {len(frames)} frames could be tracked "
            f"({dropped}). Record it more slowly and with more texture in view, or with a SLAM system's poses in tf"
        )
    world_from_camera = Trajectory(np.array([timed_frames[frame] for frame in poses]), np.array(list(poses.values())))
    return [replace(frame, pose=pose) for frame, pose in poses.items()], world_from_camera
