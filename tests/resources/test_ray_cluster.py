"""A real Ray cluster of two nodes, on loopback."""

import os
import secrets
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from hypersim.evaluation.table import read_trials
from tests.factories import eventually
from tests.hypersim_assets.factories import HYPERSIM, hypersim, smoke_project, status, write_study

pytestmark = [pytest.mark.integration, pytest.mark.isolated]

NODES = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
quick = {"health_check_initial_delay_ms": 1000, "health_check_period_ms": 1000, "health_check_failure_threshold": 10}
cluster = Cluster(initialize_head=True, head_node_args=node | {"_system_config": quick})
second = cluster.add_node(**node)
print(cluster.address, flush=True)
for _ in sys.stdin:
    cluster.remove_node(second, allow_graceful=False)
    print("killed", flush=True)
cluster.shutdown()
"""
DATASET, EVALUATION = "bin_sort/dataset/3dgs_ad_sim", "bin_sort/sim_eval/act/base_sim"


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    """The process that holds the nodes, and the cluster's address. A line on its input kills the second node.

    Even with its usage statistics and dashboard off, a head node asks the clouds' metadata addresses where it runs,
    unless its home has a bootstrap file, and reports that statistics are off, here to a server of this test's.
    """
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as sink, TemporaryDirectory(prefix="ray") as short:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("RAY_TMPDIR", short)
        monkeypatch.setenv("TMPDIR", short)
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", f"http://127.0.0.1:{sink.server_port}")
        # Otherwise Ray replaces 127.0.0.1 with the machine's outward address.
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", NODES], cwd=home, **pipes) as nodes:
            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield nodes, address
        sink.shutdown()


def results(root):
    rows = status(root)
    listing = Path(rows[DATASET]["path"], "SHA256SUMS").read_text().splitlines()
    files = [line for line in listing if line.endswith((".mp4", ".parquet")) and "attempts/" not in line]
    assert len(files) > 3
    return rows[DATASET]["version"], files, read_trials(Path(rows[EVALUATION]["path"]))


def test_ray_makes_the_same_data_and_trials_although_a_node_is_killed(cluster, tmp_path, tmp_path_factory):
    nodes, address = cluster
    study = {"dataset": {"episodes": 48}}
    local = write_study(shutil.copytree(smoke_project(tmp_path_factory)[0], tmp_path / "local"), **study)
    hypersim(local, "run", "bin_sort/checkpoint/act/base_sim")
    remote = write_study(shutil.copytree(local, tmp_path / "remote"), **study, runtime={"ray": address})
    hypersim(local, "run", DATASET, EVALUATION)
    with subprocess.Popen([HYPERSIM, "-C", remote, "run", DATASET], stderr=subprocess.PIPE, text=True) as run:
        eventually(lambda: list(remote.glob("store/.drafts/*/.scratch/1.pickle")) or run.poll() is not None, 300)
        assert run.poll() is None, run.stderr.read()
        print(file=nodes.stdin, flush=True)
        assert nodes.stdout.readline() == "killed\n"
        assert list(remote.glob("store/.drafts/*")), "the dataset was finished before the node died"
        assert run.wait(600) == 0, run.stderr.read()
    hypersim(remote, "run", EVALUATION)
    assert results(remote) == results(local)


def test_a_fit_and_trainings_run_as_tasks_and_give_the_local_bytes(cluster, tmp_path, tmp_path_factory):
    local = smoke_project(tmp_path_factory)[0]
    remote = write_study(shutil.copytree(local, tmp_path / "remote"), runtime={"ray": cluster[1]})
    keys = ["scan/gaussians", "bin_sort/checkpoint/act/base_sim", "bin_sort/checkpoint/act/3dgs_ad_sim"]
    for key in keys:
        shutil.rmtree(remote / "store" / key)
    with subprocess.Popen([HYPERSIM, "-C", remote, "run", *keys], stderr=subprocess.PIPE, text=True) as run:
        on_a_node = Path(os.environ["TMPDIR"])
        eventually(lambda: list(on_a_node.glob("hypersim-stage-*")) or run.poll() is not None, 300, 0.01)
        assert run.poll() is None, run.stderr.read()
        assert run.wait(600) == 0, run.stderr.read()
    built = [
        {key: Path(status(root)[key]["path"], "SHA256SUMS").read_text() for key in keys} for root in (remote, local)
    ]
    assert built[0] == built[1]
