import subprocess
import sys

import pytest

import hypersim
from hypersim.pipeline import extras
from tests.pipeline.factories import plan_of


def test_importing_the_package_imports_no_library_and_opening_a_project_no_heavy_one(tmp_path):
    plan_of(tmp_path)
    script = """
import sys, hypersim
assert not {"numpy", "pydantic"} & sys.modules.keys()
hypersim.open(sys.argv[1])
assert not {"torch", "dagster", "numba", "pybullet", "polars", "open3d"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_every_exported_name_exists_and_is_documented():
    assert all(getattr(hypersim, name).__doc__ for name in (*hypersim.__all__, "open"))


def test_an_edit_of_the_study_shows_without_opening_it_again(tmp_path):
    lab = hypersim.init(str(tmp_path / "lab"), "smoke")
    assert set(lab.status()["state"]) == {"missing"}
    assert lab.results().is_empty()
    (lab.path / "study.yaml").write_text("tasks: {stack: }")
    assert "stack/report" in lab.status()["asset"]


def test_mistakes_are_named_and_build_nothing(tmp_path):
    plan_of(tmp_path, stand_in={"enabled": False})
    lab = hypersim.open(tmp_path)
    for call, message in (
        (lambda: hypersim.open(tmp_path / "absent"), "has no study.yaml"),
        (lambda: lab.build("bin_sort/dataset/adsim"), "Did you mean 'bin_sort/dataset/ad_sim'"),
        (lambda: lab.build("bin_sort/checkpoint/act/demos35_ad_sim"), "needs recordings"),
        (lambda: lab.table("bin_sort/layouts"), "is missing"),
        (lambda: lab.policy("bin_sort/dataset/ad_sim"), "is not a checkpoint"),
        (lambda: lab.env("bin_sort", scan="lab"), "unknown scan 'lab'"),
    ):
        with pytest.raises(hypersim.InputError, match=message):
            call()
    assert "fresh" not in lab.status()["state"]


@pytest.mark.parametrize(
    ("study", "key", "extra"),
    [
        ({"preset": "gpu"}, "bin_sort/sim_eval/pi0/base_sim", "`lerobot` extra"),
        ({"runtime": {"device": "cuda"}}, "scan/mesh", "`cuda` extra"),
        ({"runtime": {"ray": "auto"}}, "bin_sort/layouts", "`ray` extra"),
    ],
)
def test_a_missing_extra_is_found_before_any_work(tmp_path, monkeypatch, study, key, extra):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    plan_of(tmp_path, **study)
    lab = hypersim.open(tmp_path)
    with pytest.raises(hypersim.HyperSimError, match=extra):
        lab.build(key)
    assert "fresh" not in lab.status()["state"]
