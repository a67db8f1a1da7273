"""Thrift's compact protocol, as far as Parquet's page headers and footer use it.

Values are read without a schema, and keep their wire types so that they can be written back.
"""

from typing import Any, BinaryIO, NamedTuple

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
MAX_NESTING = 16
MAX_LENGTH = 2**24
"""The most bytes in a string, or items in a list."""
_LONG_LIST = 15


class Value(NamedTuple):
    """A wire type and its content: a number, bytes, a `Struct`, or for a list the items' type and the items."""

    kind: int
    content: Any


Struct = dict[int, Value]
"""Fields by their numbers."""


def read_struct(stream: BinaryIO, nesting: int = 0) -> Struct:
    """Reads one struct. Raises `ValueError` if the data is cut short, or is no struct."""
    if nesting > MAX_NESTING:
        raise ValueError("structs are nested too deeply")
    fields: Struct = {}
    number = 0
    while header := _read(stream, 1)[0]:
        step, kind = divmod(header, 16)
        number = number + step if step else _read_signed(stream)
        fields[number] = Value(kind, None if kind in (TRUE, FALSE) else _read_content(stream, kind, nesting))
    return fields


def write_struct(fields: Struct) -> bytes:
    """The bytes of a struct."""
    encoded = (
        bytes([kind]) + _signed(number) + (b"" if kind in (TRUE, FALSE) else _content(kind, content))
        for number, (kind, content) in sorted(fields.items())
    )
    return b"".join(encoded) + b"\0"


def _read_content(stream: BinaryIO, kind: int, nesting: int) -> Any:
    if kind in (I16, I32, I64):
        return _read_signed(stream)
    if kind in (TRUE, FALSE, BYTE, DOUBLE):
        return _read(stream, 8 if kind == DOUBLE else 1)
    if kind == BINARY:
        return _read(stream, _read_length(stream))
    if kind == STRUCT:
        return read_struct(stream, nesting + 1)
    if kind == LIST and nesting <= MAX_NESTING:
        count, item_kind = divmod(_read(stream, 1)[0], 16)
        count = _read_length(stream) if count == _LONG_LIST else count
        return item_kind, [_read_content(stream, item_kind, nesting + 1) for _ in range(count)]
    raise ValueError(f"unexpected wire type {kind}")


def _content(kind: int, content: Any) -> bytes:
    if kind in (I16, I32, I64):
        return _signed(content)
    if kind == BINARY:
        return _unsigned(len(content)) + content
    if kind == STRUCT:
        return write_struct(content)
    if kind == LIST:
        item_kind, items = content
        header = bytes([16 * _LONG_LIST + item_kind]) + _unsigned(len(items))
        return header + b"".join(_content(item_kind, item) for item in items)
    return content


def _read(stream: BinaryIO, count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise ValueError("the data is cut short")
    return data


def _read_unsigned(stream: BinaryIO) -> int:
    """Each byte gives seven bits, lowest first, and says whether more follow."""
    number = 0
    for shift in range(0, 70, 7):
        byte = _read(stream, 1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("a number is too long")


def _read_length(stream: BinaryIO) -> int:
    if (length := _read_unsigned(stream)) > MAX_LENGTH:
        raise ValueError("a string or list is too long")
    return length


def _read_signed(stream: BinaryIO) -> int:
    zigzag = _read_unsigned(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _unsigned(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _signed(number: int) -> bytes:
    return _unsigned((number << 1) ^ (number >> 63))
