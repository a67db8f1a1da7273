"""`hypersim ui` as a lab leaves it running: in a browser, and under the real daemon."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from resources.instance import open_instance
from tests.factories import eventually, free_port, has_ended, writable
from tests.hypersim_assets.factories import HYPERSIM, browser_page, write_study
from tests.pipeline.factories import plan_of, pretend, type_trials

pytestmark = [pytest.mark.integration, pytest.mark.isolated]


@contextmanager
def serving(root):
    """The addresses that a project's UI prints. At the end, Ctrl-C must stop all that the command started."""
    with subprocess.Popen([HYPERSIM, "-C", root, "ui"], stdout=subprocess.PIPE, text=True) as command:
        try:
            printed = itertools.takewhile(lambda line: not line.startswith("Watching"), command.stdout)
            yield re.findall(r"http\S+", "".join(printed))
            processes = psutil.Process(command.pid).children(recursive=True)
            listening = {c.laddr.ip for p in processes if not has_ended(p) for c in p.net_connections() if not c.raddr}
        finally:
            command.send_signal(signal.SIGINT)
        assert command.wait(60) == 0
    assert listening == {"127.0.0.1"}
    eventually(lambda: all(map(has_ended, processes)), 10)


@pytest.fixture(scope="module")
def ui(smoke, tmp_path_factory):
    """A project, and the addresses of Dagster, of MLflow and of MLflow's ranking."""
    root = shutil.copytree(smoke[0], tmp_path_factory.mktemp("ui") / "un projet déplacé")
    runtime = {"dagster_port": free_port(), "mlflow_port": free_port(), "inbox_quiet_seconds": 1, "workers": 0}
    write_study(
        root, runtime=runtime, stand_in={"enabled": True}, headline={"sim_eval": ["base_sim"], "robot_eval": []}
    )
    with serving(root) as addresses:
        yield root, *addresses


def graphql(address, query):
    request = urllib.request.Request(
        f"{address}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["data"]


def fresh(root, key, scan=None):
    """Waits for the daemon to build an asset."""

    def artifact():
        plan = Plan(Project(root))
        status = plan.status(key, scan) if scan in (None, *plan.project.scans) else None
        return status and status.state == "fresh" and status.artifact

    return eventually(artifact, 480, 2)


def test_an_ablation_is_selected_materialised_and_traced_in_the_browser(ui):
    root, dagster, mlflow, ranking = ui
    with browser_page() as page:
        page.goto(f"{dagster}/locations/hypersim/jobs/table_i")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name="Launch").click()
        page.get_by_role("dialog").wait_for(state="hidden")
        fresh(root, "bin_sort/sim_eval/act/ad_sim", "example")
        page.goto(f"{dagster}/assets/bin_sort/sim_eval/act/ad_sim?view=lineage&lineageScope=upstream&lineageDepth=9")
        for ancestor in ("capture", "gaussians", "train_layouts", "bin_sort_checkpoint"):
            expect(page.get_by_text(ancestor, exact=True).first).to_be_visible()
        page.goto(f"{dagster}/assets/bin_sort/dataset/3dgs_ad_sim")
        assert (
            page.get_by_alt_text("preview").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        )
        page.goto(ranking)
        expect(page.get_by_role("columnheader").filter(has_text="sim/example/sr3").first).to_be_visible()
        expect(page.get_by_text("Sort: sim/example/sr3")).to_be_visible()
        expect(page.get_by_text("act/base_sim", exact=True)).to_be_visible()
    with open_instance(Project(root)) as instance:
        assert {"table_i", "__ephemeral_asset_job__"} <= {run.job_name for run in instance.get_runs()}
    with urllib.request.urlopen(f"{mlflow}/api/2.0/mlflow/registered-models/search") as reply:
        assert b"bin_sort-act-ad_sim" in reply.read()


def test_sensors_lead_from_checkpoints_and_typed_trials_to_the_report(ui):
    root, evaluation = ui[0], "bin_sort/robot_eval/act/base_sim"
    assert fresh(root, "bin_sort/robot_eval/act/3dgs_ad_sim", "example").manifest.metrics["source"] == "stand-in"
    type_trials(Plan(Project(root)), "bin_sort/checkpoint/act/base_sim", 2, 1)
    physical = fresh(root, evaluation).manifest
    assert (physical.metrics["source"], physical.metrics["sr1"]) == ("physical", 0.5)
    assert fresh(root, "bin_sort/report").manifest.inputs[evaluation] == physical.reference


def test_the_schedule_builds_a_scan_from_the_inbox_beside_a_bad_one(ui):
    root = ui[0]
    (root / "inbox/broken").mkdir()
    (root / "inbox/broken/transforms.json").write_text("{")
    shutil.copytree(fresh(root, "scan/capture", "example").folder, root / "inbox/lab")
    fresh(root, "bin_sort/sim_eval/act/base_sim", "lab")
    assert "not valid JSON" in eventually(lambda: next(root.glob("inbox/broken.rejected.txt"), None)).read_text()
    with open_instance(Project(root)) as instance:
        (rebuild,) = instance.get_runs(dg.RunsFilter(tags={"dagster/sensor_name": "new_scan"}))
    assert all(Plan(Project(root)).graph[key.to_user_string()].by_scan for key in rebuild.asset_selection)


def test_dagsters_own_web_server_loads_the_workspace_file(smoke, tmp_path):
    root, port = shutil.copytree(smoke[0], tmp_path / "project"), free_port()
    environment = os.environ | {"HYPERSIM_PROJECT": str(root), "DAGSTER_HOME": str(root / ".hypersim/dagster")}
    command = [Path(HYPERSIM).with_name("dagster-webserver"), "-w", "workspace.yaml", "-p", str(port)]

    def assets():
        with suppress(OSError):
            nodes = graphql(f"http://127.0.0.1:{port}", "{assetNodes {assetKey {path}}}")["assetNodes"]
            return {"/".join(node["assetKey"]["path"]) for node in nodes}

    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) as server:
        try:
            assert eventually(assets, 120) == set(Plan(Project(root)).graph)
        finally:
            server.send_signal(signal.SIGINT)


def test_the_services_stop_when_the_command_is_killed(tmp_path):
    write_study(tmp_path, runtime={"dagster_port": free_port(), "mlflow_port": free_port()})
    with subprocess.Popen([HYPERSIM, "-C", tmp_path, "ui"], stdout=subprocess.PIPE, text=True) as command:
        try:
            assert "Dagster" in command.stdout.readline() + command.stdout.readline()
            processes = psutil.Process(command.pid).children(recursive=True)
        finally:
            command.kill()
    eventually(lambda: all(map(has_ended, processes)), 120)


def test_dagster_marks_what_status_calls_stale_without_a_reload(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    root, evaluation = tmp_path / "lab [v2]", "bin_sort/sim_eval/act/3dgs_ad_sim"
    runtime = {"dagster_port": free_port(), "mlflow_port": free_port()}
    study = {"runtime": runtime, "stand_in": {"enabled": False}}
    built = (evaluation, "bin_sort/checkpoint/act/ad_sim")
    plan = pretend(pretend(plan_of(root, **study), *built), "bin_sort/report")

    def disagreements():
        """The assets of which only one of Dagster and `status` says that they are fresh."""
        nodes = graphql(dagster, "{assetNodes {assetKey {path} staleStatus}}")["assetNodes"]
        shown = {"/".join(node["assetKey"]["path"]): node["staleStatus"] for node in nodes}
        statuses = list(Plan(Project(root)))
        by_scan = [{"path": status.node.key.split("/")} for status in statuses if status.scan]
        keys = json.dumps(by_scan).replace('"path"', "path")
        query = f'{{assetNodes(assetKeys: {keys}) {{assetKey {{path}} staleStatus(partition: "example")}}}}'
        shown |= {
            "/".join(node["assetKey"]["path"]): node["staleStatus"] for node in graphql(dagster, query)["assetNodes"]
        }
        return {each.label for each in statuses if (each.state == "fresh") != (shown.get(each.node.key) == "FRESH")}

    def agree():
        with suppress(AssertionError):
            eventually(lambda: not disagreements(), 120, 2)
        assert disagreements() == set()

    with serving(root) as (dagster, *_):
        agree()
        assert graphql(dagster, "{instance {id} shouldShowNux}")["shouldShowNux"] is False
        plan = plan_of(root, **study, dataset={"episodes": 7})
        agree()
        plan = pretend(pretend(plan, *built), "bin_sort/report")
        agree()
        (writable(plan.find("scan/gaussians").fresh().folder) / "data").write_text("")
        agree()
        (root / "definitions.py").write_text("import dagster\n@dagster.asset\ndef mine(): ...")
        eventually(lambda: "mine" in str(graphql(dagster, "{assetNodes {assetKey {path}}}")), 120, 2)
