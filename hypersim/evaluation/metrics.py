"""One evaluation's rates, with their intervals. `report/statistics.py` compares evaluations."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from hypersim.evaluation.records import Trial, TrialFailure
from hypersim.stage import Metrics

Measure = Literal["tar", "sr1", "sr3"]
MEASURES: tuple[Measure, ...] = ("tar", "sr1", "sr3")
SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


@dataclass(frozen=True)
class Rate:
    """So many successes in at least one trial."""

    successes: int
    trials: int

    @property
    def value(self) -> float:
        return self.successes / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval."""
        return wilson_interval(self.value, self.trials)


def wilson_interval(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% score interval around a share of so many independent trials."""
    centre = share * trials + _Z**2 / 2
    spread = _Z * math.sqrt(share * (1 - share) * trials + _Z**2 / 4)
    low = (centre - spread) / (trials + _Z**2) if share > 0 else 0.0
    high = (centre + spread) / (trials + _Z**2) if share < 1 else 1.0
    return low, high


def rate(trials: Sequence[Trial], measure: Measure, perturbed: bool = False) -> Rate | None:
    """The rate over one condition's trials; None unless every one of them was scored on this measure."""
    outcomes = [getattr(trial.score, measure) for trial in _condition(trials, perturbed)]
    return Rate(sum(outcomes), len(outcomes)) if outcomes and None not in outcomes else None


def failures(trials: Sequence[Trial], perturbed: bool = False) -> Counter[TrialFailure | None]:
    """Failed trials by stage; None counts those whose stage was not recorded."""
    return Counter(trial.score.failure for trial in _condition(trials, perturbed) if trial.failed)


def summarise(trials: Sequence[Trial]) -> Metrics:
    """The metrics of an evaluation, as fractions. Those of a condition that has not run are None."""
    metrics: Metrics = {"source": trials[0].source.value, "weights": trials[0].weights}
    for prefix, perturbed in (("", False), ("perturbed_", True)):
        metrics[f"{prefix}trials"] = len(_condition(trials, perturbed))
        for measure in MEASURES:
            found = rate(trials, measure, perturbed)
            metrics[prefix + measure] = found.value if found else None
    metrics["safety_stops"] = sum(trial.score.failure is TrialFailure.SAFETY_STOP for trial in trials)
    return metrics


def _condition(trials: Sequence[Trial], perturbed: bool) -> list[Trial]:
    if len({(trial.weights, trial.source) for trial in trials}) > 1:
        raise ValueError("trials of different weights or sources cannot be pooled")
    return [trial for trial in trials if trial.perturbed == perturbed]
