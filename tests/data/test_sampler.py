import contextlib

import numpy as np
import pytest

from hypersim.data.mixture import open_mixture
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.sampler import Sampler
from hypersim.errors import InputError
from hypersim.study.preset import PAPER_MIXTURES
from tests.data.factories import declaration, episode, named, sim_and_demos, stamp, write


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return sim_and_demos(tmp_path_factory.mktemp("datasets"), sim=30, demos=6)


def sampler(sim, demos, cache, /, **mixture):
    domains = open_mixture(named(sim, demos), MixtureSettings(sim="ad_sim", **mixture))
    return contextlib.closing(Sampler(domains, "joint", 4, cache / "frames", threads=2))


@pytest.mark.parametrize(("alpha", "count"), [(0.9, 1), (0.9, 6), (0.2, 2)])
def test_alpha_is_the_share_of_simulation_whatever_the_sizes(datasets, tmp_path, rng, alpha, count):
    with sampler(*datasets, tmp_path, demos=count, alpha=alpha) as samples:
        batch = samples.batch(samples.draw(rng, 20_000), images=False)
    assert batch.from_sim.mean() == pytest.approx(alpha, abs=0.01)
    np.testing.assert_array_equal(batch.labelled, batch.from_sim)


def test_a_samples_image_state_and_actions_belong_together(datasets, tmp_path):
    domains = open_mixture(named(*datasets), MixtureSettings(sim="ad_sim", demos=3))
    with sampler(*datasets, tmp_path, demos=3) as samples:
        for domain, first_seed in zip(domains, (0, 100), strict=True):
            batch = samples.batch(np.array(samples.train[domain.name]))
            places = [(first_seed + i, t) for i in domain.train for t in range(domain.dataset.lengths[i])]
            np.testing.assert_allclose(batch.images["wrist"][:, :3].mean((1, 2)), [stamp(*p) for p in places], atol=5)
            for row, (seed, frame) in enumerate(places):
                source = episode(seed)
                ahead = np.minimum(frame + np.arange(4), len(source) - 1)
                np.testing.assert_array_equal(batch.state[row], source.state[frame])
                np.testing.assert_array_equal(batch.actions[row], source.action[ahead])


def test_the_part_of_a_chunk_after_a_perturbation_does_not_count(tmp_path):
    sim = write(tmp_path / "sim", [episode(0, 8, perturbed_at=[3, 5])])
    with sampler(sim, None, tmp_path) as samples:
        assert samples.batch(np.arange(8)).valid.sum(1).tolist() == [3, 2, 1, 2, 1, 4, 4, 4]


def test_every_training_frame_is_drawn_and_no_validation_frame(datasets, tmp_path, rng):
    with sampler(*datasets, tmp_path, demos=3, alpha=0.8) as samples:
        assert all(samples.validation.values())
        assert set(samples.draw(rng, 10_000)) == {*samples.train["sim"], *samples.train["demos"]}


def test_a_steps_batch_does_not_depend_on_the_steps_before(datasets, tmp_path):
    with sampler(datasets[0], None, tmp_path) as samples:
        whole, resumed = (list(samples.batches(7, steps, 16)) for steps in (range(3), range(2, 3)))
    np.testing.assert_array_equal(whole[2].images["head"], resumed[0].images["head"])
    assert not np.array_equal(whole[1].state, whole[2].state)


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
