"""What the splat kernels need of `Lanes` beyond `simd.lanes`: exponentials, and moves across lanes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hypersim.simd.cache import njit
from hypersim.simd.lanes import (
    FLOATS,
    INTS,
    WIDTH,
    Lanes,
    Typed,
    clamp,
    float_bits,
    floats,
    inline,
    intrinsic,
    load,
    maximum,
    store,
    store_square,
    where,
)
from hypersim.simd.masks import call, pick

allocating_kernel: Callable[..., Any] = njit(cache=True, nogil=True, error_model="numpy")
"""Compiles a kernel that makes arrays of its own."""

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_ROUNDER = 1.5 * 2**23
"""Adding this to a float32 rounds it to an integer, which it leaves in the lowest bits."""


@intrinsic
def _offset(_: Any, array: types.Array, index: types.Type) -> Typed:
    """The flat position of `array[index]`; axes that the index leaves out start at 0."""
    kinds = getattr(index, "types", (index,))

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        shape = cgutils.unpack_tuple(builder, context.make_array(array)(context, builder, values[0]).shape)
        given = cgutils.unpack_tuple(builder, values[1]) if isinstance(index, types.BaseTuple) else values[1:]
        offset = cgutils.intp_t(0)
        for axis, size in enumerate(shape):
            offset = builder.mul(offset, size)
            if axis < len(kinds):
                offset = builder.add(offset, context.cast(builder, given[axis], kinds[axis], types.intp))
        return offset

    return types.intp(array, index), emit


@inline
def read(array: np.ndarray, index: Any) -> Lanes:
    """The sixteen values from `array[index]` on."""
    return load(array, _offset(array, index))


@inline
def write(array: np.ndarray, index: Any, value: Lanes) -> None:
    store(array, _offset(array, index), value)


@intrinsic
def _load_square(_: Any, array: types.Array, start: types.Integer, stride: types.Integer) -> Typed:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        address, rows = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]]), []
        for _ in range(4):
            rows.append(builder.load(builder.bitcast(address, ir.VectorType(ir.FloatType(), 4).as_pointer()), align=4))
            address = builder.gep(address, [values[2]])
        upper, lower = pick(builder, rows[0], range(8), rows[1]), pick(builder, rows[2], range(8), rows[3])
        return pick(builder, upper, range(WIDTH), lower)

    return FLOATS(array.copy(dtype=types.float32, layout="C"), types.intp, types.intp), emit


@inline
def read_square(array: np.ndarray, index: Any) -> Lanes:
    """The 4 × 4 values whose top left corner is `array[index]`, row by row."""
    return _load_square(array, _offset(array, index), array.shape[-1])


@inline
def write_square(array: np.ndarray, index: Any, value: Lanes) -> None:
    store_square(array, _offset(array, index), array.shape[-1], value)


@intrinsic
def _from_bits(_: Any, value: types.Type) -> Typed:
    return FLOATS(INTS), lambda _, builder, __, values: builder.bitcast(values[0], _FLOATS)


@intrinsic
def sqrt(_: Any, value: types.Type) -> Typed:
    return FLOATS(FLOATS), lambda _, builder, __, values: call(builder, "llvm.sqrt.v16f32", _FLOATS, *values)


@inline
def _scaled(x: Lanes, rounded: Lanes) -> Lanes:
    """x 2^n, given n + `_ROUNDER`."""
    return _from_bits(float_bits(x) + (float_bits(rounded) << 23))


@inline
def quick_exp2(x: Lanes) -> Lanes:
    """2^x to 4 parts in a million for |x| < 126, and rubbish beyond."""
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    return _scaled(1 + f * (0.69312419 + f * (0.24022099 + f * (0.05590643 + f * 0.00967104))), rounded)


@inline
def rough_exp2(x: Lanes) -> Lanes:
    """The same to 2 parts in a thousand."""
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    return _scaled(1 + f * (0.702942 + f * 0.239864), rounded)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x to float32's precision, with x held between -40 and 40."""
    x = clamp(x, -40.0, 40.0)
    rounded = x * math.log2(math.e) + _ROUNDER
    f = x - (rounded - _ROUNDER) * math.log(2)
    return _scaled(1 + f * (1 + f * (1 / 2 + f * (1 / 6 + f * (1 / 24 + f * (1 / 120 + f * (1 / 720)))))), rounded)


@inline
def log2(x: Lanes) -> Lanes:
    """The logarithm of a positive x."""
    rounded = (127 - floats(float_bits(x)) * 2.0**-23) + _ROUNDER
    mantissa = _scaled(x, rounded)
    s = (mantissa - 1) / (mantissa + 1)
    t = s * s
    return s * (1 + t * (1 / 3 + t * (1 / 5 + t * (1 / 7)))) * (2 / math.log(2)) - (rounded - _ROUNDER)


@inline
def sign(x: Lanes) -> Lanes:
    return where(x > 0, 1.0, where(x < 0, -1.0, 0.0))


@inline
def absolute(x: Lanes) -> Lanes:
    return maximum(x, 0 - x)


@intrinsic
def largest(_: Any, value: types.Type) -> Typed:
    """The greatest of the lanes."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        best = values[0]
        for distance in (8, 4, 2, 1):
            other = pick(builder, best, [lane ^ distance for lane in range(WIDTH)])
            best = builder.select(builder.fcmp_ordered(">", best, other), best, other)
        return builder.extract_element(best, _I32(0))

    return types.float32(FLOATS), emit


def _sixteen(builder: ir.IRBuilder, rows: ir.Value) -> list[ir.Value]:
    given = cgutils.unpack_tuple(builder, rows)
    return given + [ir.Constant(_FLOATS, [0.0] * WIDTH)] * (WIDTH - len(given))


@intrinsic
def transposed(_: Any, rows: types.UniTuple) -> Typed:
    """The sixteen columns of a tuple of up to sixteen `Lanes`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        mixed = _sixteen(builder, values[0])
        zips = [[start + lane // 2 + WIDTH * (lane % 2) for lane in range(WIDTH)] for start in (0, 8)]
        for _ in range(4):
            mixed = [pick(builder, mixed[i], picks, mixed[i + 8]) for i in range(8) for picks in zips]
        return context.make_tuple(builder, signature.return_type, mixed)

    return types.UniTuple(FLOATS, WIDTH)(rows), emit


@intrinsic
def sums(_: Any, rows: types.UniTuple) -> Typed:
    """Lane i is the sum of the lanes of `rows[i]`, for a tuple of up to sixteen."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        folded = _sixteen(builder, values[0])
        for distance in (1, 2, 4, 8):
            own = [lane + (WIDTH if lane & distance else 0) for lane in range(WIDTH)]
            folded = [
                builder.fadd(pick(builder, a, own, b), pick(builder, a, [lane ^ distance for lane in own], b))
                for a, b in zip(folded[::2], folded[1::2], strict=True)
            ]
        return folded[0]

    return FLOATS(rows), emit


@intrinsic
def bit_column(_: Any, words: types.Array, chosen: types.Integer) -> Typed:
    """Bit i of the result tells whether `words[i]` has the `chosen` bit, for 64 uint16 words."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        vector = ir.VectorType(ir.IntType(16), 64)
        start, none = context.make_array(words)(context, builder, values[0]).data, ir.Constant(vector, None)
        mask = pick(builder, builder.insert_element(none, values[1], _I32(0)), [0] * 64)
        found = builder.and_(builder.load(builder.bitcast(start, vector.as_pointer()), align=2), mask)
        return builder.bitcast(builder.icmp_unsigned("!=", found, none), ir.IntType(64))

    return types.int64(words, types.uint16), emit
