"""How truth values in lanes become machine code.

AVX2 has no registers for masks. Left to itself, LLVM packs sixteen truth values into bytes after each comparison and
unpacks them for each choice, and it turns a choice that is stored into a masked store, which is slow on AMD's
processors. So there a mask is kept as sixteen 32-bit words, and AVX's own instructions work on each half.
"""

from llvmlite import ir
from numba import config
from numba.core import cgutils, codegen

WIDTH = 16
HALF = WIDTH // 2
_STATED_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (codegen.get_host_cpu_features() if _STATED_FEATURES is None else _STATED_FEATURES).split(",")
HAS_WIDE_MASKS = "+avx2" in _FEATURES and "+avx512f" not in _FEATURES
_I32 = ir.IntType(32)
MASK_TYPE = ir.VectorType(_I32 if HAS_WIDE_MASKS else ir.IntType(1), WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_HALF_FLOATS = ir.VectorType(ir.FloatType(), HALF)
_AVX_PREDICATES = {"==": 0, "<": 17, "<=": 18, ">=": 29, ">": 30}
"""The ordered, quiet comparisons of `vcmpps`."""


def pick(builder: ir.IRBuilder, vector: ir.Value, lanes: range | list[int], more: ir.Value | None = None) -> ir.Value:
    """A vector of these lanes. Those of `more` are numbered after those of `vector`."""
    order = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, more or vector, order)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Calls one of LLVM's intrinsics."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def compare(builder: ir.IRBuilder, symbol: str, a: ir.Value, b: ir.Value) -> ir.Value:
    """The mask of a comparison of float or integer lanes. It is false where either is NaN."""
    if a.type != _FLOATS:
        truths = builder.icmp_signed(symbol, a, b)
        return builder.sext(truths, MASK_TYPE) if HAS_WIDE_MASKS else truths
    if not HAS_WIDE_MASKS:
        return builder.fcmp_ordered(symbol, a, b)
    predicate = ir.IntType(8)(_AVX_PREDICATES[symbol])
    halves = [
        call(builder, "llvm.x86.avx.cmp.ps.256", _HALF_FLOATS, *pair, predicate) for pair in _halves(builder, a, b)
    ]
    return _joined(builder, halves, MASK_TYPE)


def choose(builder: ir.IRBuilder, mask: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
    """`yes` in the lanes of the mask, and `no` in the others."""
    if not HAS_WIDE_MASKS:
        return builder.select(mask, yes, no)
    operands = _halves(builder, no, yes, mask)
    halves = [call(builder, "llvm.x86.avx.blendv.ps.256", _HALF_FLOATS, *triple) for triple in operands]
    return _joined(builder, halves, yes.type)


def to_bits(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    """A 64-bit integer whose bit k is lane k of the mask."""
    if not HAS_WIDE_MASKS:
        return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64))
    low, high = (call(builder, "llvm.x86.avx.movmsk.ps.256", _I32, *half) for half in _halves(builder, mask))
    return builder.zext(builder.or_(low, builder.shl(high, _I32(HALF))), ir.IntType(64))


def _halves(builder: ir.IRBuilder, *vectors: ir.Value) -> list[list[ir.Value]]:
    """The vectors' low halves, then their high halves, with their bits taken as floats."""
    as_floats = [builder.bitcast(vector, _FLOATS) for vector in vectors]
    return [[pick(builder, vector, range(first, first + HALF)) for vector in as_floats] for first in (0, HALF)]


def _joined(builder: ir.IRBuilder, halves: list[ir.Value], kind: ir.Type) -> ir.Value:
    return builder.bitcast(pick(builder, halves[0], range(WIDTH), halves[1]), kind)
