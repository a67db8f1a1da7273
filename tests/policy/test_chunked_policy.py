from dataclasses import replace

import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.policy.chunked_policy import ChunkedPolicy
from hypersim.policy.model import ModelConfig
from tests.data.factories import DECLARATION, episode
from tests.policy.factories import observation, tiny

SEEN = observation(episode(0))


class Counting:
    """Its n-th chunk holds 10 n, 10 n + 1 and so on."""

    calls = 0

    def eval(self):
        return self

    def predict(self, inputs):
        self.calls += 1
        return np.tile(10.0 * self.calls + np.arange(4)[:, None], (1, 1, 4))


def actor(**settings):
    return ChunkedPolicy(Counting(), ModelConfig(DECLARATION, tiny(**settings), goals=1))


def test_overlapping_chunks_are_averaged_by_their_age():
    policy = actor(replan=1, ensemble_decay=np.log(2))
    actions = [policy.act(SEEN)[0] for _ in range(5)]
    assert actions[1] == pytest.approx((20 + 11 / 2) / 1.5)
    assert actions[4] == pytest.approx((50 + 41 / 2 + 32 / 4 + 23 / 8) / 1.875)


def test_between_replans_the_chunk_is_played_without_images():
    policy = actor(replan=3, ensemble_decay=None)
    actions = [policy.act(SEEN if policy.wants_images else replace(SEEN, images={}))[0] for _ in range(5)]
    assert actions == [10, 11, 12, 20, 21]


def test_reset_forgets_the_last_trial():
    policy = actor(replan=2)
    policy.act(SEEN)
    policy.reset()
    assert policy.act(SEEN).tolist() == [20, 20, 20, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": {"head": SEEN.images["head"]}}, "'wrist'"),
        ({"images": {name: image / 255 for name, image in SEEN.images.items()}}, "float64"),
        ({"state": np.zeros(3)}, "x, y, still, gripper"),
        ({"goal": 1}, "knows 1 goals"),
    ],
)
def test_an_observation_that_does_not_fit_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        actor().act(replace(SEEN, **change))
