from dataclasses import replace

import numpy as np
import pytest

from hypersim.expert.config import CorrectionSettings
from hypersim.expert.corrections import STALL_SECONDS, correct
from hypersim.expert.expert import Expert
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.rollout import rollout
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts
from tests.skills.factories import started

AT_EVERY_FRAME = CorrectionSettings(perturbed=0, takeovers=100, seconds=0.3)


class Clumsy:
    """The expert. If it `drops`, it lets go once it has lifted the block."""

    wants_images = False

    def __init__(self, simulation, drops):
        self.simulation, self.drops, self.expert = simulation, drops, None
        self.has_let_go = False
        self.states = []

    def act(self, observation):
        self.states.append(observation.state)
        self.expert = self.expert or Expert(self.simulation, np.random.default_rng(0))
        self.has_let_go |= self.drops and self.simulation.scene["red_block"].state.bottom > 0.8
        return np.append(observation.state[:6], 1) if self.has_let_go else self.expert.act()


class Frozen:
    wants_images = False
    frames = 0

    def act(self, observation):
        self.frames += 1
        return observation.state


@pytest.fixture(scope="module")
def stack():
    cell = make_cell("stack")
    return Simulation(cell), make_layouts(cell, 1)[0]


def first_frames(episode):
    return np.flatnonzero(np.r_[True, episode.labels.perturbed[1:]])


@pytest.mark.parametrize("drops", [False, True])
def test_each_takeover_starts_in_a_state_that_the_policy_reached(stack, drops):
    simulation, layout = stack
    policy = Clumsy(simulation, drops)
    correction = correct(simulation, layout, policy, "joint", 7.5, AT_EVERY_FRAME, images=False)
    starts = first_frames(correction.episode)
    assert correction.succeeded is not drops
    assert len(starts) > 10 and np.diff(starts).max() == 3
    gaps = np.abs(correction.episode.state[starts, None] - np.array(policy.states)).max(axis=2)
    assert gaps.min(axis=1).max() < 0.005
    assert (np.diff(gaps.argmin(axis=1)) > 0).all()


def test_the_expert_does_not_break_off_a_grasp_or_a_release(stack):
    simulation, layout = stack
    policy = Clumsy(simulation, drops=False)
    episode = correct(simulation, layout, policy, "joint", 7.5, AT_EVERY_FRAME, images=False).episode
    starts = first_frames(episode)
    assert len(starts) < len(policy.states) - 3
    is_carrying = episode.labels.subtask[starts] == 1
    assert is_carrying.any() and (episode.action[starts[is_carrying], -1] == 0).all()


def test_a_policy_that_stalls_has_failed_and_the_expert_shows_the_way_on(stack):
    simulation, layout = stack
    policy = Frozen()
    correction = correct(simulation, layout, policy, "joint", 7.5, AT_EVERY_FRAME, images=False)
    assert not correction.succeeded and policy.frames == STALL_SECONDS * simulation.robot.settings.rate
    assert np.abs(correction.episode.action - simulation.robot.home)[:, :6].max() > 0.02


def test_a_rollout_without_a_takeover_gives_no_episode(stack):
    simulation, layout = stack
    seldom = CorrectionSettings(takeovers=1e-9)
    assert correct(simulation, layout, Frozen(), "joint", 7.5, seldom, images=False).episode is None


def test_a_restored_simulation_goes_on_as_it_did_even_with_a_load_and_late_servos():
    late = RandomisationSettings.none().model_copy(update={"delay": 0.15, "servo_lag": 0.08})
    simulation = started(replace(make_cell("stack"), randomisation=late))
    expert = Expert(simulation, np.random.default_rng(0))
    while simulation.scene["red_block"].state.bottom < 0.78:
        assert rollout(simulation, expert, max_frames=1)
    moment = simulation.save()
    ends = []
    for _ in range(2):
        for _ in range(3):
            simulation.step(np.append(simulation.robot.home[:6], 0))
        ends.append(np.append(simulation.state, simulation.scene["red_block"].pose))
        for _ in range(10):
            simulation.step(simulation.robot.home)
        simulation.restore(moment)
    np.testing.assert_allclose(ends[0][:6], ends[1][:6], atol=1e-4)
    np.testing.assert_allclose(*ends, atol=0.02)
