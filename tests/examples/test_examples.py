"""Runs each example over a copy of the built `smoke` project, so that it builds only what it adds."""

import runpy
import shutil
from pathlib import Path

import av
import pytest

import hypersim
from hypersim.policy.card import read_card
from hypersim_assets.cli import main
from tests.hypersim_assets.factories import smoke_project

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs an example once, and returns its global variables."""
    finished = {}

    def run(name):
        if name not in finished:
            project = shutil.copytree(smoke_project(tmp_path_factory)[0], tmp_path_factory.mktemp(name) / "project")
            for file in filter(Path.is_file, (EXAMPLES / name).iterdir()):
                shutil.copyfile(file, project / file.name)
            with (project / "study.yaml").open("a") as study:
                study.write("\nruntime: {workers: 0}\n")
            finished[name] = runpy.run_path(str(project / "run.py"), run_name="__main__")
        return finished[name]

    return run


@pytest.mark.parametrize("name", sorted(script.parent.name for script in EXAMPLES.glob("*/run.py")))
def test_an_example_runs_and_is_listed(run, name):
    run(name)
    assert f"[{name}]" in (EXAMPLES / "README.md").read_text()


def test_the_notebook_steps_the_environment_and_films_a_whole_episode(run):
    notebook = run("notebook")
    env, recording = notebook["env"], notebook["recording"]
    assert env.observation_space.contains(notebook["observation"])
    assert all(map(env.action_space.contains, recording.actions))
    with av.open(notebook["lab"].path / "rollout.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == len(recording) == 20


def test_a_policy_forgets_the_last_episode_by_itself(run):
    notebook = run("notebook")
    again = notebook["lab"].rollout(notebook["policy"], seed=0)
    assert (again.actions == notebook["recording"].actions).all()


def test_the_room_is_what_a_plain_environment_lacks(run):
    notebook = run("notebook")
    scanned, plain = (env.reset(seed=0)[0] for env in (notebook["env"], notebook["lab"].env(background="plain")))
    assert (scanned["state"] == plain["state"]).all()
    assert (scanned["images"]["head"] != plain["images"]["head"]).any()


def test_every_table_of_every_asset_reads_as_polars_and_pandas(run):
    lab = run("notebook")["lab"]
    fresh = [lab.get(key, scan) for key, scan in lab.status().filter(state="fresh")["asset", "scan"].iter_rows()]
    tables = {name: asset.table(name).to_pandas() for asset in fresh for name in asset.tables}
    assert {"layouts", "attempts", "frames", "episodes", "trials", "results", "comparisons"} <= tables.keys()
    dataset = lab.get("bin_sort/dataset/ad_sim")
    assert len(dataset.table()) == dataset.metrics["frames"]
    assert set(lab.results()["source"]) == {"simulation", "stand-in"}


def test_both_tasks_are_tried_with_the_same_weights_which_know_both_instructions(run):
    lab = run("many_tasks")["lab"]
    cards = [read_card(lab.get(f"{task}/checkpoint/act/everything").path) for task in ("bin_sort", "stack")]
    assert cards[0] == cards[1]
    assert set(cards[0].instructions) == {text for task in lab.study.tasks.values() for text in task.instructions}
    assert lab.results().filter(mixture="everything")["scan"].to_list() == ["office", "office"]
    assert "everything (" in "".join(lab.build("stack/report").table()["training_data"])


def test_a_users_network_loads_from_its_checkpoint_alone_and_an_edit_makes_it_stale(run):
    lab, key = run("own_policy")["lab"], "bin_sort/checkpoint/cnn/ad_sim"
    folder = lab.get(key).path
    (lab.path / "my_policy.py").write_text("SmallCnn = None\n")
    assert lab.status().filter(asset=key)["state"].item() == "stale"
    assert hypersim.load_policy(folder).declaration.action == "joint"


def test_an_external_policys_lineage_and_report_say_that_its_data_is_unknown(run, capsys):
    lab = run("external_policy")["lab"]
    assert main(["-C", str(lab.path), "lineage", "bin_sort/checkpoint/sway/unknown"]) == 0
    printed = capsys.readouterr().out
    assert "training_data unknown" in printed and "dataset" not in printed.replace(str(lab.path), "")
    assert set(lab.build("bin_sort/report").table().filter(policy="sway")["training_data"]) == {"Unknown data"}


def test_a_users_asset_is_given_the_datasets_files(run):
    example = run("own_asset")
    videos = hypersim.open(example["project"]).get("bin_sort/dataset/ad_sim").path.rglob("*.mp4")
    assert example["megabytes"] == sum(video.stat().st_size for video in videos) / 1e6 > 0
