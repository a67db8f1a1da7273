from dataclasses import replace

import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.expert.expert import Expert
from hypersim.geometry.transforms import rigid
from hypersim.sim.config import AdversarySettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.trial_scorer import TrialScorer
from tests.sim.factories import make_cell, make_layouts


@pytest.fixture
def simulation():
    cell = make_cell()
    simulation = Simulation(cell)
    simulation.reset(make_layouts(cell, 1)[0])
    return simulation


def judge(simulation, meddle=lambda expert, action, scorer: action, perturbed=False, seconds=8):
    """Scores the expert, whose actions `meddle` may change."""
    expert, scorer = Expert(simulation, np.random.default_rng(0)), TrialScorer(simulation, perturbed, seconds)
    while not scorer.decided:
        action = expert.act()
        simulation.step(meddle(expert, simulation.state.copy() if action is None else action, scorer))
        scorer.update()
    return scorer


def test_a_clean_run_succeeds_in_its_first_attempt(simulation):
    scorer = judge(simulation)
    assert (scorer.aligned, scorer.success_attempt) == (True, 1)


def test_standing_still_runs_out_three_attempts(simulation):
    frames = []
    scorer = judge(simulation, lambda *_: frames.append(1) or simulation.robot.home, seconds=0.5)
    assert (scorer.aligned, scorer.success_attempt, scorer.stage, len(frames)) == (False, None, "approach", 30)


def test_closing_on_nothing_costs_an_attempt(simulation):
    def shut_early(expert, action, scorer):
        return np.append(simulation.robot.home[:-1], 0) if scorer.attempt == 1 else action

    scorer = judge(simulation, shut_early)
    assert (scorer.aligned, scorer.success_attempt) == (False, 2)


def test_dropping_the_object_costs_one_attempt(simulation):
    def let_go(expert, action, scorer):
        lifted = expert.subtask == 1 and simulation.scene.tool_pose[2, 3] > 0.82 and scorer.attempt == 1
        return np.append(simulation.state[:-1], 1) if lifted else action

    scorer = judge(simulation, let_go)
    assert (scorer.aligned, scorer.success_attempt) == (True, 2)


def test_in_a_perturbed_trial_only_reaching_the_moved_target_counts(simulation):
    start = simulation.target(0).pose

    def flee_once_moved(expert, action, scorer):
        return action if np.allclose(simulation.target(0).pose, start, atol=0.01) else simulation.robot.home

    scorer = judge(simulation, flee_once_moved, perturbed=True, seconds=2)
    assert not np.allclose(simulation.target(0).pose, start, atol=0.01)
    assert not scorer.aligned


def test_a_trial_whose_target_cannot_be_moved_does_not_pass_as_perturbed(simulation):
    simulation.cell = replace(simulation.cell, adversary=AdversarySettings(shift=(1, 2)))
    with pytest.raises(InputError, match="no other valid pose"):
        judge(simulation, perturbed=True)


def test_success_needs_the_object_at_rest_in_the_goal(simulation):
    plug, states = simulation.target(0), []
    for goal in ("right_bin", "left_bin"):
        plug.move(rigid(position=(*simulation.bodies[goal].pose[:2, 3], 0.88)))
        for frames in (1, 10):
            for _ in range(frames):
                simulation.step(simulation.robot.home)
            states.append(simulation.succeeded())
    assert states == [False, False, False, True]


def test_an_object_that_is_still_held_in_the_goal_is_no_success(simulation):
    scorer = judge(
        simulation, lambda expert, action, _: np.append(action[:-1], 0) if expert.subtask else action, seconds=3
    )
    assert (scorer.success_attempt, scorer.stage) == (None, "place")


@pytest.mark.parametrize(("rise", "stage"), [(0.002, "grasp"), (0.05, "carry")])
def test_an_object_that_has_barely_risen_was_not_carried(simulation, rise, stage):
    (arm,) = simulation.arms
    lifted = []

    def lift_and_wait(expert, action, scorer):
        if not lifted and arm.holds(simulation.target(0)):
            lifted.append(np.append(arm.inverse_kinematics(rigid(position=(0, 0, rise)) @ arm.tool_pose)[0], 0))
        return lifted[0] if lifted else action

    assert judge(simulation, lift_and_wait, seconds=2).stage == stage
