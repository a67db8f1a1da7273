"""The whole pipeline at the `smoke` size, through the command line."""

import json
import re
import shutil
import subprocess
import threading
from pathlib import Path
from urllib.parse import unquote, urlparse

import dagster as dg
import numpy as np
import pytest
from huggingface_hub import DatasetCard
from PIL import Image

import hypersim
from hypersim.deploy.server import open_server
from hypersim.evaluation.actions import joint_target
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import LoadedPolicy
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.robot.model import load_robot
from hypersim.robustness.shifts import CONDITIONS
from hypersim.study.preset import CORRECTED_MIXTURES, PAPER_MIXTURES
from hypersim_assets.cli import main
from resources.instance import open_instance
from resources.mlflow_store import MlflowStore
from tests.factories import writable
from tests.hypersim_assets.factories import status, write_study
from tests.pipeline.factories import type_trials

CHECKPOINT = "bin_sort/checkpoint/act/base_sim"


@pytest.fixture
def call(project, capsys):
    """Runs a command in this process, which has the libraries loaded already, and returns all that it printed."""

    def call(*words, code=0):
        words = (*words, "--workers", "0") if words[0] == "run" else words
        result, printed = main(["-C", str(project), *map(str, words)]), "".join(capsys.readouterr())
        assert result == code, printed
        return printed

    return call


def built(printed):
    return [line.split()[1] for line in printed.splitlines() if line.startswith("Building")]


def test_run_builds_the_headline_cells_and_ends_with_the_table_and_what_to_open(smoke):
    root, printed = smoke
    rows = status(root)
    assert all(list(row) == ["asset", "scan", "state", "version", "path", "metrics"] for row in rows.values())
    assert sorted(built(printed)) == sorted(key for key, row in rows.items() if row["state"] == "fresh")
    assert built(printed)[-1] == "bin_sort/report"
    first_clip = re.search(r"First clip of .*: (.*)", printed)
    assert Path(first_clip[1]).read_bytes()[4:8] == b"ftyp"
    assert first_clip.start() < printed.index("Building bin_sort/checkpoint")
    assert [key.partition("/")[2] for key in rows if "_eval" in key and rows[key]["state"] == "fresh"] == [
        *("sim_eval/act/base_sim", "robot_eval/act/base_sim", "sim_eval/act/3dgs_ad_sim"),
        *("sim_eval/act/demos35_3dgs_ad_sim", "robot_eval/act/demos35_3dgs_ad_sim"),
    ]
    assert (rows["scan/mesh"]["scan"], rows["bin_sort/layouts"]["scan"]) == ("example", None)
    assert Path(rows["scan/mesh"]["path"], "mesh.ply").is_file()
    assert Path(rows["scan/gaussians"]["path"], "gaussians.ply").is_file()
    assert {"episodes", "attempts", "images", "cpu_seconds"} <= rows["bin_sort/dataset/ad_sim"]["metrics"].keys()
    assert {"trials", "tar", "sr1", "sr3", "perturbed_sr1"} <= rows["bin_sort/sim_eval/act/base_sim"]["metrics"].keys()
    assert re.search(r"act/demos35_3dgs_ad_sim +stand-in +\d+%", printed)
    assert str(Path(rows["bin_sort/report"]["path"], "report.html")) in printed


def test_no_artifact_holds_the_projects_path(smoke):
    root = smoke[0]
    assert [file for file in root.glob("store/**/*") if file.is_file() and b"mon projet" in file.read_bytes()] == []


def test_dagster_has_previews_versions_and_passed_checks(project):
    with open_instance(Project(project)) as instance:
        key = dg.AssetKey(["bin_sort", "dataset", "3dgs_ad_sim"])
        latest = instance.get_latest_materialization_event(key).asset_materialization
        events = [entry.dagster_event for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    assert latest.tags["dagster/data_version"] == Plan(Project(project)).find(key.to_user_string()).version
    name = re.fullmatch(r"!\[preview\]\(/logs/(.*)/jpg\)", latest.metadata["preview"].value)[1]
    assert Image.open(project / f".hypersim/dagster/storage/{name}.jpg").width > 100
    checks = [e.event_specific_data for e in events if e and e.event_type_value == "ASSET_CHECK_EVALUATION"]
    assert {check.check_name for check in checks} >= {"near_sensor", "camera_coverage", "robot_overlay"}
    exact = ("withheld_frames", "replays", "same_actions", "wider_poses", "actions_in_range")
    assert {check.check_name: check.passed for check in checks if check.check_name in exact} == dict.fromkeys(
        exact, True
    )


def test_a_second_run_of_a_moved_project_rebuilds_nothing_but_still_materialises(project, call):
    assert built(call("run")) == []
    with open_instance(Project(project)) as instance:
        newest = instance.get_latest_materialization_event(dg.AssetKey(["bin_sort", "report"]))
    assert newest.asset_materialization.metadata["built"].value is False


def test_a_changed_setting_rebuilds_what_depends_on_it(project, call):
    write_study(project, deploy={"safety": {"jump": 0.9}}, headline={"robot_eval": ["base_sim"]})
    assert built(call("run")) == ["bin_sort/trials/act/base_sim", "bin_sort/robot_eval/act/base_sim", "bin_sort/report"]


def test_all_mixtures_train_and_mlflow_compares_them(project, call):
    call("run", "*/sim_eval/*")
    client = MlflowStore(project).client()
    runs = {
        run.data.tags["mixture"]: run
        for run in client.search_runs([client.get_experiment_by_name("bin_sort").experiment_id])
    }
    assert runs.keys() == PAPER_MIXTURES.keys() | CORRECTED_MIXTURES.keys()
    assert all(run.info.status == "FINISHED" and "sim/example/sr3" in run.data.metrics for run in runs.values())
    run = runs["demos35_3dgs_ad_sim"]
    assert (run.data.params["mixture.alpha"], run.data.params["policy.steps"]) == ("0.9", "8")
    assert {"stand-in/sr3", "validation_loss/sim", "validation_loss/demos", "sim_share"} <= run.data.metrics.keys()
    assert len(client.get_metric_history(run.info.run_id, "loss")) > 1
    rows = status(project)
    datasets = {each.dataset.name: each.dataset.digest for each in run.inputs.dataset_inputs}
    assert datasets == {key: rows[key]["version"] for key in ("bin_sort/dataset/3dgs_ad_sim", "bin_sort/dataset/demos")}
    assert "/runs/" in run.data.tags["dagster.run_url"]
    (model,) = client.search_model_versions("name = 'bin_sort-act-demos35_3dgs_ad_sim'")
    weights = Path(unquote(urlparse(model.source).path), "model.safetensors")
    assert weights.is_file()
    assert weights.is_relative_to(project)


def test_lineage_verifies_and_fails_on_an_altered_artifact(project, call):
    evaluation = "bin_sort/robot_eval/act/demos35_3dgs_ad_sim"
    assert "scan/capture" in json.dumps(json.loads(call("lineage", evaluation, "--json")))
    with (writable(Plan(Project(project)).find("scan/mesh").artifact.folder) / "mesh.ply").open("ab") as file:
        file.write(b" ")
    assert "mesh.ply was altered" in call("lineage", evaluation, code=1)


def test_render_reproduces_the_scans_photographs_and_writes_only_into_its_folder(project, call, tmp_path):
    capture = Plan(Project(project)).find("scan/capture").artifact.folder
    index = json.loads((capture / "transforms.json").read_text())
    frame, cameras = index["frames"][0], tmp_path / "cameras.json"
    cameras.write_text(json.dumps(index | {"frames": [frame | {"file_path": "a/0.png"}]}))
    call("render", "--cameras", cameras, "--out", tmp_path / "out")
    photo, render = (
        np.asarray(Image.open(path), float) for path in (capture / frame["file_path"], tmp_path / "out/a/0.png")
    )
    assert np.abs(photo - render).mean() < 0.7 * np.abs(photo - photo.mean((0, 1))).mean()
    cameras.write_text(json.dumps(index | {"frames": [frame | {"file_path": "../0.png"}]}))
    assert "outside" in call("render", "--cameras", cameras, "--out", tmp_path / "out", code=1)
    assert "overwritten" in call("render", "--cameras", capture / "transforms.json", "--out", capture, code=1)


def test_an_exported_checkpoint_acts_as_it_did_in_its_project(project, call, tmp_path, rng):
    call("export", CHECKPOINT, tmp_path / "policy")
    assert "not as lerobot-v3.0" in call("export", CHECKPOINT, tmp_path / "other", "--format", "lerobot-v3.0", code=1)
    plan = Plan(Project(project))
    robot, original = load_robot(plan.project.study.robot), hypersim.load_policy(plan.find(CHECKPOINT).artifact.folder)
    shutil.rmtree(writable(plan.find(CHECKPOINT).artifact.folder))
    exported = hypersim.ExportedPolicy(tmp_path / "policy")
    state = exported.home
    np.testing.assert_array_equal(state, robot.home)
    for _ in range(6):
        images = {name: rng.integers(256, size=(24, 32, 3), dtype=np.uint8) for name in robot.cameras}
        expected = joint_target(robot, original.act(robot.observation(images, state)), "tool", state)
        state = exported.act(images, state)
        np.testing.assert_allclose(state, expected, atol=1e-9)
    assert not np.allclose(state, robot.home)
    with pytest.raises(hypersim.InputError, match="finite numbers"):
        exported.act(images, state[1:])
    card = (tmp_path / "policy/README.md").read_text()
    assert "| A simulated stand-in | 2 |" in card
    assert "None of these trials was on a physical robot." in card


def test_a_dataset_exports_as_v3_with_a_card(project, call, tmp_path):
    out = tmp_path / "data"
    assert "36 episodes" in call("export", "bin_sort/dataset/demos", out, "--format", "lerobot-v3.0")
    assert "not an empty folder" in call("export", "bin_sort/dataset/demos", out, "--format", "lerobot-v3.0", code=1)
    stored = hypersim.Dataset(Plan(Project(project)).find("bin_sort/dataset/demos").artifact.folder)
    np.testing.assert_array_equal(hypersim.Dataset(out).episode(35).images["wrist"], stored.episode(35).images["wrist"])
    card = DatasetCard.load(out / "README.md")
    assert "LeRobot" in card.data.tags
    assert list(out.glob(card.data.configs[0]["data_files"]))
    assert "not from a physical one" in card.text
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=out, check=True)


def test_recordings_take_the_stand_ins_place(project, call, tmp_path):
    call("export", "bin_sort/dataset/demos", tmp_path / "takes", "--format", "lerobot-v2.1")
    call("demos", "add", tmp_path / "takes", "--task", "bin_sort")
    shutil.rmtree(tmp_path / "takes")
    assert built(call("run", "bin_sort/dataset/demos")) == ["bin_sort/dataset/demos"]
    demos = Plan(Project(project)).find("bin_sort/dataset/demos").fresh().manifest
    assert (list(demos.sources), demos.metrics["episodes"], demos.metrics["source"]) == (["takes"], 36, "stand-in")


def test_typed_trials_are_evaluated_and_outlive_a_retraining(project, call, tmp_path):
    evaluation = "bin_sort/robot_eval/act/base_sim"
    type_trials(Plan(Project(project)), CHECKPOINT, 2, 1)
    call("run", evaluation)
    metrics = Plan(Project(project)).find(evaluation).fresh().manifest.metrics
    assert (metrics["source"], metrics["sr1"]) == ("physical", 0.5)
    assert "succeeded on a retry" in call("replay", evaluation, "--trial", 2, code=1)
    write_study(project, policies={"act": {"seed": 1}}, stand_in={"enabled": False})
    assert "Sheet to fill in" in call("run", evaluation)
    call("gc", "--yes")
    call("report", tmp_path / "past")
    assert "Physical robot" in (tmp_path / "past/report.html").read_text()


def test_weights_trained_elsewhere_are_registered_and_evaluated_through_their_server(project, call, tmp_path):
    call("export", "bin_sort/mixture/base_sim", tmp_path / "data")
    plan, evaluation = Plan(Project(project)), "bin_sort/sim_eval/theirs/base_sim"
    folder = plan.find(CHECKPOINT).artifact.folder
    action = plan.project.study.policies["act"].action
    call(
        "checkpoint",
        "add",
        folder / "model.safetensors",
        "--policy",
        "theirs",
        "--mixture",
        "base_sim",
        "--action",
        action,
    )
    assert "runtime.servers" in call("run", evaluation)
    entry = PolicyRef.of(folder)
    with open_server(
        LoadedPolicy(entry.load(), entry.weights), kinematics=load_robot(plan.project.study.robot).tool_vectors
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write_study(
            project, runtime={"servers": {"theirs/base_sim": f"ws://127.0.0.1:{server.socket.getsockname()[1]}"}}
        )
        assert built(call("run", evaluation)) == [evaluation, "bin_sort/report"]
    assert "bin_sort/dataset/base_sim" in call("lineage", evaluation)


def test_robot_needs_a_connection_or_the_stand_in_and_serve_a_checkpoint(call):
    assert "base_sim" in call("robot", CHECKPOINT, "--dry-run", "--stand-in")
    assert "deploy.connection" in call("robot", CHECKPOINT, "--dry-run", code=1)
    assert "is missing" in call("serve", "bin_sort/checkpoint/act/ad_sim", code=1)


def test_the_shift_suite_runs_on_request_and_any_trial_can_be_replayed(project, call, tmp_path):
    key = "bin_sort/robustness/act/base_sim"
    assert status(project)[key]["state"] == "missing"
    assert "SR3 under the shift" in call("run", key)
    rows = status(project)
    shifts = list(CONDITIONS)
    assert all(0 <= rows[key]["metrics"][f"sr3_{shift}"] <= 1 for shift in shifts)
    page = (Path(rows["bin_sort/report"]["path"]) / "report.html").read_text()
    assert page.count('<span class="bar') == len(shifts)
    assert rows[key]["metrics"]["perturbed_sr1_none"] is not None and "Unshifted, its first attempt" in page
    assert "none-perturbed-02" in call("replay", key, "--perturbed")
    assert f"hypersim replay {key} --trial 1 --shift all --scan example" in page
    assert "latency-static-02" in call("replay", key, "--shift", "latency")
    for number, words in enumerate([(key,), ("bin_sort/robot_eval/act/base_sim", "--perturbed")]):
        printed = call("replay", *words, "--trial", 2, "--out", tmp_path / f"{number}.mp4")
        assert "plug" in printed
        assert "Warning" not in printed
        assert (tmp_path / f"{number}.mp4").read_bytes()[4:8] == b"ftyp"
    assert "is not overwritten" in call("replay", key, "--trial", 1, "--out", tmp_path / "0.mp4", code=1)
    assert "from 1 to 2" in call("replay", key, "--trial", 0, code=1)
    assert "no perturbed trials" in call("replay", key, "--trial", 1, "--perturbed", code=1)
    assert "has no trials" in call("replay", CHECKPOINT, "--trial", 1, code=1)
