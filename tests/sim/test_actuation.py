from dataclasses import replace

import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.expert.demonstrate import demonstrate, replay
from hypersim.sim.actuation import Actuation, sample_response
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts, shipped_robot


@pytest.mark.parametrize("rate", [10, 30])
def test_a_ramp_is_followed_late_by_the_delay_and_each_joints_lag(rate):
    lag = np.array([0, 0.05, 0.13])
    actuation = Actuation(0.17, lag, rate, np.zeros(3))
    for seconds in np.arange(5 * rate) / rate:
        target = actuation(np.full(3, seconds))
    np.testing.assert_allclose(seconds - target, 0.17 + lag, atol=1e-6)


def test_draws_fill_the_range_about_each_centre(rng):
    groups = shipped_robot().groups
    lags = {groups.names[0]: 0.1, "gripper": 0.2}
    settings = RandomisationSettings(delay=0.02, delay_spread=0.05, servo_lag=lags, servo_lag_spread=0.03)
    delays, lags = map(np.array, zip(*(sample_response(settings, groups, rng) for _ in range(500)), strict=True))
    assert (delays.min(), delays.max()) == pytest.approx((0, 0.07), abs=0.002)
    np.testing.assert_allclose(lags.min(axis=0)[[0, 1, -1]], (0.07, 0, 0.2), atol=0.002)
    np.testing.assert_allclose(lags.max(axis=0)[[0, 1, -1]], (0.13, 0.03, 0.2), atol=0.002)


def test_a_lag_for_an_unknown_joint_is_refused(rng):
    with pytest.raises(InputError, match=r"randomisation\.servo_lag: .*elbow"):
        sample_response(RandomisationSettings(servo_lag={"elbow": 0.1}), shipped_robot().groups, rng)


def test_the_expert_takes_longer_on_a_late_arm_and_its_episode_replays():
    prompt = make_cell()
    (layout,) = make_layouts(prompt, 1)
    late = Simulation(replace(prompt, randomisation=RandomisationSettings(delay=0.05, servo_lag=0.08)))
    episode = demonstrate(late, layout, adversarial=False, images=False).episode
    assert len(episode) > len(demonstrate(Simulation(prompt), layout, adversarial=False, images=False).episode)
    assert replay(late, layout, episode)
