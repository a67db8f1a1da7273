import dagster as dg
import pytest

from hypersim.errors import InputError
from hypersim.pipeline.checks import checks_of
from hypersim.pipeline.node import Stage
from hypersim.pipeline.selection import select_keys
from hypersim_assets.factory import build_definitions
from tests.pipeline.factories import plan_of, pretend, register

TASKS = {"bin_sort": None, "stack": None}
EVERYTHING = [
    {"dataset": "3dgs_ad_sim", "task": "stack", "scan": "kitchen", "weight": 2},
    {"dataset": "3dgs_ad_sim", "task": "stack", "scan": "lab"},
    {"dataset": "calm", "task": "bin_sort"},
    {"dataset": "mine"},
]


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "project/lerobot").mkdir(parents=True)
    datasets = {"calm": {"adversary": False, "background": "plain"}, "mine": {"folder": "lerobot"}}
    plan = plan_of(tmp_path / "project", tasks=TASKS, datasets=datasets, mixtures={"all": {"data": EVERYTHING}})
    return register(register(plan, "kitchen"), "office")


def test_a_mixture_waits_for_a_scan_that_it_names(plan):
    assert "scan add PATH --id lab" in plan.find("bin_sort/sim_eval/act/all", "office").reason


def test_one_training_serves_every_task_and_a_scan_that_it_never_saw(plan):
    plan = register(plan, "lab")
    work = plan.work(plan.find(f"{task}/sim_eval/act/all", "office") for task in TASKS)
    assert [status.label for status in work if status.node.stage is Stage.CHECKPOINT] == ["stack/checkpoint/act/all"]
    assert [status.label for status in work if status.node.kind == "dataset"] == [
        "stack/dataset/3dgs_ad_sim [kitchen]",
        "stack/dataset/3dgs_ad_sim [lab]",
        "bin_sort/dataset/calm",
        "bin_sort/dataset/mine",
    ]
    order = list(plan.graph)
    assert all(order.index(p.key) < order.index(key) for key in order for p in plan.graph[key].parents.values())
    dg.Definitions.validate_loadable(build_definitions(plan.project))


def test_an_edited_folder_makes_its_policies_stale(plan):
    plan = pretend(register(plan, "lab"), "bin_sort/checkpoint/act/all")
    (plan.project.root / "lerobot/more.parquet").write_text("episodes")
    assert register(plan, "lab").find("bin_sort/checkpoint/act/all").state == "stale"


def test_a_part_without_task_or_scan_follows_the_checkpoints(tmp_path):
    data = [{"dataset": "3dgs_ad_sim"}, {"dataset": "ad_sim", "task": "bin_sort"}]
    checkpoint = plan_of(tmp_path, tasks=TASKS, mixtures={"both": {"data": data}}).find("stack/checkpoint/act/both")
    labels = [parent.label for parent in checkpoint.parents.values()]
    assert labels == ["stack/dataset/3dgs_ad_sim [example]", "bin_sort/dataset/ad_sim"]


def test_a_waiting_mixture_is_not_exported(plan):
    with pytest.raises(InputError, match="needs the scan 'lab'"):
        plan.mixture("bin_sort", "all", None)


def test_more_seeds_add_trainings_that_their_policys_key_selects_and_retrain_nothing(tmp_path):
    key = "bin_sort/checkpoint/act/base_sim"
    pretend(plan_of(tmp_path, policies={"act": {"seed": 4}}), key)
    plan = plan_of(tmp_path, policies={"act": {"seed": 4, "seeds": 3}})
    selected = [plan.find(each) for each in select_keys(plan.graph, plan.project.study, [key])]
    assert [(status.node.cell[0], status.settings["seed"], status.state) for status in selected] == [
        ("act", 4, "fresh"),
        ("act-seed5", 5, "missing"),
        ("act-seed6", 6, "missing"),
    ]


def test_a_task_with_another_robot_waits_and_the_others_do_not(tmp_path):
    data = [{"dataset": "ad_sim", "task": "stack"}]
    plan = plan_of(tmp_path, tasks=TASKS | {"lift_pot": None}, mixtures={"one": {"data": data}})
    assert plan.find("bin_sort/checkpoint/act/one").state == "missing"
    assert "another robot" in plan.find("lift_pot/checkpoint/act/one").reason


def test_a_studys_own_dataset_gets_the_checks_of_its_kind_whatever_its_name(tmp_path):
    (tmp_path / "lerobot").mkdir()
    graph = plan_of(tmp_path, datasets={"mesh": None, "workcell": {"folder": "lerobot"}}).graph
    names = [[check.name for check in checks_of(graph[f"bin_sort/dataset/{name}"])] for name in ("mesh", "workcell")]
    assert names == [["replays"], ["robot_overlay"]]
