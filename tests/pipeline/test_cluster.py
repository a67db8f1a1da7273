import pickle
import shutil

from hypersim.evaluation.table import read_trials
from hypersim.pipeline.cluster import run_stage_on
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.workers import Host, host_of
from tests.hypersim_assets.factories import smoke_project
from tests.pipeline.factories import plan_of


class MockNode:
    """Runs pickled work on copies of its inputs, while the project is out of sight."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder

    def capacity(self):
        return 1, 0

    def call(self, work, inputs, out, gpus, on_message):
        copies = {role: shutil.copytree(folder, self.folder / role) for role, folder in inputs.items()}
        self.project.rename(self.project.with_name("elsewhere"))
        metrics = pickle.loads(pickle.dumps(work))(copies, out, on_message)
        assert not self.project.exists()
        return metrics


def test_a_large_policys_trials_are_one_task_and_a_small_ones_are_cut_into_pieces(tmp_path):
    plan = plan_of(tmp_path, preset="gpu")
    for kind in ("sim_eval", "robustness", "trials"):
        large, small = (plan.find(f"bin_sort/{kind}/{policy}/ad_sim") for policy in ("pi0", "act"))
        assert host_of(large, "auto", has_cluster=True) is Host.CLUSTER
        assert host_of(large, "auto", has_cluster=False) is host_of(small, "auto", has_cluster=True) is Host.CALLER


def test_an_evaluation_on_a_node_needs_none_of_the_projects_files(tmp_path, tmp_path_factory):
    project = Project(shutil.copytree(smoke_project(tmp_path_factory)[0], tmp_path / "project"))
    status = Plan(project).find("bin_sort/sim_eval/act/base_sim")
    expected = read_trials(status.fresh().folder)
    out = tmp_path / "out"
    out.mkdir()
    run_stage_on(MockNode(project.root, tmp_path / "node"), StageContext(project, status), out, lambda event: None)
    assert read_trials(out) == expected
