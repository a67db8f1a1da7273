import numpy as np

from hypersim.simd.cache import njit
from hypersim.simd.lanes import WIDTH, bits, inline, ints, load, store, where


@inline
def _masks(a, b):
    return a < b, a <= b, a > b, a >= b, a == b, (a < b) | (a > b), (a <= b) & (ints(b) > 0)


@njit()
def _compare(a, b, words, chosen, numbers):
    for index, mask in enumerate(_masks(load(a, 0), load(b, 0))):
        words[index] = bits(mask)
        store(chosen, index * WIDTH, where(mask, load(a, 0), 7.0))
        store(numbers, index * WIDTH, where(mask, -1, ints(load(b, 0))))


def test_masks_agree_with_numpy_in_every_lane_and_are_false_for_nan():
    rng = np.random.default_rng(0)
    for _ in range(20):
        a = rng.choice([-1, 0, 1, np.nan, np.inf], WIDTH).astype(np.float32)
        b = rng.integers(-1, 2, WIDTH).astype(np.float32)
        expected = np.array([a < b, a <= b, a > b, a >= b, a == b, (a < b) | (a > b), (a <= b) & (b > 0)])
        words, chosen, numbers = np.zeros(7, int), np.zeros((7, WIDTH), np.float32), np.zeros((7, WIDTH), np.int32)
        _compare(a, b, words, chosen, numbers)
        np.testing.assert_array_equal(words, expected @ (1 << np.arange(WIDTH)))
        np.testing.assert_array_equal(chosen, np.where(expected, a, 7))
        np.testing.assert_array_equal(numbers, np.where(expected, -1, b))
