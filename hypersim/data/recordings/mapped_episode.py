"""A recorded episode in the robot's names, units and rate, with its images still on disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.mapping import Signals, map_signals
from hypersim.data.recordings.motion import Motion, resample
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.recordings.resampled_video import ResampledVideo, recorded_camera
from hypersim.data.recordings.units import to_robot_units
from hypersim.errors import unknown_name

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel


@dataclass(frozen=True, eq=False)
class MappedEpisode:
    """Nothing in it has been checked against the robot's limits, and its idle ends are still there."""

    signals: Signals
    """The joints, grippers and commands at their recorded times, in the robot's units."""
    motion: Motion
    """The same at the task's rate, from when every camera has an image."""
    videos: dict[str, ResampledVideo]
    """By the task's camera names."""


def map_episode(
    episode: RawEpisode, robot: "RobotModel", settings: DemoSettings, cameras: Iterable[str] | None = None
) -> MappedEpisode:
    """Applies the study's mapping and units to an episode, for some of the robot's `cameras` or by default all."""
    signals = map_signals(episode, robot.groups, settings)
    signals = to_robot_units(signals, robot, episode.robot_type or "", settings)
    videos = {}
    for name in robot.cameras if cameras is None else cameras:
        if (source := recorded_camera(name, settings).source) not in episode.image_sources:
            raise unknown_name(f"source of images for {name!r}", source, episode.image_sources)
        videos[name] = ResampledVideo(episode, name, robot.cameras[name], settings)
    start = max((video.start for video in videos.values()), default=0.0)
    return MappedEpisode(signals, resample(signals, robot.groups, start, robot.settings.rate, settings.max_gap), videos)
