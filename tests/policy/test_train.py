import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from hypersim.data.mixture_config import MixtureSettings
from hypersim.errors import HyperSimError, InputError
from hypersim.policy import train
from hypersim.policy.card import WEIGHTS, read_card
from hypersim.policy.checkpoint import load_policy
from hypersim.policy.packing import pack_policy
from hypersim.policy.train import train_policy
from tests.data.factories import DECLARATION, episode, named, sim_and_demos, write
from tests.policy.factories import BOTH, SIM_ONLY, TINY_ACT, observation, tiny


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return sim_and_demos(tmp_path_factory.mktemp("datasets"))


@pytest.fixture(scope="module")
def checkpoint(datasets, tmp_path_factory):
    out = tmp_path_factory.mktemp("checkpoint")
    train_policy(named(*datasets), BOTH, tiny(), 0, out)
    return out


def test_act_learns_to_go_where_unseen_images_show(tmp_path):
    sim = write(tmp_path / "sim", (episode(seed, 2) for seed in range(120)))
    train_policy({"sim": sim}, SIM_ONLY, tiny(steps=200, batch_size=32), 0, tmp_path / "out")
    policy, errors, sizes = load_policy(tmp_path / "out"), [], []
    for unseen in (episode(seed) for seed in range(1000, 1020)):
        policy.reset()
        errors.append(np.abs(policy.act(observation(unseen)) - unseen.tool_action[0])[:2])
        sizes.append(np.abs(unseen.tool_action[0, :2]))
    assert np.mean(errors) < 0.5 * np.mean(sizes)


def test_the_log_has_curves_the_realised_share_and_each_domains_loss(datasets, tmp_path):
    log = {}
    metrics = train_policy(named(*datasets), BOTH, tiny(steps=10, batch_size=64), 0, tmp_path, log.__setitem__)
    assert list(log) == list(range(1, 11))
    assert {"loss", "learning_rate", "validation_loss/sim", "validation_loss/demos"} <= log[10].keys()
    assert metrics["sim_share"] == log[10]["sim_share"] == pytest.approx(0.7, abs=0.06)
    assert (metrics["demos_episodes"], metrics["demos_source"]) == (3, "stand-in")


def test_a_loss_on_trained_episodes_is_not_called_validation(datasets, tmp_path):
    metrics = train_policy({"demos": datasets[1]}, MixtureSettings(demos=5), tiny(steps=1), 0, tmp_path)
    assert "training_loss_demos" in metrics
    assert "validation_loss_demos" not in metrics


def test_a_killed_training_resumes_to_the_same_weights(datasets, checkpoint, tmp_path, monkeypatch):
    def die(step, values):
        if step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(train, "SAVE_SECONDS", 0)
    monkeypatch.setattr(train, "SAVE_SHARE", np.inf)
    with pytest.raises(KeyboardInterrupt):
        train_policy(named(*datasets), BOTH, tiny(), 0, tmp_path, die)
    resumed = {}
    train_policy(named(*datasets), BOTH, tiny(), 0, tmp_path, resumed.__setitem__)
    assert list(resumed) == [3, 4]
    assert read_card(tmp_path).checksum == read_card(checkpoint).checksum


def test_the_weights_do_not_depend_on_the_threads_at_hand(datasets, tmp_path):
    settings, before, checksums = tiny(steps=2, batch_size=256), torch.get_num_threads(), set()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            out = tmp_path / str(threads)
            checksums.add(train_policy(named(*datasets), BOTH, settings, 0, out, decoding_threads=threads)["checksum"])
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert len(checksums) == 1


def test_any_number_of_datasets_are_drawn_by_their_weights(datasets, tmp_path):
    weights = {"a": 5, "b": 3, "c": 2}
    mixture = MixtureSettings(data=[{"dataset": name, "weight": weight} for name, weight in weights.items()])
    folders = {"a": datasets[1], "b": datasets[0], "c": datasets[0]}
    metrics = train_policy(folders, mixture, tiny(batch_size=256), 0, tmp_path)
    shares = [metrics[name] for name in ("share_a", "share_b", "share_c", "sim_share")]
    assert shares == pytest.approx([0.5, 0.3, 0.2, 0.5], abs=0.04)
    assert (metrics["a_episodes"], metrics["b_episodes"]) == (5, 11)


def test_a_checkpoint_of_release_0_2_acts_as_it_did():
    folder = Path(__file__).with_name("format_1")
    policy, source = load_policy(folder), episode(20, 6, goal=1)
    actions = [policy.act(observation(source, frame)) for frame in range(6)]
    np.testing.assert_allclose(actions, np.loadtxt(folder / "actions.txt"), atol=1e-5)


@pytest.mark.parametrize("action", ["joint", "tool"])
def test_two_arms_are_predicted_from_where_each_one_is(tmp_path, action):
    declared = DECLARATION.model_copy(update={"joints": tuple("abcdef"), "arms": (("left", 3), ("right", 3))})

    def doubled(source):
        """The right arm is far from the left one, and its gripper stays half open."""
        arrays = {}
        for name in ("state", "tool", "action", "tool_action"):
            right = getattr(source, name).copy()
            right[:, :3] += 5
            if name != "tool":
                right[:, -1] = 0.5
            arrays[name] = np.hstack([getattr(source, name), right])
        return replace(source, **arrays, labels=replace(source.labels, waypoint=arrays["tool"]))

    sim = write(tmp_path / "sim", [doubled(episode(seed)) for seed in range(4)], declared=declared)
    train_policy({"sim": sim}, SIM_ONLY, tiny(action=action), 0, tmp_path / "out")
    source = doubled(episode(0))
    expected = source.action[0] if action == "joint" else source.tool_action[0]
    predicted = load_policy(tmp_path / "out").act(observation(source))
    motion = declared.groups.action_motion(action)
    np.testing.assert_allclose(predicted[motion], expected[motion], atol=0.2)
    assert predicted[-1] == pytest.approx(0.5, abs=0.05)


def test_another_seed_gives_other_weights_and_leaves_torchs_own_seed_alone(datasets, checkpoint, tmp_path):
    before = torch.get_rng_state()
    assert train_policy(named(*datasets), BOTH, tiny(), 1, tmp_path)["checksum"] != read_card(checkpoint).checksum
    assert torch.equal(before, torch.get_rng_state())


def test_a_training_that_diverges_writes_no_checkpoint(tmp_path):
    broken = episode(0)
    broken.tool_action[1, 0] = np.nan
    with pytest.raises(HyperSimError, match="the loss is nan"):
        train_policy({"sim": write(tmp_path / "sim", [broken])}, SIM_ONLY, tiny(), 0, tmp_path / "out")
    assert not (tmp_path / "out" / WEIGHTS).exists()


def test_a_checkpoint_declares_its_robot_and_action_type(checkpoint):
    assert load_policy(checkpoint).declaration == DECLARATION.model_copy(update={"action": "tool"})


def test_joint_actions_have_the_robots_size(datasets, tmp_path):
    train_policy({"sim": datasets[0]}, SIM_ONLY, tiny(steps=1, action="joint"), 0, tmp_path)
    assert load_policy(tmp_path).act(observation(episode(0))).shape == (4,)


def test_a_packed_policy_acts_the_same_without_its_folder(checkpoint):
    packed = pickle.dumps(pack_policy(checkpoint))
    assert str(checkpoint).encode() not in packed
    seen = observation(episode(0))
    np.testing.assert_array_equal(pickle.loads(packed)().act(seen), load_policy(checkpoint).act(seen))


def test_noise_on_a_joint_that_never_moved_hardly_changes_the_action(checkpoint):
    clean = observation(episode(0), 2)
    noisy = replace(clean, state=clean.state + np.array([0, 0, 1e-3, 0]))
    np.testing.assert_allclose(load_policy(checkpoint).act(noisy), load_policy(checkpoint).act(clean), atol=5e-3)


def test_changed_weights_are_refused(checkpoint, tmp_path):
    read_card(checkpoint).write(tmp_path)
    (tmp_path / WEIGHTS).write_bytes((checkpoint / WEIGHTS).read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match="not the file that was trained"):
        load_policy(tmp_path)


def test_pretrained_weights_that_do_not_fit_are_an_error(datasets, checkpoint, tmp_path):
    act = TINY_ACT.model_copy(update={"backbone": "resnet18", "pretrained_file": checkpoint / WEIGHTS})
    with pytest.raises(InputError, match="tensors are missing"):
        train_policy({"sim": datasets[0]}, SIM_ONLY, tiny(act=act), 0, tmp_path)


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(datasets, tmp_path, device):
    with pytest.raises(InputError, match=device):
        train_policy({"sim": datasets[0]}, SIM_ONLY, tiny(), 0, tmp_path, device=device)


def test_training_needs_only_what_a_bare_gpu_node_has(datasets, tmp_path):
    absent = "cv2 scipy PIL pandas polars deltalake pybullet open3d numba dagster mlflow".split()  # noqa: SIM905
    script = f"""
import pathlib, sys
sys.modules.update(dict.fromkeys({absent}))
from hypersim.policy.train import MixtureSettings, PolicySettings, train_policy
sim, out = map(pathlib.Path, sys.argv[1:])
train_policy(dict(sim=sim), MixtureSettings(sim="ad_sim"), PolicySettings(steps=1, batch_size=2), 0, out)
"""
    subprocess.run([sys.executable, "-c", script, datasets[0], tmp_path], check=True)
    assert read_card(tmp_path).kind == "act"
