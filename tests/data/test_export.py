import json
import runpy

import numpy as np
import pytest

from hypersim.data.export import export_dataset_v21, export_v21
from hypersim.data.lerobot import LeRobotFolder
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.reader import Dataset
from hypersim.errors import InputError
from hypersim.policy.outside import register_weights
from tests.data.factories import DECLARATION, declaration, episode, named, sim_and_demos, write


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return sim_and_demos(tmp_path_factory.mktemp("datasets"), sim=8, demos=4)


def test_an_export_holds_the_very_same_pixels_and_numbers(datasets, tmp_path):
    export_dataset_v21(datasets[0], tmp_path / "out")
    assert LeRobotFolder(tmp_path / "out").info.codebase_version == "v2.1"
    for index in range(8):
        ours, exported = Dataset(datasets[0]).episode(index), Dataset(tmp_path / "out").episode(index)
        np.testing.assert_array_equal(exported.images["wrist"], ours.images["wrist"])
        np.testing.assert_array_equal(exported.labels.waypoint, ours.labels.waypoint)


@pytest.mark.parametrize("alpha", [0.9, 0.4])
def test_uniform_frames_of_an_exported_mixture_realise_alpha(datasets, tmp_path, alpha):
    metrics = export_v21(named(*datasets), MixtureSettings(sim="ad_sim", demos=2, alpha=alpha), tmp_path)
    folder = LeRobotFolder(tmp_path)
    episodes = [folder.columns(episode) for episode in folder.episodes]
    share = np.concatenate([columns["from_sim"] for columns in episodes]).mean()
    assert share == metrics["sim_share"] == pytest.approx(alpha, abs=0.005)
    assert len({columns["action"].tobytes() for columns in episodes if not columns["from_sim"][0]}) == 2


def test_a_folder_with_files_in_it_is_left_alone(datasets, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        export_dataset_v21(datasets[0], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("size", [(32, 24), (208, 64)])
def test_each_perturbation_starts_an_episode_so_no_chunk_of_actions_crosses_one(tmp_path, size):
    declared = declaration(*size)
    episodes = [episode(0, 12, declared, perturbed_at=(3, 4, 9)), episode(1, 7, declared)]
    source = Dataset(write(tmp_path / "sim", episodes, "sim", declared, keyframe_interval=4))
    export_dataset_v21(source.folder, tmp_path / "out")
    exported = Dataset(tmp_path / "out")
    assert exported.lengths.tolist() == [3, 1, 5, 3, 7]
    before, after = ([dataset.episode(index) for index in range(len(dataset))] for dataset in (source, exported))
    for values in (lambda one: one.action, lambda one: one.images["head"]):
        np.testing.assert_array_equal(np.concatenate([*map(values, after)]), np.concatenate([*map(values, before)]))


def test_openpis_transforms_give_a_request_and_its_frame_the_same_inputs(datasets, tmp_path):
    export_dataset_v21(datasets[0], tmp_path / "out")
    script = runpy.run_path(tmp_path / "out/openpi/pi0.py")
    settings, first = script["read_settings"](), Dataset(datasets[0]).episode(0)
    request = {f"observation/images/{name}": frames[0] for name, frames in first.images.items()}
    as_lerobot_reads = {key: image.transpose(2, 0, 1).astype(np.float32) / 255 for key, image in request.items()}
    rest = {"observation/state": first.state[0], "prompt": "Sort."}
    served, trained = (
        script["HyperSimInputs"](settings["cameras"])(images | rest) for images in (request, as_lerobot_reads)
    )
    np.testing.assert_equal(served, trained)
    np.testing.assert_array_equal(served["image"]["left_wrist_0_rgb"], first.images["wrist"][0])
    assert list(served["image_mask"].values()) == [True, True, False]
    assert settings["is_joint"] == [True, True, True, False]
    statistics = json.loads((tmp_path / "out/openpi/hypersim/norm_stats.json").read_text())["norm_stats"]
    assert (statistics["state"]["std"][2], statistics["actions"]["std"][2]) == (0.05, 0.01)  # That joint never moves.
    registered = register_weights(tmp_path / "out", DECLARATION, None, tmp_path / "checkpoint")
    assert script["weights_checksum"](tmp_path / "out") == registered["checksum"]
