"""A physical result never gives way to the stand-in's, and a record that does not count is named."""

import openpyxl
import pytest

from hypersim.evaluation.records import Source
from hypersim.evaluation.sheets import write_sheet
from hypersim.evaluation.table import write_trials
from hypersim.pipeline.build import build
from hypersim.pipeline.history import past_evaluations, uncounted_in
from hypersim.policy.card import read_card
from tests.evaluation.factories import AT_ONCE, MISSED, make_trials
from tests.pipeline.factories import plan_of, pretend, type_trials

CHECKPOINT, TRIALS, ROBOT_EVAL = (f"bin_sort/{kind}/act/base_sim" for kind in ("checkpoint", "trials", "robot_eval"))
REPORT = "bin_sort/report"


def study(root, physical_trials=2, **values):
    return plan_of(root, evaluation={"physical_trials": physical_trials}, **values)


def weights_of(plan):
    return read_card(plan.find(CHECKPOINT).artifact.folder).checksum


def evaluated(plan):
    for key in (TRIALS, ROBOT_EVAL):
        plan = plan.again()
        build(plan, plan.find(key))
    return plan.again()


def tried_by_the_stand_in(plan):
    plan = pretend(plan, CHECKPOINT, "bin_sort/workcell", "bin_sort/eval_layouts")

    def fail_twice(out):
        write_trials(out, make_trials([MISSED] * 2, weights=weights_of(plan), source=Source.STAND_IN))
        return {}

    plan.project.store.build(plan.recipe(plan.find(TRIALS)), fail_twice)
    return evaluated(plan)


def results(plan):
    found = past_evaluations(plan.again(), "bin_sort", "example")
    return [(artifact.manifest.metrics["source"], artifact.manifest.metrics["sr1"]) for artifact in found]


@pytest.fixture
def plan(tmp_path):
    """A project whose checkpoint has failed all its trials on the stand-in."""
    plan = tried_by_the_stand_in(study(tmp_path))
    assert results(plan) == [("stand-in", 0)]
    return plan


def test_asking_for_more_trials_waits_for_them_and_the_finished_ones_can_still_be_reported(plan, tmp_path):
    sheet = type_trials(plan, CHECKPOINT, 2, 2)
    assert evaluated(plan).find(ROBOT_EVAL).artifact.manifest.metrics["source"] == "physical"
    raised = study(tmp_path, physical_trials=3)
    assert raised.find(ROBOT_EVAL).state == "waiting"
    assert "2 of 3 static trials (missing: 3)" in raised.find(ROBOT_EVAL).reason
    assert "2 of 3 static trials" in raised.find(REPORT).uncounted[0]
    assert results(raised) == [("physical", 1)]
    sheet.write_text(sheet.read_text().replace("yes,yes,yes", "no,no,no"))
    assert results(raised) == []


def test_mistyped_weights_keep_the_stand_in_out_and_the_right_ones_are_suggested(plan):
    right = weights_of(plan)[:12]
    typed = right[:5] + ("0" if right[5] != "0" else "1") + right[6:]
    write_sheet(plan.project.trials("bin_sort") / "lab.csv", make_trials([AT_ONCE] * 2, weights=typed))
    status = plan.again().find(ROBOT_EVAL)
    assert (status.state, status.faulty) == ("waiting", True)
    assert "lab.csv, line 2 and 1 more rows: no stored checkpoint" in status.reason
    assert f"Did you mean w{right}, of {CHECKPOINT}?" in status.reason
    assert results(plan) == []


def test_a_workbook_counts(plan):
    workbook = openpyxl.Workbook()
    workbook.active.append(["weights", "trial", "condition", "tar", "sr1", "sr3"])
    for number in (1, 2):
        workbook.active.append([f"w{weights_of(plan)[:12]}", number, "static", True, number == 1, True])
    plan.project.trials("bin_sort").mkdir(parents=True)
    workbook.save(plan.project.trials("bin_sort") / "lab.xlsx")
    assert evaluated(plan).find(ROBOT_EVAL).artifact.manifest.metrics["sr1"] == 0.5


@pytest.mark.parametrize("name", ["bin_sort/lab.ods", "lab.csv", "binsort/lab.xlsx"])
def test_a_sheet_that_is_not_read_keeps_the_stand_in_out_but_not_finished_physical_trials(plan, tmp_path, name):
    path = tmp_path / "trials" / name
    path.parent.mkdir(parents=True)
    path.write_text("records")
    assert name in plan.again().find(ROBOT_EVAL).reason
    type_trials(plan, CHECKPOINT, 2, 2, "typed.csv")
    plan = evaluated(plan)
    assert plan.find(ROBOT_EVAL).state == "fresh"
    [sentence] = plan.find(REPORT).uncounted
    assert sentence.startswith(f"Not counted: trials/{name} ")


def test_the_report_follows_and_names_an_unfinished_condition_and_a_rehearsal(plan):
    type_trials(plan, CHECKPOINT, 2, 2)
    plan = evaluated(plan)
    assert plan.find(REPORT).uncounted == []
    folder = plan.project.trials("bin_sort")
    write_sheet(folder / "moved.csv", make_trials([], [MISSED], weights=weights_of(plan)))
    write_sheet(folder / "rehearsal.csv", make_trials([MISSED], weights=weights_of(plan), source=Source.STAND_IN))
    report = plan.again().find(REPORT)
    assert report.version != plan.find(REPORT).version
    rehearsal, unfinished = report.uncounted
    assert "rehearsal.csv, line 2: rehearsals on the stand-in do not count" in rehearsal
    assert "1 of 2 perturbed trials (missing: 2)" in unfinished


def test_older_physical_trials_are_reported_before_newer_ones_of_the_stand_in(plan, tmp_path):
    type_trials(plan, CHECKPOINT, 2, 2)
    retrained = tried_by_the_stand_in(study(tmp_path, dataset={"video": {"crf": 30}}))
    assert weights_of(retrained) != weights_of(plan)
    assert f"w{weights_of(plan)[:12]} are other weights of {CHECKPOINT}" in retrained.find(REPORT).uncounted[0]
    assert results(retrained) == [("physical", 1)]
    assert uncounted_in(retrained, "bin_sort", past_evaluations(retrained, "bin_sort", "example")) == []
