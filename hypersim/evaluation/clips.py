"""Videos of trials."""

import io
from collections.abc import Mapping

import av
import numpy as np

# With its macroblock tree on, x264 gives other bytes each time for the same frames.
X264_OPTIONS = {"preset": "veryfast", "crf": "22", "threads": "1", "mbtree": "0"}


class Clip:
    """The policy's cameras side by side, as H.264 that browsers play. Frames are encoded as they come.

    Without `every_frame`, a trial draws no images for the clip's sake, and each is shown until the policy looks again.
    """

    def __init__(self, rate: int, every_frame: bool = True) -> None:
        self.every_frame = every_frame
        self._time = 0
        self._file = io.BytesIO()
        self._container = av.open(self._file, "w", format="mp4")
        self._stream = self._container.add_stream("libx264", rate, X264_OPTIONS)
        self._frames = 0

    def add(self, images: Mapping[str, np.ndarray]) -> None:
        """Appends one frame of (H, W, 3) uint8 RGB images. With none, the last frame lasts longer."""
        self._time += 1
        if not images:
            return
        frame = av.VideoFrame.from_ndarray(_side_by_side(list(images.values())), format="rgb24")
        frame.pts = self._time - 1
        if not self._frames:
            self._stream.width, self._stream.height, self._stream.pix_fmt = frame.width, frame.height, "yuv420p"
        self._container.mux(self._stream.encode(frame))
        self._frames += 1

    def finish(self) -> bytes:
        """The MP4 file, which is empty if there was no frame."""
        if self._frames:
            self._container.mux(self._stream.encode())
        self._container.close()
        return self._file.getvalue()


def _side_by_side(images: list[np.ndarray]) -> np.ndarray:
    """Padded to even sides, which 4:2:0 chroma needs."""
    height = max(len(image) for image in images)
    height += height % 2
    return np.hstack([np.pad(image, ((0, height - len(image)), (0, image.shape[1] % 2), (0, 0))) for image in images])
