"""Reads a ROS 1 or ROS 2 bag as one episode.

A message is timed by its header's stamp if its topic's stamps are sound, since that is when it was measured. Otherwise
it is timed by its arrival at the recorder, which is one clock for all topics.
"""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.raw_episode import Channel, RawRecording, TimedDepth, TimedImage
from hypersim.data.schema import Description
from hypersim.errors import InputError
from hypersim.scan.ros.bag import SUFFIXES, Bag, Message, storage_files
from hypersim.scan.ros.images import IMAGE_KINDS, color_of, depth_of, depth_unit_of, is_aligned_depth
from hypersim.scan.ros.unfinished_mcap import is_unfinished

SOUND_DELAY = (-0.005, 0.3)
"""Seconds from a stamp to its message's arrival. A topic's usual delay must lie between these."""
_NUMBER_TYPES = re.compile(r"sensor_msgs/msg/JointState|std_msgs/msg/(Bool|(Float(32|64)|U?Int\d+)(MultiArray)?)")
_UNCLOSED_ROS1 = ".bag.active"


def is_bag(path: Path) -> bool:
    """Whether `path` is a bag's file or folder. A killed recorder leaves a folder without its `metadata.yaml`."""
    if path.is_file():
        return path.suffix in SUFFIXES or path.name.endswith(_UNCLOSED_ROS1)
    files = split_files(path)
    was_killed = bool(files) and files == sorted(storage_files(path), key=_split_number) and is_unfinished(files[-1])
    return was_killed or (path / "metadata.yaml").is_file()


def split_files(folder: Path) -> list[Path]:
    """The files in `folder` that are named as ROS 2 names the parts of one bag, `FOLDER_0.mcap` and so on, in order."""
    pattern = re.compile(rf"{re.escape(folder.name)}_\d+\.(mcap|db3)")
    return sorted((file for file in storage_files(folder) if pattern.fullmatch(file.name)), key=_split_number)


def read_bag(path: Path, name: str, settings: DemoSettings) -> RawRecording:
    """The bag as one episode, named after its folder or its file's stem."""
    if path.name.endswith(_UNCLOSED_ROS1):
        raise InputError(f"{path} was never closed: run `rosbag reindex` on it, and rename it to end in .bag")
    with contextlib.closing(Bag(path)) as bag:
        episode = _BagEpisode(bag, name.removesuffix(path.suffix) if path.is_file() else name, settings)
        return RawRecording([episode], bag.losses())


class _BagEpisode:
    """It opens the bag for each request, so that a folder of many bags holds no files open."""

    robot_type: str | None = None
    description: Description | None = None
    prompt = ""

    def __init__(self, bag: Bag, name: str, settings: DemoSettings) -> None:
        self.name = name
        self.number_sources = [topic for topic, kind in bag.types.items() if _NUMBER_TYPES.fullmatch(kind)]
        self.image_sources = bag.topics(*IMAGE_KINDS)
        self._path = bag.path
        self._uses_stamps = settings.clock == "auto"
        self._image_times: dict[str, np.ndarray] = {}

    def absent_files(self, image_sources: list[str]) -> list[str]:
        return []

    def channels(self, sources: set[str]) -> dict[str, list[Channel]]:
        """Joints are followed by name, since one topic may carry several publishers' messages, each in any order."""
        samples: dict[str, dict[str | int, list[tuple[float, float, float]]]]
        samples = {topic: defaultdict(list) for topic in sources}
        for topic, arrival, stamp, message in self._messages(*sources):
            values = np.atleast_1d(message.position if hasattr(message, "position") else message.data).tolist()
            names = getattr(message, "name", ())
            for key, value in zip(names if len(names) == len(values) else range(len(values)), values, strict=True):
                samples[topic][key].append((arrival, stamp, value))
        return {topic: [self._channel(key, rows) for key, rows in keyed.items()] for topic, keyed in samples.items()}

    def images(self, source: str) -> Generator[TimedImage]:
        for time, message in self._timed_images(source):
            yield TimedImage(time, functools.partial(color_of, message, f"{source} at {time:.1f} s"))

    def depth_source(self, color_source: str) -> str | None:
        """Drivers put a camera's topics under one namespace, above those such as `color/image_raw`."""
        namespace = color_source.removesuffix("/compressed").rsplit("/", 2)[0] + "/"
        aligned = [topic for topic in self.image_sources if is_aligned_depth(topic) and topic.startswith(namespace)]
        return min(aligned, key=len, default=None)

    def depths(self, source: str) -> Generator[TimedDepth]:
        for time, message in self._timed_images(source):
            yield TimedDepth(time, functools.partial(_metres, message, f"{source} at {time:.1f} s"))

    def _timed_images(self, source: str) -> Iterator[tuple[float, Message]]:
        if source not in self._image_times:
            arrivals, stamps = np.array([(arrival, stamp) for _, arrival, stamp, _ in self._messages(source)]).T
            self._image_times[source] = self._times(arrivals, stamps)
        for time, (*_, message) in zip(self._image_times[source].tolist(), self._messages(source), strict=True):
            yield time, message

    def _channel(self, key: str | int, rows: list[tuple[float, float, float]]) -> Channel:
        arrivals, stamps, values = np.array(rows).T
        return Channel(key if isinstance(key, str) else None, self._times(arrivals, stamps), values)

    def _times(self, arrivals: np.ndarray, stamps: np.ndarray) -> np.ndarray:
        return stamps if self._uses_stamps and stamps_are_sound(stamps, arrivals) else arrivals

    def _messages(self, *topics: str) -> Iterator[tuple[str, float, float, Message]]:
        """Each message after its topic, arrival and stamp, in seconds from the bag's start. No stamp is NaN."""
        with contextlib.closing(Bag(self._path)) as bag:
            for topic, recorded, message in bag.messages_by_topic(*topics):
                stamp = np.nan
                if hasattr(message, "header"):
                    stamp = (message.header.stamp.sec * 10**9 + message.header.stamp.nanosec - bag.start_time) / 1e9
                yield topic, (recorded - bag.start_time) / 1e9, stamp, message


def stamps_are_sound(stamps: np.ndarray, arrivals: np.ndarray) -> bool:
    """Whether stamps rise from message to message on the recorder's own clock. Both are (N,) seconds.

    They do not if they are zero, repeat, step back, or come from a computer whose clock is set otherwise.
    """
    delays = arrivals - stamps
    rises = bool((np.diff(stamps) > 0).all())
    return rises and delays.min() >= SOUND_DELAY[0] and np.median(delays) <= SOUND_DELAY[1]


def _metres(message: Message, name: str) -> np.ndarray:
    return depth_of(message, name) * np.float32(depth_unit_of(message))


def _split_number(file: Path) -> tuple[int, str]:
    return len(file.name), file.name
