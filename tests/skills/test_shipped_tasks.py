import json

import numpy as np
import pytest

from hypersim.deploy.setups import describe, rules
from hypersim.expert.expert import Expert
from hypersim.shipped import shipped_names
from hypersim.sim.config import TASKS, TaskSettings
from hypersim.sim.trial_scorer import TrialScorer
from hypersim.skills.table import SKILLS
from hypersim.skills.wording import RESULTS
from hypersim.study.study import Study
from hypersim_assets.cli import main
from tests.sim.factories import exact, make_cell
from tests.skills.factories import solved, started

NAMES = shipped_names(TASKS)


def shipped(name):
    return make_cell(name, TaskSettings.model_validate({"base": name}).robot or "r1")


@pytest.mark.parametrize("name", NAMES)
def test_the_expert_recovers_from_the_adversary_and_its_episode_replays(name):
    _, episode = solved(shipped(name), adversarial=True)
    assert episode.labels.perturbed.any()
    assert episode.labels.waypoint.shape == episode.tool.shape


@pytest.mark.parametrize("name", NAMES)
def test_the_scorer_gives_the_expert_a_perturbed_trial_in_its_first_attempt(name):
    simulation = started(exact(shipped(name)))
    assert not simulation.succeeded()
    expert, scorer = Expert(simulation, np.random.default_rng(0)), TrialScorer(simulation, True, 7.5)
    while not scorer.decided:
        simulation.step(expert.act())
        scorer.update()
    assert (scorer.aligned, scorer.success_attempt) == (True, 1)


def test_the_command_lists_sixteen_names_that_a_study_takes_bare(capsys):
    assert main(["tasks", "--json"]) == 0
    names = json.loads(capsys.readouterr().out)
    assert len(Study.model_validate({"tasks": dict.fromkeys(names)}).tasks) == 16


def test_a_task_brings_its_own_robot_only_to_a_study_with_too_few_arms():
    study = Study.model_validate({"robot": {"base": "panda", "rate": 15}, "tasks": {"stack": None, "lift_pot": None}})
    assert study.robot_for("stack") is study.robot
    assert (study.robot_for("lift_pot").name, study.robot_for("lift_pot").rate) == ("galaxea_r1_both", 15)
    study = Study.model_validate({"robot": {"base": "panda", "second_stand": [-0.5, 0.4]}, "tasks": {"lift_pot": None}})
    assert study.robot_for("lift_pot") is study.robot


def test_an_operator_is_told_where_joints_start_and_what_success_is():
    simulation = started(shipped("put_in_drawer"))
    places = dict(describe(simulation, simulation.layout).places())
    assert places["cabinet.drawer"] == f"open by {100 * simulation.layout.placements[0].joints[0]:.1f} cm"
    success = "Success: cabinet is closed and released; red_block is released and at rest inside cabinet."
    assert success in " ".join(rules(simulation.cell, 30))
    assert RESULTS.keys() == SKILLS.keys()
