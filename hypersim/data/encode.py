"""Turning an episode into H.264 clips and columns. It runs in the workers, so only compressed bytes travel."""

import io
from dataclasses import dataclass

import av
import numpy as np

from hypersim.data.config import VideoSettings
from hypersim.data.schema import Columns, image_key, pixel_format, to_columns
from hypersim.data.statistics import Moments
from hypersim.data.video import COLOR_TAGS
from hypersim.sim.episode import Episode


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
    from hypersim.data.yuv import to_yuv  # It loads numba, which the process that writes a dataset does without.

    height, width = images.shape[1:3]
    layout = pixel_format(width, height)
    half_chroma = layout == "yuv420p"
    to_frame = av.VideoFrame.from_numpy_buffer if half_chroma else av.VideoFrame.from_ndarray
    options = {"preset": "ultrafast", "crf": str(settings.crf), "g": str(settings.keyframe_interval), "threads": "1"}
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options | COLOR_TAGS, width=width, height=height, pix_fmt=layout)
        for position, image in enumerate(images):
            frame = to_frame(to_yuv(image, half_chroma), layout)
            frame.pts = position
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()
