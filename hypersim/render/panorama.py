"""A picture of every direction, in the octahedral layout, which a kernel reads without trigonometry.

A direction (x, y, z), scaled so that |x| + |y| + |z| = 1, lies at (x, y) of a square from -1 to 1 if z is negative.
The upper half is folded out into the corners, so the seams are overhead, where a robot's cameras seldom look.
A panorama is (`SIDE`, `SIDE`, 3) uint8 sRGB, with x across and y down, in the world's axes.
"""

import numpy as np

from hypersim.render.mipmaps import sample
from hypersim.simd.lanes import Lanes, Vector, floats, inline, times, where
from hypersim.simd.math import absolute

LOG2_SIDE = 6
SIDE = 1 << LOG2_SIDE
_REACH = (SIDE - 1) / SIDE / 2
"""The square's border runs through the centres of the outer texels."""


def panorama_directions() -> np.ndarray:
    """The (`SIDE`, `SIDE`, 3) unit direction of each texel."""
    square = np.stack(np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2), axis=-1)
    z = np.abs(square).sum(axis=-1, keepdims=True) - 1
    directions = np.concatenate([np.where(z > 0, _folded(square), square), z], axis=-1)
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def panorama_uv(directions: np.ndarray) -> np.ndarray:
    """The texture coordinates (..., 2) of directions (..., 3) of any length."""
    square = directions[..., :2] / np.abs(directions).sum(axis=-1, keepdims=True)
    return 0.5 + _REACH * np.where(directions[..., 2:] > 0, _folded(square), square)


def _folded(square: np.ndarray) -> np.ndarray:
    return (1 - np.abs(square[..., ::-1])) * np.where(square < 0, -1, 1)


@inline
def look_up(texels: np.ndarray, direction: Vector) -> Vector:
    """sRGB from 0 to 1 in a direction of any length. `texels` is the panorama's `mipmaps.stack_levels`, flattened."""
    x, y, z = times(direction, 1 / (absolute(direction[0]) + absolute(direction[1]) + absolute(direction[2])))
    u = 0.5 + _REACH * where(z > 0, _fold(x, y), x)
    v = 0.5 + _REACH * where(z > 0, _fold(y, x), y)
    return times(sample(texels, 0, LOG2_SIDE, u, v, floats(0)), 1 / 255)


@inline
def _fold(own: Lanes, other: Lanes) -> Lanes:
    return (1 - absolute(other)) * where(own < 0, -1.0, 1.0)
