import multiprocessing
import os
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from hypersim.errors import HyperSimError
from hypersim.stage import scratch
from hypersim.store.manifest import DamagedError
from hypersim.store.store import Recipe, Store
from tests.factories import writable

RECIPE = Recipe("task/layouts", None, "0123456789abcdef")


def writes(text):
    def stage(out):
        (out / "sub").mkdir(exist_ok=True)
        (out / "sub" / "dätä.txt").write_text(text)
        (scratch(out) / "notes").write_text("unfinished")
        return {"size": len(text)}

    return stage


def never(out):
    raise AssertionError("built again")


def test_an_artifact_is_published_with_its_manifest_and_without_its_scratch(tmp_path):
    artifact, built = Store(tmp_path).build(RECIPE, writes("abc"))
    assert built
    assert artifact.folder == tmp_path / "task/layouts" / RECIPE.version
    assert sorted(path.name for path in artifact.folder.iterdir()) == ["SHA256SUMS", "manifest.json", "sub"]
    assert artifact.manifest.metrics == {"size": 3}
    assert not any(path.stat().st_mode & 0o222 for path in artifact.folder.rglob("*") if path.is_file())
    assert "numpy" in artifact.manifest.libraries
    assert subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=artifact.folder).returncode == 0
    assert Store(tmp_path).build(RECIPE, never) == (artifact, False)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda folder: (folder / "sub/dätä.txt").write_text("abd"), "sub/dätä.txt was altered"),
        (lambda folder: (folder / "sub/dätä.txt").unlink(), "sub/dätä.txt is missing"),
        (lambda folder: (folder / "extra").touch(), "extra was added"),
        (lambda folder: (folder / "SHA256SUMS").write_text(""), "SHA256SUMS was altered"),
    ],
)
def test_verifying_finds_each_kind_of_change(tmp_path, change, problem):
    artifact, _ = Store(tmp_path).build(RECIPE, writes("abc"))
    (artifact.folder / ".DS_Store").touch()
    assert artifact.verify() == []
    change(writable(artifact.folder))
    assert artifact.verify() == [problem]


def test_verifying_finds_an_edited_metric(tmp_path):
    artifact, _ = Store(tmp_path).build(RECIPE, lambda out: {"sr3": 0.25, "loss": float("nan"), "trials": 4})
    assert artifact.verify() == []
    manifest = writable(artifact.folder) / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"sr3": 0.25', '"sr3": 0.75'))
    assert Store(tmp_path).get(RECIPE.asset, None, RECIPE.version).verify() == ["manifest.json was altered"]


def test_a_failed_stage_publishes_nothing_and_the_next_call_finds_its_scratch(tmp_path):
    def fails(out):
        writes("abc")(out)
        raise RuntimeError

    store = Store(tmp_path)
    with pytest.raises(RuntimeError):
        store.build(RECIPE, fails)
    assert list(store.artifacts()) == []
    artifact, _ = store.build(RECIPE, lambda out: {"found": (scratch(out) / "notes").read_text()})
    assert artifact.manifest.metrics == {"found": "unfinished"}


def test_other_input_bytes_rebuild_the_version_afresh_and_keep_the_old_one_resolvable(tmp_path):
    store = Store(tmp_path)
    parent = store.build(replace(RECIPE, asset="task/parent"), writes("a"))[0].manifest.reference
    first, _ = store.build(replace(RECIPE, inputs={"parent": parent}), writes("old"))
    other = parent.model_copy(update={"checksum": "f" * 64})
    second, built = store.build(replace(RECIPE, inputs={"parent": other}), writes("new"))
    assert built
    assert second.folder == first.folder
    assert (store.resolve(first.manifest.reference).folder / "sub/dätä.txt").read_text() == "old"
    assert [found.manifest for found in store.history(RECIPE.asset, None)] == [second.manifest, first.manifest]


def test_two_callers_at_once_build_it_once(tmp_path):
    inside, release, results = threading.Event(), threading.Event(), []

    def slow(out):
        inside.set()
        release.wait(30)
        return writes("abc")(out)

    first = threading.Thread(target=lambda: results.append(Store(tmp_path).build(RECIPE, slow)))
    first.start()
    inside.wait(30)
    threading.Timer(0.2, release.set).start()
    artifact, built = Store(tmp_path).build(RECIPE, never)
    first.join()
    assert not built
    assert results == [(artifact, True)]


def killed_while_publishing(root, step):
    """Dies at the `step`-th sync or rename."""
    count = iter(range(1, 100))

    def deadly(function):
        return lambda *arguments: os.kill(os.getpid(), signal.SIGKILL) if next(count) == step else function(*arguments)

    os.fsync, os.rename, os.replace = deadly(os.fsync), deadly(os.rename), deadly(os.replace)
    Store(Path(root)).build(RECIPE, writes("abc"))


@pytest.mark.parametrize("step", [1, 4, 6, 7, 8])
def test_a_kill_while_publishing_leaves_a_whole_artifact_or_none(tmp_path, step):
    process = multiprocessing.get_context("spawn").Process(target=killed_while_publishing, args=(tmp_path, step))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    store = Store(tmp_path)
    assert [artifact.verify() for artifact in store.artifacts()] == ([[]] if step == 8 else [])
    # From the seventh step on the manifest is written, and the finished work must not be done again.
    artifact, _ = store.build(RECIPE, never if step >= 7 else writes("abc"))
    assert artifact.manifest.checksum == Store(tmp_path / "other").build(RECIPE, writes("abc"))[0].manifest.checksum
    assert artifact.verify() == []


def test_a_folder_without_a_manifest_is_refused_by_name(tmp_path):
    artifact, _ = Store(tmp_path).build(RECIPE, writes("abc"))
    (writable(artifact.folder) / "manifest.json").write_text("{")
    with pytest.raises(HyperSimError, match=RECIPE.version):
        Store(tmp_path).get(RECIPE.asset, None, RECIPE.version)


@pytest.mark.parametrize("fails", [False, True])
def test_work_on_an_input_that_is_damaged_meanwhile_is_thrown_away(tmp_path, fails):
    store = Store(tmp_path)
    parent, _ = store.build(replace(RECIPE, asset="task/parent"), writes("abc"))
    child = replace(RECIPE, inputs={"parent": parent.manifest.reference})

    def stage(out):
        (writable(parent.folder) / "sub/dätä.txt").write_text("abd")
        if fails:
            raise ZeroDivisionError
        return writes("from abd")(out)

    for attempt in (stage, never):
        with pytest.raises(DamagedError, match=r"task/parent cannot be used.*dätä.txt was altered"):
            store.build(child, attempt)
        assert (store.history(child.asset, None), store.drafts()) == ([], [])


def test_an_intact_artifact_is_read_again_only_once_touched_or_before_use(tmp_path, monkeypatch):
    monkeypatch.setattr("hypersim.store.integrity.SETTLED_NS", -(10**9))
    store = Store(tmp_path)
    artifact, _ = store.build(RECIPE, writes("abc"))
    where = (RECIPE.asset, None, RECIPE.version)
    assert store.examine(*where) == (artifact, "")
    # A disk that fails leaves the files' times as they were.
    monkeypatch.setattr("hypersim.store.manifest.Artifact.verify", lambda _: ["a file was altered"])
    assert store.examine(*where) == (artifact, "")
    monkeypatch.setattr("hypersim.store.store.BEFORE_USE_SECONDS", -1)
    with pytest.raises(DamagedError):
        store.require_intact(artifact)
    assert "a file was altered" in store.examine(*where)[1]
