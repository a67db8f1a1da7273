import os
import shutil

import pytest

from hypersim.errors import InputError
from hypersim.store import checksums
from hypersim.store.checksums import ContentChecksums


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scan/images").mkdir(parents=True)
    (tmp_path / "scan/images/0.png").write_text("one")
    return tmp_path / "scan"


def test_a_folder_is_hashed_by_names_and_bytes_and_not_by_place(tmp_path, folder):
    of = ContentChecksums(tmp_path / "cache.json").of
    copy = shutil.copytree(folder, tmp_path / "elsewhere")
    assert of(copy) == of(folder)
    (copy / "images/0.png").rename(copy / "images/1.png")
    assert of(copy) != of(folder)


def test_a_settled_file_is_read_once_until_it_changes_even_if_size_and_date_are_kept(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(checksums, "SETTLED_NS", -1)
    first = ContentChecksums(tmp_path / "cache.json")
    before = first.of(folder)
    first.save()
    with monkeypatch.context() as patch:
        patch.setattr(checksums, "file_checksum", lambda path: pytest.fail("read again"))
        assert ContentChecksums(tmp_path / "cache.json").of(folder) == before
    file = folder / "images/0.png"
    status = file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_text("two")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert ContentChecksums(tmp_path / "cache.json").of(folder) != before


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.urdf"):
        ContentChecksums(tmp_path / "cache.json").of(tmp_path / "gone.urdf")
