import contextlib
import os
from collections import Counter

import numpy as np
import pytest

from hypersim.data.mixture import open_mixture
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.sampler import Sampler
from hypersim.errors import InputError
from hypersim.study.preset import PAPER_MIXTURES
from tests.data.factories import declaration, episode, named, sim_and_demos, stamp, write

FRAME_BYTES = 2 * 32 * 24 * 3 + 200
SOURCES = {seed: episode(seed) for seed in [*range(30), *range(100, 106)]}
LONG_SOURCES = {seed: episode(seed, 25 + seed % 5) for seed in range(200, 240)}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Some 1,100 frames, in episodes that a cache of 300 cuts into segments."""
    return write(tmp_path_factory.mktemp("large"), LONG_SOURCES.values(), file_seconds=20)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return sim_and_demos(tmp_path_factory.mktemp("datasets"), sim=30, demos=6)


def sampler(sim, demos, cache, slots=None, /, **mixture):
    """With `slots`, the cache holds about so many frames."""
    domains = open_mixture(named(sim, demos), MixtureSettings(sim="ad_sim", **mixture))
    size = {"cache_bytes": slots * FRAME_BYTES} if slots else {}
    return contextlib.closing(Sampler(domains, "joint", 4, cache, seed=7, threads=2, **size))


def frames_of(domain, episodes, first_seed):
    return [(first_seed + index, frame) for index in episodes for frame in range(domain.dataset.lengths[index])]


def identify(batch, sources):
    """The seed and the frame of each sample, once its images, state and actions are seen to belong together."""
    by_action = {
        source.action[frame, :3].tobytes() + source.state[frame].tobytes(): (seed, frame)
        for seed, source in sources.items()
        for frame in range(len(source))
    }
    places = [
        by_action[actions[0, :3].tobytes() + state.tobytes()]
        for actions, state in zip(batch.actions, batch.state, strict=True)
    ]
    np.testing.assert_allclose(batch.images["wrist"][:, :3].mean((1, 2)), [stamp(*place) for place in places], atol=5)
    for actions, (seed, frame) in zip(batch.actions, places, strict=True):
        ahead = np.minimum(frame + np.arange(4), len(sources[seed]) - 1)
        np.testing.assert_array_equal(actions, sources[seed].action[ahead])
    return places


@pytest.mark.parametrize(("alpha", "count"), [(0.9, 1), (0.9, 6), (0.2, 2)])
def test_alpha_is_the_share_of_simulation_whatever_the_sizes(datasets, tmp_path, rng, alpha, count):
    with sampler(*datasets, tmp_path, demos=count, alpha=alpha) as samples:
        batch = samples.batch(samples.draw(rng, 20_000), images=False)
    assert batch.from_sim.mean() == pytest.approx(alpha, abs=0.01)
    np.testing.assert_array_equal(batch.labelled, batch.from_sim)


def test_the_part_of_a_chunk_after_a_perturbation_does_not_count(tmp_path):
    sim = write(tmp_path / "sim", [episode(0, 8, perturbed_at=[3, 5])])
    with sampler(sim, None, tmp_path) as samples:
        samples.draw(np.random.default_rng(0), 1)
        assert samples.batch(np.arange(8)).valid.sum(1).tolist() == [3, 2, 1, 2, 1, 4, 4, 4]


def test_a_correction_does_not_teach_stopping_where_it_was_cut_short(tmp_path):
    folder = write(tmp_path / "sim", [episode(0, 8, perturbed_at=[3])])
    mixture = MixtureSettings(sim="ad_sim", corrects="ad_sim")
    domains = open_mixture({"sim": folder, "corrections": folder}, mixture)
    with contextlib.closing(Sampler(domains, "joint", 4, tmp_path, seed=7, threads=2)) as samples:
        samples.draw(np.random.default_rng(0), 1)
        whole, cut_short = samples.batch(np.arange(16)).valid.sum(1).reshape(2, 8).tolist()
    assert (whole, cut_short) == ([3, 2, 1, 4, 4, 4, 4, 4], [3, 2, 1, 4, 4, 3, 2, 1])


def test_every_training_frame_is_drawn_with_its_own_images_and_no_validation_frame(datasets, tmp_path, rng):
    with sampler(*datasets, tmp_path, demos=3, alpha=0.8) as samples:
        drawn = identify(samples.batch(np.unique(samples.draw(rng, 10_000))), SOURCES)
        sim, demos = samples.domains
        assert drawn == frames_of(sim, sim.train, 0) + frames_of(demos, demos.train, 100)
        monitored = identify(samples.batch(np.array(samples.monitored["demos"])), SOURCES)
        assert monitored == frames_of(demos, demos.validation, 100) != []


def test_a_dataset_larger_than_the_cache_is_drawn_evenly_and_well_shuffled(large, tmp_path):
    with sampler(large, None, tmp_path, 300) as samples:
        batches = [identify(batch, LONG_SOURCES) for batch in samples.batches(range(200), 32)]
        monitored = identify(samples.batch(np.array(samples.monitored["sim"])), LONG_SOURCES)
        (sim,) = samples.domains
        assert os.fstat(samples._cache._file.fileno()).st_size <= 300 * FRAME_BYTES
    assert {seed - 200 for seed, _ in monitored} == set(sim.validation)
    drawn = [place for places in batches for place in places]
    assert set(drawn) <= set(frames_of(sim, sim.train, 200))
    assert len(set(drawn)) > 0.98 * len(frames_of(sim, sim.train, 200))
    by_episode = Counter(seed for seed, _ in drawn)
    assert max(by_episode.values()) < 2 * min(by_episode.values())
    assert np.mean([len({seed for seed, _ in places}) for places in batches]) > 12


def test_demonstrations_stay_whole_beside_a_streamed_dataset_and_keep_their_share(large, datasets, tmp_path, rng):
    with sampler(large, datasets[1], tmp_path, 600, demos=6, alpha=0.7) as samples:
        batch = samples.batch(samples.draw(rng, 3000, drawn=5000))
        demos = samples.domains[1]
        monitored = identify(samples.batch(np.array(samples.monitored["demos"])), SOURCES)
    assert batch.from_sim.mean() == pytest.approx(0.7, abs=0.03)
    assert set(identify(batch, SOURCES | LONG_SOURCES)) > set(frames_of(demos, demos.train, 100)) > set(monitored)


@pytest.mark.parametrize(("slots", "size"), [(None, 16), (300, 16), (300, 1024)])
def test_a_steps_batch_does_not_depend_on_the_steps_before(large, tmp_path, slots, size):
    last = 2048 // size
    with sampler(large, None, tmp_path, slots) as samples:
        *_, before, whole = samples.batches(range(last + 1), size)
    with sampler(large, None, tmp_path, slots) as samples:
        (resumed,) = samples.batches(range(last, last + 1), size)
    assert identify(whole, LONG_SOURCES) == identify(resumed, LONG_SOURCES) != identify(before, LONG_SOURCES)


def test_a_cache_too_small_to_shuffle_in_is_refused(large, tmp_path):
    with pytest.raises(InputError, match="Raise the policy's `cache_gb`"):
        sampler(large, None, tmp_path, 100)


def test_demonstration_sets_are_nested_and_seeded(datasets):
    def chosen(count, seed=0):
        return set(open_mixture({"demos": datasets[0]}, MixtureSettings(demos=count, subset_seed=seed))[0].train)

    assert chosen(5) < chosen(10) < chosen(20)
    assert len(chosen(10)) == 10
    assert chosen(10) != chosen(10, seed=1)


def test_too_few_demonstrations_are_refused(datasets):
    with pytest.raises(InputError, match=r"needs 10 episodes of demos, and .* holds 6"):
        open_mixture({"demos": datasets[1]}, PAPER_MIXTURES["demos10"])


def test_domains_with_different_cameras_are_not_mixed(datasets, tmp_path):
    other = declaration(40, 24)
    demos = write(tmp_path, [episode(0, declared=other)], "physical", other)
    with pytest.raises(InputError, match="cameras"):
        open_mixture(named(datasets[0], demos), MixtureSettings(sim="ad_sim", demos=1))
