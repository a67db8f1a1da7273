"""ROS's `Image` and `CompressedImage` messages as arrays of colour or depth."""

import io
import struct

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.scan.files import image_size, measured_depth, read_color, read_stored_depth, require_few_pixels
from hypersim.scan.raw import UnusableFrame
from hypersim.scan.ros.bag import Message

IMAGE_KINDS = ("Image", "CompressedImage")
COLOR_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "8uc3": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGRBG2RGB),
}
"""Bytes a pixel, and OpenCV's conversion to RGB."""
DEPTH_ENCODINGS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")
"""What `compressedDepth` puts before its image: a format, and the two constants of quantised inverse depth."""
_PNG_MAGIC = b"\x89PNG"


def encoding_of(message: Message) -> str:
    """In lower case. A compressed image's format starts with the encoding that it was made from, if it says."""
    return (message.encoding if _is_raw(message) else message.format.partition(";")[0]).strip().lower()


def is_depth(message: Message) -> bool:
    """Whether an image can be depth. An infrared image in 16 bits looks the same."""
    return encoding_of(message) in DEPTH_ENCODINGS or (not _is_raw(message) and "compressedDepth" in message.format)


def is_aligned_depth(topic: str) -> bool:
    """Whether a topic's name says that its depth lies on the colour's pixels."""
    return "aligned" in topic or "registered" in topic


def size_of(message: Message) -> tuple[int, int]:
    """A colour image's width and height."""
    return (message.width, message.height) if _is_raw(message) else image_size(io.BytesIO(message.data))


def color_of(message: Message, name: str) -> np.ndarray:
    """(H, W, 3) uint8 RGB. `name` is what an error calls the image."""
    if not _is_raw(message):
        return read_color(io.BytesIO(message.data), name)
    if encoding_of(message) not in COLOR_ENCODINGS:
        raise InputError(f"{name}: the encoding {message.encoding!r} is not one of {', '.join(COLOR_ENCODINGS)}")
    pixel_bytes, conversion = COLOR_ENCODINGS[encoding_of(message)]
    image = _pixel_bytes(message, pixel_bytes, name)
    try:
        return image if conversion is None else cv2.cvtColor(image, conversion)
    except cv2.error as error:
        raise UnusableFrame("unreadable", f"{name}: its size does not suit {message.encoding}") from error


def depth_unit_of(message: Message) -> float:
    """Metres in one unit of `depth_of(message)`. By ROS's convention, floats are metres and integers millimetres."""
    return 1.0 if encoding_of(message) == "32fc1" else 0.001


def depth_of(message: Message, name: str) -> np.ndarray:
    """(H, W) float32 in the image's unit; zero where nothing was measured."""
    if not _is_raw(message):
        return _compressed_depth(message, name)
    if encoding_of(message) not in DEPTH_ENCODINGS:
        raise InputError(f"{name}: depth is encoded as 16UC1, mono16 or 32FC1, and not as {message.encoding!r}")
    dtype = np.dtype((">" if message.is_bigendian else "<") + DEPTH_ENCODINGS[encoding_of(message)])
    return measured_depth(_pixel_bytes(message, dtype.itemsize, name).view(dtype)[..., 0])


def _is_raw(message: Message) -> bool:
    return hasattr(message, "encoding")


def _pixel_bytes(message: Message, size: int, name: str) -> np.ndarray:
    """(H, W, size) uint8, without the padding at the end of each row."""
    if not 0 < message.width * size <= message.step or not 0 < message.height * message.step == len(message.data):
        raise UnusableFrame("unreadable", f"{name}: its data is not of the size that it states")
    rows = message.data.reshape(message.height, message.step)[:, : message.width * size]
    return np.ascontiguousarray(rows).reshape(message.height, message.width, size)


def _compressed_depth(message: Message, name: str) -> np.ndarray:
    data = message.data.tobytes()
    if data.startswith(_PNG_MAGIC):
        return measured_depth(read_stored_depth(io.BytesIO(data), name))
    if len(data) <= _COMPRESSED_DEPTH_HEADER.size:
        raise UnusableFrame("unreadable", f"{name}: it is empty")
    _, numerator, offset = _COMPRESSED_DEPTH_HEADER.unpack_from(data)
    packed = data[_COMPRESSED_DEPTH_HEADER.size :]
    stored = _decode_rvl(packed, name) if "rvl" in message.format else read_stored_depth(io.BytesIO(packed), name)
    if encoding_of(message) != "32fc1":
        return measured_depth(stored)
    with np.errstate(divide="ignore", invalid="ignore"):
        return measured_depth(np.where(stored > 0, numerator / (stored - np.float32(offset)), 0))


def _decode_rvl(data: bytes, name: str) -> np.ndarray:
    """Decodes Wilson's run-length and variable-length coding, which follows the image's width and height.

    The numbers are a count of empty pixels, a count of measured ones, and each of those as a zigzag-coded difference
    from the last measured pixel; and so on.
    """
    try:
        width, height = struct.unpack_from("<II", data)
        require_few_pixels(width * height, name)
        numbers = _variable_length_numbers(data[8:])
        is_measured = np.zeros(width * height, bool)
        is_difference = np.zeros(len(numbers), bool)
        pixel = position = 0
        while pixel < len(is_measured):
            empty, measured = numbers[position : position + 2].tolist()
            pixel += empty
            position += 2
            is_measured[pixel : pixel + measured] = True
            is_difference[position : position + measured] = True
            pixel += measured
            position += measured
        zigzag = numbers[is_difference]
        depth = np.zeros(len(is_measured), np.uint16)
        depth[is_measured] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    except InputError:
        raise
    except (struct.error, ValueError, IndexError) as error:
        raise UnusableFrame("unreadable", f"{name}: its RVL data is damaged") from error
    return depth.reshape(height, width)


def _variable_length_numbers(data: bytes) -> np.ndarray:
    """Each 32-bit word holds eight nibbles from its top down. A nibble gives three bits, and says if more follow."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    nibbles = (words[:, None] >> np.arange(28, -1, -4) & 0xF).ravel()
    is_first = np.concatenate([[True], nibbles[:-1] < 8])
    starts = np.flatnonzero(is_first)
    places = np.arange(len(nibbles)) - starts[np.cumsum(is_first) - 1]
    return np.add.reduceat((nibbles & 7) << (3 * places.clip(max=10)), starts)
