"""A damaged artifact is named and built again, and nothing is built from it."""

import shutil

import pytest

from hypersim.pipeline.build import build
from hypersim.store.manifest import DamagedError
from hypersim_assets.cli import main
from tests.factories import writable
from tests.pipeline.factories import plan_of, pretend

SPLATS, DATASET = "scan/gaussians", "bin_sort/dataset/3dgs_ad_sim"
DAMAGE = {
    "altered": lambda folder: (folder / "data").write_text("0" * 32),
    "emptied": lambda folder: (folder / "data").write_text(""),
    "deleted": lambda folder: (folder / "data").unlink(),
    "added": lambda folder: (folder / "more").touch(),
    "no listing": lambda folder: (folder / "SHA256SUMS").unlink(),
    "no manifest": lambda folder: (folder / "manifest.json").unlink(),
    "cut manifest": lambda folder: (folder / "manifest.json").write_text("{"),
    "another's files": lambda folder: shutil.copytree(
        next(folder.parents[2].glob("capture/example/*")), folder, dirs_exist_ok=True
    ),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_artifact_is_named_and_rebuilt_and_its_descendants_are_stale(tmp_path, capsys, damage):
    plan = pretend(plan_of(tmp_path), DATASET)
    folder = plan.find(SPLATS).artifact.folder
    damage(writable(folder))
    plan = plan.again()
    assert [plan.find(key).state for key in ("scan/capture", SPLATS, DATASET)] == ["fresh", "stale", "stale"]
    assert main(["-C", str(tmp_path), "status"]) == 0
    assert f"Damaged: {SPLATS} [example]" in capsys.readouterr().out
    for key in (SPLATS, DATASET):
        assert main(["-C", str(tmp_path), "lineage", key]) == 1
        assert str(folder.name) in capsys.readouterr().err
    plan = pretend(plan, SPLATS)
    assert [plan.find(key).state for key in (SPLATS, DATASET)] == ["fresh", "stale"]
    assert len(plan.project.store.damaged()) == 1
    assert main(["-C", str(tmp_path), "lineage", DATASET]) == 1


def test_an_input_that_is_damaged_after_planning_is_not_used(tmp_path):
    plan = pretend(plan_of(tmp_path), SPLATS)
    mesh = plan.find("scan/mesh")
    DAMAGE["altered"](writable(plan.find(SPLATS).artifact.folder))
    with pytest.raises(DamagedError, match="scan/gaussians"):
        build(plan, mesh)
