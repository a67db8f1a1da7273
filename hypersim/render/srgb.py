"""Converts between sRGB values, which images hold, and linear light, in which light adds up.

The array functions follow IEC 61966-2-1, and go on above 1. The kernels' versions use polynomials in place of the
powers; from 0 to 1 they are within a fifth of a grey level.
"""

import numpy as np
from numpy.typing import ArrayLike

from hypersim.simd.lanes import Lanes, inline, where
from hypersim.simd.math import sqrt

TOE_SLOPE = 12.92
SRGB_TOE = 0.04045
"""Below this value the curve is a straight line."""
LINEAR_TOE = SRGB_TOE / TOE_SLOPE
GAMMA = 2.2
"""The power that sRGB is nearest to: multiplying sRGB values by g multiplies the light by about g to this power."""
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
"""How much red, green and blue light add to brightness."""


def to_linear(srgb: ArrayLike) -> np.ndarray:
    """Linear light from sRGB values, with white at 1 in both."""
    values = np.asarray(srgb)
    return np.where(values < SRGB_TOE, values / TOE_SLOPE, ((np.maximum(values, 0) + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: ArrayLike) -> np.ndarray:
    """sRGB values from linear light, with white at 1 in both."""
    light = np.asarray(linear)
    return np.where(light < LINEAR_TOE, light * TOE_SLOPE, 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055)


@inline
def decode(srgb: Lanes) -> Lanes:
    """`to_linear` in a kernel."""
    curve = 0.001046 + srgb * (0.028403 + srgb * (0.560378 + srgb * (0.526498 - srgb * 0.116782)))
    return where(srgb < SRGB_TOE, srgb * (1 / TOE_SLOPE), curve)


@inline
def encode(linear: Lanes) -> Lanes:
    """`to_srgb` in a kernel."""
    root = sqrt(linear)
    curve = -0.037007 + root * (1.447928 + root * (-0.944945 + root * (0.842882 - root * 0.309603)))
    return where(linear < LINEAR_TOE, linear * TOE_SLOPE, curve)
