"""A take's images at the task's rate, as the task's cameras would have seen them."""

import contextlib
import functools
from typing import TYPE_CHECKING

import numpy as np

from hypersim.data.config import DemoSettings, RecordedCamera
from hypersim.data.recordings.motion import SAME_TIME
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.schema import image_key
from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe

if TYPE_CHECKING:
    from hypersim.robot.parts import MountedCamera

MIN_COVERAGE = 0.95


def recorded_camera(name: str, settings: DemoSettings) -> RecordedCamera:
    """Where the task's camera `name` is in the recordings."""
    return settings.cameras.get(name) or RecordedCamera(source=image_key(name))


class ResampledVideo:
    """One camera of one take."""

    def __init__(self, take: RawEpisode, name: str, mounted: "MountedCamera", settings: DemoSettings) -> None:
        self._take = take
        self._recorded = recorded_camera(name, settings)
        self._target = mounted.camera
        self._max_gap = settings.max_gap
        with contextlib.closing(take.frames(self._recorded.source)) as frames:  # type: ignore[type-var]
            self.start, first = next(frames)
        height, width = first().shape[:2]
        written = take.description.declaration.cameras if take.description else {}
        known = {image_key(key): camera for key, camera in written.items()}.get(self._recorded.source, mounted.sensor)
        self._lens = _lens(self._recorded, known, width, height)
        if (coverage := _coverage(self._lens, self._target)) < MIN_COVERAGE:
            raise InputError(f"{self._recorded.source} shows {coverage:.0%} of what the camera {name!r} is to see")

    def at(self, times: np.ndarray) -> np.ndarray:
        """For each time, the last image before it, as on the robot: (T, H, W, 3)."""
        images = np.empty((len(times), self._target.height, self._target.width, 3), np.uint8)
        frames = self._take.frames(self._recorded.source)
        latest, coming = next(frames), next(frames, None)
        for position, time in enumerate(times):
            while coming and coming[0] <= time + SAME_TIME:
                latest, coming = coming, next(frames, None)
            if time - latest[0] > self._max_gap:
                raise InputError(
                    f"{self._recorded.source} has no image for over {self._max_gap} s at {latest[0]:.1f} s"
                )
            images[position] = reframe(latest[1](), self._lens, self._target)
        return images


def _lens(recorded: RecordedCamera, known: Camera, width: int, height: int) -> Camera:
    if recorded.intrinsics:
        fx, fy, cx, cy = recorded.intrinsics
        if not (0.25 < cx / width < 0.75 and 0.25 < cy / height < 0.75):
            raise InputError(f"the intrinsics of {recorded.source} are not for its {width} × {height} images")
        return Camera(width, height, fx, fy, cx + 0.5, cy + 0.5, recorded.distortion, recorded.fisheye)
    if abs(width * known.height / (height * known.width) - 1) > 0.02:
        raise InputError(
            f"{recorded.source} is {width} × {height}, another shape than the camera's {known.width} × {known.height}, "
            "so it may have been cropped or squashed; give its `intrinsics`"
        )
    return known if (width, height) == (known.width, known.height) else known.resized(width, height)


@functools.lru_cache(maxsize=16)
def _coverage(lens: Camera, target: Camera) -> float:
    return float(reframe(np.ones((lens.height, lens.width), np.float32), lens, target).mean())
