"""Our datasets under LeRobot's own code."""

from pathlib import Path

import numpy as np
import pytest

from hypersim.data.export import export_dataset_v21, export_v21
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.reader import Dataset
from hypersim.data.recordings.interrupted_lerobot import RecoveredFolder
from tests.data.factories import declaration, episode, named, write
from tests.data.peers import run_in_peer

pytestmark = pytest.mark.integration
READER = Path(__file__).with_name("read_with_lerobot.py")


def dataset(folder, size=(32, 24), source="sim"):
    declared = declaration(*size)
    episodes = (episode(seed, declared=declared, labelled=source == "sim", goal=seed % 2) for seed in range(7))
    return write(folder, episodes, source, declared, file_seconds=2, keyframe_interval=4)


def assert_read_as_we_read_it(folder):
    ours, theirs = Dataset(folder), np.load(f"{folder}.npz")
    episodes = [ours.episode(index) for index in range(len(ours))]
    for camera in ours.declaration.cameras:
        images = 255 * theirs[f"observation.images.{camera}"].transpose(0, 2, 3, 1)
        np.testing.assert_allclose(images, np.concatenate([e.images[camera] for e in episodes]), atol=2.5)
    actions = np.concatenate([e.action for e in episodes])
    np.testing.assert_array_equal(theirs["action"][:, 0], actions)
    np.testing.assert_array_equal(theirs["observation.state"], np.concatenate([e.state for e in episodes]))
    np.testing.assert_allclose(theirs["action_mean"], actions.mean(0), atol=1e-6)
    assert theirs["task"].tolist() == [e.instruction for e in episodes for _ in range(len(e))]
    assert np.flatnonzero(theirs["action_is_pad"][:, 1]).tolist() == (ours.lengths.cumsum() - 1).tolist()


def test_lerobot_returns_every_frame_of_datasets_with_several_video_files(tmp_path):
    folders = dataset(tmp_path / "small"), dataset(tmp_path / "large", (208, 64), "physical")
    assert len(list(folders[0].glob("videos/*head/*/*.mp4"))) == 3
    run_in_peer("lerobot", tmp_path, READER, *folders)
    for folder in folders:
        assert_read_as_we_read_it(folder)


def test_a_release_that_reads_v21_returns_every_frame_of_both_kinds_of_export(tmp_path):
    sim, demos = dataset(tmp_path / "sim"), dataset(tmp_path / "demos", source="physical")
    export_dataset_v21(sim, tmp_path / "dataset")
    export_v21(named(sim, demos), MixtureSettings(sim="ad_sim", demos=2, alpha=0.6), tmp_path / "mixture")
    run_in_peer("lerobot-v21", tmp_path, READER, tmp_path / "dataset", tmp_path / "mixture")
    assert_read_as_we_read_it(tmp_path / "dataset")
    assert_read_as_we_read_it(tmp_path / "mixture")


def test_lerobot_train_takes_steps(tmp_path):
    policy = {"type": "act", "device": "cpu", "push_to_hub": "false", "pretrained_backbone_weights": "null"}
    policy |= {"dim_model": 32, "dim_feedforward": 32, "n_encoder_layers": 1, "chunk_size": 4, "n_action_steps": 4}
    options = {"dataset.repo_id": "local/ours", "dataset.root": dataset(tmp_path / "sim"), "output_dir": "trained"}
    options |= {"dataset.video_backend": "pyav", "steps": 2, "batch_size": 2, "num_workers": 0, "log_freq": 1}
    options |= {f"policy.{name}": value for name, value in policy.items()}
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert "step:2" in run_in_peer("lerobot", tmp_path, "-m", "lerobot.scripts.lerobot_train", *flags)
    assert (tmp_path / "trained/checkpoints/last/pretrained_model/model.safetensors").exists()


@pytest.mark.parametrize("ending", ["dataset.finalize()", "os._exit(0)"])
def test_we_read_what_lerobot_recorded_even_if_it_was_killed(tmp_path, ending):
    script = """
import os
import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset
features = {
    "observation.state": {"dtype": "float32", "shape": (2,), "names": ["a", "b"]},
    "video": {"dtype": "video", "shape": (64, 96, 3), "names": ["height", "width", "channels"]},
    "still": {"dtype": "image", "shape": (64, 96, 3), "names": ["height", "width", "channels"]},
}
dataset = LeRobotDataset.create("local/theirs", 30, features=features, root="theirs", video_backend="pyav")
for episode in range(3):
    for frame in range(5):
        image = np.full((64, 96, 3), (60 * episode + 30, 40 * frame + 30, 200), np.uint8)
        state = np.array([episode, frame], np.float32)
        dataset.add_frame({"observation.state": state, "video": image, "still": image, "task": "Sort."})
    dataset.save_episode()
"""
    run_in_peer("lerobot", tmp_path, "-c", script + ending)
    folder = RecoveredFolder(tmp_path / "theirs")
    assert folder.losses() == ({} if "finalize" in ending else {"recovered_episodes": 3, "lost_episodes": 0})
    assert [(e.index, e.length, e.instruction) for e in folder.episodes] == [(i, 5, "Sort.") for i in range(3)]
    for stored in folder.episodes:
        assert folder.columns(stored)["observation.state"].tolist() == [[stored.index, frame] for frame in range(5)]
        colours = [(60 * stored.index + 30, 40 * frame + 30, 200) for frame in range(5)]
        for key in ("video", "still"):
            np.testing.assert_allclose([image.mean((0, 1)) for image in folder.frames(stored, key)], colours, atol=8)
