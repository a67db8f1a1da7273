"""Reads a recording for calibration: some frames of a few episodes, and the joints and commands of many."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots, evenly, shrunk_camera
from hypersim.data.recordings.config import DemoSettings, RecordedCamera
from hypersim.data.recordings.find import find_recordings
from hypersim.data.recordings.mapped_episode import MappedEpisode, map_episode
from hypersim.data.recordings.motion import Motion, require_plausible, without_idle_ends
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.recordings.resampled_video import recorded_camera
from hypersim.errors import InputError, unknown_name
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.robot.link_frames import BASE
from hypersim.robot.model import RobotModel
from hypersim.robot.parts import MountedCamera
from hypersim.scan.files import same_shape
from hypersim.scan.ros.rgbd_scan import MAX_SKEW

FILMED_EPISODES, FRAMES = 4, 32
"""The camera is fitted to this many frames of each of this many episodes."""
TIMED_EPISODES = 20
SIDE = 384
_NARROW_VIEW = Camera.from_fov(16, 16, 0.01)
"""A view that every recorded lens covers."""


@dataclass(frozen=True, eq=False)
class CalibrationRecording:
    """What calibration uses of a recording."""

    scenes: list[Shots]
    commanded: list[Motion]
    """The episodes that have recorded joint commands."""


def read_recording(
    path: Path, camera: str, robot: RobotModel, shape: RobotShape, settings: DemoSettings
) -> CalibrationRecording:
    """Reads a LeRobot dataset, a ROS bag or a folder of them, with the study's mapping but not its exclusions."""
    (recording,) = find_recordings([path], settings.model_copy(update={"exclude": ()}))
    episodes = [recording.episodes[index] for index in evenly(len(recording.episodes), TIMED_EPISODES)]
    filmed = evenly(len(episodes), FILMED_EPISODES)
    if camera not in robot.cameras:
        robot = _with_new_camera(robot, camera, episodes[0], settings)
    scenes, commanded = [], []
    for index, episode in enumerate(episodes):
        try:
            mapped = map_episode(episode, robot, settings, [camera] if index in filmed else [])
            require_plausible(mapped.motion, robot)
            if index in filmed:
                scenes.append(_shots(episode, mapped, camera, robot, shape, settings))
        except ValueError as error:
            raise InputError(f"{episode.name}: {error}") from error
        if mapped.signals.joint_commands:
            commanded.append(mapped.motion)
    if len({shots.camera for shots in scenes}) > 1:
        raise InputError(f"the episodes in {path} were recorded through different lenses; calibrate from one set")
    return CalibrationRecording(scenes, commanded)


def _with_new_camera(robot: RobotModel, name: str, episode: RawEpisode, settings: DemoSettings) -> RobotModel:
    """The robot with a camera that the study lacks. Its lens must come from the recording or from the mapping."""
    is_declared = episode.description is not None and name in episode.description.declaration.cameras
    if not is_declared and recorded_camera(name, settings).intrinsics is None:
        raise InputError(
            f"the study has no camera {name!r}, so its lens is unknown. Add it under `robot.cameras` with its `link` "
            f"and `intrinsics`, or choose among {', '.join(robot.cameras)}."
        )
    return replace(robot, cameras={name: MountedCamera(BASE, np.eye(4), _NARROW_VIEW, _NARROW_VIEW)})


def _shots(
    episode: RawEpisode,
    mapped: MappedEpisode,
    name: str,
    robot: RobotModel,
    shape: RobotShape,
    settings: DemoSettings,
) -> Shots:
    """Frames from while the robot moves. Each keeps its own time, so that the latency holds no wait for a frame."""
    moving = without_idle_ends(mapped.motion, robot.groups).times
    video = mapped.videos[name]
    recorded = recorded_camera(name, settings)
    stamps = np.array([image.time for image in episode.images(recorded.source)])
    stamps = stamps[(stamps >= moving[0]) & (stamps <= moving[-1])]
    times = stamps[evenly(len(stamps), FRAMES)]
    camera = shrunk_camera(video.lens, SIDE)
    images = np.stack(list(video.at(times, camera)))
    signals = mapped.signals
    clock = signals.joints[0].times
    joints = [np.interp(clock, channel.times, channel.values) for channel in signals.joints]
    openings = [np.interp(clock, channel.times, channel.values) for channel in signals.grippers]
    positions = shape.positions(dict(zip(robot.groups.joint_names, joints, strict=True)), openings)
    return Shots(
        camera, images, _depths(episode, recorded, times, video.lens, camera), times, clock, positions, video.lens
    )


def _depths(
    episode: RawEpisode, recorded: RecordedCamera, times: np.ndarray, lens: Camera, camera: Camera
) -> np.ndarray | None:
    """(N, H, W): the depth that was taken with each frame, if the camera has any. A frame without it gets zeros."""
    source = recorded.depth or episode.depth_source(recorded.source)
    if source is None:
        return None
    if source not in episode.image_sources:
        raise unknown_name("source of depth", source, episode.image_sources)
    depths = np.zeros((len(times), camera.height, camera.width), np.float32)
    skews = np.full(len(times), MAX_SKEW)
    for time, load in episode.depths(source):
        index = np.abs(times - time).argmin()
        if abs(times[index] - time) <= skews[index]:
            skews[index] = abs(times[index] - time)
            depth = load()
            height, width = depth.shape
            if same_shape((width, height), lens):
                depths[index] = reframe(depth, lens.resized(width, height), camera, nearest=True)
    return depths
