"""One recorded demonstration, in its own names, units and rates. Each format's reader gives these."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from hypersim.data.schema import Description


@dataclass(frozen=True, eq=False)
class Channel:
    """One number over time."""

    name: str | None
    times: np.ndarray
    """Seconds, in order, on the episode's one clock."""
    values: np.ndarray


class TimedImage(NamedTuple):
    """An image that is decoded only on demand, since most of a recording's images are never needed."""

    time: float
    rgb: Callable[[], np.ndarray]


class TimedDepth(NamedTuple):
    """Likewise, a depth image: (H, W) float32 metres, and zero where nothing was measured."""

    time: float
    metres: Callable[[], np.ndarray]


class RawEpisode(Protocol):
    """What importing asks of one episode of a recording."""

    name: str
    """Unique among the episodes; `exclude` uses it."""
    robot_type: str | None
    prompt: str
    """The instruction that was recorded with it, or nothing."""
    description: Description | None
    """Present if HyperSim wrote the recording."""
    number_sources: list[str]
    image_sources: list[str]

    def absent_files(self, image_sources: list[str]) -> list[str]:
        """The files that its metadata lists and the disk lacks, relative to the recording."""
        ...

    def channels(self, sources: set[str]) -> dict[str, list[Channel]]:
        """The numbers of some of `number_sources`."""
        ...

    def images(self, source: str) -> Generator[TimedImage]:
        """The images of one of `image_sources`, in order of time."""
        ...

    def depth_source(self, color_source: str) -> str | None:
        """The one of `image_sources` whose name says that it is the depth of another."""
        ...

    def depths(self, source: str) -> Generator[TimedDepth]:
        """Like `images`, for a source of depth."""
        ...


@dataclass(frozen=True)
class RawRecording:
    """The episodes of a dataset, a bag or a folder of them."""

    episodes: list[RawEpisode]
    losses: dict[str, float] = field(default_factory=dict)
    """Counts of what was lost and recovered, if its recorder was killed."""
