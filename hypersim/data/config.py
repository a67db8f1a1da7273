"""Settings of generated datasets."""

from typing import Literal

from pydantic import Field

from hypersim.settings import Settings

Source = Literal["sim", "stand-in", "physical"]


class VideoSettings(Settings):
    """How frames are stored."""

    crf: int = Field(18, ge=1, le=51)
    """H.264's constant rate factor: lower is truer and larger."""
    keyframe_interval: int = Field(10, ge=1, le=250)
    """Frames between keyframes: shorter makes other tools' random access faster, and the files larger."""
    file_seconds: float = Field(600, gt=0, le=900)
    """A file is closed once it holds this much. Past 1,000 s, float32 timestamps leave LeRobot's tolerance."""


class DatasetSettings(Settings):
    """A simulated dataset."""

    episodes: int = Field(800, ge=1, le=1_000_000)
    """Successful episodes to keep. Failed attempts are listed in the index, and replaced."""
    min_success_rate: float = Field(0.2, gt=0, lt=1)
    """Generation stops, with the reasons, once the expert's success rate is clearly under this."""
    video: VideoSettings = VideoSettings()
    """How frames are stored."""
