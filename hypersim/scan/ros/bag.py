"""An open bag."""

import contextlib
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from hypersim.errors import InputError, unknown_name
from hypersim.scan.files import inside

Message = Any
"""`rosbags` makes each message's class from the bag's own definitions."""


class Bag:
    """A ROS 1 `.bag` or a folder of its splits; a ROS 2 folder, `.mcap` or `.db3`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        files = _files(path)
        with self._reading():
            self._reader = AnyReader(files, default_typestore=get_typestore(Stores.ROS2_HUMBLE))
            self._reader.open()
        self.close = weakref.finalize(self, self._reader.close)
        self.kinds = {c.topic: c.msgtype.rpartition("/")[2] for c in self._reader.connections if c.msgcount}
        """The type of each topic that has messages, without its package."""

    def topics(self, *kinds: str) -> list[str]:
        return sorted(topic for topic, kind in self.kinds.items() if kind in kinds)

    def count(self, topic: str) -> int:
        return sum(connection.msgcount for connection in self._reader.connections if connection.topic == topic)

    def choose(self, stated: str | None, setting: str, *kinds: str, among: list[str] | None = None) -> str:
        """The topic that `setting` states, or else the only one of these kinds (or the only one `among` some)."""
        kind, valid = " or ".join(kinds), self.topics(*kinds)
        if stated is not None:
            if matches := [topic for topic in valid if topic.lstrip("/") == stated.lstrip("/")]:
                return matches[0]
            raise InputError(f"{self.path}: {unknown_name(f'{kind} topic', stated, valid)}")
        if len(among or valid) == 1:
            return (among or valid)[0]
        if valid:
            raise InputError(f"{self.path} has several {kind} topics. Set `{setting}` to one of: {', '.join(valid)}")
        held = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(self.kinds.items()))
        raise InputError(f"{self.path} has no {kind} topic. It holds: {held or 'nothing'}")

    def messages(self, *topics: str, start: int | None = None) -> Iterator[tuple[int, Message]]:
        """The messages of some topics, each with the nanosecond at which it was recorded."""
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        with self._reading():
            for connection, recorded, data in self._reader.messages(connections, start) if connections else ():
                yield recorded, self._reader.deserialize(data, connection.msgtype)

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


class Cursor:
    """Fetches a topic's messages by their recording time. It is quickest when they are asked for in order."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self._topic = bag, topic
        self._messages: Iterator[tuple[int, Message]] = iter(())
        self._reached: int | None = None

    def at(self, recorded: int) -> Message:
        if self._reached is None or not 0 < recorded - self._reached < 10**9:
            self._messages = self._bag.messages(self._topic, start=recorded)
        self._reached, message = next(pair for pair in self._messages if pair[0] >= recorded)
        return message


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [inside(path, file.name) for file in sorted(path.iterdir())]
    if (path / "metadata.yaml").is_file():
        return [path]
    return [file for file in files if file.suffix in (".bag", ".mcap", ".db3")]
