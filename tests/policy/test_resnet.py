import pytest
import torch
from safetensors.torch import load_file

from hypersim.policy.card import WEIGHTS
from hypersim.policy.checkpoint import load_policy
from hypersim.policy.config import FULL_ACT
from hypersim.policy.pretrained import download
from hypersim.policy.resnet import ResNet18
from hypersim.policy.train import train_policy
from tests.data.factories import declaration, episode, write
from tests.data.peers import run_in_peer
from tests.policy.factories import SIM_ONLY, observation

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def pretrained():
    return download(FULL_ACT.act.pretrained, None)


def test_the_pretrained_trunk_gives_torchvisions_features(pretrained, tmp_path):
    script = """
import sys, torch, torchvision
from safetensors.torch import load_file, save_file
network = torchvision.models.resnet18().eval()
network.load_state_dict(load_file(sys.argv[1]))
images = torch.randn(2, 3, 72, 96, generator=torch.Generator().manual_seed(0))
save_file({"images": images, "features": torch.nn.Sequential(*list(network.children())[:-2])(images)}, "reference")
"""
    run_in_peer("lerobot", tmp_path, "-c", script, pretrained)
    reference, trunk = load_file(tmp_path / "reference"), ResNet18()
    trunk.load_pretrained(pretrained)
    torch.testing.assert_close(trunk.train()(reference["images"]), reference["features"], atol=1e-3, rtol=1e-3)


def test_act_at_its_original_size_fine_tunes_the_pretrained_trunk(pretrained, tmp_path):
    declared = declaration(96, 72)
    sim = write(tmp_path / "sim", [episode(0, declared=declared)], declared=declared)
    settings = FULL_ACT.model_copy(update={"steps": 1, "batch_size": 2})
    assert train_policy({"sim": sim}, SIM_ONLY, settings, 0, tmp_path)["parameters"] > 70e6
    tuned = next(
        weight for name, weight in load_file(tmp_path / WEIGHTS).items() if name.endswith("trunk.conv1.weight")
    )
    assert 0 < (tuned - load_file(pretrained)["conv1.weight"]).abs().max() < 1e-3
    assert load_policy(tmp_path).act(observation(episode(0, declared=declared))).shape == (10,)
