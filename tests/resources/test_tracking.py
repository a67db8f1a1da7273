"""MLflow's copy of the store's results, after what users do to MLflow."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hypersim.pipeline.project import Project
from resources.mlflow_store import QUIET, MlflowStore
from resources.tracking import Tracker
from tests.factories import eventually, free_port, is_listening
from tests.pipeline.factories import plan_of, pretend

CHECKPOINT, EVALUATION = "bin_sort/checkpoint/act/base_sim", "bin_sort/sim_eval/act/base_sim"


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A project with an evaluation, of which only the checkpoint has been logged."""
    plan = pretend(plan_of(tmp_path_factory.mktemp("logged")), EVALUATION)
    assert Tracker(plan.project).record(plan.find(CHECKPOINT).fresh())
    return plan.project.root


@pytest.fixture
def plan(logged, tmp_path):
    return plan_of(shutil.copytree(logged, tmp_path / "project"))


def record(plan, key=EVALUATION):
    tracker = Tracker(Project(plan.project.root))
    url = tracker.record(plan.find(key).fresh())
    assert not tracker.failed
    return url


def only_run(client):
    (run,) = client.search_runs([client.get_experiment_by_name("bin_sort").experiment_id])
    assert {"final/episodes", "sim/example/episodes"} <= run.data.metrics.keys()
    assert len(client.search_model_versions(f"run_id = '{run.info.run_id}'")) == 1
    return run


def test_a_deleted_run_is_replaced_when_there_is_more_to_log(plan):
    client, deleted = MlflowStore(plan.project.root).client(), record(plan, CHECKPOINT).rpartition("/")[2]
    client.delete_run(deleted)
    assert record(plan).endswith(only_run(client).info.run_id)
    assert only_run(client).info.run_id != deleted


@pytest.mark.integration
def test_a_deleted_database_is_filled_again(plan):
    store = MlflowStore(plan.project.root)
    store.database.unlink()
    assert record(plan).endswith(only_run(store.client()).info.run_id)


@pytest.mark.integration
def test_a_database_of_an_older_mlflow_is_upgraded_after_a_backup(logged, tmp_path, monkeypatch):
    from alembic import command, script
    from mlflow.store.db.utils import _get_alembic_config

    store = MlflowStore(shutil.copytree(logged, tmp_path / "project"))
    config = _get_alembic_config(store.uri)
    command.downgrade(config, script.ScriptDirectory.from_config(config).get_revision("head").down_revision)
    # MLflow migrates by itself only when a release adds tables, and refuses the database otherwise.
    monkeypatch.setattr("mlflow.store.db.utils._all_tables_exist", lambda _: True)
    assert record(plan_of(tmp_path / "project")).endswith(only_run(store.client()).info.run_id)
    assert len(list(store.folder.glob("before-upgrade-*.db"))) == 1


def test_an_unusable_database_is_a_warning_and_is_left_as_it_is(plan, caplog):
    database = MlflowStore(plan.project.root).database
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("DROP TABLE registered_models")
        connection.execute("UPDATE alembic_version SET version_num = 'from_a_later_mlflow'")
    tracker = Tracker(plan.project)
    tracker.record(plan.find(EVALUATION).fresh())
    assert tracker.failed and database.exists()
    assert caplog.text.count("nothing more is logged") == 1


def test_the_links_follow_a_change_of_ports(plan):
    record(plan)
    plan = plan_of(plan.project.root, runtime={"dagster_port": 3100, "mlflow_port": 5100})
    Tracker(plan.project).relink()
    tags = only_run(MlflowStore(plan.project.root).client()).data.tags
    assert tags["dagster.asset_url"] == f"http://127.0.0.1:3100/assets/{CHECKPOINT}"
    assert ":3100/" in tags["mlflow.note.content"]
    assert record(plan).startswith("http://127.0.0.1:5100/")


@pytest.mark.integration
@pytest.mark.isolated
def test_two_projects_log_one_checkpoint_to_one_run_of_the_labs_server(tmp_path, monkeypatch):
    from mlflow import MlflowClient

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    for name, value in (QUIET | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    mine = pretend(plan_of(tmp_path / "mine", runtime={"mlflow_server": url}), EVALUATION)
    theirs = plan_of(shutil.copytree(tmp_path / "mine", tmp_path / "theirs"), runtime={"mlflow_server": url})

    options = ["--backend-store-uri=sqlite:///lab.db", "--workers=1", "--host=127.0.0.1", f"--port={port}"]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as server:
        try:
            eventually(lambda: is_listening(port), 180)
            assert record(mine) == record(theirs)
            client = MlflowClient(url, url)
            files = client.list_artifacts(only_run(client).info.run_id, "checkpoint")
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    assert "checkpoint/policy.json" in [file.path for file in files]
    assert not MlflowStore(mine.project.root).database.exists()
