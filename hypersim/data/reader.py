"""Reading the datasets that HyperSim wrote."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hypersim.data.lerobot import LeRobotFolder, reading
from hypersim.data.schema import DESCRIPTION, Description, from_columns, image_key
from hypersim.data.video import cut, decode
from hypersim.errors import InputError
from hypersim.sim.episode import Episode


def read_description(folder: Path) -> Description | None:
    """A dataset's declaration and source, if HyperSim wrote it."""
    path = folder / DESCRIPTION
    with reading(path):
        return Description.model_validate_json(path.read_bytes()) if path.is_file() else None


class Dataset:
    """Episodes on disk, with their declaration and their source."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = LeRobotFolder(folder)
        description = read_description(folder)
        if description is None:
            raise InputError(f"{folder} has no {DESCRIPTION}; `hypersim demos add` imports other tools' datasets")
        self.declaration = description.declaration
        self.source = description.source
        self.lengths = np.array([episode.length for episode in self._files.episodes])

    def __len__(self) -> int:
        return len(self.lengths)

    @functools.cached_property
    def goals(self) -> np.ndarray:
        """Each episode's goal."""
        return self._files.maxima("goal").astype(np.int64)

    def instruction(self, index: int) -> str:
        return self._files.episodes[index].instruction

    def episode(self, index: int, images: bool = True) -> Episode:
        """One episode. Without `images` no video is opened."""
        stored = self._files.episodes[index]
        cameras = self.declaration.cameras if images else ()
        frames = {camera: np.stack(list(self.frames(index, camera))) for camera in cameras}
        return from_columns(self._files.row_group(stored), frames, stored.instruction)

    def frames(self, index: int, camera: str, start: int = 0, count: int | None = None) -> Iterator[np.ndarray]:
        """One camera's RGB frames of an episode, one at a time: all from `start` on, or `count` of them."""
        stored, rate = self._files.episodes[index], self.declaration.rate
        file, first_time = stored.videos[image_key(camera)]
        declared = self.declaration.cameras[camera]
        for frame in decode(self.folder / file, rate, first_time + start / rate, count or stored.length - start):
            if frame.shape[:2] != (declared.height, declared.width):
                raise InputError(f"{self.folder / file} is not of the declared size")
            yield frame

    def clip(self, index: int, camera: str) -> bytes:
        """One camera's video of an episode, as an MP4 file of the stored packets."""
        stored = self._files.episodes[index]
        file, start = stored.videos[image_key(camera)]
        return cut(self.folder / file, self.declaration.rate, start, stored.length)
