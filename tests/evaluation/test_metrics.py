import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from hypersim.evaluation.metrics import Rate, failures, rate, summarise
from hypersim.evaluation.records import Score, Source, TrialFailure
from tests.evaluation.factories import AT_ONCE, DROPPED, MISSED, ON_A_RETRY, checksum, make_trials


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 300), st.integers(0, 300))
def test_intervals_agree_with_scipy(some, others):
    if some + others:
        reference = binomtest(some, some + others)
        assert Rate(some, some + others).interval == pytest.approx(tuple(reference.proportion_ci(method="wilson")))


def test_each_condition_has_its_own_rates():
    metrics = summarise(make_trials([AT_ONCE, ON_A_RETRY, DROPPED, MISSED], [AT_ONCE, MISSED]))
    assert [metrics[name] for name in ("trials", "tar", "sr1", "sr3")] == [4, 0.75, 0.25, 0.5]
    assert [metrics[name] for name in ("perturbed_trials", "perturbed_sr1")] == [2, 0.5]


def test_what_did_not_run_or_was_not_scored_has_no_rate():
    trials = make_trials([], [AT_ONCE, Score(tar=True, sr1=False, sr3=None)])
    assert rate(trials, "sr1") is None
    assert rate(trials, "sr3", perturbed=True) is None
    assert rate(trials, "sr1", perturbed=True) == Rate(1, 2)


@pytest.mark.parametrize("other", [{"source": Source.STAND_IN}, {"weights": checksum("retrained")}])
def test_sources_and_weights_are_never_pooled(other):
    with pytest.raises(ValueError, match="pooled"):
        rate(make_trials([AT_ONCE]) + make_trials([AT_ONCE], **other), "sr3")


def test_failures_are_counted_by_stage():
    trials = make_trials([ON_A_RETRY, MISSED, DROPPED, DROPPED, Score(tar=True, sr1=False, sr3=False)])
    assert failures(trials) == {TrialFailure.APPROACH: 1, TrialFailure.CARRY: 2, None: 1}
