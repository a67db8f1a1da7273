import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from hypersim.calibration.timing import fit_timing
from hypersim.data.recordings.motion import Motion
from hypersim.robot.groups import JointGroups
from hypersim.sim.actuation import Actuation, sample_response
from hypersim.sim.config import RandomisationSettings
from hypersim_assets.commands.calibrate import timing_changes

GROUPS = JointGroups.of({"arm": ("shoulder", "elbow", "idle")})
RATE = 30


def recorded(rng, delay, lags):
    commands = gaussian_filter1d(rng.normal(0, 1, (300, 4)), 4, axis=0) * (1, 1, 0, 0)
    actuation = Actuation(delay, np.array([*lags, 0, 0]), RATE, commands[0])
    states = np.array([commands[0], *map(actuation, commands[:-1])])
    sag = 0.03
    return Motion(np.arange(300) / RATE, states + sag + rng.normal(0, 5e-4, states.shape), commands)


@pytest.mark.parametrize(("delay", "lags"), [(0.0, (0.0, 0.05)), (0.11, (0.03, 0.15))])
def test_the_fit_gives_back_the_simulators_settings(rng, delay, lags):
    timing = fit_timing([recorded(rng, delay, lags) for _ in range(2)], GROUPS, RATE)
    assert timing.delay == pytest.approx(delay, abs=0.01)
    assert timing.lags == pytest.approx({"shoulder": lags[0], "elbow": lags[1]}, abs=0.01)


@pytest.mark.parametrize("stated", [{}, {"delay": 0.2, "delay_spread": 0.2, "servo_lag": 0.1, "servo_lag_spread": 0.1}])
def test_the_simulators_draws_centre_on_what_was_fitted(rng, stated):
    timing = fit_timing([recorded(rng, 0.07, (0.03, 0.15)) for _ in range(2)], GROUPS, RATE)
    changes = timing_changes(RandomisationSettings(**stated), timing.delay, timing)
    applied = RandomisationSettings(**stated | {name: value for (_, name), value in changes.items()})
    draws = np.array([np.hstack(sample_response(applied, GROUPS, rng))[:4] for _ in range(2000)])
    assert draws.mean(axis=0) == pytest.approx([0.07, 0.03, 0.15, 0.09], abs=0.008)
    assert (draws.std(axis=0) > 0.005).all()


def test_commands_that_the_joints_do_not_follow_give_no_timing(rng):
    first, second = (recorded(rng, 0.05, (0, 0)) for _ in range(2))
    assert fit_timing([Motion(first.times, first.state, second.action)], GROUPS, RATE) is None
