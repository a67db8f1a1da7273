import shutil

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
    assert find_garbage(changed).removable == []
    new = pretend(changed, TRIED, UNTRIED)
    assert assets(new, find_garbage(new).removable) == [UNTRIED, "bin_sort/dataset/ad_sim"]


def test_the_stand_ins_old_trials_stay_unless_they_are_let_go(tmp_path):
    evaluation = "bin_sort/robot_eval/act/base_sim"
    pretend(plan_of(tmp_path), evaluation)
    plan = pretend(plan_of(tmp_path, policies={"act": {"seed": 1}}), evaluation)
    assert find_garbage(plan).removable == []
    assert assets(plan, find_garbage(plan, stand_in_trials=True).removable) == [
        TRIED,
        evaluation,
        "bin_sort/trials/act/base_sim",
    ]


def test_a_draft_stays_while_a_run_would_resume_it(tmp_path):
    plan = plan_of(tmp_path)
    draft = tmp_path / "store/.drafts" / f"{plan.find('bin_sort/layouts').version}-00000000"
    draft.mkdir(parents=True)
    assert find_garbage(plan).removable == []
    assert find_garbage(plan_of(tmp_path, seed=1)).removable == [draft]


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


def test_on_a_shared_store_gc_spares_what_the_other_project_uses_until_that_lets_go(tmp_path, capsys):
    first, second, key = tmp_path / "first", tmp_path / "second", "bin_sort/dataset/base_sim"
    common = pretend(plan_of(first), key).find(key).artifact.folder
    second.mkdir()
    (second / "store").symlink_to(first / "store")
    assert plan_of(second).find(key).state == "fresh"
    only_first = pretend(plan_of(first, seed=1), key).find(key).artifact.folder
    for root in (first, second):
        assert main(["-C", str(root), "gc", "--yes"]) == 0
    assert f"{second} uses it" in capsys.readouterr().out
    assert (common.exists(), only_first.exists()) == (True, True)
    assert plan_of(second).find(key).state == "fresh"
    pretend(plan_of(second, seed=2), key)
    assert main(["-C", str(second), "gc", "--yes"]) == 0
    assert (common.exists(), only_first.exists()) == (False, True)


def test_on_a_shared_store_gc_spares_what_no_project_has_claimed(tmp_path):
    first, second, key = tmp_path / "first", tmp_path / "second", "bin_sort/dataset/base_sim"
    pretend(plan_of(first), key)
    shutil.rmtree(first / "store/.claims")
    second.mkdir()
    (second / "store").symlink_to(first / "store")
    garbage = find_garbage(pretend(plan_of(second, seed=1), key))
    assert (garbage.removable, len(garbage.spared)) == ([], 2)
