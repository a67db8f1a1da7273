"""Textures as the kernels read them, and their filtering.

A texture is made square, with a power of two for its side. Its levels, each half the side of the last, are stacked
in one array of packed colours. Every level repeats its first row and column at the end, so that the four texels
around any point are two pairs of neighbours.
"""

import cv2
import numpy as np

from hypersim.simd.lanes import Lanes, blend, clamp, float_bits, floats, floor, gather_pairs, inline, ints

LARGEST_TEXTURE = 2048
"""Texels a side."""
SHARPNESS = 0.3
"""A pixel's width is taken as the root of this times the sum of its sides' squares; 0.5 would be their mean."""


def levels(texture: np.ndarray, largest: int) -> list[np.ndarray]:
    """The texture at each size from about its own, but at most `largest`, down to one texel."""
    side = min(largest, 1 << (max(texture.shape[:2]) - 1).bit_length())
    pyramid = [cv2.resize(texture, (side, side), interpolation=cv2.INTER_AREA)]
    while len(pyramid[-1]) > 1:
        pyramid.append(cv2.resize(pyramid[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return pyramid


def stack_levels(texture: np.ndarray, largest: int) -> np.ndarray:
    """(rows, side + 1) int32 colours, red in the lowest byte."""
    pyramid = levels(texture, largest)
    stack = np.zeros((sum(len(level) + 1 for level in pyramid), len(pyramid[0]) + 1, 4), np.uint8)
    top = 0
    for level in pyramid:
        padded = cv2.copyMakeBorder(cv2.cvtColor(level, cv2.COLOR_RGB2RGBA), 0, 1, 0, 1, cv2.BORDER_WRAP)
        stack[top : top + len(padded), : len(padded)] = padded
        top += len(padded)
    return stack.view(np.int32)[..., 0]


@inline
def _level(footprint: Lanes, last: int) -> Lanes:
    """The nearest whole number to log2 of a pixel's width in texels, read off the exponent of its square."""
    return clamp(((float_bits(footprint) >> 23) - 126) >> 1, 0, last)


@inline
def _cell(coordinate: Lanes, side: Lanes) -> tuple[Lanes, Lanes]:
    """The texel before a point of a repeating texture, and how far the point is towards the next."""
    position = clamp(coordinate - floor(coordinate), 0, 1) * floats(side) - 0.5
    before = floor(position)
    return ints(before) & (side - 1), position - before


@inline
def _channel(texels: tuple[Lanes, ...], shift: int, across: Lanes, down: Lanes) -> Lanes:
    top = blend(floats((texels[0] >> shift) & 255), floats((texels[1] >> shift) & 255), across)
    bottom = blend(floats((texels[2] >> shift) & 255), floats((texels[3] >> shift) & 255), across)
    return blend(top, bottom, down)


@inline
def sample(texels: np.ndarray, start: int, last: int, u: Lanes, v: Lanes, footprint: Lanes) -> tuple[Lanes, ...]:
    """Red, green and blue from 0 to 255, interpolated in the level whose texels are nearest a pixel in size.

    The stack begins at `start`, and its side is 2 ** `last`. `footprint` is a pixel's width in (u, v), squared.
    """
    full = 1 << last
    level = _level(footprint * (full * full), last)
    side = full >> level
    (column, across), (row, down) = _cell(u, side), _cell(v, side)
    index = start + (2 * (full - side) + level + row) * (full + 1) + column
    around = gather_pairs(texels, index) + gather_pairs(texels[full + 1 :], index)
    return _channel(around, 0, across, down), _channel(around, 8, across, down), _channel(around, 16, across, down)
