"""Decoding video files, and joining and cutting encoded clips without changing their pixels."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from hypersim.errors import InputError

COLOR_TAGS = {"colorspace": "smpte170m", "color_range": "tv"}
"""BT.601 with limited range, as all our videos are encoded."""
# From version 17 PyAV converts colours on every core, which doubles the cost of small frames. LeRobot pins version 15.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 17 else {}


def decode(path: Path, rate: float, start: float, count: int, pixels: str = "rgb24") -> Iterator[np.ndarray]:
    """`count` frames, by default RGB, from `start` seconds on. A file that lacks one of them is an error."""
    delivered = 0
    try:
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            stream = container.streams.video[0]
            stream.thread_count = 1
            _seek(container, rate, start)
            reformatter = VideoReformatter()
            for frame in container.decode(stream):
                position = round((frame.time - start) * rate)
                if position > delivered:
                    break
                if position == delivered:
                    yield reformatter.reformat(frame, format=pixels, **_ONE_THREAD).to_ndarray()
                    delivered += 1
                    if delivered == count:
                        return
    except (av.FFmpegError, OSError, IndexError) as error:
        raise InputError(f"{path} cannot be read as an MP4 video: {error}") from error
    raise InputError(f"{path} has no frame at {start + delivered / rate:.3f} s, where its dataset expects one")


def join(clips: Sequence[bytes], rate: int, path: Path) -> None:
    """Writes MP4 clips, encoded alike and without B-frames, one after the other as one MP4 file."""

    def packets() -> Iterator[av.Packet]:
        for clip in clips:
            with av.open(io.BytesIO(clip), "r", format="mp4") as source:
                yield from source.demux(video=0)

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        _mux(packets(), rate, file)


def cut(path: Path, rate: int, start: float, count: int) -> bytes:
    """One of the clips that `join` joined. Each starts with a keyframe."""
    clip = io.BytesIO()
    with path.open("rb") as file, av.open(file, "r", format="mp4") as source:
        _seek(source, rate, start)
        _mux(itertools.islice(source.demux(video=0), count), rate, clip)
    return clip.getvalue()


def excerpt(clip: bytes, rate: int, start: int, stop: int) -> bytes:
    """The frames from `start` up to `stop` of a clip without B-frames, with the very same pixels.

    Its packets are copied if `start` is a keyframe. Otherwise its decoded planes are encoded again, without loss.
    """
    file = io.BytesIO()
    with av.open(io.BytesIO(clip), "r", format="mp4") as source:
        packets = [packet for packet in source.demux(video=0) if packet.size]
        if packets[start].is_keyframe:
            _mux(packets[start:stop], rate, file)
            return file.getvalue()
    with av.open(io.BytesIO(clip), "r", format="mp4") as source, av.open(file, "w", format="mp4") as output:
        codec = source.streams.video[0].codec_context
        codec.thread_count = 1
        options = {"preset": "ultrafast", "qp": "0", "g": str(rate), "threads": "1", **COLOR_TAGS}
        stream = output.add_stream("libx264", rate, options, width=codec.width, height=codec.height)
        stream.pix_fmt = codec.pix_fmt or stream.pix_fmt
        for position, frame in enumerate(itertools.islice(source.decode(video=0), start, stop)):
            frame.time_base = Fraction(1, rate)
            frame.pts = position
            frame.pict_type = PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def _seek(container: InputContainer, rate: float, start: float) -> None:
    """To the last keyframe that is no later than the frame at `start`."""
    if start > 0:
        stream = container.streams.video[0]
        container.seek(int((start + 0.5 / rate) / (stream.time_base or 1)), stream=stream)


def _mux(packets: Iterable[av.Packet], rate: int, file: BinaryIO) -> None:
    frame = Fraction(1, rate)
    with av.open(file, "w", format="mp4", buffer_size=2**20) as output:
        for position, packet in enumerate(packet for packet in packets if packet.size):
            packet.stream = output.streams[0] if position else output.add_stream_from_template(packet.stream)
            packet.time_base = frame
            packet.pts = packet.dts = position
            packet.duration = 1
            output.mux_one(packet)
