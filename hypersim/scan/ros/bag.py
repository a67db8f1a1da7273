"""Opens a ROS bag, for scans and for demonstrations."""

import contextlib
import functools
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hypersim.errors import InputError, unknown_name
from hypersim.scan.archives import visible_children
from hypersim.scan.ros.unfinished_mcap import is_unfinished, recover

Message = Any
"""`rosbags` makes each message's class from the bag's own definitions."""

SUFFIXES = (".bag", ".mcap", ".db3")
_LIVOX_FIELDS = {
    "CustomPoint": "uint32 offset_time;float32 x;float32 y;float32 z;uint8 reflectivity;uint8 tag;uint8 line",
    "CustomMsg": "std_msgs/Header header;uint64 timebase;uint32 point_num;uint8 lidar_id;uint8[3] rsvd;"
    "CustomPoint[] points",
}
_LIVOX_PACKAGES = ("livox_ros_driver2", "livox_interfaces")
_SEEK_BEYOND_NANOSECONDS = 10**9


class Bag:
    """A ROS 1 `.bag` or a folder of its splits; or a ROS 2 folder, `.mcap` or `.db3`, finished or not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        files = storage_files(path)
        self._recovered = {file: recover(file) for file in files if is_unfinished(file)}
        if self._recovered:
            files = [self._recovered[file].path if file in self._recovered else file for file in files]
        elif (path / "metadata.yaml").is_file():
            files = [path]
        with self._reading():
            self._reader = AnyReader(files, default_typestore=_standard_types())
            self._reader.open()
        self.close = weakref.finalize(self, self._reader.close)
        connections = [connection for connection in self._reader.connections if connection.msgcount]
        if self._recovered and not connections:
            raise InputError(f"{path}: its recorder was stopped before it wrote one whole chunk, so nothing is left")
        self.types = {connection.topic: connection.msgtype for connection in connections}
        """The type of each topic that has messages, such as `sensor_msgs/msg/Image`."""
        self.start_time: int = self._reader.start_time
        """The nanosecond at which the first message was recorded."""

    def losses(self) -> dict[str, float]:
        """What was recovered and what was lost, if the recorder was killed; otherwise empty."""
        if not self._recovered:
            return {}
        return {
            "unfinished_files": len(self._recovered),
            "recovered_messages": sum(file.messages for file in self._recovered.values()),
            "lost_bytes": sum(file.lost_bytes for file in self._recovered.values()),
            "lost_seconds": sum(file.lost_seconds for file in self._recovered.values()),
        }

    def topics(self, *kinds: str) -> list[str]:
        """The topics whose type, without its package, is one of `kinds`."""
        return sorted(topic for topic in self.types if self.kind(topic) in kinds)

    def kind(self, topic: str) -> str:
        """A topic's type without its package, such as `Image`."""
        return self.types[topic].rpartition("/")[2]

    def count(self, topic: str) -> int:
        return sum(connection.msgcount for connection in self._reader.connections if connection.topic == topic)

    def choose(self, stated: str | None, setting: str, *kinds: str, among: list[str] | None = None) -> str:
        """The topic that `setting` states, or else the only one of these kinds (or the only one `among` some)."""
        kind = " or ".join(kinds)
        valid = self.topics(*kinds)
        if stated is not None:
            if matches := [topic for topic in valid if topic.lstrip("/") == stated.lstrip("/")]:
                return matches[0]
            raise InputError(f"{self.path}: {unknown_name(f'{kind} topic', stated, valid)}")
        candidates = among or valid
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            listed = ", ".join(candidates)
            raise InputError(f"{self.path} has several {kind} topics. Set `{setting}` to one of: {listed}")
        raise self.lacks(f"{kind} topic")

    def lacks(self, what: str) -> InputError:
        """The error for a bag without `what`, which lists the topics that it does have."""
        held = ", ".join(f"{topic} ({self.kind(topic)})" for topic in sorted(self.types))
        return InputError(f"{self.path} has no {what}. It holds: {held or 'nothing'}")

    def messages(self, *topics: str, start: int | None = None) -> Iterator[tuple[int, Message]]:
        """The messages of some topics in the order of recording, each with the nanosecond at which it was recorded."""
        return ((recorded, message) for _, recorded, message in self.messages_by_topic(*topics, start=start))

    def messages_by_topic(self, *topics: str, start: int | None = None) -> Iterator[tuple[str, int, Message]]:
        """Like `messages`, with each message's topic first."""
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        with self._reading():
            for connection, recorded, data in self._reader.messages(connections, start) if connections else ():
                yield connection.topic, recorded, self._reader.deserialize(data, connection.msgtype)

    def first(self, topic: str) -> Message:
        for _, message in self.messages(topic):
            return message
        raise InputError(f"{self.path}: {topic} has no readable message")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Damage surfaces as the errors of sqlite, struct, YAML and three decompressors.
            raise InputError(
                f"{self.path} is damaged or no ROS bag ({error}). If its recording was cut off, reindex it"
            ) from error


class MessageCursor:
    """Fetches a topic's messages by their recording time. It is quickest when they are asked for in order."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag = bag
        self._topic = topic
        self._messages: Iterator[tuple[int, Message]] = iter(())
        self._reached: int | None = None

    def at(self, recorded: int) -> Message:
        """The message that was recorded at this nanosecond."""
        if self._reached is None or not 0 < recorded - self._reached < _SEEK_BEYOND_NANOSECONDS:
            self._messages = self._bag.messages(self._topic, start=recorded)
        self._reached, message = next(pair for pair in self._messages if pair[0] >= recorded)
        return message


def storage_files(path: Path) -> list[Path]:
    """The files that hold a bag's messages."""
    if not path.is_dir():
        return [path]
    return [file for file in visible_children(path) if file.suffix in SUFFIXES]


@functools.cache
def _standard_types() -> Typestore:
    """ROS 2 bags from before Iron hold no definitions of their messages."""
    types = get_typestore(Stores.ROS2_HUMBLE)
    for package in _LIVOX_PACKAGES:
        for name, fields in _LIVOX_FIELDS.items():
            types.register(get_types_from_msg(fields.replace(";", "\n"), f"{package}/msg/{name}"))
    return types
