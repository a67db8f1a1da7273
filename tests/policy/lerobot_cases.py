"""Run by pytest in LeRobot's environment: the real `PI0Policy`, shrunk to fit a CPU, through the adapter.

pi0's sizes are written into LeRobot's source, so they are patched. Its tokenizer is gated, so a small one stands in.
"""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors
from lerobot.policies.pi0 import modeling_pi0
from lerobot.policies.utils import prepare_observation_for_inference
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from hypersim.errors import HyperSimError, InputError
from hypersim.policy.card import WEIGHTS, read_card
from hypersim.policy.checkpoint import load_policy
from hypersim.policy.config import ExternalPolicySettings, LeRobotSettings
from hypersim.policy.external import save_external
from hypersim.policy.train import train_policy
from tests.data.factories import DECLARATION, declaration, episode, named, sim_and_demos
from tests.policy.factories import BOTH, observation, tiny

SEEN = observation(episode(0))


@pytest.fixture(scope="module", autouse=True)
def shrunken():
    def paligemma(config, build=modeling_pi0.PaliGemmaForConditionalGenerationWithPiGemma):
        config.text_config.vocab_size = 16
        config.vision_config.update({"hidden_size": 16, "intermediate_size": 16, "projection_dim": 128})
        config.vision_config.update({"num_hidden_layers": 1, "num_attention_heads": 2})
        return build(config=config)

    def expert(config, build=modeling_pi0.PiGemmaForCausalLM):
        config.vocab_size = 16
        return build(config=config)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(modeling_pi0, "get_gemma_config", lambda _: modeling_pi0.GemmaConfig(128, 2, 32, 8, 1, 16))
        patch.setattr(modeling_pi0, "PaliGemmaForConditionalGenerationWithPiGemma", paligemma)
        patch.setattr(modeling_pi0, "PiGemmaForCausalLM", expert)
        yield


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    datasets = sim_and_demos(folder)
    words = Tokenizer(models.WordLevel({w: i for i, w in enumerate(["<pad>", "<unk>", "Go", "red", "blue"])}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>").save_pretrained(folder / "tokenizer")
    small = {"text_tokenizer_name": str(folder / "tokenizer"), "image_resolution": [28, 28], "num_inference_steps": 2}

    def train(out, name="pi0", steps=2, options=None, **start):
        options = (small | {"gradient_checkpointing": True} if name == "pi0" else {}) | (options or {})
        lerobot = LeRobotSettings(name=name, options=options, **(start or {"pretrained": None}))
        return train_policy(named(*datasets), BOTH, tiny(steps=steps, action="joint", lerobot=lerobot), 0, out)

    return train


@pytest.fixture(scope="module")
def checkpoint(train, tmp_path_factory):
    out = tmp_path_factory.mktemp("pi0")
    return out, train(out)


@pytest.fixture
def published(checkpoint):
    """Weights named as LeRobot's converted ones are."""
    weights = load_file(checkpoint[0] / WEIGHTS)
    return {name.removeprefix("policy.model."): t + 0.01 for name, t in weights.items() if name.startswith("policy.")}


def act(folder, seen=SEEN):
    policy = load_policy(folder)
    torch.manual_seed(0)
    return policy.act(seen)


def test_pi0_trains_saves_reloads_and_acts(checkpoint):
    folder, metrics = checkpoint
    assert read_card(folder).kind == "lerobot/pi0"
    assert np.isfinite([metrics["validation_loss_sim"], metrics["validation_loss_demos"]]).all()
    assert act(folder).shape == (4,)
    np.testing.assert_array_equal(act(folder), act(folder))


def test_pi0_reads_the_instruction_and_the_images(checkpoint):
    action = act(checkpoint[0])
    assert not np.array_equal(act(checkpoint[0], replace(SEEN, instruction="Go to the blue square.")), action)
    assert not np.array_equal(act(checkpoint[0], replace(SEEN, images=observation(episode(1)).images)), action)


def test_a_joint_that_never_moved_is_not_divided_by_zero(checkpoint):
    noisy = replace(SEEN, state=SEEN.state + np.array([0, 0, 1e-3, 0]))
    np.testing.assert_allclose(act(checkpoint[0], noisy), act(checkpoint[0]), atol=5e-3)


def test_training_lowers_the_loss(train, checkpoint, tmp_path):
    metrics = train(tmp_path, steps=60, options={"optimizer_lr": 3e-3, "gradient_checkpointing": False})
    assert metrics["validation_loss_sim"] < 0.9 * checkpoint[1]["validation_loss_sim"]


def test_fine_tuning_starts_from_the_given_weights(train, published, tmp_path):
    save_file(published, tmp_path / WEIGHTS)
    train(tmp_path / "out", pretrained_folder=tmp_path)
    tuned = load_file(tmp_path / "out" / WEIGHTS)
    assert 0 < max((tuned[f"policy.model.{name}"] - t).abs().max() for name, t in published.items()) < 1e-3


@pytest.mark.parametrize("fault", ["missing", "size mismatch", "safetensors"])
def test_weights_that_fail_to_load_are_an_error(train, published, tmp_path, fault):
    bias = published.pop("state_proj.bias")
    save_file(published if fault == "missing" else published | {"state_proj.bias": bias[1:]}, tmp_path / WEIGHTS)
    if fault == "safetensors":
        (tmp_path / WEIGHTS).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=fault):
        train(tmp_path / "out", pretrained_folder=tmp_path)
    assert not (tmp_path / "out" / WEIGHTS).exists()


def test_weights_that_cannot_be_fetched_are_an_error(train, tmp_path):
    with pytest.raises(HyperSimError, match="'lerobot/pi0_base' could not be fetched"):
        train(tmp_path, pretrained="lerobot/pi0_base")


def test_another_policy_comes_by_name(train, tmp_path):
    options = {"dim_model": 32, "dim_feedforward": 32, "n_encoder_layers": 1, "pretrained_backbone_weights": None}
    train(tmp_path, "act", steps=1, options=options)
    assert np.isfinite(act(tmp_path)).all()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("pio", {}, "Did you mean 'pi0'"),
        ("pi0", {"optimiser_lr": 1}, "Did you mean 'optimizer_lr'"),
        ("pi0", {"chunk_size": 3}, "such as `chunk`"),
        ("pi0", {"paligemma_variant": "tiny"}, "paligemma_variant"),
    ],
)
def test_wrong_names_and_options_are_refused(train, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        train(tmp_path, name, options=options)


@pytest.fixture(scope="module")
def trained_by_lerobot(tmp_path_factory):
    """What `lerobot-train` saves after a step of its own ACT."""
    folder = tmp_path_factory.mktemp("lerobot-train")
    options = {"dataset.repo_id": "local/ours", "dataset.root": sim_and_demos(folder)[1], "output_dir": folder / "out"}
    options |= {"dataset.video_backend": "pyav", "steps": 1, "batch_size": 2, "num_workers": 0}
    network = {"type": "act", "device": "cpu", "push_to_hub": "false", "pretrained_backbone_weights": "null"}
    network |= {"dim_model": 32, "dim_feedforward": 32, "chunk_size": 4, "n_action_steps": 2}
    options |= {f"policy.{name}": value for name, value in network.items()}
    flags = [f"--{name}={value}" for name, value in options.items()]
    subprocess.run([sys.executable, "-m", "lerobot.scripts.lerobot_train", *flags], check=True)
    return folder / "out/checkpoints/last"


def external(folder, out, declared=DECLARATION, **settings):
    save_external(ExternalPolicySettings(lerobot=folder, **settings), declared, out)
    return load_policy(out)


def test_a_checkpoint_of_lerobots_trainer_acts_as_it_does_in_lerobot(trained_by_lerobot, tmp_path):
    folder = trained_by_lerobot / "pretrained_model"
    theirs = ACTPolicy.from_pretrained(folder)
    before, after = make_pre_post_processors(theirs.config, pretrained_path=str(folder))
    ours, source = external(trained_by_lerobot, tmp_path), episode(0)
    for seen in (observation(source, frame) for frame in range(3)):
        frame = {"observation.state": seen.state} | {f"observation.images.{k}": v for k, v in seen.images.items()}
        batch = prepare_observation_for_inference(frame, torch.device("cpu"), seen.instruction)
        np.testing.assert_allclose(ours.act(seen), after(theirs.select_action(before(batch)))[0], atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"declared": declaration(40, 24)}, r"robot.image_size: \[32, 24\]"),
        ({"cameras": {"head": "observation.images.top"}}, "expects the image 'observation.images.head'"),
        ({"gripper_range": (50, 100)}, "in other units"),
        ({"declared": DECLARATION.model_copy(update={"joints": ("x",)})}, "state has the shape"),
    ],
)
def test_a_checkpoint_for_another_robot_is_refused(trained_by_lerobot, tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        external(trained_by_lerobot, tmp_path, **settings)
