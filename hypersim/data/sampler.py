"""The co-training sampler: a sample comes from each dataset with that dataset's share, whatever the sets' sizes."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hypersim.data.cache import FrameCache, FrameLayout
from hypersim.data.mixture import Domain
from hypersim.data.stream import MIN_SEGMENTS, FrameStream, Segment, share_slots
from hypersim.errors import InputError
from hypersim.geometry.ellipses import UNSEEN
from hypersim.robot.declaration import ActionType
from hypersim.stage import track

CACHE_BYTES = 2 * 10**9
FRAME_REUSE = 2.0
MONITORED_SHARE = 1 / 16
"""The most of the cache that the frames for the losses' curves take, when not everything fits."""
DECODED_AHEAD = 1024
"""How many frames past its window a stream is decoded."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A batch of B observations, as NumPy arrays."""

    images: dict[str, np.ndarray]
    """(B, H, W, 3) uint8 RGB, by camera."""
    state: np.ndarray
    """(B, S) float32: for each arm, its joints and then its gripper's opening from 0 to 1."""
    tool: np.ndarray
    """(B, 9 × arms) float32: each tool's position, x axis and y axis in the frame of the robot's base."""
    goal: np.ndarray
    """(B,) int64: which of the task's goals is asked for."""
    instruction: list[str]


@dataclass(frozen=True, eq=False)
class Batch(Inputs):
    """B observations, and what followed each."""

    actions: np.ndarray
    """(B, chunk, A) absolute actions. Past its end, an episode holds its last one."""
    valid: np.ndarray
    """(B, chunk) bool: false from the next perturbation on, which nothing in the observation foretells."""
    waypoint: np.ndarray
    """Like `tool`: the pose of the coming grasp or release, or the tool's own where no simulator labelled one."""
    labelled: np.ndarray
    """(B,) bool: whether there is a waypoint."""
    subtask: np.ndarray
    """(B,) int64: the index of the subtask under way, or 0 where no simulator labelled it."""
    target_ellipse: np.ndarray
    """(B, cameras, 5): where that subtask's object is in each image, like `Labels.target_ellipse`. Without a label it
    lies outside the image."""
    from_sim: np.ndarray
    """(B,) bool: whether the sample is simulated."""
    domain: np.ndarray
    """(B,) int: the position of the sample's dataset in the mixture."""


class Sampler:
    """Batches from a mixture, through a bounded cache of decoded frames. A frame is named by its slot there.

    Args:
        domains: The mixture's datasets.
        action: Which actions the batches hold.
        chunk: How many actions a sample holds.
        folder: Where the cache is kept.
        seed: Seeds the order of the frames.
        cache_bytes: The cache's greatest size. Datasets that do not fit are streamed through it.
        reuse: How often a streamed frame is drawn, on average, each time that it is decoded.
        threads: How many threads decode.
    """

    def __init__(
        self,
        domains: Sequence[Domain],
        action: ActionType,
        chunk: int,
        folder: Path,
        seed: int = 0,
        cache_bytes: float = CACHE_BYTES,
        reuse: float = FRAME_REUSE,
        threads: int = 1,
    ) -> None:
        self.domains = domains
        self._action = action
        self._chunk = chunk
        self._seed = seed
        self._reuse = reuse
        self.instructions: dict[str, int | None] = {}
        """Each instruction of the episodes, with its goal, or None if several goals share it."""
        self.goals = 0
        for domain in domains:
            for index in [*domain.train, *domain.validation]:
                instruction, goal = domain.dataset.instruction(index), int(domain.dataset.goals[index])
                self.goals = max(self.goals, goal + 1)
                if self.instructions.setdefault(instruction, goal) != goal:
                    self.instructions[instruction] = None
        self._instruction_texts = list(self.instructions)
        self._instruction_numbers = {text: number for number, text in enumerate(self.instructions)}
        layout = FrameLayout(self._rows(domains[0], domains[0].train[0]).dtype, domains[0].dataset.declaration.cameras)
        self._streams, self._samples = _divide_cache(domains, layout, cache_bytes, seed)
        self._cache = FrameCache(layout, self._samples[-1].slots.stop, folder)
        self._decoders = ThreadPoolExecutor(threads)
        self._fillers = [self._filler(domain, stream) for domain, stream in zip(domains, self._streams, strict=True)]

    def draw(self, rng: np.random.Generator, count: int, drawn: int = 0) -> np.ndarray:
        """Training frames, drawn independently: a domain by its share, then any frame of its window.

        `drawn` is the number of samples that the training has had, which places the windows. It waits for their frames
        to be decoded. The frames of an earlier call may be gone by then.
        """
        windows = []
        for domain, stream, filler in zip(self.domains, self._streams, self._fillers, strict=True):
            windows.append(stream.window(drawn * domain.share / self._reuse))
            filler.fill(windows[-1])
        chosen = rng.choice(len(windows), count, p=[domain.share for domain in self.domains])
        bounds = np.array([(window.start, window.stop) for window in windows])
        frames = rng.integers(*bounds[chosen].T)
        for number, stream in enumerate(self._streams):
            frames[chosen == number] = stream.slots_of(frames[chosen == number])
        return frames

    @functools.cached_property
    def monitored(self) -> dict[str, range]:
        """By domain, the frames on which its loss is followed: those for validation, or else training frames."""
        for domain, sample in zip(self.domains, self._samples, strict=True):
            segments = sample.segments()
            list(self._decoders.map(functools.partial(self._decode, domain, sample), segments))
        return {
            domain.name: sample.slots or stream.slots
            for domain, sample, stream in zip(self.domains, self._samples, self._streams, strict=True)
        }

    def batch(self, frames: np.ndarray, images: bool = True) -> Batch:
        """The samples that start at these frames."""
        rows, pixels = self._cache.read(frames, images)
        columns = {name: rows[name].copy() for name in rows.dtype.names or ()}
        instructions = [self._instruction_texts[number] for number in columns.pop("instruction")]
        return Batch(images=pixels, instruction=instructions, **columns)

    def batches(self, steps: range, size: int) -> Iterator[Batch]:
        """A batch for each step, read while the last is in use. It depends on the seed and the step alone."""

        def load(step: int) -> Batch:
            return self.batch(self.draw(np.random.default_rng([self._seed, step]), size, step * size))

        # The first is read in this thread, whose observer is told how the decoding goes.
        batch = load(steps.start)
        with ThreadPoolExecutor(1) as pool:
            for step in steps:
                coming = pool.submit(load, step + 1)
                yield batch
                batch = coming.result()

    def close(self) -> None:
        self._decoders.shutdown(cancel_futures=True)
        self._cache.close()

    def _filler(self, domain: Domain, stream: FrameStream) -> "_Filler":
        return _Filler(stream, functools.partial(self._decode, domain, stream), self._decoders)

    def _decode(self, domain: Domain, stream: FrameStream, segment: Segment) -> None:
        episode, start, length, position = segment
        videos = [domain.dataset.frames(episode, camera, start, length) for camera in self._cache.layout.image_shapes]
        slots = stream.slots_of(position + np.arange(length)).tolist()
        self._cache.write(slots, self._rows(domain, episode)[start : start + length], zip(*videos, strict=True))

    def _rows(self, domain: Domain, index: int) -> np.ndarray:
        """For each frame of an episode, the fields of `Batch` but the images, as one structured array."""
        episode = domain.dataset.episode(index, images=False)
        length, labels = len(episode), episode.labels
        frames = np.arange(length)
        ahead = frames[:, None] + np.arange(self._chunk)
        perturbations = np.flatnonzero(labels.perturbed if labels else [])
        following = np.searchsorted(perturbations, frames, side="right")
        next_perturbation = np.append(perturbations, length if domain.is_cut_short else length + self._chunk)[following]
        actions = episode.action if self._action == "joint" else episode.tool_action
        ellipses = np.full((length, len(domain.dataset.declaration.cameras), len(UNSEEN)), UNSEEN, np.float32)
        if labels and labels.target_ellipse is not None:
            ellipses = labels.target_ellipse.reshape(ellipses.shape)
        columns = {
            "state": episode.state,
            "tool": episode.tool,
            "goal": np.full(length, episode.goal, np.int64),
            "instruction": np.full(length, self._instruction_numbers[episode.instruction], np.int32),
            "actions": actions[np.minimum(ahead, length - 1)],
            "valid": ahead < next_perturbation[:, None],
            "waypoint": labels.waypoint if labels else episode.tool,
            "labelled": np.full(length, labels is not None),
            "subtask": labels.subtask if labels else np.zeros(length, np.int64),
            "target_ellipse": ellipses,
            "from_sim": np.full(length, domain.simulated),
            "domain": np.full(length, self.domains.index(domain), np.int8),
        }
        rows = np.empty(length, [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
        for name, values in columns.items():
            rows[name] = values
        return rows


def _divide_cache(
    domains: Sequence[Domain], layout: FrameLayout, cache_bytes: float, seed: int
) -> tuple[list[FrameStream], list[FrameStream]]:
    """For each domain, its training frames and its monitored ones, with their slots."""
    slots = int(cache_bytes // layout.size)
    least = round(len(domains) * MIN_SEGMENTS / MONITORED_SHARE)
    training = [int(domain.dataset.lengths[domain.train].sum()) for domain in domains]
    validation = [int(domain.dataset.lengths[domain.validation].sum()) for domain in domains]
    if sum(training) + sum(validation) <= slots:
        given, monitored = training, validation
    elif slots < least:
        raise InputError(
            f"A cache of {cache_bytes / 1e9:g} GB holds {slots} of this mixture's frames, and training needs {least}. "
            f"Raise the policy's `cache_gb` to {1.1 * least * layout.size / 1e9:.2g} or more."
        )
    else:
        wanted = [held_out or frames for held_out, frames in zip(validation, training, strict=True)]
        monitored = share_slots(wanted, int(MONITORED_SHARE * slots))
        given = share_slots(training, slots - sum(monitored))
    streams, samples = [], []
    start = 0
    for number, domain in enumerate(domains):
        lengths = domain.dataset.lengths
        middle = start + given[number]
        stop = middle + monitored[number]
        streams.append(FrameStream(np.array(domain.train), lengths[domain.train], range(start, middle), (seed, number)))
        episodes = np.array(domain.validation or domain.train)
        # Whole episodes while they fit, and then the start of one more.
        kept = np.diff(np.minimum(np.cumsum(lengths[episodes]), monitored[number]), prepend=0)
        samples.append(FrameStream(episodes[kept > 0], kept[kept > 0], range(middle, stop), (seed, number)))
        start = stop
    return streams, samples


class _Filler:
    """Keeps a stream decoded as far as its window, and a little further."""

    def __init__(self, stream: FrameStream, decode: Callable[[Segment], None], decoders: Executor) -> None:
        self._stream = stream
        self._decode = decode
        self._decoders = decoders
        self._under_way: deque[tuple[Segment, Future]] = deque()
        self._segments: Iterator[Segment] = iter(())
        self._next: Segment | None = None
        self._window = range(0)

    def fill(self, window: range) -> None:
        """Returns once every frame of the window is in the cache."""
        if not self._window.start <= window.start < self._window.stop:
            self._jump_to(window.start)
        self._window = window
        # A segment may overwrite only the frames that the window has left behind.
        writable = window.start + len(self._stream.slots)
        wanted = window.stop + DECODED_AHEAD
        while self._next and self._next.position < wanted and self._next.position + self._next.length <= writable:
            self._under_way.append((self._next, self._decoders.submit(self._decode, self._next)))
            self._next = next(self._segments, None)
        due = []
        while self._under_way and self._under_way[0][0].position < window.stop:
            due.append(self._under_way.popleft()[1])
        for future in track(due, "Decoding frames") if len(due) > MIN_SEGMENTS else due:
            future.result()

    def _jump_to(self, position: int) -> None:
        while self._under_way:
            self._under_way.popleft()[1].result()
        self._segments = self._stream.segments(position)
        self._next = next(self._segments)
