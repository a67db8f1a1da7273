"""Dagster's runs and history against `status`, with placeholders for the stages."""

import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import dagster as dg
import pytest

from hypersim.errors import InputError
from hypersim.pipeline.activity import running
from hypersim.pipeline.build import STAGES
from hypersim.pipeline.inbox import arrivals
from hypersim.pipeline.node import Stage
from hypersim_assets.cli import main
from hypersim_assets.factory import build_definitions
from hypersim_assets.history import UP_TO_DATE, History
from jobs import inbox
from jobs.selections import asset_key
from resources.instance import SCANS, catch_up, open_instance
from resources.store import StoreResource
from resources.tracking import Tracker
from tests.factories import eventually
from tests.pipeline.factories import plan_of, pretend, register, use_placeholders

DATASET, SCANNED = "bin_sort/dataset/ad_sim", "bin_sort/dataset/3dgs_ad_sim"
INLINE = {"runtime": {"workers": 0}}


@pytest.fixture(autouse=True)
def placeholders(monkeypatch):
    use_placeholders(monkeypatch)
    monkeypatch.setattr(Tracker, "record", lambda *_: None)


def materialise_by_hand(plan, key, scan=None):
    """As *Materialize* in the UI does."""
    definitions = build_definitions(plan.project)
    with open_instance(plan.project) as instance:
        return dg.materialize(
            [*definitions.assets, *definitions.asset_checks],
            {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance,
            definitions.resources,
            partition_key=scan,
            selection=[asset_key(key)],
            raise_on_error=False,
        )


def failures(result):
    return [event.step_failure_data.user_failure_data.description for event in result.get_step_failure_events()]


def test_materialising_builds_and_records_what_is_missing_upstream(tmp_path):
    plan = plan_of(tmp_path, **INLINE)
    assert materialise_by_hand(plan, SCANNED, "example").success
    with open_instance(plan.project) as instance:
        recorded = {key.to_user_string() for key in instance.get_asset_keys()}
        inputs = instance.get_latest_materialization_event(asset_key(SCANNED)).asset_materialization.metadata
        mesh = instance.get_latest_materialization_event(asset_key("scan/mesh"))
    assert recorded == {status.node.key for status in plan.again() if status.state == "fresh"} > {SCANNED, "scan/mesh"}
    assert inputs["input/mesh"].url.endswith(f"/assets/scan/mesh?view=events&time={int(mesh.timestamp * 1000)}")


def test_materialising_a_waiting_asset_fails_and_says_what_it_waits_for(tmp_path):
    plan = plan_of(tmp_path, **INLINE, stand_in={"enabled": False})
    (message,) = failures(materialise_by_hand(plan, "bin_sort/dataset/demos"))
    assert "hypersim demos add" in message
    with open_instance(plan.project) as instance:
        History(instance, plan.again(), Tracker(plan.project)).sync()
        check = dg.AssetCheckKey(asset_key("bin_sort/dataset/demos"), UP_TO_DATE)
        assert "hypersim demos add" in instance.get_latest_asset_check_evaluation_record(check).evaluation.description


def test_materialising_the_report_rebuilds_the_stale_assets_of_every_scan(tmp_path):
    plan = register(register(plan_of(tmp_path / "project"), "lab"), "hall", "other")
    for scan in ("lab", "hall"):
        pretend(plan, "bin_sort/sim_eval/act/3dgs_ad_sim", scan=scan)
    plan = plan_of(plan.project.root, **INLINE, dataset={"episodes": 7})
    assert materialise_by_hand(plan, "bin_sort/report").success
    assert [status.label for status in plan.again() if status.state == "stale"] == []
    assert {parent.scan for parent in plan.again().find("bin_sort/report").parents.values()} >= {"lab", "hall"}


def test_the_check_up_to_date_names_each_stale_scan_and_an_unchanged_store_adds_no_event(tmp_path):
    old = pretend(plan_of(tmp_path), SCANNED)
    with open_instance(old.project) as instance:

        def sync(plan):
            History(instance, plan, Tracker(plan.project)).sync()
            key = dg.AssetCheckKey(asset_key(SCANNED), UP_TO_DATE)
            return instance.get_latest_asset_check_evaluation_record(key), instance.fetch_materializations(key[0], 9)

        first = sync(old)
        assert first[0].evaluation.passed
        assert sync(old.again()) == first
        check, events = sync(plan_of(tmp_path, dataset={"episodes": 7}))
    assert (check.evaluation.passed, check.evaluation.description) == (False, f"{SCANNED} [example] is stale.")
    assert len(events.records) == 1


def test_a_rejected_or_missing_capture_fails_again_when_its_run_is_repeated(tmp_path):
    project = plan_of(tmp_path, runtime={"inbox_quiet_seconds": 0}).project
    (project.inbox / "bad").mkdir(parents=True)
    (project.inbox / "bad/transforms.json").write_text("{")

    def register_scan(name):
        config = dg.RunConfig({"register": inbox.ArrivalConfig(name=name)})
        resources = {"store": StoreResource(root=str(tmp_path))}
        return failures(inbox.register_scan.execute_in_process(config, resources=resources, raise_on_error=False))

    first = register_scan("bad")
    assert "not valid JSON" in first[0]
    assert arrivals(project) == []
    assert register_scan("bad") == first
    assert "no capture named" in register_scan("gone")[0]


def test_only_a_run_whose_process_is_gone_is_marked_as_killed(tmp_path, monkeypatch):
    project = plan_of(tmp_path).project
    with open_instance(project) as instance:

        def start(status=dg.DagsterRunStatus.STARTED):
            return instance.add_run(dg.DagsterRun("job", status=status))

        def failed():
            catch_up(instance, project)
            return {run.run_id for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))}

        working, ending, killed, starting = start(), start(), start(), start(dg.DagsterRunStatus.STARTING)
        for run in (ending, killed):
            with running(project, run.run_id):
                os.utime(project.internal / "running" / run.run_id, (0, 0))
        with running(project, working.run_id):
            for run in (working, killed):
                os.utime(project.internal / "running" / run.run_id, (0, 0))
            assert failed() == {killed.run_id}
            monkeypatch.setattr("resources.instance.START_SECONDS", -5)
            assert failed() == {killed.run_id, starting.run_id}


def test_a_labs_own_instance_takes_the_history_and_keeps_its_runs_and_partitions(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    monkeypatch.setattr("resources.instance.START_SECONDS", -5)
    with dg.DagsterInstance.local_temp(str(home)) as instance:
        instance.add_dynamic_partitions(SCANS.name, ["theirs"])
        elsewhere = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED))
        assert main(["-C", str(plan_of(tmp_path / "project", **INLINE).project.root), "run", DATASET]) == 0
        assert instance.get_latest_materialization_event(asset_key(DATASET))
        assert instance.get_run_by_id(elsewhere.run_id).status is dg.DagsterRunStatus.STARTED
        assert set(instance.get_dynamic_partitions(SCANS.name)) == {"theirs", "example"}
    assert (home / "dagster.yaml").read_text() == "telemetry: {enabled: false}"


def test_terminate_stops_a_run_of_the_command_line(tmp_path, monkeypatch):
    project, answers = plan_of(tmp_path, **INLINE).project, []

    def terminate():
        with open_instance(project) as instance:
            answers.append(instance.run_coordinator.cancel_run(instance.get_runs()[0].run_id))

    def endless(context, out):
        threading.Thread(target=terminate).start()
        eventually(lambda: False, 30)

    monkeypatch.setitem(STAGES, Stage.DATASET, endless)
    assert main(["-C", str(tmp_path), "run", DATASET]) == 130
    assert answers == [True]
    with open_instance(project) as instance:
        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.CANCELED]


def test_a_path_with_brackets_keeps_dagsters_usage_logging_off(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project = plan_of(tmp_path / "lab [v2] | why? 50%25", **INLINE).project
    assert main(["-C", str(project.root), "run", DATASET]) == 0
    with open_instance(project) as instance:
        assert not instance.telemetry_enabled
        assert len(instance.get_runs()) == 1
    assert list(project.internal.glob("dagster/history/*.db"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", project.root.name]


def test_a_failure_stops_only_what_is_built_from_it(tmp_path, monkeypatch, capsys):
    def refuse(context, out):
        raise InputError("no table was found")

    monkeypatch.setitem(STAGES, Stage.WORKCELL, refuse)
    plan = plan_of(tmp_path, **INLINE)
    assert main(["-C", str(tmp_path), "run", DATASET, SCANNED]) == 1
    assert capsys.readouterr().err.count("error: ") == 1
    assert [plan.again().find(key).state for key in (DATASET, SCANNED)] == ["fresh", "missing"]


def test_a_dry_run_shows_the_plan_and_changes_nothing(tmp_path, capsys):
    pretend(plan_of(tmp_path), DATASET)
    assert main(["-C", str(tmp_path), "run", "bin_sort/checkpoint/act/ad_sim", "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert [line.split()[0] for line in printed.splitlines() if "/" in line] == ["bin_sort/checkpoint/act/ad_sim"]
    assert "Time: roughly" in printed and "Disk: about" in printed
    assert not (tmp_path / ".hypersim/dagster").exists()


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_run_that_cannot_fit_on_the_disk_does_not_start(tmp_path, monkeypatch, capsys, flags):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**9))
    plan_of(tmp_path, **INLINE, dataset={"episodes": 100_000})
    assert main(["-C", str(tmp_path), "run", DATASET, *flags]) == 1
    assert "and 1.00GB is free" in capsys.readouterr().err
    assert not (tmp_path / "store").exists()
    plan_of(tmp_path, runtime={"workers": 0, "check_disk": False}, dataset={"episodes": 100_000})
    assert main(["-C", str(tmp_path), "run", DATASET, *flags]) == 0


def test_a_missing_extra_is_found_before_any_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("hypersim.pipeline.extras.find_spec", lambda _: None)
    plan_of(tmp_path, runtime={"workers": 0, "device": "cuda"})
    assert main(["-C", str(tmp_path), "run"]) == 1
    assert "`cuda` extra" in capsys.readouterr().err
    assert not (tmp_path / "store").exists()


USER_ASSETS = """
from pathlib import Path
import dagster as dg
import jobs
from resources.units import FACTOR
from hypersim import BuiltAsset

@dg.asset(ins={"data": dg.AssetIn(["bin_sort", "dataset", "ad_sim"])})
def count(data):
    return data.metrics["episodes"] * FACTOR + jobs.OFFSET

@dg.asset(ins={"meshes": dg.AssetIn(["scan", "mesh"])})
def summary(count: int, meshes: dict[str, Path]) -> None:
    found = [(scan, path.is_dir()) for scan, path in meshes.items()]
    Path(__file__).with_name("summary.txt").write_text(f"{count} {found}")
"""


def write_user_code(root):
    (root / "definitions.py").write_text(USER_ASSETS)
    (root / "jobs.py").write_text("OFFSET = 1")
    (root / "resources").mkdir()
    (root / "resources/__init__.py").touch()
    (root / "resources/units.py").write_text("FACTOR = 2")


def test_a_users_asset_is_run_after_all_that_it_is_made_from(tmp_path):
    plan_of(tmp_path, **INLINE)
    write_user_code(tmp_path)
    assert main(["-C", str(tmp_path), "run", "key:summary"]) == 0
    assert (tmp_path / "summary.txt").read_text() == "81 [('example', True)]"


def test_a_users_jobs_and_resources_in_the_current_folder_do_not_hide_ours(tmp_path):
    pretend(plan_of(tmp_path), DATASET)
    write_user_code(tmp_path)
    command = [sys.executable, "-m", "hypersim_assets", "run", "count", "--dry-run"]
    assert "Would run count" in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1 / 0", "definitions.py, line 1: ZeroDivisionError"),
        ("defs = []", "must be a dagster.Definitions"),
        ("import dagster\ndefs = dagster.Definitions(resources={'store': 1})", "cannot be joined"),
    ],
)
def test_a_fault_in_the_users_definitions_is_named(tmp_path, capsys, code, message):
    plan_of(tmp_path, **INLINE)
    (tmp_path / "definitions.py").write_text(code)
    assert main(["-C", str(tmp_path), "run", DATASET]) == 1
    assert message in capsys.readouterr().err
