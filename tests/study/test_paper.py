import numpy as np
import pytest
from pydantic import ValidationError

from hypersim.expert.demonstrate import demonstrate
from hypersim.geometry.transforms import yaw_of
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.selection import headline
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.study.load import make_study
from hypersim.study.preset import PAPER_MIXTURES
from hypersim.study.template import start_project
from tests.sim.factories import make_cell


def test_the_preset_has_none_of_our_additions_and_runs_the_eleven_mixtures(tmp_path):
    start_project(tmp_path, "paper")
    plan = Plan(Project(tmp_path))
    study = plan.project.study
    assert study.randomisation == RandomisationSettings.none()
    assert study.policies["act"].act.waypoint_weight == 0
    assert not any(dict(study.policies["act"].act.augmentation).values())
    evaluated = [key for key in headline(plan.graph, study) if "_eval/" in key]
    assert evaluated == [f"bin_sort/robot_eval/act/{mixture}" for mixture in PAPER_MIXTURES]
    train, trials = (plan.graph[f"bin_sort/{split}_layouts"].settings["scene"] for split in ("train", "eval"))
    assert (len(train.layout), len(trials.layout)) == (5, 4)


def test_training_targets_start_in_the_band_and_the_expert_fills_both_bins():
    study, shipped = make_study({"preset": "paper"}), make_cell()
    task = study.tasks["bin_sort"]
    simulation = Simulation(TaskSetup(shipped.robot, task, shipped.catalog, randomisation=study.randomisation))
    solver = LayoutSolver(task.scene("train"), shipped.catalog, study.surface)
    filled = set()
    for seed in range(6):
        if demonstrate(simulation, solver.solve(seed, seed), adversarial=False, images=False).episode:
            filled.add(simulation.targets[1])
        plug, holder = (simulation.bodies[name].start for name in ("plug", "bin"))
        assert (np.abs(plug.position - holder.position)[:2] < (0.04, 0.09)).all()
        assert np.sin(yaw_of(plug.pose)) > -0.03
    assert filled == {"left_bin", "right_bin"}


def test_the_study_alone_names_the_tasks():
    assert list(make_study({"preset": "paper", "tasks": {"stack": None}}).tasks) == ["stack"]
    assert not make_study({"preset": "paper", "tasks": {"bin_sort": {"base": "stack"}}}).tasks["bin_sort"].train_layout


def test_a_training_constraint_on_an_unknown_object_is_refused():
    with pytest.raises(ValidationError, match="plog"):
        make_study({"tasks": {"bin_sort": {"train_layout": [{"pose2D": {"object": "plog"}}]}}})
