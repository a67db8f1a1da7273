"""Rates with their intervals, and tests between two policies on the same trials."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from scipy.special import bdtr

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
        k, n = self.successes, self.trials
        centre, spread = k + _Z**2 / 2, _Z * math.sqrt(k * (n - k) / n + _Z**2 / 4)
        low, high = (centre - spread) / (n + _Z**2), (centre + spread) / (n + _Z**2)
        return (low if k else 0.0), (high if k < n else 1.0)


@dataclass(frozen=True)
class Paired:
    """Two policies on the trials that both ran."""

    trials: int
    only_first: int
    """Trials on which the first succeeded and the second did not."""
    only_second: int

    @property
    def difference(self) -> float:
        """The second's rate less the first's."""
        return (self.only_second - self.only_first) / self.trials

    @property
    def p_value(self) -> float:
        """McNemar's exact two-sided test: with no true difference, each disagreement is a coin toss."""
        fewer, disagreements = min(self.only_first, self.only_second), self.only_first + self.only_second
        return min(1.0, 2 * float(bdtr(fewer, disagreements, 0.5)))

    @property
    def within_noise(self) -> bool:
        return self.p_value >= SIGNIFICANCE


def rate(trials: Sequence[Trial], measure: Measure, perturbed: bool = False) -> Rate | None:
    """The rate over one condition's trials; None unless every one of them was scored on this measure."""
    outcomes = [getattr(trial.score, measure) for trial in _condition(trials, perturbed)]
    return Rate(sum(outcomes), len(outcomes)) if outcomes and None not in outcomes else None


def paired(first: Sequence[Trial], second: Sequence[Trial], measure: Measure, perturbed: bool = False) -> Paired | None:
    """Compares on the trials with the same source, number and set-up; None if there are none."""
    if rate(first, measure, perturbed) is None or rate(second, measure, perturbed) is None:
        return None
    others = {(trial.source, trial.number): trial for trial in _condition(second, perturbed)}
    outcomes = Counter(
        (getattr(trial.score, measure), getattr(other.score, measure))
        for trial in _condition(first, perturbed)
        if (other := others.get((trial.source, trial.number)))
        and (trial.setup == other.setup or None in (trial.setup, other.setup))
    )
    return Paired(outcomes.total(), outcomes[True, False], outcomes[False, True]) if outcomes else None


def failures(trials: Sequence[Trial], perturbed: bool = False) -> Counter[TrialFailure | None]:
    """Failed trials by stage; None counts those whose stage was not recorded."""
    scores = (trial.score for trial in _condition(trials, perturbed))
    return Counter(score.failure for score in scores if not (score.sr1 or score.sr3))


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
