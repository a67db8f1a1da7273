import errno

import pytest

from hypersim.errors import HyperSimError, InputError
from hypersim.pipeline import build as building
from hypersim.pipeline.build import build
from hypersim.pipeline.history import past_evaluations
from hypersim.pipeline.node import Stage
from hypersim.pipeline.requests import request_trials
from hypersim.pipeline.selection import headline
from tests.pipeline.factories import plan_of, pretend, register, type_trials

CHECKPOINT, TRIALS, ROBOT_EVAL = (f"bin_sort/{kind}/act/3dgs_ad_sim" for kind in ("checkpoint", "trials", "robot_eval"))


@pytest.fixture
def lab(tmp_path):
    """A project with its own scan, and so without the stand-in, that has trained one checkpoint."""
    return pretend(register(plan_of(tmp_path / "project"), "lab"), CHECKPOINT)


def work_for(plan, *keys, scan=None):
    return [status.label for status in plan.work(plan.find(key, scan) for key in keys) if status.state != "fresh"]


def test_work_is_what_a_selection_lacks_in_order_and_then_nothing(tmp_path):
    plan, key = plan_of(tmp_path), "bin_sort/checkpoint/act/base_sim"
    assert work_for(plan, key) == ["bin_sort/train_layouts", "bin_sort/dataset/base_sim", key]
    assert work_for(pretend(plan, key), key) == []
    changed = plan_of(tmp_path, dataset={"video": {"crf": 30}})
    assert work_for(changed, key) == ["bin_sort/dataset/base_sim", key]
    assert changed.find(key).state == "stale"
    assert plan_of(tmp_path).find(key).state == "fresh"


def test_an_input_rebuilt_with_other_bytes_makes_all_its_descendants_stale(lab):
    lab.project.store.remove(lab.find("scan/mesh").artifact.folder)
    plan = pretend(lab.again(), "scan/mesh")
    assert plan.find(CHECKPOINT).version == lab.find(CHECKPOINT).version
    assert work_for(plan, CHECKPOINT) == [
        "bin_sort/workcell [lab]",
        "bin_sort/dataset/3dgs_ad_sim [lab]",
        f"{CHECKPOINT} [lab]",
    ]


def test_nothing_is_built_from_a_missing_or_outdated_input(lab):
    plan = register(lab, "lab", "rescanned")
    with pytest.raises(InputError, match=r"scan/capture \[lab\] is stale"):
        build(plan, plan.find("scan/gaussians"))
    with pytest.raises(InputError, match="dataset/ad_sim is missing"):
        build(plan, plan.find("bin_sort/checkpoint/act/ad_sim"))


def test_with_an_own_scan_the_stand_in_is_off_and_what_needs_a_robot_waits(lab):
    assert lab.project.scans == ["lab"]
    wanted = [lab.find(key) for key in headline(lab.graph, lab.project.study)]
    assert [status.node.key for status in wanted if status.state == "waiting"] == [
        "bin_sort/robot_eval/act/base_sim",
        "bin_sort/sim_eval/act/demos35_3dgs_ad_sim",
        "bin_sort/robot_eval/act/demos35_3dgs_ad_sim",
    ]
    assert "demos add" in lab.find("bin_sort/checkpoint/act/demos10").reason
    assert work_for(lab, "bin_sort/robot_eval/act/ad_sim")[-1] == "bin_sort/checkpoint/act/ad_sim"


def test_the_stand_in_can_be_asked_for_beside_an_own_scan_and_the_report_is_told(lab):
    plan = plan_of(lab.project.root, stand_in={"enabled": True})
    assert work_for(plan, TRIALS)[-2:] == ["bin_sort/workcell [example]", f"{TRIALS} [lab]"]
    assert "does not match this project's scan" in plan.project.notes[0]


def test_a_mixture_waits_for_enough_demonstrations(tmp_path):
    plan = plan_of(tmp_path, stand_in={"demonstrations": 20})
    assert plan.find("bin_sort/checkpoint/act/demos20").state == "missing"
    assert plan.find("bin_sort/robot_eval/act/demos35").reason == "It needs 35 demonstrations, and the task has 20."


def test_physical_trials_count_once_complete_and_a_correction_is_a_new_version(lab):
    assert request_trials(lab, lab.find(TRIALS)).read_text().count("static") == 20
    type_trials(lab, CHECKPOINT, 13, 5)
    assert "13 of 20" in lab.again().find(ROBOT_EVAL).reason
    type_trials(lab, CHECKPOINT, 20, 5)
    plan = pretend(lab.again(), ROBOT_EVAL)
    type_trials(lab, CHECKPOINT, 20, 5, "copy.csv")
    assert plan.again().find(ROBOT_EVAL).state == "fresh"
    copy = type_trials(lab, CHECKPOINT, 20, 6, "copy.csv")
    contradicted = plan.again()
    assert contradicted.find(ROBOT_EVAL).faulty
    assert not contradicted.find("bin_sort/report").parents
    copy.replace(copy.with_name("lab.csv"))
    assert plan.again().find(ROBOT_EVAL).state == "stale"


def test_physical_records_take_the_stand_ins_place(tmp_path):
    plan = pretend(plan_of(tmp_path), ROBOT_EVAL)
    type_trials(plan, CHECKPOINT, 20, 5)
    trials = plan.again().find(TRIALS)
    assert (trials.node.stage, trials.state) == (Stage.PHYSICAL_TRIALS, "stale")


def test_a_retrained_policy_inherits_no_trials_but_the_past_campaign_can_still_be_scored(lab):
    type_trials(lab, CHECKPOINT, 20, 5)
    plan = pretend(register(lab, "lab", "rescanned"), CHECKPOINT)
    assert plan.find(ROBOT_EVAL).state == "waiting"
    (evaluation,) = past_evaluations(plan, "bin_sort", "lab")
    assert evaluation.manifest.metrics["sr1"] == 0.25
    trials = plan.project.store.resolve(evaluation.manifest.inputs["trials"])
    assert trials.manifest.inputs["checkpoint"] == lab.find(CHECKPOINT).artifact.manifest.reference
    assert plan.again().find(ROBOT_EVAL).state == "waiting"


def test_the_reports_version_follows_the_evaluations_that_exist(lab):
    empty = lab.find("bin_sort/report")
    report = pretend(lab, "bin_sort/sim_eval/act/3dgs_ad_sim").find("bin_sort/report")
    assert list(report.parents) == ["bin_sort/sim_eval/act/3dgs_ad_sim [lab]", "bin_sort/dataset/3dgs_ad_sim [lab]"]
    assert report.version != empty.version


def test_several_scans_need_a_choice(lab):
    plan = register(lab, "kitchen")
    with pytest.raises(InputError, match="--scan: kitchen, lab"):
        plan.find("scan/mesh")
    with pytest.raises(InputError, match="Did you mean 'kitchen'"):
        plan.find("scan/mesh", "kitchn")
    assert plan.find("bin_sort/train_layouts").state == "fresh"


def test_a_full_disk_is_reported_plainly_and_publishes_nothing(tmp_path, monkeypatch):
    def fills_the_disk(work, out):
        (out / "half").write_text("written")
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setitem(building.STAGES, Stage.LAYOUTS, fills_the_disk)
    plan = plan_of(tmp_path)
    with pytest.raises(HyperSimError, match="is full"):
        build(plan, plan.find("bin_sort/train_layouts"))
    assert plan.again().find("bin_sort/train_layouts").state == "missing"
