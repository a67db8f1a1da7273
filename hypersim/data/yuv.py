"""RGB images as the planes that H.264 encodes: BT.601 with limited range, as every decoder assumes of a small video."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from hypersim.simd.lanes import FLOATS, WIDTH, Lanes, Typed, Vector, add, dot, inline, intrinsic, ints, kernel, times
from hypersim.simd.masks import pick

LUMA = (65.481 / 255, 128.553 / 255, 24.966 / 255)
BLUE_DIFFERENCE = (-37.797 / 255, -74.203 / 255, 112 / 255)
RED_DIFFERENCE = (112 / 255, -93.786 / 255, -18.214 / 255)
BLACK, NEUTRAL = 16.5, 128.5
"""The luma of black and the chroma of grey, with a half for rounding."""
RUN = 2 * WIDTH
"""Pixels of a row that are converted at once."""


def to_yuv(image: np.ndarray, half_chroma: bool) -> np.ndarray:
    """The planes of an (H, W, 3) uint8 image, as PyAV takes them.

    They are (3, H, W). With `half_chroma`, which takes the mean of each 2 × 2 pixels, they are (3 H / 2, W).
    """
    height, width = image.shape[:2]
    if width < RUN:
        padded = to_yuv(np.pad(image, ((0, 0), (0, RUN - width), (0, 0))), half_chroma)
        if not half_chroma:
            return padded[..., :width].copy()
        chroma = padded[height:].reshape(-1, RUN // 2)[:, : width // 2]
        return np.concatenate([padded[:height, :width].ravel(), chroma.ravel()]).reshape(-1, width)
    planes = np.empty((3 * height // 2, width) if half_chroma else (3, height, width), np.uint8)
    _convert(np.ascontiguousarray(image, np.uint8).reshape(-1), width, half_chroma, planes.reshape(-1))
    return planes


@kernel
def _convert(pixels: np.ndarray, width: int, half_chroma: bool, planes: np.ndarray) -> None:
    """The last run of a row overlaps the one before it, so that no pixel is left over."""
    area = len(pixels) // 3
    for row in range(0, area // width, 2 if half_chroma else 1):
        for column in range(0, width, RUN):
            left = min(column, width - RUN)
            start = row * width + left
            first, second = _luma(pixels, start, planes), _luma(pixels, start + WIDTH, planes)
            if half_chroma:
                first = add(first, _luma(pixels, start + width, planes))
                second = add(second, _luma(pixels, start + width + WIDTH, planes))
                sums = _pairs(first[0], second[0]), _pairs(first[1], second[1]), _pairs(first[2], second[2])
                _chroma(times(sums, 0.25), planes, area + row * width // 4 + left // 2, area // 4)
            else:
                _chroma(first, planes, area + start, area)
                _chroma(second, planes, area + start + WIDTH, area)


@inline
def _luma(pixels: np.ndarray, start: int, planes: np.ndarray) -> Vector:
    """Stores the luma of sixteen pixels, and returns their colours."""
    color = _load_colors(pixels, 3 * start)
    _store_bytes(planes, start, ints(dot(color, LUMA) + BLACK))
    return color


@inline
def _chroma(color: Vector, planes: np.ndarray, start: int, plane_size: int) -> None:
    _store_bytes(planes, start, ints(dot(color, BLUE_DIFFERENCE) + NEUTRAL))
    _store_bytes(planes, start + plane_size, ints(dot(color, RED_DIFFERENCE) + NEUTRAL))


def _bytes_at(context: Any, builder: ir.IRBuilder, array: types.Array, values: Any, count: int) -> ir.Value:
    address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(address, ir.VectorType(ir.IntType(8), count).as_pointer())


@intrinsic
def _load_colors(_: Any, array: types.Array, start: types.Integer) -> Typed:
    """Red, green and blue of the sixteen pixels whose bytes begin at `start`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        mixed = builder.load(_bytes_at(context, builder, array, values, 3 * WIDTH), align=1)
        channels = [pick(builder, mixed, range(first, 3 * WIDTH, 3)) for first in range(3)]
        lanes = [builder.uitofp(channel, context.get_value_type(FLOATS)) for channel in channels]
        return context.make_tuple(builder, signature.return_type, lanes)

    return types.UniTuple(FLOATS, 3)(array, types.intp), emit


@intrinsic
def _store_bytes(_: Any, array: types.Array, start: types.Integer, value: Lanes) -> Typed:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        address = _bytes_at(context, builder, array, values, WIDTH)
        builder.store(builder.trunc(values[2], ir.VectorType(ir.IntType(8), WIDTH)), address, align=1)

    return types.none(array, types.intp, value), emit


@intrinsic
def _pairs(_: Any, first: Lanes, second: Lanes) -> Typed:
    """The sums of neighbours among the thirty-two numbers."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        return builder.fadd(*(pick(builder, values[0], range(side, RUN, 2), values[1]) for side in (0, 1)))

    return FLOATS(FLOATS, FLOATS), emit
