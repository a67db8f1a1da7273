import shutil
import zipfile

import pytest

from hypersim.errors import InputError
from hypersim.scan import archives
from hypersim.scan.archives import unpacked
from tests.scan.factories import ingested, write_transforms


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_archives_from_windows_macos_and_tar_read_like_the_folder(tmp_path):
    folder = write_transforms(tmp_path / "scan")
    files = {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    windows = zipped(tmp_path / "windows.ZIP", {name.replace("/", "\\"): data for name, data in files.items()})
    macos = zipped(tmp_path / "macos.zip", files | {"__MACOSX/scan/._transforms.json": b"x", ".DS_Store": b"x"})
    tar = tmp_path / shutil.make_archive(tmp_path / "linux", "gztar", tmp_path, "scan")
    assert [ingested(path)[1] for path in (windows, macos, tar)] == [ingested(folder)[1]] * 3


def test_an_error_names_the_file_in_the_archive(tmp_path):
    with pytest.raises(InputError, match=rf"^{tmp_path}/a\.zip/scan/transforms\.json is not valid JSON"):
        ingested(zipped(tmp_path / "a.zip", {"scan/transforms.json": "{"}))


@pytest.mark.parametrize("name", ["../x.txt", "a/../../x.txt", "/x.txt", "C:\\x.txt"])
def test_a_file_cannot_leave_its_archive(tmp_path, name):
    with pytest.raises(InputError, match="leads outside"), unpacked(zipped(tmp_path / "a.zip", {name: "x"}), tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


@pytest.mark.parametrize(
    ("limit", "value", "message"), [("MAX_FILES", 2, "2 files"), ("ALWAYS_ALLOWED_BYTES", 1, "GB")]
)
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, message):
    archive = zipped(tmp_path / "a.zip", dict.fromkeys("abc", bytes(10**6)))
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(InputError, match=f"more than .*{message}, the limit"):
        ingested(archive)


def test_deep_nesting_and_a_cut_archive_are_named(tmp_path):
    archive = zipped(tmp_path / "a.zip", {"x": "x"})
    for _ in range(2):
        zipped(archive, {"a.zip": archive.read_bytes()})
    with pytest.raises(InputError, match="nested more than 2 deep"):
        ingested(archive)
    archive.write_bytes(archive.read_bytes()[:50])
    with pytest.raises(InputError, match=r"a\.zip cannot be unpacked.*copied to its end"):
        ingested(archive)
