"""Chooses the sharp photographs of a folder or a video, upright and at a workable size."""

import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from PIL import ExifTags, Image

from hypersim.errors import InputError
from hypersim.scan.archives import visible_children
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import inside, read_color, require_few_pixels
from hypersim.scan.photos.config import IMAGE_SUFFIXES, VIDEO_CONTAINERS
from hypersim.scan.raw import DroppedFrames, UnusableFrame
from hypersim.stage import track

_COMPARED_FRAMES = 4
_SAME_TIME = 0.005
"""Seconds by which a stated time may have been rounded up."""
_SHARPNESS_WIDTH = 480
_FILM_DIAGONAL = math.hypot(36, 24)
"""Millimetres. EXIF states a focal length as that which gives the same view on this film."""
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 97)


@dataclass(frozen=True, eq=False)
class Photo:
    """One upright photograph, shrunk and held in memory as a JPEG."""

    name: str
    jpeg: bytes
    size: tuple[int, int]
    """Width and height in pixels."""
    full_size: tuple[int, int]
    """The same before it was shrunk."""
    focal: float | None
    """The focal length in pixels that its EXIF data imply."""
    shows_length: bool
    """Whether it is the one that `photos.length` names."""

    def color(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        return read_color(io.BytesIO(self.jpeg), self.name)


class _Candidate(NamedTuple):
    stretch: int
    """One photograph is kept of those that share this number."""
    name: str
    rgb: np.ndarray
    film_focal: float | None
    shows_length: bool


def read_photos(source: Path, settings: ScanSettings, dropped: DroppedFrames) -> list[Photo]:
    """At most `photos.max_photos` photographs of a video or a folder, in their order."""
    if source.is_dir() and not image_files(source):
        videos = [path for path in visible_children(source) if path.suffix.lower() in VIDEO_CONTAINERS]
        if len(videos) != 1:
            raise InputError(f"{source} holds no photographs and {len(videos)} videos. Name the one video to use")
        source = inside(source, videos[0].name)
    candidates = (
        _folder_candidates(source, settings, dropped) if source.is_dir() else _video_candidates(source, settings)
    )
    photos = [_shrunk(candidate, settings.max_size) for candidate in _sharpest(candidates)]
    length = settings.photos.length
    if length and not any(photo.shows_length for photo in photos):
        wanted = "the name of one of its photographs" if source.is_dir() else "a time in it, in seconds"
        raise InputError(f"{source}: `photos.length.image` is {length.image!r}, but must be {wanted}")
    return photos


def image_files(folder: Path) -> list[Path]:
    """A folder's photographs, in order of name with numbers counted as numbers."""
    paths = [path for path in visible_children(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), path.name))


def _folder_candidates(folder: Path, settings: ScanSettings, dropped: DroppedFrames) -> Iterator[_Candidate]:
    paths, length = image_files(folder), settings.photos.length
    for index, path in enumerate(track(paths, "Reading photographs")):
        try:
            rgb = read_color(
                inside(folder, path.name), path.name, exif="ignore" if settings.exif == "ignore" else "apply"
            )
        except UnusableFrame as fault:
            dropped.add(fault)
            continue
        with Image.open(path) as image:
            focal = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
        stretch = index * settings.photos.max_photos // len(paths)
        shows_length = length is not None and str(length.image).casefold() == path.name.casefold()
        yield _Candidate(stretch, path.name, rgb, focal if isinstance(focal, int) else None, shows_length)


def _video_candidates(path: Path, settings: ScanSettings) -> Iterator[_Candidate]:
    """Of each stretch, only a few frames are converted and compared, which is most of the work."""
    length = settings.photos.length
    wanted_time = length.image if length and not isinstance(length.image, str) else math.inf
    container_name = VIDEO_CONTAINERS.get(path.suffix.lower())
    if container_name is None:
        raise InputError(f"{path}: a video must be one of {', '.join(VIDEO_CONTAINERS)}")
    try:
        with av.open(str(path.resolve()), format=container_name) as container:
            count = sum(1 for packet in container.demux(video=0) if packet.size)
        with av.open(str(path.resolve()), format=container_name) as container:
            stream = container.streams.video[0]
            require_few_pixels(stream.width * stream.height, str(path))
            stream.thread_type = "AUTO"
            step = max(count // (_COMPARED_FRAMES * settings.photos.max_photos), 1)
            start = None
            for index, frame in enumerate(track(container.decode(stream), "Reading the video", count)):
                start = frame.time if start is None else start
                seconds = frame.time - start
                shows_length = seconds >= wanted_time - _SAME_TIME
                if shows_length:
                    wanted_time = math.inf
                if shows_length or index % step == 0:
                    rgb = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    stretch = index * settings.photos.max_photos // count
                    yield _Candidate(stretch, f"{path.name} at {seconds:.2f} s", rgb, None, shows_length)
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"{path} cannot be read as a video: {error}. Was its recording cut off?") from error


def _sharpest(candidates: Iterable[_Candidate]) -> Iterator[_Candidate]:
    for _, stretch in itertools.groupby(candidates, key=lambda candidate: candidate.stretch):
        yield max(stretch, key=lambda candidate: (candidate.shows_length, _sharpness(candidate.rgb)))


def _sharpness(rgb: np.ndarray) -> float:
    step = max(max(rgb.shape) // _SHARPNESS_WIDTH, 1)
    return float(cv2.Laplacian(np.ascontiguousarray(rgb[::step, ::step, 1]), cv2.CV_32F).var())


def _shrunk(candidate: _Candidate, max_size: int) -> Photo:
    height, width = candidate.rgb.shape[:2]
    factor = min(1, max_size / max(width, height))
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    bgr = cv2.resize(np.ascontiguousarray(candidate.rgb), size, interpolation=cv2.INTER_AREA)[..., ::-1]
    focal = candidate.film_focal / _FILM_DIAGONAL * math.hypot(*size) if candidate.film_focal else None
    jpeg = cv2.imencode(".jpg", bgr, _JPEG)[1].tobytes()
    return Photo(candidate.name, jpeg, size, (width, height), focal, candidate.shows_length)
