import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, pearsonr

from hypersim.evaluation.records import Score, Source, Trial
from hypersim.report.statistics import (
    holm,
    mcnemar_p_value,
    mean_maximum_rank_violation,
    paired_difference,
    pearson,
    rate_over_seeds,
)

SCORES = {False: Score(False, False, False), True: Score(True, True, True)}


def run(outcomes):
    return [Trial("weights", Source.SIMULATION, n, False, SCORES[bool(each)]) for n, each in enumerate(outcomes, 1)]


def simulated_runs(rng, difficulty, seeds=3, seed_spread=0.5, skill=0.0):
    """Seeds that differ in skill, on layouts that differ in difficulty. With no `skill` the true rate is one half."""
    chances = expit(skill + rng.normal(0, seed_spread, (seeds, 1)) - difficulty)
    return [run(outcomes) for outcomes in rng.random(chances.shape) < chances]


@pytest.mark.parametrize(("lost", "won"), [(0, 1), (3, 3), (2, 11), (120, 90)])
def test_mcnemars_test_agrees_with_scipy(lost, won):
    assert mcnemar_p_value(lost, won) == pytest.approx(binomtest(lost, lost + won).pvalue)


@pytest.mark.parametrize("seeds", [1, 3])
def test_winning_five_layouts_is_noise_and_six_is_not(seeds):
    def against_failure(wins, layouts):
        return paired_difference([run([0] * layouts)] * seeds, [run(np.arange(layouts) < wins)] * seeds, "sr3")

    assert against_failure(5, 20).within_noise and against_failure(5, 5).within_noise
    assert (against_failure(6, 20).within_noise, against_failure(6, 20).value) == (False, 0.3)
    assert (against_failure(0, 20).p_value, against_failure(0, 20).smallest_detectable) == (1, 0.3)


def test_only_trials_on_the_same_set_up_are_paired():
    first = [replace(trial, setup="s1") for trial in run([0] * 4)]
    second = [replace(trial, setup=setup) for trial, setup in zip(run([1] * 3), ("s1", "s2", None), strict=True)]
    found = paired_difference([first], [second], "sr1")
    assert (found.layouts, found.only_first, found.only_second) == (2, 0, 2)
    assert paired_difference([first], [second], "sr1", perturbed=True) is None


@pytest.mark.parametrize("seed_spread", [0, 0.5])
def test_the_interval_over_seeds_covers_the_true_rate(rng, seed_spread):
    rates = [rate_over_seeds(simulated_runs(rng, rng.normal(0, 1, 50), 3, seed_spread), "sr3") for _ in range(300)]
    assert 0.9 < np.mean([found.interval[0] < 0.5 < found.interval[1] for found in rates]) < 0.99


def test_seeds_that_always_succeed_claim_no_more_than_one_of_them():
    perfect = run([1] * 20)
    assert rate_over_seeds([perfect] * 3, "sr3").interval == rate_over_seeds([perfect], "sr3").interval


def test_equal_recipes_with_varying_seeds_are_seldom_called_different(rng):
    def significant():
        difficulty = rng.normal(0, 1, 50)
        first, second = simulated_runs(rng, difficulty), simulated_runs(rng, difficulty)
        return not paired_difference(first, second, "sr3").within_noise

    assert np.mean([significant() for _ in range(300)]) < 0.09


def test_a_difference_of_the_smallest_detectable_size_is_found_about_four_times_in_five(rng):
    def compared():
        difficulty = rng.normal(0, 1, 100)
        first, second = (simulated_runs(rng, difficulty, 3, 0, skill) for skill in (-0.28, 0.28))
        return paired_difference(first, second, "sr3")

    tests = [compared() for _ in range(150)]
    assert np.mean([test.value for test in tests]) == pytest.approx(
        np.mean([t.smallest_detectable for t in tests]), 0.15
    )
    assert 0.65 < np.mean([not test.within_noise for test in tests]) < 0.9


def test_holms_correction_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert holm([]) == []


def test_rank_agreement_on_simplers_published_rates(real_data):
    rates = json.loads((real_data / "simpler_real_vs_sim.json").read_text())
    violations = {}
    for task, by_policy in rates["REAL_PERF"].items():
        simulated, real = [rates["SIMPLER_PERF"][task][policy] for policy in by_policy], list(by_policy.values())
        violations[task] = mean_maximum_rank_violation(simulated, real)
        assert pearson(simulated, real) == pytest.approx(pearsonr(simulated, real).statistic)
        assert mean_maximum_rank_violation(real, real) == 0
    # Simulation reverses the three best policies, whose real rates are 0.920, 0.907 and 0.853.
    assert violations["google_robot_pick_coke_can"] == pytest.approx((0.067 + 0.054 + 0.067) / 6)
