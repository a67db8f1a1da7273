"""`push`, `pull` and a remote in the study, against a folder and against a real S3 server."""

import functools
import os
import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from hypersim.errors import HyperSimError
from hypersim.pipeline.preflight import prepare
from hypersim.pipeline.sharing import open_remote
from hypersim.store.buckets import S3, Folder, RemoteError, open_bucket
from hypersim.store.manifest import DamagedError
from hypersim_assets.cli import main
from tests.factories import eventually, free_port, is_listening, writable
from tests.pipeline.factories import plan_of, pretend, register

CHECKPOINT, DATASET = "bin_sort/checkpoint/act/ad_sim", "bin_sort/dataset/ad_sim"
ON_S3 = [pytest.mark.integration, pytest.mark.isolated]


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    """The variables through which boto3 finds a MinIO server on loopback, which has the bucket `lab`."""
    if not shutil.which("minio"):
        pytest.skip("there is no `minio` on the PATH; conda-forge has it as minio-server")
    folder, password = tmp_path_factory.mktemp("minio"), secrets.token_hex()
    port = free_port()
    (folder / "data/lab").mkdir(parents=True)
    settings = {"MINIO_ROOT_USER": "tests", "MINIO_ROOT_PASSWORD": password, "HOME": str(folder)}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = ["minio", "server", "--quiet", f"--address=127.0.0.1:{port}", folder / "data"]

    with subprocess.Popen(command, env=os.environ | settings) as server:
        try:
            eventually(lambda: is_listening(port))
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_ACCESS_KEY_ID": "tests",
                "AWS_SECRET_ACCESS_KEY": password,
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_MAX_ATTEMPTS": "8",
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.terminate()


@pytest.fixture(params=["folder", pytest.param("s3", marks=ON_S3)])
def url(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return str(tmp_path / "the lab's [remote]")
    for name, value in request.getfixturevalue("minio").items():
        monkeypatch.setenv(name, value)
    return f"s3://lab/{secrets.token_hex(4)}/results/"


def command(plan, *words):
    return main(["-C", str(plan.project.root), *words])


def fresh(plan):
    return {status.label: status.fresh().manifest for status in plan.again() if status.state == "fresh"}


def fail_after(monkeypatch, method, calls):
    """Lets so many transfers through, and returns the list of their arguments."""
    done = []

    def transfer(self, real, *arguments):
        if len(done) >= calls[0]:
            raise RemoteError("the network is down")
        done.append(arguments)
        real(self, *arguments)

    for bucket in (Folder, S3):
        monkeypatch.setattr(bucket, method, functools.partialmethod(transfer, getattr(bucket, method)))
    monkeypatch.setattr("hypersim.store.remote.TRANSFERS", 1)
    return done


def test_a_colleague_pulls_an_artifact_with_its_ancestors_and_they_verify(tmp_path, url, capsys):
    mine, theirs = pretend(plan_of(tmp_path / "mine"), CHECKPOINT, "scan/mesh"), plan_of(tmp_path / "theirs")
    assert command(mine, "push", url, CHECKPOINT) == command(theirs, "pull", url) == 0
    assert fresh(theirs) == {label: manifest for label, manifest in fresh(mine).items() if "scan/" not in label}
    assert command(theirs, "lineage", CHECKPOINT) == 0
    assert not any(path.stat().st_mode & 0o222 for path in theirs.again().find(CHECKPOINT).artifact.folder.iterdir())
    capsys.readouterr()
    assert command(mine, "push", url) == command(theirs, "pull", url) == 0
    assert "Pushed 3 of 6 artifacts" in capsys.readouterr().out
    assert fresh(theirs) == fresh(mine)


def test_an_interrupted_push_shows_nothing_and_both_directions_resume(tmp_path, url, monkeypatch):
    mine, theirs = pretend(plan_of(tmp_path / "mine"), "bin_sort/train_layouts"), plan_of(tmp_path / "theirs")
    mine, allowed = pretend(mine, CHECKPOINT), [8]
    sent = fail_after(monkeypatch, "upload", allowed)
    assert command(mine, "push", url) == 1
    assert command(theirs, "pull", url) == 0
    assert (DATASET in fresh(theirs), CHECKPOINT in fresh(theirs)) == (True, False)
    allowed[0] = 99
    assert command(mine, "push", url) == 0
    assert len(sent) == len(set(sent))
    allowed = [2]
    received = fail_after(monkeypatch, "download", allowed)
    assert command(theirs, "pull", url) == 1
    assert CHECKPOINT not in fresh(theirs)
    allowed[0] = 99
    assert command(theirs, "pull", url) == 0
    assert sorted(target.name for _, target in received) == ["SHA256SUMS", "SHA256SUMS", "data", "policy.json"]
    assert fresh(theirs) == fresh(mine)


def test_two_people_push_the_same_and_other_bytes_at_once(tmp_path, url):
    first = pretend(plan_of(tmp_path / "first"), DATASET)
    shutil.copytree(first.project.root, tmp_path / "second")
    plans = [pretend(plan, CHECKPOINT) for plan in (first, plan_of(tmp_path / "second"))]

    def push(plan):
        remote = open_remote(plan.project, url)
        for artifact in plan.project.store.with_ancestors([plan.find(CHECKPOINT).fresh()]):
            remote.push(artifact)

    with ThreadPoolExecutor() as threads:
        list(threads.map(push, plans))
    third = plan_of(tmp_path / "third")
    assert command(third, "pull", url, "--all") == command(third, "lineage", CHECKPOINT) == 0
    for plan in plans:
        assert third.project.store.resolve_intact(plan.find(CHECKPOINT).fresh().manifest.reference)


def test_a_damaged_copy_is_refused_and_can_be_repaired(tmp_path, url, capsys):
    mine, theirs = pretend(plan_of(tmp_path / "mine"), DATASET), plan_of(tmp_path / "theirs")
    command(mine, "push", url)
    bucket = open_bucket(url)
    (tmp_path / "wrong").write_text("0" * 32)
    bucket.upload(tmp_path / "wrong", next(f"{DATASET}/{n}" for n in bucket.sizes(DATASET) if n.endswith("data")))
    assert command(theirs, "pull", url) == 1
    assert "data was altered" in capsys.readouterr().err
    assert theirs.again().find(DATASET).state == "missing"
    assert command(mine, "push", url, "--repair") == command(theirs, "pull", url) == 0
    assert fresh(theirs) == fresh(mine)


def test_a_run_pulls_what_a_colleague_built_from_the_same_bytes_and_mends_damage(tmp_path, url):
    mine = pretend(plan_of(tmp_path / "mine"), CHECKPOINT)
    command(mine, "push", url)
    theirs = plan_of(tmp_path / "theirs", runtime={"remote": url})
    assert fresh(prepare(theirs, [theirs.find(CHECKPOINT)])) == fresh(mine)
    (writable(theirs.again().find(DATASET).artifact.folder) / "data").write_text("")
    assert fresh(prepare(theirs.again(), [theirs.find(CHECKPOINT)])) == fresh(mine)
    other = pretend(plan_of(tmp_path / "other", runtime={"remote": url}), DATASET)
    assert prepare(other, [other.find(CHECKPOINT)]).find(CHECKPOINT).state == "missing"


def test_a_damaged_ancestor_is_not_pushed(tmp_path):
    plan = pretend(plan_of(tmp_path / "mine"), DATASET)
    artifact = plan.find(DATASET).fresh()
    (writable(artifact.folder) / "data").write_text("")
    with pytest.raises(DamagedError):
        open_remote(plan.project, str(tmp_path / "remote")).push(artifact)
    assert not (tmp_path / "remote").exists()


def test_pull_names_the_scans_that_the_project_lacks(tmp_path, capsys):
    mine, url = pretend(register(plan_of(tmp_path / "mine"), "lab"), "scan/mesh"), str(tmp_path / "remote")
    theirs = plan_of(tmp_path / "theirs")
    assert command(mine, "push", url) == command(theirs, "pull", url) == 0
    assert "scans that this project lacks: lab" in capsys.readouterr().out
    theirs = register(theirs, "lab")
    assert command(theirs, "pull", url) == 0
    assert fresh(theirs) == fresh(mine)


def test_a_remote_that_cannot_be_reached_fails_a_pull_and_only_warns_a_run(tmp_path, capsys, caplog):
    plan = plan_of(tmp_path, runtime={"remote": "not/mounted"})
    assert command(plan, "pull") == 1
    assert "No such file or directory" in capsys.readouterr().err
    assert prepare(plan, [plan.find(DATASET)]).find(DATASET).state == "missing"
    assert "the rest is built here" in caplog.text
    with pytest.raises(HyperSimError, match="not a remote"):
        open_bucket("gs://lab")


@pytest.mark.parametrize("url", [pytest.param("s3", marks=ON_S3)], indirect=True)
def test_a_large_file_goes_to_s3_in_parts_and_wrong_credentials_are_named(tmp_path, url, monkeypatch):
    (tmp_path / "large").write_bytes(content := secrets.token_bytes(20 * 2**20))
    open_bucket(url).upload(tmp_path / "large", "a b/ü")
    open_bucket(url).download("a b/ü", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == content
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(RemoteError, match="SignatureDoesNotMatch"):
        open_bucket(url).sizes("")
