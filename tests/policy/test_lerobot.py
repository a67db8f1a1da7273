import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from hypersim.errors import HyperSimError
from hypersim.policy.checkpoint import build_model
from hypersim.policy.config import PI0, LeRobotSettings
from hypersim.policy.model import ModelConfig
from tests.data.factories import DECLARATION
from tests.data.peers import run_in_peer


@pytest.mark.integration
def test_the_adapter_with_lerobots_own_classes(tmp_path):
    cases = Path(__file__).with_name("lerobot_cases.py")
    options = [
        "-q",
        "--tb=short",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        "-W",
        "default",
        f"--basetemp={tmp_path}/t",
    ]
    assert " passed" in run_in_peer("lerobot", tmp_path, "-m", "pytest", cases, *options)


def test_without_lerobot_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "lerobot.configs", None)
    monkeypatch.delitem(sys.modules, "hypersim.policy.lerobot", raising=False)
    with pytest.raises(HyperSimError, match="the `lerobot` extra"):
        build_model(ModelConfig(DECLARATION, PI0, goals=1))


def test_random_first_weights_have_to_be_asked_for():
    with pytest.raises(ValidationError, match="`pretrained: null` trains from random weights"):
        LeRobotSettings(name="pi0")
