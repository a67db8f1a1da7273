"""Which episodes a mixture trains on, and which it keeps for validation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from hypersim.data.config import MixtureSettings
from hypersim.data.reader import Dataset
from hypersim.errors import InputError

MAX_VALIDATION_EPISODES = 10


@dataclass(frozen=True, eq=False)
class Domain:
    """One side of a mixture."""

    name: Literal["sim", "demos"]
    dataset: Dataset
    share: float
    """The probability that a sample comes from it."""
    train: list[int]
    validation: list[int]


def open_mixture(sim: Path | None, demos: Path | None, mixture: MixtureSettings) -> list[Domain]:
    """The mixture's one or two domains, simulation first.

    Simulation keeps one episode in forty for validation. Demonstrations are too dear for that: a set of 35 trains on
    35, and is validated on those that it leaves out, if there are any.
    """
    if (sim is None) != (mixture.sim is None) or (demos is None) != (not mixture.demos):
        raise InputError(f"the mixture ({mixture}) was given the simulated set {sim} and the demonstrations {demos}")
    domains = []
    if sim is not None:
        dataset = Dataset(sim)
        held = min(MAX_VALIDATION_EPISODES, max(1, len(dataset) // 40), len(dataset) - 1)
        domains.append(_domain("sim", dataset, mixture.sim_share, len(dataset) - held, mixture.subset_seed))
    if demos is not None:
        dataset = Dataset(demos)
        if len(dataset) < mixture.demos:
            raise InputError(f"the mixture needs {mixture.demos} demonstrations, and {demos} holds {len(dataset)}")
        domains.append(_domain("demos", dataset, 1 - mixture.sim_share, mixture.demos, mixture.subset_seed))
    domains[0].dataset.declaration.require(domains[-1].dataset.declaration, str(domains[-1].dataset.folder))
    return domains


def _domain(name: Literal["sim", "demos"], dataset: Dataset, share: float, count: int, seed: int) -> Domain:
    """Sets of every size are prefixes of one order, so they are nested."""
    order = np.random.default_rng(seed).permutation(len(dataset)).tolist()
    return Domain(name, dataset, share, sorted(order[:count]), sorted(order[count:][-MAX_VALIDATION_EPISODES:]))
