"""The builder's order of work, with placeholders for the stages and threads for the other processes."""

import threading

import pytest

from hypersim.errors import HyperSimError, InputError
from hypersim.pipeline.build import STAGES
from hypersim.pipeline.builder import Builder
from hypersim.pipeline.node import Stage
from hypersim.pipeline.progress import Reporter
from hypersim.pipeline.workers import run_stage
from hypersim.stage import Progress, announce
from tests.factories import eventually, writable
from tests.pipeline.factories import placeholder, plan_of, pretend, use_placeholders

CHECKPOINTS = [f"bin_sort/checkpoint/act/{name}" for name in ("base_sim", "ad_sim", "demos10", "demos20")]


@pytest.fixture(autouse=True)
def in_threads(monkeypatch):
    use_placeholders(monkeypatch)
    monkeypatch.setattr("hypersim.pipeline.builder.run_stage_in", lambda _, *arguments: run_stage(*arguments))


def build(plan, keys, workers):
    wanted = [plan.find(key) for key in keys]
    with Builder(plan, workers) as builder:
        builder.add(wanted)
        return [builder.build(status) for status in wanted]


@pytest.mark.parametrize(("workers", "gigabytes", "at_once"), [(1, 64, 1), (2, 64, 2), (4, 64, 4), (4, 3, 2)])
def test_trainings_run_side_by_side_within_the_workers_and_the_memory(
    tmp_path, monkeypatch, workers, gigabytes, at_once
):
    plan = plan_of(tmp_path, runtime={"device": "cpu"})
    plan = pretend(plan, *(f"bin_sort/dataset/{name}" for name in ("base_sim", "ad_sim", "demos")))
    together, under_way, counts = threading.Barrier(at_once, timeout=30), set(), []

    def train(context, out):
        under_way.add(out)
        together.wait()
        counts.append(len(under_way))
        together.wait()
        under_way.remove(out)
        return placeholder(context.status, out)

    monkeypatch.setitem(STAGES, Stage.CHECKPOINT, train)
    monkeypatch.setattr("hypersim.pipeline.builder.usable_memory", lambda: gigabytes * 2**30)
    assert [(status.state, built) for status, built in build(plan, CHECKPOINTS, workers)] == [("fresh", True)] * 4
    assert max(counts) == at_once


def test_a_training_leaves_the_workers_to_the_data_of_a_more_urgent_one(tmp_path, monkeypatch):
    plan = pretend(plan_of(tmp_path, runtime={"device": "cpu"}), "bin_sort/dataset/base_sim")
    started = []

    class Recorder(Reporter):
        def started(self, status, recipe):
            started.append(status.node.key)

    wanted = [plan.find(key) for key in CHECKPOINTS[:2]]
    with Builder(plan, 2, reporter=Recorder()) as builder:
        builder.add(wanted)
        builder.build(wanted[1])
        assert started[0] == "bin_sort/dataset/ad_sim"
        assert sorted(started[1:]) == sorted(CHECKPOINTS[:2])
        builder.build(wanted[0])


def test_episodes_are_generated_while_the_scan_is_fitted(tmp_path, monkeypatch):
    generating, fitted = threading.Event(), threading.Event()

    def fit(context, out):
        assert generating.wait(30)
        fitted.set()
        return placeholder(context.status, out)

    def generate(context, out):
        generating.set()
        eventually(lambda: announce(Progress("Generating", 0, 1)) or fitted.is_set(), 30)
        return placeholder(context.status, out)

    monkeypatch.setitem(STAGES, Stage.GAUSSIANS, fit)
    monkeypatch.setitem(STAGES, Stage.DATASET, generate)
    results = build(plan_of(tmp_path), ["scan/mesh", "bin_sort/dataset/ad_sim"], workers=2)
    assert [status.state for status, _ in results] == ["fresh", "fresh"]


def test_a_failure_upstream_is_raised_with_its_assets_name(tmp_path, monkeypatch):
    def refuse(context, out):
        raise InputError("too few frames")

    monkeypatch.setitem(STAGES, Stage.GAUSSIANS, refuse)
    with pytest.raises(HyperSimError, match=r"scan/gaussians \[example\] failed: too few frames"):
        build(plan_of(tmp_path), ["scan/mesh"], workers=2)


def test_an_input_that_is_damaged_during_a_run_is_built_again_first(tmp_path, monkeypatch):
    plan = pretend(plan_of(tmp_path), "scan/gaussians")
    splats, damaged = plan.find("scan/gaussians").fresh(), []

    def mesh(context, out):
        if not damaged:
            damaged.append((writable(splats.folder) / "data").write_text("x"))
        return placeholder(context.status, out)

    monkeypatch.setitem(STAGES, Stage.MESH, mesh)
    [(status, built)] = build(plan, ["scan/mesh"], workers=2)
    assert (status.state, built) == ("fresh", True)
    assert status.fresh().manifest.inputs["gaussians"].checksum != splats.manifest.checksum
