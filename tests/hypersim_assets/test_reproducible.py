"""The same study gives the same bytes, and other bytes need another revision."""

import copy
import json

import pytest

from hypersim.pipeline.project import Project
from tests.hypersim_assets.factories import hypersim, write_study
from tests.pipeline.fingerprints import RECORD, REFRESH, fingerprints, machine, unannounced_changes


def test_no_stage_makes_something_else_under_the_same_revision(smoke):
    record, present = json.loads(RECORD.read_text()), fingerprints(smoke[0])
    assert unannounced_changes(record["artifacts"], present, record["machine"] == machine()) == []
    versions = [{label: each["version"] for label, each in found.items()} for found in (present, record["artifacts"])]
    assert versions[0] == versions[1], f"A revision or a default has changed. Run `{REFRESH}`."


def test_a_changed_output_is_laid_to_its_own_stage_and_not_to_those_downstream():
    record = json.loads(RECORD.read_text())["artifacts"]
    changed = copy.deepcopy(record)
    for label in ("scan/gaussians [example]", "scan/mesh [example]"):
        changed[label]["checksum"] = "other"
    assert unannounced_changes(record, changed, same_machine=False) == []
    [sentence] = unannounced_changes(record, changed, same_machine=True)
    assert sentence.endswith("Stage.GAUSSIANS.")
    changed["scan/gaussians [example]"]["figures"]["psnr"] *= 0.5
    assert "psnr went from" in unannounced_changes(record, changed, same_machine=False)[0]


@pytest.mark.integration
def test_the_bytes_do_not_depend_on_the_number_of_workers_or_on_the_folder(smoke, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    alone = write_study(tmp_path / "lab [v2] | alone")
    hypersim(alone, "run", "--workers", "0")

    def listings(root):
        artifacts = [each for each in Project(root).store.artifacts() if not each.manifest.asset.endswith("/report")]
        return {each.manifest.label: (each.folder / "SHA256SUMS").read_text().splitlines() for each in artifacts}

    assert listings(alone) == listings(smoke[0])
