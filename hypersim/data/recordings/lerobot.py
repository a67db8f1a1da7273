"""Reads the episodes of a LeRobot dataset."""

import functools
from collections.abc import Generator
from pathlib import Path

import numpy as np

from hypersim.data import lerobot_depth
from hypersim.data.lerobot import LeRobotFolder, StoredEpisode
from hypersim.data.reader import read_description
from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.interrupted_lerobot import RecoveredFolder
from hypersim.data.recordings.raw_episode import Channel, RawEpisode, RawRecording, TimedDepth, TimedImage
from hypersim.data.schema import INFO, Description
from hypersim.data.video import decode
from hypersim.errors import InputError


def is_dataset(path: Path) -> bool:
    return (path / INFO).is_file()


def read_dataset(path: Path, name: str, settings: DemoSettings) -> RawRecording:
    """Every episode that the metadata lists or that can be recovered, each named `NAME/NUMBER`."""
    files = RecoveredFolder(path)
    description = read_description(path)
    episodes: list[RawEpisode] = [
        _DatasetEpisode(f"{name}/{stored.index}", files, stored, description) for stored in files.episodes
    ]
    return RawRecording(episodes, files.losses())


class _DatasetEpisode:
    def __init__(self, name: str, files: LeRobotFolder, stored: StoredEpisode, description: Description | None):
        self.name = name
        self.robot_type = files.info.robot_type
        self.prompt = stored.instruction
        self.description = description
        self.number_sources = [key for key, feature in files.info.features.items() if feature.is_number]
        self.image_sources = [key for key, feature in files.info.features.items() if feature.is_image]
        self._files = files
        self._stored = stored

    def absent_files(self, image_sources: list[str]) -> list[str]:
        return self._files.absent_files(self._stored, image_sources)

    def channels(self, sources: set[str]) -> dict[str, list[Channel]]:
        columns = self._files.columns(self._stored)
        return {source: self._split(source, columns[source]) for source in sources}

    def images(self, source: str) -> Generator[TimedImage]:
        for position, image in enumerate(self._files.frames(self._stored, source)):
            yield TimedImage(position / self._files.info.fps, functools.partial(np.asarray, image))

    def depth_source(self, color_source: str) -> str | None:
        source = color_source + lerobot_depth.KEY_SUFFIX
        return source if self._is_depth_video(source) else None

    def depths(self, source: str) -> Generator[TimedDepth]:
        if not self._is_depth_video(source):
            raise InputError(f"{source} is not a video that the dataset's metadata marks with `is_depth_map`")
        fps, info = self._files.info.fps, self._files.info.features[source].info or {}
        file, start = self._stored.videos[source]
        frames = decode(self._files.folder / file, fps, start, self._stored.length, lerobot_depth.PIXEL_FORMAT)
        for position, codes in enumerate(frames):
            yield TimedDepth(position / fps, functools.partial(lerobot_depth.to_metres, codes, info))

    def _is_depth_video(self, source: str) -> bool:
        is_video = source in self._stored.videos
        return is_video and lerobot_depth.is_depth_map(self._files.info.features[source].info or {})

    def _split(self, source: str, column: np.ndarray) -> list[Channel]:
        times = np.arange(len(column)) / self._files.info.fps
        series = column.reshape(len(column), -1).T.astype(float)
        names = self._files.info.features[source].element_names() or ()
        if len(names) != len(series):
            return [Channel(None, times, values) for values in series]
        return [Channel(name, times, values) for name, values in zip(names, series, strict=True)]
