from hypersim.pipeline.activity import running
from hypersim.pipeline.garbage import find_garbage
from hypersim_assets.cli import main
from tests.pipeline.factories import plan_of, pretend, register, type_trials

TRIED, UNTRIED = "bin_sort/checkpoint/act/base_sim", "bin_sort/checkpoint/act/ad_sim"


def assets(plan, folders):
    return sorted(str(folder.parent.relative_to(plan.project.store.root)) for folder in folders)


def test_only_what_neither_the_study_nor_a_trial_record_refers_to_is_garbage(tmp_path):
    old = pretend(register(plan_of(tmp_path / "project"), "lab"), TRIED, UNTRIED)
    type_trials(old, TRIED, 3, 1)
    changed = plan_of(old.project.root, seed=1)
    assert find_garbage(changed) == []
    new = pretend(changed, TRIED, UNTRIED)
    assert assets(new, find_garbage(new)) == [UNTRIED, "bin_sort/dataset/ad_sim"]


def test_the_stand_ins_old_trials_stay_unless_they_are_let_go(tmp_path):
    evaluation = "bin_sort/robot_eval/act/base_sim"
    pretend(plan_of(tmp_path), evaluation)
    plan = pretend(plan_of(tmp_path, policies={"act": {"seed": 1}}), evaluation)
    assert find_garbage(plan) == []
    assert assets(plan, find_garbage(plan, stand_in_trials=True)) == [TRIED, evaluation, "bin_sort/trials/act/base_sim"]


def test_a_draft_stays_while_a_run_would_resume_it(tmp_path):
    plan = plan_of(tmp_path)
    draft = tmp_path / "store/.drafts" / f"{plan.find('bin_sort/layouts').version}-00000000"
    draft.mkdir(parents=True)
    assert find_garbage(plan) == []
    assert find_garbage(plan_of(tmp_path, seed=1)) == [draft]


def test_gc_shows_first_removes_only_when_told_and_never_during_a_run(tmp_path, capsys):
    old = pretend(plan_of(tmp_path), "bin_sort/layouts").find("bin_sort/layouts").artifact.folder
    plan = pretend(plan_of(tmp_path, seed=1), "bin_sort/layouts")
    assert main(["-C", str(tmp_path), "gc"]) == 0
    assert old.name in capsys.readouterr().out
    with running(plan.project, "a-run"):
        assert main(["-C", str(tmp_path), "gc", "--yes"]) == 1
    assert old.exists()
    assert main(["-C", str(tmp_path), "gc", "--yes"]) == 0
    assert not old.exists()
    assert plan.again().find("bin_sort/layouts").state == "fresh"
