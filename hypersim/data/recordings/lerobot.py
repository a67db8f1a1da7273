"""The episodes of a LeRobot dataset, as takes."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hypersim.data.lerobot import LeRobotFolder, StoredEpisode
from hypersim.data.reader import read_description
from hypersim.data.recordings.raw_episode import Channel, Frame, RawEpisode
from hypersim.data.schema import INFO, Description


def is_dataset(path: Path) -> bool:
    return (path / INFO).is_file()


def dataset_takes(path: Path, name: str) -> list[RawEpisode]:
    """Every episode that the metadata lists, as `NAME/NUMBER`."""
    files, description = LeRobotFolder(path), read_description(path)
    return [_EpisodeTake(f"{name}/{episode.index}", files, episode, description) for episode in files.episodes]


class _EpisodeTake:
    def __init__(self, name: str, files: LeRobotFolder, episode: StoredEpisode, description: Description | None):
        self.name = name
        self.robot_type = files.info.robot_type
        self.description = description
        self.number_sources = [key for key, feature in files.info.features.items() if feature.is_number]
        self.image_sources = [key for key, feature in files.info.features.items() if feature.is_image]
        self._files = files
        self._episode = episode

    def absent_files(self, image_sources: list[str]) -> list[str]:
        return self._files.absent_files(self._episode, image_sources)

    def channels(self, sources: set[str]) -> dict[str, list[Channel]]:
        columns = self._files.columns(self._episode)
        return {source: self._split(source, columns[source]) for source in sources}

    def frames(self, source: str) -> Iterator[Frame]:
        for position, image in enumerate(self._files.frames(self._episode, source)):
            yield position / self._files.info.fps, functools.partial(np.asarray, image)

    def _split(self, source: str, column: np.ndarray) -> list[Channel]:
        times = np.arange(len(column)) / self._files.info.fps
        rows = column.reshape(len(column), -1).T.astype(float)
        names = self._files.info.features[source].element_names() or ()
        return [Channel(names[i] if len(names) == len(rows) else None, times, row) for i, row in enumerate(rows)]
