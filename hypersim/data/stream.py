"""Which frames of a dataset a training can draw from at each step, and where they lie in its cache.

Frames that fit in their part of the cache stay there. Any others pass through it as a shuffle window: the episodes come
in a seeded order, a new one for each pass, and the window slides along that order at a fixed pace. So a step's window
depends on the seed and the step alone, and every frame stays in it equally long.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SEGMENT_FRAMES = 100
"""Longer episodes are streamed in segments, so that a window holds many episodes, however long they are."""
MIN_SEGMENTS = 16
"""The fewest segments that a stream's slots hold."""
WINDOW_SHARE = 7 / 8
"""Of a stream's slots. The others take the frames that are decoded ahead."""
FIRST_WINDOW_FRAMES = 4096
"""The window starts so wide and grows, so that training does not wait for a full cache."""


class Segment(NamedTuple):
    """Consecutive frames of one episode, and their place in a stream."""

    episode: int
    start: int
    length: int
    position: int
    """How many frames come before it in the stream."""


@dataclass(frozen=True, eq=False)
class FrameStream:
    """Some episodes of a dataset, on their way through a run of the cache's slots."""

    episodes: np.ndarray
    lengths: np.ndarray
    slots: range
    seed: Sequence[int]

    @property
    def fits(self) -> bool:
        return int(self.lengths.sum()) <= len(self.slots)

    def window(self, advance: float) -> range:
        """The positions that can be drawn, once the window has moved on by so many frames."""
        if self.fits:
            return range(len(self.slots))
        width = int(WINDOW_SHARE * len(self.slots))
        stop = min(width, FIRST_WINDOW_FRAMES) + int(advance)
        return range(max(0, stop - width), stop)

    def slots_of(self, positions: np.ndarray) -> np.ndarray:
        return self.slots.start + positions % len(self.slots)

    def segments(self, position: int = 0) -> Iterator[Segment]:
        """The segments in their order, from `position` on. They end only if the frames fit."""
        if self.fits:
            yield from _placed(self.episodes, np.zeros_like(self.episodes), self.lengths, 0, position)
            return
        episodes, starts, lengths = self._cut()
        frames = int(lengths.sum())
        for epoch in itertools.count(position // frames):
            order = np.random.default_rng([*self.seed, epoch]).permutation(len(episodes))
            yield from _placed(episodes[order], starts[order], lengths[order], epoch * frames, position)

    def _cut(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each segment's episode, first frame and length."""
        longest = min(SEGMENT_FRAMES, len(self.slots) // MIN_SEGMENTS)
        counts = -(-self.lengths // longest)
        numbers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        starts = numbers * longest
        lengths = np.minimum(longest, np.repeat(self.lengths, counts) - starts)
        return np.repeat(self.episodes, counts), starts, lengths


def share_slots(wanted: Sequence[int], slots: int) -> list[int]:
    """Divides slots evenly, except that none gets more than it wants. So small datasets stay whole in the cache."""
    given = [0] * len(wanted)
    for served, index in enumerate(np.argsort(wanted, kind="stable")):
        given[index] = min(wanted[index], slots // (len(wanted) - served))
        slots -= given[index]
    return given


def _placed(
    episodes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, first_position: int, skip_to: int
) -> Iterator[Segment]:
    stops = first_position + np.cumsum(lengths)
    for index in range(np.searchsorted(stops, skip_to, side="right"), len(episodes)):
        stop = int(stops[index])
        length = min(int(lengths[index]), stop - skip_to)
        yield Segment(int(episodes[index]), int(starts[index] + lengths[index]) - length, length, stop - length)
