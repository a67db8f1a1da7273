"""The frames of a video file, by their number."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from hypersim.errors import InputError
from hypersim.scan.files import require_few_pixels
from hypersim.scan.raw import UnusableFrame

_SEEK_BEYOND = 60
"""A frame that is more than this many ahead is reached by seeking, and a nearer one by decoding up to it."""


class VideoFrames:
    """An MP4 or QuickTime video as it was encoded: not rotated, and with the frames that its edit list would hide.

    It is quickest when frames are asked for in order.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        try:
            self._container = av.open(str(path.resolve()), "r", format="mp4", options={"ignore_editlist": "1"})
            self._stream = self._container.streams.video[0]
            packets = self._container.demux(self._stream)
            self._times = sorted(packet.pts for packet in packets if packet.pts is not None)
        except (av.FFmpegError, IndexError) as error:
            raise InputError(f"{path} cannot be read as a video: {error}. Was its recording cut off?") from error
        self.size = self._stream.width, self._stream.height
        """The width and height in pixels."""
        require_few_pixels(self.size[0] * self.size[1], str(path))
        self._stream.thread_type = "AUTO"
        self._decoded: Iterator[av.VideoFrame] = iter(())
        self._last_number: int | None = None

    def __len__(self) -> int:
        return len(self._times)

    def rgb(self, number: int) -> np.ndarray:
        """The (H, W, 3) uint8 image of a frame, counted from zero."""
        time = self._times[number]
        is_just_ahead = self._last_number is not None and 0 < number - self._last_number <= _SEEK_BEYOND
        self._last_number = None
        try:
            frame = self._decode_to(time) if is_just_ahead else self._seek_to(number)
        except av.FFmpegError:
            frame = None
        if frame is None:
            raise UnusableFrame("unreadable", f"{self._path}: its frame {number} cannot be decoded")
        self._last_number = number
        return frame.to_ndarray(format="rgb24")

    def _seek_to(self, number: int) -> av.VideoFrame | None:
        """A seek can land just after a frame that is stored out of order, so an earlier start is tried next."""
        for start in (number, max(number - _SEEK_BEYOND, 0)):
            self._container.seek(self._times[start], stream=self._stream)
            self._decoded = self._container.decode(self._stream)
            if frame := self._decode_to(self._times[number]):
                return frame
        return None

    def _decode_to(self, time: int) -> av.VideoFrame | None:
        frame = next((frame for frame in self._decoded if frame.pts is not None and frame.pts >= time), None)
        return frame if frame and frame.pts == time else None
