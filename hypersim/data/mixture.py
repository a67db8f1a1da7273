"""Which episodes a mixture trains on, and which it keeps for validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hypersim.data.config import Source
from hypersim.data.mixture_config import MixtureSettings, is_corrections
from hypersim.data.reader import Dataset
from hypersim.errors import InputError

MAX_VALIDATION_EPISODES = 10
EPISODES_PER_VALIDATION_EPISODE = 40


@dataclass(frozen=True, eq=False)
class Domain:
    """One dataset of a mixture, opened, with the indices of its training and validation episodes."""

    name: str
    dataset: Dataset
    share: float
    """The probability that a sample comes from it."""
    train: list[int]
    validation: list[int]
    is_cut_short: bool = False
    """Whether its episodes stop in mid-motion, as corrections do."""

    @property
    def simulated(self) -> bool:
        return self.dataset.source == "sim"


def open_mixture(folders: Mapping[str, Path], mixture: MixtureSettings) -> list[Domain]:
    """Opens a mixture's datasets. `folders` holds each one's folder, under its name in `mixture.parts`.

    For a corrected mixture it also holds each round's corrections, if there are any.

    A simulated dataset keeps one episode in forty for validation. Demonstrations are too dear for that: a set of 35
    trains on 35, and is validated on those that it leaves out, if there are any.
    """
    parts = mixture.parts
    corrections = [name for name in folders if mixture.corrects and is_corrections(name)]
    if corrections:
        parts = mixture.with_corrections({name: len(Dataset(folders[name])) for name in corrections})
    total_weight = sum(part.weight for part in parts.values())
    if folders.keys() != parts.keys():
        raise InputError(f"the mixture's parts are {list(parts)}, but it was given {list(folders)}")
    domains = []
    for name, part in parts.items():
        dataset = Dataset(folders[name])
        count = part.episodes or _episodes_to_train_on(dataset)
        if len(dataset) < count:
            raise InputError(f"the mixture needs {count} episodes of {name}, and {dataset.folder} holds {len(dataset)}")
        # Sets of every size are prefixes of one order, so they are nested.
        order = np.random.default_rng(mixture.subset_seed).permutation(len(dataset)).tolist()
        validation = order[count:][-MAX_VALIDATION_EPISODES:]
        share = part.weight / total_weight
        domains.append(Domain(name, dataset, share, sorted(order[:count]), sorted(validation), name in corrections))
    for domain in domains[1:]:
        domains[0].dataset.declaration.require(domain.dataset.declaration, str(domain.dataset.folder))
    return domains


def demonstrations_source(datasets: Sequence[Dataset]) -> Source | None:
    """What made a mixture's demonstrations. They count as physical only if none is the stand-in's."""
    sources = {dataset.source for dataset in datasets if dataset.source != "sim"}
    return "stand-in" if "stand-in" in sources else next(iter(sources), None)


def _episodes_to_train_on(dataset: Dataset) -> int:
    if dataset.source != "sim":
        return len(dataset)
    wanted = max(1, len(dataset) // EPISODES_PER_VALIDATION_EPISODE)
    return len(dataset) - min(wanted, MAX_VALIDATION_EPISODES, len(dataset) - 1)
