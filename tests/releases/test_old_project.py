"""A project that release 0.2.0 built, with typed physical trials, under the present code.

`0.2.0.tar.xz` is that release's own work, less the folders that hold paths of the machine. Its study is that of
`hypersim init --preset smoke`, with two episodes and without the stand-in. `hypersim run
bin_sort/robot_eval/act/base_sim` was run before and after four invented trials were typed into `lab.csv`.
"""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest

import hypersim
from hypersim.pipeline.project import Project
from hypersim.store.checksums import files_under, listing
from hypersim_assets.cli import main

EVALUATION = "bin_sort/robot_eval/act/base_sim"


@pytest.fixture
def project(tmp_path):
    with tarfile.open(Path(__file__).with_name("0.2.0.tar.xz")) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    return tmp_path / "old"


def call(project, *words):
    assert main(["-C", str(project), *map(str, words)]) == 0


def stored(project, asset):
    return Project(project).store.history(asset, None)[-1]


def test_it_opens_and_names_the_trials_that_its_stale_weights_leave_out(project, capsys):
    call(project, "status", "--json")
    rows = {row["asset"]: row for row in json.loads(capsys.readouterr().out)}
    assert rows["bin_sort/checkpoint/act/base_sim"]["state"] == "stale"
    assert "lab.csv" in " ".join(rows["bin_sort/report"]["uncounted"])


@pytest.mark.parametrize("asset", [EVALUATION, "bin_sort/report"])
def test_its_lineage_verifies(project, capsys, asset):
    call(project, "lineage", asset)
    printed = capsys.readouterr().out
    assert "Verified every file of" in printed and "bin_sort/dataset/base_sim" in printed


def test_its_physical_trials_are_reported_also_after_gc_and_nothing_stored_is_changed(project, tmp_path):
    before = {artifact.folder: listing(files_under(artifact.folder)) for artifact in Project(project).store.artifacts()}
    call(project, "gc", "--yes")
    call(project, "report", tmp_path / "report")
    results = pl.read_csv(tmp_path / "report/tables/results.csv")
    old = pl.read_csv(stored(project, "bin_sort/report").folder / "tables/results.csv")
    shared = [name for name in old.columns if name in results.columns and old[name].dtype.is_numeric()]
    assert shared and results.select(shared).equals(old.select(shared))
    assert "Physical robot" in (tmp_path / "report/report.html").read_text()
    assert {folder: listing(files_under(folder)) for folder in before} == before


def test_its_dataset_and_checkpoint_load(project):
    dataset = hypersim.Dataset(stored(project, "bin_sort/dataset/base_sim").folder)
    policy = hypersim.load_policy(stored(project, "bin_sort/checkpoint/act/base_sim").folder)
    assert len(dataset) == 2
    assert policy.declaration.cameras == dataset.declaration.cameras
