"""Sixteen numbers as one value, for numba kernels.

numba vectorises only simple loops. With these values a kernel says what happens to sixteen pixels at once, and LLVM
maps that onto the vectors that the processor has. Lanes hold float32, int32 or truth values, and take Python's
arithmetic, comparison and bitwise operators; a scalar operand stands for sixteen copies of itself.

Lanes exist only inside kernels. Arrays are C-contiguous and indexed as if flat, with no bounds check.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from hypersim.simd.cache import njit
from hypersim.simd.inlining import InlineCompiler
from hypersim.simd.masks import MASK_TYPE, WIDTH, call, choose, compare, pick, to_bits

ALL_LANES = (1 << WIDTH) - 1
"""What `bits` gives for a mask that is true in every lane."""
Lanes = Any
Vector = tuple[Lanes, Lanes, Lanes]
"""Of lanes, or of plain numbers."""
Typed = tuple[Any, Callable[..., ir.Value | None]]
"""What an intrinsic gives numba: its signature and the function that emits its code."""

# Without numba's runtime a kernel cannot allocate, and in return passes arrays without counting references.
kernel: Callable[[Any], Any] = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
"""Compiles a function that Python calls."""
inline: Callable[[Any], Any] = register_jitable(
    forceinline=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, pipeline_class=InlineCompiler
)
"""Marks a function that kernels inline."""
intrinsic: Callable[[Any], Any] = extending.intrinsic
"""Makes an operation on lanes from a function of its operands' types."""

_I32 = ir.IntType(32)


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class LanesType(types.Type):
    """numba's type of a value with sixteen lanes of `element`."""

    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


FLOATS, INTS, MASK = LanesType(types.float32), LanesType(types.int32), LanesType(types.boolean)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        numbers = ir.VectorType(manager.lookup(kind.element).get_value_type(), WIDTH)
        super().__init__(manager, kind, MASK_TYPE if kind == MASK else numbers)


def _spread(context: Any, builder: ir.IRBuilder, value: ir.Value, given: types.Type, kind: LanesType) -> ir.Value:
    if isinstance(given, LanesType):
        return value
    empty = ir.Constant(context.get_value_type(kind), None)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.element), _I32(0))
    return pick(builder, first, [0] * WIDTH)


def _shared_kind(*operands: types.Type) -> LanesType | None:
    """The one kind of lanes among the operands. Integer lanes refuse a fraction, which they would truncate."""
    kinds = {operand for operand in operands if isinstance(operand, LanesType)}
    if len(kinds) != 1 or (FLOATS not in kinds and any(isinstance(operand, types.Float) for operand in operands)):
        return None
    return kinds.pop()


def _define(function: Callable[..., Any], emit: Callable[..., ir.Value], result: LanesType | None = None) -> None:
    """Teaches numba a function of two operands, of which at least one has lanes."""

    def typer(a: types.Type, b: types.Type) -> LanesType | None:
        kind = _shared_kind(a, b)
        return kind and (result or kind)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        kind = next(given for given in signature.args if isinstance(given, LanesType))
        a, b = (_spread(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        return emit(builder, kind == FLOATS, a, b)

    type_callable(function)(lambda _: typer)
    for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *operands)(lower)


def _arithmetic(on_floats: str, on_ints: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, real: bool, a: ir.Value, b: ir.Value) -> ir.Value:
        return getattr(builder, on_floats)(a, b, flags=["contract"]) if real else getattr(builder, on_ints)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., ir.Value]:
    return lambda builder, real, a, b: compare(builder, symbol, a, b)


def _choice(symbol: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, real: bool, a: ir.Value, b: ir.Value) -> ir.Value:
        return builder.select((builder.fcmp_ordered if real else builder.icmp_signed)(symbol, a, b), a, b)

    return emit


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane; `b` where `a` is NaN."""
    raise TypeError("lanes exist only in kernels")


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane; `b` where `a` is NaN."""
    raise TypeError("lanes exist only in kernels")


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and_": ("", "and_"),
    "or_": ("", "or_"),
    "lshift": ("", "shl"),
    "rshift": ("", "ashr"),
}.items():
    _define(getattr(operator, _name), _arithmetic(*_instructions))
    _define(getattr(operator, "i" + _name.rstrip("_")), _arithmetic(*_instructions))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), MASK)
_define(minimum, _choice("<"))
_define(maximum, _choice(">"))


@intrinsic
def lane_numbers(_: Any) -> Typed:
    """0 to 15."""
    return INTS(), lambda *_: ir.Constant(ir.VectorType(_I32, WIDTH), list(range(WIDTH)))


def _conversion(kind: LanesType, instruction: str) -> Any:
    def typed(_: Any, value: types.Type) -> Typed:
        def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
            if isinstance(value, LanesType) and value != kind:
                return getattr(builder, instruction)(values[0], context.get_value_type(kind))
            return _spread(context, builder, values[0], value, kind)

        return kind(value), emit

    return intrinsic(typed)


floats = _conversion(FLOATS, "sitofp")
"""float32 lanes from a scalar or from integer lanes."""
ints = _conversion(INTS, "fptosi")
"""int32 lanes from a scalar, or from float lanes that fit, rounded towards zero."""


@intrinsic
def float_bits(_: Any, value: LanesType) -> Typed:
    """The bit patterns of float lanes."""
    return INTS(FLOATS), lambda context, builder, _, values: builder.bitcast(values[0], context.get_value_type(INTS))


@intrinsic
def floor(_: Any, value: LanesType) -> Typed:
    """Float lanes rounded down."""
    return FLOATS(FLOATS), lambda _, builder, __, values: call(builder, "llvm.floor.v16f32", values[0].type, *values)


@intrinsic
def smallest(_: Any, value: LanesType) -> Typed:
    """The least of integer lanes."""
    name = "llvm.vector.reduce.smin.v16i32"
    return types.int32(INTS), lambda _, builder, __, values: call(builder, name, _I32, *values)


@intrinsic
def where(_: Any, mask: LanesType, yes: types.Type, no: types.Type) -> Typed:
    """`yes` in the lanes of `mask` and `no` in the others. Two scalars give float lanes."""
    kind = yes if isinstance(yes, LanesType) else no if isinstance(no, LanesType) else FLOATS

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        chosen, other = _spread(context, builder, values[1], yes, kind), _spread(context, builder, values[2], no, kind)
        return choose(builder, values[0], chosen, other)

    return kind(MASK, yes, no), emit


@intrinsic
def bits(_: Any, mask: LanesType) -> Typed:
    """An integer whose bit k is lane k of the mask."""
    return types.int64(MASK), lambda _, builder, __, values: to_bits(builder, values[0])


@intrinsic
def lowest_bit(_: Any, word: types.Integer) -> Typed:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def bit_count(_: Any, word: types.Integer) -> Typed:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


def _address(context: Any, builder: ir.IRBuilder, array: types.Array, value: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(context.make_array(array)(context, builder, value).data, [index])


def _kind_of(array: types.Array, *also: types.Type) -> LanesType:
    if array.layout != "C" or array.dtype not in (types.float32, types.int32, *also):
        raise TypeError(f"lanes cannot be kept in {array}")
    return FLOATS if array.dtype == types.float32 else INTS


@intrinsic
def load(_: Any, array: types.Array, start: types.Integer) -> Typed:
    """The sixteen elements from `start` on. The array may be of uint16."""
    kind = _kind_of(array, types.uint16)

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        address = _address(context, builder, array, *values)
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        lanes = builder.load(builder.bitcast(address, stored.as_pointer()), align=2)
        return builder.zext(lanes, context.get_value_type(kind)) if array.dtype == types.uint16 else lanes

    return kind(array, types.intp), emit


def _write(builder: ir.IRBuilder, address: ir.Value, vector: ir.Value) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=2)


@intrinsic
def store(_: Any, array: types.Array, start: types.Integer, value: LanesType) -> Typed:
    """Writes the sixteen elements from `start` on."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        _write(builder, _address(context, builder, array, *values[:2]), values[2])

    return types.none(array, types.intp, _kind_of(array)), emit


@intrinsic
def store_square(_: Any, array: types.Array, start: types.Integer, stride: types.Integer, value: LanesType) -> Typed:
    """Writes the lanes as four rows of four, which begin `stride` elements apart. The array may be of uint16."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        address, lanes = _address(context, builder, array, *values[:2]), values[3]
        if array.dtype == types.uint16:
            lanes = builder.trunc(lanes, ir.VectorType(ir.IntType(16), WIDTH))
        for first in range(0, WIDTH, 4):
            _write(builder, address, pick(builder, lanes, range(first, first + 4)))
            address = builder.gep(address, [values[2]])

    return types.none(array, types.intp, types.intp, _kind_of(array, types.uint16)), emit


@intrinsic
def gather_pairs(_: Any, array: types.Array, index: LanesType) -> Typed:
    """The elements at `index` and at `index + 1`, for the price of one load a lane.

    From a uint16 array they are the four elements from `index` on, two in each result with the first in its low half.
    """
    kind = _kind_of(array, types.uint16)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pair = ir.IntType(64)
        pairs = ir.Constant(ir.VectorType(pair, WIDTH), None)
        for lane in map(_I32, range(WIDTH)):
            offset = builder.zext(builder.extract_element(values[1], lane), pair)
            address = builder.bitcast(_address(context, builder, array, values[0], offset), pair.as_pointer())
            pairs = builder.insert_element(pairs, builder.load(address, align=2), lane)
        both = builder.bitcast(pairs, ir.VectorType(context.get_value_type(kind.element), 2 * WIDTH))
        halves = [pick(builder, both, range(first, 2 * WIDTH, 2)) for first in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(kind, 2)(array, INTS), emit


@inline
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """`value` brought between two bounds; NaN becomes `low`."""
    return minimum(maximum(value, low), high)


@inline
def blend(a: Lanes, b: Lanes, share: Lanes) -> Lanes:
    """`a` where `share` is 0 and `b` where it is 1."""
    return a + (b - a) * share


@inline
def dot(a: Vector, b: Vector) -> Lanes:
    """The scalar product of two vectors."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def times(a: Vector, factor: Lanes) -> Vector:
    """A vector scaled."""
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def add(a: Vector, b: Vector) -> Vector:
    """The sum of two vectors."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def multiply(a: Vector, b: Vector) -> Vector:
    """The product of two vectors, part by part."""
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]
