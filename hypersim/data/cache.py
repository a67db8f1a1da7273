"""Frames decoded once into a file of raw pixels, from which any of them is read in one system call.

The file is read, not mapped, so the operating system caches as much as it has room for and the process stays small.
"""

import itertools
import math
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hypersim.data.reader import Dataset
from hypersim.errors import HyperSimError
from hypersim.stage import track


class FrameCache:
    """The images of some episodes, numbered in one run of frames. A finished file at `path` is used as it is."""

    def __init__(self, episodes: Sequence[tuple[Dataset, int]], path: Path, threads: int = 1) -> None:
        cameras = episodes[0][0].declaration.cameras
        self._shapes = {name: (camera.height, camera.width, 3) for name, camera in cameras.items()}
        self._frame_bytes = sum(map(math.prod, self._shapes.values()))
        if not path.exists():
            self._fill(episodes, path, threads)
        self._file = path.open("rb", buffering=0)

    def read(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        """(N, H, W, 3) uint8 images, by camera."""
        images = {name: np.empty((len(frames), *shape), np.uint8) for name, shape in self._shapes.items()}
        for frame, *buffers in zip(frames.tolist(), *images.values(), strict=True):
            if os.preadv(self._file.fileno(), buffers, frame * self._frame_bytes) != self._frame_bytes:
                raise HyperSimError(f"{self._file.name} is cut short; delete it and train again")
        return images

    def close(self) -> None:
        self._file.close()

    def _fill(self, episodes: Sequence[tuple[Dataset, int]], path: Path, threads: int) -> None:
        starts = [0, *itertools.accumulate(int(dataset.lengths[index]) for dataset, index in episodes)]
        unfinished = path.with_suffix(".unfinished")
        unfinished.unlink(missing_ok=True)
        needed, free = starts[-1] * self._frame_bytes, shutil.disk_usage(path.parent).free
        if needed > free:
            raise HyperSimError(f"decoded frames need {needed / 1e9:.1f} GB in {path.parent}; {free / 1e9:.1f} is free")

        def decode(episode: tuple[Dataset, int], start: int) -> None:
            dataset, index = episode
            with unfinished.open("r+b", buffering=2**20) as file:
                file.seek(start * self._frame_bytes)
                for images in zip(*(dataset.frames(index, camera) for camera in self._shapes), strict=True):
                    if [image.shape for image in images] != list(self._shapes.values()):
                        raise HyperSimError(f"{dataset.folder}: the videos are not of the declared sizes")
                    file.writelines(image.tobytes() for image in images)

        unfinished.touch()
        with ThreadPoolExecutor(threads) as pool:
            for _ in track(pool.map(decode, episodes, starts), "Decoding frames", len(episodes)):
                pass
        unfinished.rename(path)
