"""Recovers the whole chunks of an MCAP file whose recorder was killed before it wrote the index."""

import contextlib
import functools
import os
import shutil
import struct
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import CompressionType, Writer

from hypersim.errors import InputError

MAGIC = b"\x89MCAP0\r\n"
MAX_CHUNK_BYTES = 2**30
_CHUNK_HEADER = struct.Struct("<BQQQ")
"""A chunk's opcode and length, and the times of its first and last message in nanoseconds."""
_CHUNK_OPCODE = 0x06


def is_unfinished(path: Path) -> bool:
    """Whether `path` is an MCAP file that lacks the magic bytes at its end."""
    if path.suffix != ".mcap" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(MAGIC))
        if not MAGIC.startswith(start):
            return False
        file.seek(max(path.stat().st_size - len(MAGIC), len(MAGIC)), os.SEEK_SET)
        return file.read() != MAGIC


class RecoveredMcap:
    """A temporary, indexed copy of an unfinished file's whole chunks. It is deleted with this object."""

    def __init__(self, original: Path) -> None:
        folder = tempfile.mkdtemp(prefix="hypersim-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder, original.name)
        self.messages = 0
        """How many messages were recovered."""
        self._whole_bytes = 0
        with original.open("rb") as source, self.path.open("wb") as copy:
            self._copy(self._whole_records(source), copy)
            source.seek(self._whole_bytes)
            self.lost_seconds = _seconds_in_chunk(source.read(_CHUNK_HEADER.size))
            """The span of the chunk that was cut short. What the recorder still held in memory cannot be counted."""
        self.lost_bytes = original.stat().st_size - self._whole_bytes
        """The size of what follows the last whole record."""

    def _whole_records(self, source: BinaryIO) -> Iterator[McapRecord]:
        records = StreamReader(source, emit_chunks=True, record_size_limit=MAX_CHUNK_BYTES).records
        size = os.fstat(source.fileno()).st_size
        # A record that was cut short fails in the parser, a decompressor or the checksum, each in its own way.
        with contextlib.suppress(Exception):
            for record in records:
                if isinstance(record, Chunk):
                    if record.uncompressed_size > MAX_CHUNK_BYTES:
                        return
                    content = breakup_chunk(record, validate_crc=True)
                else:
                    content = [record]
                if _end_of_record(source, max(self._whole_bytes, len(MAGIC))) > size:
                    return
                self._whole_bytes = source.tell()
                yield from content

    def _copy(self, records: Iterator[McapRecord], copy: BinaryIO) -> None:
        writer = Writer(copy, compression=CompressionType.LZ4)
        writer.start(profile="ros2")
        schemas: dict[int, int] = {}
        channels: dict[int, int] = {}
        for record in records:
            if isinstance(record, Schema) and record.id not in schemas:
                schemas[record.id] = writer.register_schema(record.name, record.encoding, record.data)
            elif isinstance(record, Channel) and record.id not in channels:
                schema = schemas.get(record.schema_id, 0)
                channel = writer.register_channel(record.topic, record.message_encoding, schema, record.metadata)
                channels[record.id] = channel
            elif isinstance(record, Message) and record.channel_id in channels:
                writer.add_message(channels[record.channel_id], record.log_time, record.data, record.publish_time)
                self.messages += 1
        writer.finish()


def recover(path: Path) -> RecoveredMcap:
    """Recovers an unfinished file. The last few copies are kept, since a recording is opened several times."""
    status = path.stat()
    try:
        return _recover(path.resolve(), status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise InputError(f"{path} is unfinished, and no temporary copy of it could be made: {error}") from error


@functools.lru_cache(maxsize=2)
def _recover(path: Path, size: int, modified: int) -> RecoveredMcap:
    return RecoveredMcap(path)


def _end_of_record(source: BinaryIO, start: int) -> int:
    """Where the record at `start` says that it ends. The library returns a record whose last field was cut short."""
    position = source.tell()
    source.seek(start + 1)
    length = int.from_bytes(source.read(8), "little")
    source.seek(position)
    return start + 9 + length


def _seconds_in_chunk(header: bytes) -> float:
    if len(header) < _CHUNK_HEADER.size:
        return 0.0
    opcode, _, first, last = _CHUNK_HEADER.unpack(header)
    return max(last - first, 0) / 1e9 if opcode == _CHUNK_OPCODE else 0.0
