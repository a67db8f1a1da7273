import hashlib

import huggingface_hub
import pytest

from hypersim.errors import InputError
from hypersim.policy.config import FULL_ACT, PI0, PolicySettings
from hypersim.policy.pretrained import download, pin_pretrained


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that every repository serves."""
    file = tmp_path / "model.safetensors"
    file.write_bytes(b"first")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *names, revision: file)
    return file


def test_a_shipped_repository_with_other_bytes_is_refused(published):
    with pytest.raises(InputError, match="pinned to 80c49dee"):
        download(FULL_ACT.act.pretrained, None)
    assert download(FULL_ACT.act.pretrained, hashlib.sha256(b"first").hexdigest()) == published


def test_the_first_download_of_another_repository_pins_it_for_the_project(published, tmp_path):
    first = pin_pretrained(PI0, tmp_path / "pretrained.lock").lerobot
    assert first.pretrained_sha256 == hashlib.sha256(b"first").hexdigest()
    published.write_bytes(b"replaced")
    later = pin_pretrained(PI0, tmp_path / "pretrained.lock").lerobot
    with pytest.raises(InputError, match=f"pinned to {first.pretrained_sha256}"):
        download(later.pretrained, later.pretrained_sha256)


def test_a_network_that_downloads_nothing_pins_nothing(tmp_path):
    assert pin_pretrained(PolicySettings(), tmp_path / "pretrained.lock") == PolicySettings()
    assert not list(tmp_path.iterdir())
