"""Shadow rays from every second pixel of every second row, blended along each surface. That also softens shadows."""

from collections.abc import Callable

import numpy as np

from hypersim.simd.cache import njit
from hypersim.standin.shading import LIGHT, PATCH, POINT

_ALIKE = 4
"""Samples whose patches differ by less lie on one surface."""


class Shadows:
    """The shadows of one image."""

    def __init__(self, centres: np.ndarray, visibility: Callable[[np.ndarray], np.ndarray]) -> None:
        """`centres` are its (H, W) samples; `visibility` gives each lamp's share at each of (N, 3) points."""
        probes, self._width, self._visibility = centres[::2, ::2], centres.shape[1], visibility
        self._patches = np.ascontiguousarray(probes[..., PATCH])
        self._visible = visibility(probes[..., POINT : POINT + 3].reshape(-1, 3)).reshape(*probes.shape[:2], -1)

    def light(self, samples: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """(N, 3) linear RGB of samples in these pixels. One with no probe nearby on its surface casts its own rays."""
        visible = _blend(samples, pixels, self._width, self._patches, self._visible)
        alone = np.flatnonzero(visible[:, 0] < 0)
        if len(alone):
            visible[alone] = self._visibility(samples[alone, POINT : POINT + 3])
        return _total(samples, visible)


@njit(cache=True, nogil=True, error_model="numpy")
def _blend(samples: np.ndarray, pixels: np.ndarray, width: int, patches: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Each lamp's share at each sample, by a tent over the probes within two pixels; -1 if there are none."""
    visible = np.zeros((len(samples), probes.shape[2]), np.float32)
    for i in range(len(samples)):
        y, x, total = pixels[i] // width, pixels[i] % width, 0
        for row in range(max(y - 1, 0) // 2, min(y // 2 + 2, patches.shape[0])):
            for column in range(max(x - 1, 0) // 2, min(x // 2 + 2, patches.shape[1])):
                if abs(patches[row, column] - samples[i, PATCH]) < _ALIKE:
                    weight = (3 - abs(2 * row - y)) * (3 - abs(2 * column - x))
                    total += weight
                    for lamp in range(probes.shape[2]):
                        visible[i, lamp] += weight * probes[row, column, lamp]
        for lamp in range(probes.shape[2]):
            visible[i, lamp] = visible[i, lamp] / total if total else -1
    return visible


@njit(cache=True, nogil=True)
def _total(samples: np.ndarray, visible: np.ndarray) -> np.ndarray:
    light = np.empty((len(samples), 3), np.float32)
    for i in range(len(samples)):
        for c in range(3):
            light[i, c] = samples[i, LIGHT + c]
            for lamp in range(visible.shape[1]):
                light[i, c] += visible[i, lamp] * samples[i, LIGHT + 3 + 3 * lamp + c]
    return light
