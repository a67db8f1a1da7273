import json
from dataclasses import fields, replace

import numpy as np
import pytest

from hypersim.data.reader import Dataset
from hypersim.errors import InputError
from hypersim.sim.episode import Labels
from tests.data.factories import DECLARATION, declaration, episode, stamp, write


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    episodes = (episode(seed, perturbed_at=[2], goal=seed % 2) for seed in range(7))
    return write(tmp_path_factory.mktemp("dataset"), episodes, file_seconds=2, keyframe_interval=4)


def test_episodes_come_back_as_they_were_written(folder):
    dataset = Dataset(folder)
    assert (len(dataset), dataset.declaration, dataset.source) == (7, DECLARATION, "sim")
    for seed in range(7):
        written, read = episode(seed, perturbed_at=[2], goal=seed % 2), dataset.episode(seed, images=False)
        assert (read.instruction, read.goal) == (written.instruction, written.goal)
        for name in ("state", "tool", "action", "tool_action"):
            np.testing.assert_array_equal(getattr(read, name), getattr(written, name))
        for field in fields(Labels):
            np.testing.assert_array_equal(getattr(read.labels, field.name), getattr(written.labels, field.name))


def test_every_frame_is_the_right_one_across_several_video_files(folder):
    assert len(list(folder.glob("videos/observation.images.head/*/*.mp4"))) == 3
    for seed in range(7):
        frames = Dataset(folder).episode(seed).images["head"]
        stamps = [stamp(seed, frame) for frame in range(len(episode(seed)))]
        np.testing.assert_allclose(frames[:, :3].mean((1, 2)), stamps, atol=4)


@pytest.mark.parametrize("size", [(32, 24), (200, 48), (201, 47)])
@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0), (255, 255, 255), (190, 120, 40)])
def test_colours_survive_encoding(tmp_path, size, colour):
    declared = declaration(*size)
    flat = episode(0, 2, declared)
    flat.images["head"][:] = colour
    read = Dataset(write(tmp_path, [flat], declared=declared)).episode(0)
    assert np.abs(read.images["head"].astype(int) - colour).max() <= 3


def test_halved_chroma_is_the_mean_of_four_pixels(tmp_path):
    declared = declaration(200, 48)
    striped = episode(0, 1, declared)
    striped.images["head"][:, ::2], striped.images["head"][:, 1::2] = (180, 100, 60), (60, 100, 180)
    read = Dataset(write(tmp_path, [striped], declared=declared)).episode(0)
    np.testing.assert_allclose(read.images["head"].mean((0, 1, 2)), (120, 100, 120), atol=3)


def test_statistics_are_those_of_all_frames(folder):
    stored = json.loads((folder / "meta/stats.json").read_text())
    actions = np.concatenate([episode(seed).action for seed in range(7)])
    for name, expected in [("mean", actions.mean(0)), ("std", actions.std(0)), ("q50", np.median(actions, 0))]:
        np.testing.assert_allclose(stored["action"][name], expected, atol=1e-6)
    pixels = np.concatenate([episode(seed).images["wrist"] for seed in range(7)]) / 255
    np.testing.assert_allclose(np.ravel(stored["observation.images.wrist"]["mean"]), pixels.mean((0, 1, 2)), atol=0.02)


def test_writing_again_leaves_nothing_of_a_longer_run(tmp_path):
    write(tmp_path, map(episode, range(4)), file_seconds=0.1)
    assert len(Dataset(write(tmp_path, [episode(0)]))) == 1


def test_an_episode_whose_parts_differ_in_length_is_refused(tmp_path):
    with pytest.raises(ValueError, match="one length"):
        write(tmp_path, [replace(episode(0, 6), images=episode(0, 5).images)])


def test_a_truncated_video_is_named(tmp_path):
    video = next(write(tmp_path, [episode(0)]).glob("videos/*head/*/*.mp4"))
    video.write_bytes(video.read_bytes()[:200])
    with pytest.raises(InputError, match=r"head/chunk-000/file-000\.mp4"):
        Dataset(tmp_path).episode(0)
