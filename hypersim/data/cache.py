"""A file of decoded frames with a fixed number of slots, from which any frame is read in one system call.

The file is read, not mapped, so the operating system caches as much as it has room for and the process stays small.
It has no name, so it goes with the process, however that ends.
"""

import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from hypersim.errors import HyperSimError
from hypersim.geometry.camera import Camera


class FrameLayout:
    """What one slot holds: a row of numbers of the structured type `row`, and then each camera's RGB image."""

    def __init__(self, row: np.dtype, cameras: Mapping[str, Camera]) -> None:
        self.row = row
        self.image_shapes = {name: (camera.height, camera.width, 3) for name, camera in cameras.items()}
        self.size = row.itemsize + sum(map(math.prod, self.image_shapes.values()))
        """In bytes."""


class FrameCache:
    """So many slots, in `folder`. Threads may write some slots while others are read."""

    def __init__(self, layout: FrameLayout, slots: int, folder: Path) -> None:
        needed, free = slots * layout.size, shutil.disk_usage(folder).free
        if needed > free:
            raise HyperSimError(
                f"Decoded frames need {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB is free. "
                "Free some space, or lower the policy's `cache_gb`."
            )
        self.layout = layout
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115 (`close` closes it)

    def write(self, slots: Iterable[int], rows: np.ndarray, images: Iterable[Sequence[np.ndarray]]) -> None:
        """Stores frames. `images` gives each frame's, in the order of the cameras."""
        for slot, row, views in zip(slots, rows, images, strict=True):
            data = b"".join([row.tobytes(), *(view.tobytes() for view in views)])
            written = 0
            # A full disk cuts one write short, and refuses the next.
            while written < len(data):
                written += os.pwrite(self._file.fileno(), data[written:], slot * self.layout.size + written)

    def read(self, slots: np.ndarray, images: bool = True) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The rows of N slots, and their (N, H, W, 3) uint8 images by camera."""
        rows = np.empty((len(slots), self.layout.row.itemsize), np.uint8)
        shapes = self.layout.image_shapes if images else {}
        pixels = {name: np.empty((len(slots), *shape), np.uint8) for name, shape in shapes.items()}
        expected = self.layout.size if images else self.layout.row.itemsize
        for slot, *buffers in zip(slots.tolist(), rows, *pixels.values(), strict=True):
            if os.preadv(self._file.fileno(), buffers, slot * self.layout.size) != expected:
                raise IndexError(f"slot {slot} of the frame cache was never written")
        return rows.view(self.layout.row).ravel(), pixels

    def close(self) -> None:
        self._file.close()
