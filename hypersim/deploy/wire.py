"""openpi's messages: msgpack, in which a numpy array is a map of its bytes, type and shape."""

from typing import Any

import msgpack
import numpy as np

from hypersim.deploy import bridge
from hypersim.errors import InputError

MAX_MESSAGE = 32 * 2**20
"""Bytes; four uncompressed 1080p images fit."""
MAX_ITEMS = 4096
"""In any one list or map of a message. Arrays are not lists."""
MAX_CONTAINERS = 1024
"""Lists and maps in a message."""
KEY_VARIABLE = bridge.KEY_VARIABLE
STATE = "observation/state"
TOOL = "observation/tool"
CONTINUES = "continues"
"""Not openpi's: true in a request if every action of the last reply was carried out, in this same trial."""
METADATA = "hypersim"
"""The key under which a server's metadata holds its `declaration` and the checksum of its `weights`."""


def image_key(camera: str) -> str:
    return f"observation/images/{camera}"


def authorization(key: str) -> str:
    """The value of the `Authorization` header."""
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise InputError("an API key must be printable ASCII, with no space at either end")
    return f"Api-Key {key}"


def pack(message: dict[str, Any]) -> bytes:
    return msgpack.packb(message, default=_encode)


def unpack(data: bytes) -> dict[Any, Any]:
    """A map of plain values and numeric arrays. Nothing in it can make the reader run code."""
    containers = 0

    def counted(container: Any) -> Any:
        nonlocal containers
        containers += 1
        if containers > MAX_CONTAINERS:
            raise ValueError(f"it holds more than {MAX_CONTAINERS} lists and maps")
        return _decode(container) if isinstance(container, dict) else container

    try:
        message = msgpack.unpackb(
            data, object_hook=counted, list_hook=counted, max_array_len=MAX_ITEMS, max_map_len=MAX_ITEMS
        )
    except (msgpack.UnpackException, ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(f"the message is not openpi's msgpack: {str(error)[:200] or type(error).__name__}") from error
    if not isinstance(message, dict):
        raise InputError("the message is not a map")
    return message


def _encode(value: object) -> object:
    if isinstance(value, np.ndarray):
        return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    raise TypeError(f"cannot send a {type(value).__name__}")


def _decode(fields: dict[Any, Any]) -> Any:
    if b"__npgeneric__" in fields:
        return fields[b"data"]
    if b"__ndarray__" not in fields:
        return fields
    dtype = fields[b"dtype"]
    if not (isinstance(dtype, str) and dtype[1:2] in ("b", "i", "u", "f") and dtype[2:] in ("1", "2", "4", "8")):
        raise ValueError("an array in it does not hold plain numbers")
    return np.frombuffer(fields[b"data"], dtype).reshape(fields[b"shape"])
