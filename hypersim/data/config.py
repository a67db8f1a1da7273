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


class CorrectionSettings(Settings):
    """How a checkpoint is rolled, for the expert to show what it would have done in the states that it reached."""

    rollouts: int = Field(800, ge=1, le=100_000)
    """How many layouts it is rolled on. No dataset or trial has them. Each gives at most one episode."""
    perturbed: float = Field(0.5, ge=0, le=1)
    """The share of the rollouts in which the target is moved, as in a perturbed trial."""
    takeovers: float = Field(1.25, gt=0, le=100)
    """How often the expert takes over, for each second of a rollout. It does so more often just before a failure."""
    seconds: float = Field(0.5, gt=0, le=60)
    """How long the expert drives after each takeover."""
