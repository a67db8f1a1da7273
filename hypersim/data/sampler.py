"""The co-training sampler: a sample comes from each dataset with that dataset's share, whatever the sets' sizes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hypersim.data.cache import FrameCache
from hypersim.data.mixture import Domain
from hypersim.robot.declaration import ActionType
from hypersim.sim.episode import Episode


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
    from_sim: np.ndarray
    """(B,) bool: whether the sample is simulated."""
    domain: np.ndarray
    """(B,) int: the position of the sample's dataset in the mixture."""


class Sampler:
    """Batches from a mixture. Numbers are held in memory, about 150 bytes a frame; images stay on disk, in `cache`."""

    def __init__(
        self, domains: Sequence[Domain], action: ActionType, chunk: int, cache: Path, threads: int = 1
    ) -> None:
        self._chunk = chunk
        self._shares = [domain.share for domain in domains]
        self._instruction_numbers: dict[str, int] = {}
        self.domains = domains
        self.instructions: dict[str, int | None] = {}
        """Each instruction of the episodes, with its goal, or None if several goals share it."""
        self.train: dict[str, range] = {}
        self.validation: dict[str, range] = {}
        """Each domain's frames."""
        episodes, frames = [], 0
        for domain in domains:
            for ranges, indices in ((self.train, domain.train), (self.validation, domain.validation)):
                ranges[domain.name] = range(frames, frames + int(domain.dataset.lengths[indices].sum()))
                frames = ranges[domain.name].stop
                episodes += [(domain, index) for index in indices]
        self._columns: dict[str, np.ndarray] = {}
        start = 0
        for domain, index in episodes:
            episode = domain.dataset.episode(index, images=False)
            if self.instructions.setdefault(episode.instruction, episode.goal) != episode.goal:
                self.instructions[episode.instruction] = None
            for name, values in self._rows(episode, action, start, domain).items():
                if name not in self._columns:
                    self._columns[name] = np.empty((frames, *values.shape[1:]), values.dtype)
                self._columns[name][start : start + len(episode)] = values
            start += len(episode)
        self.goals = int(self._columns["goal"].max()) + 1
        self._images = FrameCache([(domain.dataset, index) for domain, index in episodes], cache, threads)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Training frames, drawn independently: a domain by its share, then any of its frames."""
        bounds = np.array([(frames.start, frames.stop) for frames in self.train.values()])
        return rng.integers(*bounds[rng.choice(len(bounds), count, p=self._shares)].T)

    def batch(self, frames: np.ndarray, images: bool = True) -> Batch:
        """The samples that start at these frames."""
        rows = {name: values[frames] for name, values in self._columns.items()}
        ahead = frames[:, None] + np.arange(self._chunk)
        instructions = list(self._instruction_numbers)
        return Batch(
            images=self._images.read(frames) if images else {},
            state=rows["state"],
            tool=rows["tool"],
            goal=rows["goal"].astype(np.int64),
            instruction=[instructions[number] for number in rows["instruction"]],
            actions=self._columns["action"][np.minimum(ahead, rows["last"][:, None])],
            valid=ahead < rows["perturbation"][:, None],
            waypoint=rows["waypoint"],
            labelled=rows["labelled"],
            from_sim=rows["from_sim"],
            domain=rows["domain"],
        )

    def batches(self, seed: int, steps: range, size: int) -> Iterator[Batch]:
        """A batch for each step, read while the last is in use. It depends on the seed and the step alone."""

        def load(step: int) -> Batch:
            return self.batch(self.draw(np.random.default_rng([seed, step]), size))

        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(load, steps.start)
            for step in steps:
                ready, coming = coming, pool.submit(load, step + 1)
                yield ready.result()

    def close(self) -> None:
        self._images.close()

    def _rows(self, episode: Episode, action: ActionType, start: int, domain: Domain) -> dict[str, np.ndarray]:
        length, labels = len(episode), episode.labels
        perturbations = start + np.flatnonzero(labels.perturbed if labels else [])
        following = np.searchsorted(perturbations, start + np.arange(length), side="right")
        instruction = self._instruction_numbers.setdefault(episode.instruction, len(self._instruction_numbers))
        return {
            "state": episode.state,
            "tool": episode.tool,
            "action": episode.action if action == "joint" else episode.tool_action,
            "waypoint": labels.waypoint if labels else episode.tool,
            "labelled": np.full(length, labels is not None),
            "from_sim": np.full(length, domain.simulated),
            "domain": np.full(length, self.domains.index(domain), np.int8),
            "goal": np.full(length, episode.goal, np.int16),
            "instruction": np.full(length, instruction, np.int32),
            "last": np.full(length, start + length - 1),
            "perturbation": np.append(perturbations, np.iinfo(np.int64).max)[following],
        }
