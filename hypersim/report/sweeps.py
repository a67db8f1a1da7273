"""Sweeps of alpha, the share of simulated samples in co-training, and the choice that they lead to."""

from collections import defaultdict
from dataclasses import dataclass

from hypersim.data.mixture_config import MixtureSettings
from hypersim.report.cells import EvalResult, Venue
from hypersim.report.tables import percent


@dataclass(frozen=True)
class AlphaSweep:
    """One policy's results in one venue, on mixtures that differ only in alpha."""

    venue: Venue
    results: dict[float, EvalResult]
    """By alpha, in rising order."""

    @property
    def chosen(self) -> float | None:
        """The alpha with the best static SR3, then the best perturbed SR1. Only development layouts choose one."""
        if not self.is_development:
            return None
        merits = {alpha: _merit(result) for alpha, result in self.results.items()}
        return max(merits, key=merits.__getitem__) if len(set(merits.values())) > 1 else None

    @property
    def is_development(self) -> bool:
        return all(result.is_development for result in self.results.values())

    @property
    def conclusion(self) -> str:
        rates = ", ".join(f"{percent(_merit(result)[0])}% at {alpha:g}" for alpha, result in self.results.items())
        policy = next(iter(self.results.values())).policy
        sentence = f"{self.venue.title}: over the sweep of alpha, the static SR3 of {policy} is {rates}."
        if not self.is_development:
            return f"{sentence} These are the reported layouts, so choose with `evaluation.split: dev` instead."
        if self.chosen is None:
            return f"{sentence} These trials do not tell them apart."
        mixture = self.results[self.chosen].mixture
        return f"{sentence} The development layouts choose {self.chosen:g}, which is the mixture {mixture}."


def alpha_sweeps(venue: Venue) -> list[AlphaSweep]:
    """Each set of at least two of a venue's results that differ only in alpha."""
    groups: dict[tuple[str, MixtureSettings], dict[float, EvalResult]] = defaultdict(dict)
    for result in venue.results.values():
        if (data := result.data) and data.sim and data.demos and result.rate("sr3"):
            groups[result.policy, data.model_copy(update={"alpha": None})][data.alpha] = result
    return [AlphaSweep(venue, dict(sorted(group.items()))) for group in groups.values() if len(group) > 1]


def _merit(result: EvalResult) -> tuple[float, ...]:
    rates = result.rate("sr3"), result.rate("sr1", perturbed=True)
    return tuple(rate.value if rate else 0 for rate in rates)
