"""Videos of trials."""

import io
from collections.abc import Mapping

import av
import numpy as np

# With its macroblock tree on, x264 gives other bytes each time for the same frames.
X264_OPTIONS = {"preset": "veryfast", "crf": "22", "threads": "1", "mbtree": "0"}
MAX_WAITING_BYTES = 2**25


class Clip:
    """The policy's cameras side by side, as H.264 that browsers play.

    Without `every_frame`, a trial draws no images for the clip's sake, and each is shown until the policy looks again.
    Such a clip is seldom kept, so its frames wait to be encoded, up to `MAX_WAITING_BYTES`.
    """

    def __init__(self, rate: int, every_frame: bool = True) -> None:
        self.every_frame = every_frame
        self._rate = rate
        self._time = 0
        self._waiting: list[tuple[int, list[np.ndarray]]] = []
        self._encoder: _ClipEncoder | None = None

    def add(self, images: Mapping[str, np.ndarray]) -> None:
        """Appends one frame of (H, W, 3) uint8 RGB images. With none, the last frame lasts longer."""
        if images:
            self._waiting.append((self._time, [image.copy() for image in images.values()]))
            frame_bytes = sum(image.nbytes for image in images.values())
            if self.every_frame or len(self._waiting) * frame_bytes > MAX_WAITING_BYTES:
                self._encode_waiting()
        self._time += 1

    def finish(self) -> bytes:
        """The MP4 file, which is empty if there was no frame."""
        self._encode_waiting()
        return self._encoder.finish() if self._encoder else b""

    def _encode_waiting(self) -> None:
        for time, images in self._waiting:
            picture = _side_by_side(images)
            self._encoder = self._encoder or _ClipEncoder(self._rate, *picture.shape[:2])
            self._encoder.add(time, picture)
        self._waiting.clear()


class _ClipEncoder:
    def __init__(self, rate: int, height: int, width: int) -> None:
        self._file = io.BytesIO()
        self._container = av.open(self._file, "w", format="mp4")
        self._stream = self._container.add_stream("libx264", rate, X264_OPTIONS)
        self._stream.width, self._stream.height, self._stream.pix_fmt = width, height, "yuv420p"

    def add(self, time: int, picture: np.ndarray) -> None:
        frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
        frame.pts = time
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._file.getvalue()


def _side_by_side(images: list[np.ndarray]) -> np.ndarray:
    """Padded to even sides, which 4:2:0 chroma needs."""
    height = max(len(image) for image in images)
    height += height % 2
    return np.hstack([np.pad(image, ((0, height - len(image)), (0, image.shape[1] % 2), (0, 0))) for image in images])
