"""Kills, Ctrl-C, a full disk and rival runs, against the real command."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from hypersim.pipeline.project import Project
from resources.mlflow_store import MlflowStore
from tests.factories import eventually, has_ended
from tests.hypersim_assets.factories import HYPERSIM, hypersim, status, write_study

pytestmark = pytest.mark.integration

DATASET = "bin_sort/dataset/ad_sim"
LONG_DATASET = {"dataset": {"episodes": 32}}
SAVING_OFTEN = """
import sys, hypersim.policy.train as train, hypersim.splat.fit.stage as fit
train.SAVE_SECONDS, train.SAVE_SHARE, fit._SAVE_SECONDS = 0, 0.5, 0
from hypersim_assets.cli import main
sys.exit(main())
"""


def start(root, *words, command=(HYPERSIM,)):
    return subprocess.Popen([*command, "-C", root, *words], stderr=subprocess.PIPE, text=True, start_new_session=True)


def wait_for_scratch(run, root, name):
    eventually(lambda: list(root.glob(f"store/.drafts/*/.scratch/{name}")) or run.poll() is not None, 300, 0.01)
    assert run.poll() is None, run.stderr.read()


def checksums(root, key, *suffixes):
    listing = (root / status(root)[key]["path"] / "SHA256SUMS").read_text().splitlines()
    found = [line for line in listing if line.endswith(suffixes) and "attempts/" not in line]
    assert found
    return found


@pytest.mark.parametrize(
    ("key", "study", "saved", "results"),
    [
        ("scan/gaussians", {"gaussians": {"passes": 100}}, "fit.npz", (".ply",)),
        (DATASET, LONG_DATASET, "1.pickle", (".mp4", ".parquet")),
        ("bin_sort/checkpoint/act/base_sim", {"policies": {"act": {"steps": 200}}}, "trainer.pt", (".safetensors",)),
    ],
    ids=["fitting", "generation", "training"],
)
def test_after_a_kill_the_next_run_resumes_to_the_same_result(project, tmp_path, key, study, saved, results):
    write_study(project, **study)
    unbroken = shutil.copytree(project, tmp_path / "unbroken")
    with start(project, "run", key, "--workers", "0", command=(sys.executable, "-c", SAVING_OFTEN)) as run:
        wait_for_scratch(run, project, saved)
        run.kill()
    assert status(project)[key]["state"] == "stale"
    (draft,) = Project(project).store.drafts()
    assert (draft / ".scratch" / saved).exists()
    hypersim(project, "run", key)
    assert Project(project).store.drafts() == []
    hypersim(unbroken, "run", key, "--workers", "1")
    assert checksums(project, key, *results) == checksums(unbroken, key, *results)


def test_the_workers_end_when_the_command_is_killed(tmp_path):
    with start(write_study(tmp_path, **LONG_DATASET), "run", DATASET, "scan/mesh") as run:
        wait_for_scratch(run, tmp_path, "0.pickle")
        workers = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert workers
    eventually(lambda: all(map(has_ended, workers)))


def test_a_crashed_worker_is_replaced(tmp_path):
    with start(write_study(tmp_path, **LONG_DATASET), "run", DATASET, "--workers", "2") as run:
        wait_for_scratch(run, tmp_path, "0.pickle")
        psutil.Process(run.pid).children()[0].kill()
        assert run.wait(300) == 0, run.stderr.read()
    assert status(tmp_path)[DATASET]["metrics"]["episodes"] == 32


def test_ctrl_c_stops_the_run_and_leaves_no_process(tmp_path):
    with start(write_study(tmp_path, dataset={"episodes": 100}), "run", DATASET, "scan/mesh", "*/base_sim") as run:
        wait_for_scratch(run, tmp_path, "0.pickle")
        children = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(120) == 130
        assert children
        assert all(map(has_ended, children))
        printed = run.stderr.read()
    assert "Traceback" not in printed
    assert {row["state"] for key, row in status(tmp_path).items() if "/dataset/" in key} == {"missing"}


def test_two_runs_on_a_projects_first_use_build_each_artifact_once(tmp_path):
    write_study(tmp_path)
    runs = [start(tmp_path, "run", "bin_sort/checkpoint/act/base_sim", "--workers", "0") for _ in range(2)]
    printed = "".join(run.communicate(timeout=600)[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], printed
    assert printed.count("done in") == 3
    assert all(artifact.verify() == [] for artifact in Project(tmp_path).store.artifacts())
    client = MlflowStore(tmp_path).client()
    (model,) = client.search_model_versions()
    assert client.get_run(model.run_id).info.status == "FINISHED"


def test_a_full_disk_loses_nothing_finished_and_the_run_resumes_once_there_is_room(tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size=20m tmpfs {shlex.quote(str(tmp_path))}"
    if not shutil.which("unshare") or subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("this system gives no private mount in which to make a small disk")
    script = f"""
        {mount}; cd {shlex.quote(str(tmp_path))}
        printf 'preset: smoke\\nruntime:\\n  check_disk: false\\n' >study.yaml
        "$0" run bin_sort/layouts --workers 0 >&2
        cat /dev/zero >filler 2>/dev/null || truncate -s -600K filler
        "$0" run scan/capture >&2 && exit 9
        "$0" status --json; echo ===; rm filler
        "$0" run scan/capture >&2; "$0" lineage scan/capture >&2; "$0" status --json
    """
    result = subprocess.run([*private, script, HYPERSIM], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert "is full. Nothing finished was lost" in result.stderr
    full, freed = ({row["asset"]: row["state"] for row in json.loads(text)} for text in result.stdout.split("==="))
    assert (full["bin_sort/layouts"], full["scan/capture"], freed["scan/capture"]) == ("fresh", "missing", "fresh")
