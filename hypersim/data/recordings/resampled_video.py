"""An episode's images at the task's rate, as the task's cameras would have seen them."""

import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from hypersim.data.recordings.config import DemoSettings, RecordedCamera
from hypersim.data.recordings.motion import SAME_TIME
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.schema import image_key
from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.scan.files import same_shape

if TYPE_CHECKING:
    from hypersim.robot.parts import MountedCamera

MIN_COVERAGE = 0.95
"""The least share of the task's image that the recorded lens must show."""


def recorded_camera(name: str, settings: DemoSettings) -> RecordedCamera:
    """Where the task's camera `name` is in the recordings."""
    return settings.cameras.get(name) or RecordedCamera(source=image_key(name))


class ResampledVideo:
    """One camera of one episode."""

    def __init__(self, episode: RawEpisode, name: str, mounted: "MountedCamera", settings: DemoSettings) -> None:
        recorded = recorded_camera(name, settings)
        self._episode = episode
        self._source = recorded.source
        self._target = mounted.camera
        self._max_gap = settings.max_gap
        with contextlib.closing(episode.images(self._source)) as images:
            first = next(images)
        self.start = first.time
        """The time of the first image."""
        height, width = first.rgb().shape[:2]
        declared = episode.description.declaration.cameras if episode.description else {}
        known = {image_key(key): camera for key, camera in declared.items()}.get(self._source, mounted.sensor)
        self.lens = _lens(recorded, known, width, height)
        """The camera that took the recorded images."""
        if (coverage := _coverage(self.lens, self._target)) < MIN_COVERAGE:
            raise InputError(f"{self._source} shows {coverage:.0%} of what the camera {name!r} is to see")

    def at(self, times: np.ndarray, camera: Camera | None = None) -> Iterator[np.ndarray]:
        """For each time, the last image before it, as on the robot: (H, W, 3) RGB through the task's or this camera."""
        with contextlib.closing(self._episode.images(self._source)) as images:
            latest = next(images)
            coming = next(images, None)
            for time in times:
                while coming and coming.time <= time + SAME_TIME:
                    latest, coming = coming, next(images, None)
                if time - latest.time > self._max_gap:
                    raise InputError(f"{self._source} has no image for over {self._max_gap} s at {latest.time:.1f} s")
                yield reframe(latest.rgb(), self.lens, camera or self._target)


def _lens(recorded: RecordedCamera, known: Camera, width: int, height: int) -> Camera:
    if recorded.intrinsics:
        fx, fy, cx, cy = recorded.intrinsics
        if not (0.25 < cx / width < 0.75 and 0.25 < cy / height < 0.75):
            raise InputError(f"the intrinsics of {recorded.source} are not for its {width} × {height} images")
        return Camera(width, height, fx, fy, cx + 0.5, cy + 0.5, recorded.distortion, recorded.fisheye)
    if not same_shape((width, height), known):
        raise InputError(
            f"{recorded.source} is {width} × {height}, another shape than the camera's {known.width} × {known.height}, "
            "so it may have been cropped or squashed; give its `intrinsics`"
        )
    return known if (width, height) == (known.width, known.height) else known.resized(width, height)


@functools.lru_cache(maxsize=16)
def _coverage(lens: Camera, target: Camera) -> float:
    return float(reframe(np.ones((lens.height, lens.width), np.float32), lens, target).mean())
