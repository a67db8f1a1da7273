import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.render.textures import PATTERNS, texture


@pytest.mark.parametrize("kind", PATTERNS)
def test_a_texture_depends_on_its_seed_alone(kind):
    first, again, other = (texture(kind, np.random.default_rng(seed), 64) for seed in (1, 1, 2))
    assert (first.shape, first.dtype) == ((64, 64, 3), np.uint8)
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("kind", ["wood", "fabric", "plaster", "marble", "speckle"])
def test_a_texture_has_the_given_colour_and_no_seam(kind, rng):
    image = texture(kind, rng, color=(0.7, 0.5, 0.3)).astype(float)
    np.testing.assert_allclose(image.mean(axis=(0, 1)) / 255, (0.7, 0.5, 0.3), rtol=0.1)
    for axis in (0, 1):
        steps = np.abs(image - np.roll(image, 1, axis)).mean(axis=(1 - axis, 2))
        assert steps[0] <= 1.2 * steps[1:].max()


def test_an_unknown_pattern_names_the_nearest(rng):
    with pytest.raises(InputError, match="Did you mean 'wood'"):
        texture("wod", rng)
