"""Turning an episode into H.264 clips and columns. It runs in the workers, so only compressed bytes travel."""

import io
from dataclasses import dataclass

import av
import cv2
import numpy as np

from hypersim.data.config import VideoSettings
from hypersim.data.schema import Columns, image_key, pixel_format, to_columns
from hypersim.data.statistics import Moments
from hypersim.data.video import COLOR_TAGS
from hypersim.sim.episode import Episode

# BT.601 with limited range, which is what every decoder assumes of a small video, tagged or not.
_YUV_FROM_RGB = np.array(
    [[65.481, 128.553, 24.966, 16 * 255], [-37.797, -74.203, 112, 128 * 255], [112, -93.786, -18.214, 128 * 255]]
) / np.float64(255)


@dataclass(frozen=True, eq=False)
class EncodedEpisode:
    """An episode, ready to be written."""

    columns: Columns
    clips: dict[str, bytes]
    """An MP4 file, by LeRobot's image key."""
    statistics: dict[str, Moments]
    """Of the columns and the images."""
    instruction: str

    def __len__(self) -> int:
        return len(self.columns["action"])


def encode_episode(episode: Episode, rate: int, settings: VideoSettings) -> EncodedEpisode:
    """Compresses an episode. The bytes depend on the episode and the settings alone."""
    columns = to_columns(episode)
    images = {image_key(camera): frames for camera, frames in episode.images.items()}
    lengths = {name: len(values) for name, values in (columns | images).items()}
    if set(lengths.values()) != {len(episode)} or not len(episode):
        raise ValueError(f"an episode's parts must have one length, above zero: {lengths}")
    statistics = {name: Moments.of_column(values) for name, values in columns.items()}
    statistics |= {key: Moments.of_images(frames) for key, frames in images.items()}
    clips = {key: encode_clip(frames, rate, settings) for key, frames in images.items()}
    return EncodedEpisode(columns, clips, statistics, episode.instruction)


def encode_clip(images: np.ndarray, rate: int, settings: VideoSettings) -> bytes:
    """An MP4 file of (frames, H, W, 3) uint8 RGB images."""
    height, width = images.shape[1:3]
    layout = pixel_format(width, height)
    to_frame = _full_chroma if layout == "yuv444p" else _half_chroma
    options = {"preset": "ultrafast", "crf": str(settings.crf), "g": str(settings.keyframe_interval), "threads": "1"}
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options | COLOR_TAGS, width=width, height=height, pix_fmt=layout)
        for position, image in enumerate(images):
            frame = to_frame(image)
            frame.pts = position
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def _planes(image: np.ndarray) -> np.ndarray:
    return np.stack(cv2.split(cv2.transform(image, _YUV_FROM_RGB)))


def _full_chroma(image: np.ndarray) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(_planes(image), "yuv444p")


def _half_chroma(image: np.ndarray) -> av.VideoFrame:
    """OpenCV's fast conversion takes chroma from one pixel in four, so the chroma of their mean replaces it."""
    height, width = image.shape[:2]
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
    half = cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    planes[height:] = _planes(half)[1:].reshape(-1, width)
    return av.VideoFrame.from_numpy_buffer(np.asarray(planes, np.uint8), "yuv420p")
