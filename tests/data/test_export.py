import numpy as np
import pytest

from hypersim.data.export import export_dataset_v21, export_v21
from hypersim.data.lerobot import LeRobotFolder
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.reader import Dataset
from hypersim.errors import InputError
from tests.data.factories import named, sim_and_demos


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
    with pytest.raises(InputError, match="not empty"):
        export_dataset_v21(datasets[0], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
