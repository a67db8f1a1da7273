"""One recorded demonstration, in its own names, units and rates. Each format's reader gives these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hypersim.data.schema import Description


@dataclass(frozen=True, eq=False)
class Channel:
    """One number over time."""

    name: str | None
    times: np.ndarray
    """Seconds, in order, on the take's one clock."""
    values: np.ndarray


Frame = tuple[float, Callable[[], np.ndarray]]
"""A time, and a way to get the RGB image: most frames are never needed."""


class RawEpisode(Protocol):
    """What importing asks of a recording."""

    name: str
    """Unique among the takes; `exclude` uses it."""
    robot_type: str | None
    description: Description | None
    """Present if HyperSim wrote the recording."""
    number_sources: list[str]
    image_sources: list[str]

    def absent_files(self, image_sources: list[str]) -> list[str]:
        """What its metadata promises and the disk lacks."""
        ...

    def channels(self, sources: set[str]) -> dict[str, list[Channel]]:
        """The numbers of some of `number_sources`."""
        ...

    def frames(self, source: str) -> Iterator[Frame]:
        """The images of one of `image_sources`, in order of time."""
        ...
