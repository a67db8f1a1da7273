"""A ROS 2 bag, MCAP or SQLite, as one take.

Messages are timed by when the recorder received them: that is one clock for all topics, whereas headers' stamps may be
zero or another computer's, and it is the order in which a policy on the robot would get them.
"""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from hypersim.data.images import decode_image
from hypersim.data.recordings.raw_episode import Channel, Frame, RawEpisode
from hypersim.data.schema import Description
from hypersim.errors import InputError

_NUMBERS = re.compile(r"sensor_msgs/msg/JointState|std_msgs/msg/(Bool|(Float(32|64)|U?Int\d+)(MultiArray)?)")
_IMAGES = re.compile(r"sensor_msgs/msg/(Compressed)?Image")
_RGB_CHANNELS = {"rgb8": [0, 1, 2], "bgr8": [2, 1, 0], "rgba8": [0, 1, 2], "bgra8": [2, 1, 0]}


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() or (path.is_file() and path.suffix in (".mcap", ".db3"))


def bag_takes(path: Path, name: str) -> list[RawEpisode]:
    return [_BagTake(path, name.removesuffix(path.suffix) if path.is_file() else name)]


class _BagTake:
    robot_type: str | None = None
    description: Description | None = None

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self._path = path
        with self._open() as bag:
            types = {topic: info.msgtype or "" for topic, info in bag.topics.items() if info.msgcount}
        self.number_sources = [topic for topic, kind in types.items() if _NUMBERS.fullmatch(kind)]
        self.image_sources = [topic for topic, kind in types.items() if _IMAGES.fullmatch(kind)]

    def absent_files(self, image_sources: list[str]) -> list[str]:
        return []

    def channels(self, sources: set[str]) -> dict[str, list[Channel]]:
        """Joints are followed by name, since one topic may carry several publishers' messages, each in any order."""
        samples: dict[str, dict[str | int, list[tuple[float, float]]]] = {topic: defaultdict(list) for topic in sources}
        for topic, time, message in self._messages(sources):
            values = np.atleast_1d(message.position if hasattr(message, "position") else message.data).tolist()
            names = getattr(message, "name", ())
            for key, value in zip(names if len(names) == len(values) else range(len(values)), values, strict=True):
                samples[topic][key].append((time, value))
        return {
            topic: [Channel(key if isinstance(key, str) else None, *np.array(pairs).T) for key, pairs in keyed.items()]
            for topic, keyed in samples.items()
        }

    def frames(self, source: str) -> Iterator[Frame]:
        for _, time, message in self._messages({source}):
            yield time, functools.partial(_pixels, source, message)

    def _messages(self, topics: set[str]) -> Iterator[tuple[str, float, Any]]:
        with self._open() as bag:
            for connection, nanoseconds, data in bag.messages([c for c in bag.connections if c.topic in topics]):
                yield connection.topic, (nanoseconds - bag.start_time) / 1e9, bag.deserialize(data, connection.msgtype)

    @contextlib.contextmanager
    def _open(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self._path], default_typestore=_standard_types()) as bag:
                yield bag
        except Exception as error:  # a damaged bag fails in SQLite, a decompressor or the CDR parser, each in its way
            raise InputError(f"{self._path} cannot be read as a ROS 2 bag: {error}") from error


@functools.cache
def _standard_types() -> Any:
    """Bags from before Iron hold no definitions of their messages."""
    return get_typestore(Stores.ROS2_HUMBLE)


def _pixels(topic: str, message: Any) -> np.ndarray:
    if not hasattr(message, "encoding"):
        return decode_image(message.data)
    if message.encoding not in _RGB_CHANNELS:
        raise InputError(f"{topic} is encoded as {message.encoding!r}, not as one of {', '.join(_RGB_CHANNELS)}")
    depth = len(message.encoding) - 1
    rows = message.data.reshape(message.height, message.step)[:, : message.width * depth]
    return np.take(rows.reshape(message.height, message.width, depth), _RGB_CHANNELS[message.encoding], axis=2)
