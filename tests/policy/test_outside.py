import hashlib

import pytest

from hypersim.errors import InputError
from hypersim.policy.card import read_card
from hypersim.policy.checkpoint import load_policy
from hypersim.policy.outside import register_weights
from tests.data.factories import DECLARATION


def test_a_file_is_registered_by_its_sha256_and_is_not_run_here(tmp_path):
    (tmp_path / "pi0.safetensors").write_bytes(b"weights")
    register_weights(tmp_path / "pi0.safetensors", DECLARATION, "physical", tmp_path / "out")
    card = read_card(tmp_path / "out")
    assert (card.kind, card.checksum) == ("outside", hashlib.sha256(b"weights").hexdigest())
    with pytest.raises(InputError, match="through their server"):
        load_policy(tmp_path / "out")


def test_a_folders_checksum_follows_its_content_and_not_its_place(tmp_path):
    checksums = []
    for name, content in [("a", b"1"), ("b", b"1"), ("c", b"2")]:
        (tmp_path / name / "params").mkdir(parents=True)
        (tmp_path / name / "params/0").write_bytes(content)
        checksums.append(register_weights(tmp_path / name, DECLARATION, None, tmp_path / "out")["checksum"])
    assert checksums[0] == checksums[1] != checksums[2]


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "is empty")])
def test_no_weights_are_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        register_weights(tmp_path / name, DECLARATION, None, tmp_path / "out")
