"""Statistics over training seeds and evaluation layouts, and the agreement of simulation with a robot.

A `runs` argument holds the trials of each training seed of one policy and mixture. Every seed is tried on the same
layouts, so seeds and layouts are crossed random effects, and their variances come from a two-way analysis of variance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, ndtri, stdtr, stdtrit

from hypersim.evaluation.metrics import SIGNIFICANCE, Measure, Rate, rate, wilson_interval
from hypersim.evaluation.records import Trial

POWER = 0.8
"""The chance with which the smallest detectable difference would be found significant."""
MIN_PAIRS_FOR_CORRELATION = 3

Runs = Sequence[Sequence[Trial]]
VarianceTerm = tuple[float, float]
"""A part of an estimate's variance, and its degrees of freedom."""


@dataclass(frozen=True)
class SeedRate(Rate):
    """A rate over several training seeds. Its counts are those of all the seeds' trials."""

    effective_trials: float
    """How many independent trials would give the same uncertainty."""

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval at the effective number of trials, as Korn and Graubard proposed for surveys."""
        return wilson_interval(self.value, self.effective_trials)


@dataclass(frozen=True)
class Difference:
    """The second's rate less the first's, on the layouts that both ran."""

    value: float
    layouts: int
    only_first: int
    """The layouts on which the first succeeded more often than the second."""
    only_second: int
    p_value: float
    """Two-sided, and not corrected for other comparisons."""
    standard_error: float
    degrees_of_freedom: float
    holm_p_value: float
    """Corrected by Holm's method, for all the comparisons of this measure in one table."""
    family_size: int = 1
    """How many comparisons that is."""

    @property
    def within_noise(self) -> bool:
        return self.holm_p_value >= SIGNIFICANCE

    @property
    def smallest_detectable(self) -> float:
        """Roughly the smallest true difference that a comparison as noisy as this one would find four times in five.

        It is never less than the fewest unanimous layouts that are significant. Over 1, no difference could be found.
        """
        level = SIGNIFICANCE / self.family_size
        quantiles = stdtrit(self.degrees_of_freedom, [1 - level / 2, POWER])
        fewest_layouts = math.floor(1 - math.log2(level)) + 1
        return max(float(quantiles.sum()) * self.standard_error, fewest_layouts / self.layouts)


def rate_over_seeds(runs: Runs, measure: Measure, perturbed: bool = False) -> Rate | None:
    """The rate of the seeds that were scored on this measure and condition. None if there is none."""
    scored = [run for run in runs if rate(run, measure, perturbed)]
    rates = [found for run in scored if (found := rate(run, measure, perturbed))]
    if len(rates) <= 1:
        return next(iter(rates), None)
    total = Rate(sum(each.successes for each in rates), sum(each.trials for each in rates))
    outcomes = _outcomes(scored, measure, perturbed)
    layouts = outcomes.shape[1]
    # With no variation to go by, the seeds are taken to fail on the same layouts, so that they add no information.
    effective = float(max(layouts, 1))
    if layouts > 1 and np.ptp(outcomes) > 0:
        variance, freedom = _satterthwaite([_layout_variance(outcomes.mean(0)), _seed_variance(outcomes)])
        widening = (stdtrit(freedom, 1 - SIGNIFICANCE / 2) / ndtri(1 - SIGNIFICANCE / 2)) ** 2
        spread = outcomes.var()
        effective = min(spread / (variance * widening), outcomes.size) if variance else outcomes.size
    return SeedRate(total.successes, total.trials, float(effective))


def paired_difference(first: Runs, second: Runs, measure: Measure, perturbed: bool = False) -> Difference | None:
    """Compares on the layouts that every seed of both ran with the same set-up. None if there are none.

    With one seed each the test is McNemar's exact one. Otherwise it is a t-test on the layouts' mean differences, with
    the variance between each side's seeds added.
    """
    first, second = ([run for run in runs if rate(run, measure, perturbed)] for runs in (first, second))
    outcomes = _outcomes([*first, *second], measure, perturbed) if first and second else np.empty(0)
    if not outcomes.size:
        return None
    before, after = outcomes[: len(first)], outcomes[len(first) :]
    differences = after.mean(0) - before.mean(0)
    lost, won = int((differences < 0).sum()), int((differences > 0).sum())
    terms = [_layout_variance(differences), _seed_variance(before), _seed_variance(after)]
    variance, freedom = _satterthwaite(terms)
    mean, error = float(differences.mean()), math.sqrt(variance)
    if len(first) == len(second) == 1:
        p_value = mcnemar_p_value(lost, won)
    else:
        by_t_test = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else 0.0
        # A few layouts that all agree have no variance, but are no less likely than so many coin tosses.
        p_value = max(by_t_test, mcnemar_p_value(0, lost + won))
    return Difference(mean, len(differences), lost, won, p_value, error, freedom, holm_p_value=p_value)


def mcnemar_p_value(lost: int, won: int) -> float:
    """McNemar's exact two-sided test: with no true difference, each disagreement is a coin toss."""
    return min(1.0, 2 * float(bdtr(min(lost, won), lost + won, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the given order."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted.tolist()


def pearson(simulated: Sequence[float], real: Sequence[float]) -> float | None:
    """The correlation of two lists of rates. None if they are too short, or if one does not vary."""
    if len(real) < MIN_PAIRS_FOR_CORRELATION or not np.ptp(simulated) or not np.ptp(real):
        return None
    return float(np.corrcoef(simulated, real)[0, 1])


def mean_maximum_rank_violation(simulated: Sequence[float], real: Sequence[float]) -> float:
    """MMRV (Li et al., 2024), from 0 for the same order to 1.

    For each policy it takes the largest real gap to another that simulation orders differently, and then their mean.
    """
    real_gaps = np.subtract.outer(real, real)
    misordered = (np.subtract.outer(simulated, simulated) > 0) != (real_gaps > 0)
    return float(np.where(misordered, np.abs(real_gaps), 0).max(1).mean())


def _outcomes(runs: Runs, measure: Measure, perturbed: bool) -> np.ndarray:
    """A (seeds, layouts) array of 0 and 1, for the layouts that every run has with the same set-up."""
    by_number = [{trial.number: trial for trial in run if trial.perturbed == perturbed} for run in runs]
    shared = [
        number
        for number in by_number[0]
        if all(number in run for run in by_number) and len({run[number].setup for run in by_number} - {None}) <= 1
    ]
    return np.array([[getattr(run[number].score, measure) for number in shared] for run in by_number], float)


def _layout_variance(by_layout: np.ndarray) -> VarianceTerm:
    """What the choice of layouts, and chance in each trial, add to the variance of the mean."""
    count = len(by_layout)
    return (float(by_layout.var(ddof=1)) / count, count - 1) if count > 1 else (0.0, 1)


def _seed_variance(outcomes: np.ndarray) -> VarianceTerm:
    """What the choice of seeds adds to the variance of the mean of a (seeds, layouts) array."""
    seeds, layouts = outcomes.shape
    if seeds < 2 or layouts < 2:
        return 0.0, 1
    residuals = outcomes - outcomes.mean(0) - outcomes.mean(1, keepdims=True) + outcomes.mean()
    within = np.square(residuals).sum() / ((seeds - 1) * (layouts - 1))
    between = outcomes.mean(1).var(ddof=1)
    return max(0.0, float(between - within / layouts)) / seeds, seeds - 1


def _satterthwaite(terms: Sequence[VarianceTerm]) -> VarianceTerm:
    """The sum of independent variances, with its approximate degrees of freedom."""
    total = sum(variance for variance, _ in terms)
    if not total:
        return 0.0, terms[0][1]
    return total, total**2 / sum(variance**2 / freedom for variance, freedom in terms)
