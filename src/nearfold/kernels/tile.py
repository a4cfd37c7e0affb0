"""The scan's inner loop: a tile of queries by reference rows, scored in vector registers.

Numba's vectoriser does not produce this loop, so it is written in LLVM's portable vector
operations. The tile's shape follows the registers of the processor that Numba compiles for.
"""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

# How a query q and a row r are scored. The first two start from a bias for the row.
DOT = 0  # |r|² + Σ q·r, for queries packed as -2q
MAXIMA = 1  # -Σ r/2 + Σ max(q, r), since |q - r| = 2 max(q, r) - q - r
SQUARES = 2  # Σ (q - r)²
LARGEST = 3  # max |q - r|
POWERS = 4  # Σ |q - r|^p, by the approximations below

# On [0, 1], log2(1 + x) and 2^x - 1 are each x + x(1 - x)(a + bx), to within these many bits.
LOG2_TERMS, LOG2_ERROR = (0.42286, -0.15922), 9e-4
EXP2_TERMS, EXP2_ERROR = (-0.30457, -0.07827), 3e-4


def _tile_shape() -> tuple[int, int, int]:
    """Queries, vectors of rows, and lanes: as many sums as leave a few registers to work with."""
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    if "+avx512f" in features:
        return 12, 2, 16
    if "+avx" in features:
        return 6, 2, 8
    return (6, 4, 4) if platform.machine().lower() in ("arm64", "aarch64") else (6, 2, 4)


QUERIES, _VECTORS, _LANES = _tile_shape()
ROWS = _VECTORS * _LANES

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), _LANES), ir.VectorType(_INT, _LANES)
_CELLS = [(query, vector) for query in range(QUERIES) for vector in range(_VECTORS)]
_ONE = 2.0**23  # the step in a float32's bits when it doubles


class _Vectors:
    """Emits arithmetic on vectors of float32."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, pointer: Any, offset: Any, stride: int = 1) -> Any:
        offset = _INT(offset) if isinstance(offset, int) else offset
        return self.builder.gep(pointer, [self.builder.mul(offset, offset.type(stride))])

    def load(self, pointer: Any, vector: int) -> Any:
        address = self.builder.bitcast(self.at(pointer, vector, _LANES), _FLOATS.as_pointer())
        return self.builder.load(address, align=4, typ=_FLOATS)

    def store(self, value: Any, pointer: Any, vector: int) -> None:
        address = self.builder.bitcast(self.at(pointer, vector, _LANES), _FLOATS.as_pointer())
        self.builder.store(value, address, align=4)

    def spread(self, scalar: Any) -> Any:
        first = self.builder.insert_element(_FLOATS(ir.Undefined), scalar, _INT(0))
        return self.builder.shuffle_vector(first, first, _INTS([0] * _LANES))

    def constant(self, value: float) -> Any:
        return _FLOATS([value] * _LANES)

    def call(self, name: str, *arguments: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
        name = f"llvm.{name}.v{_LANES}f32"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def larger(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", a, b), a, b)

    def gap(self, a: Any, b: Any) -> Any:
        return self.call("fabs", self.builder.fsub(a, b))

    def power(self, size: Any, p: Any) -> Any:
        """A float's bits are nearly its logarithm: mend that, multiply by p, and undo it."""
        builder, bias = self.builder, 127 * _ONE
        logarithm = self._bend(builder.bitcast(size, _INTS), LOG2_TERMS)
        offset = self.call("fmuladd", p, self.constant(-bias), self.constant(bias))
        scaled = self.larger(self.call("fmuladd", logarithm, p, offset), self.constant(_ONE))
        bits = self._bend(builder.fptosi(scaled, _INTS), EXP2_TERMS)
        return builder.bitcast(builder.fptosi(bits, _INTS), _FLOATS)

    def _bend(self, bits: Any, terms: tuple[float, float]) -> Any:
        """Add x(1 - x)(a + bx) to a fixed-point number whose fraction is x."""
        builder, (a, b) = self.builder, terms
        x = builder.sitofp(builder.and_(bits, _INTS([int(_ONE) - 1] * _LANES)), _FLOATS)
        bend = self.call("fmuladd", x, self.constant(-b / _ONE**2), self.constant((b - a) / _ONE))
        bend = self.call("fmuladd", x, bend, self.constant(a))
        return self.call("fmuladd", x, bend, builder.sitofp(bits, _FLOATS))


def _steps(emit: _Vectors, p: Any) -> dict[int, Callable[[Any, Any, Any], Any]]:
    """For each form, how one feature of a query and of some rows changes their sums."""
    builder = emit.builder

    def add_square(total: Any, q: Any, r: Any) -> Any:
        gap = builder.fsub(q, r)
        return emit.call("fmuladd", gap, gap, total)

    return {
        DOT: lambda total, q, r: emit.call("fmuladd", q, r, total),
        MAXIMA: lambda total, q, r: builder.fadd(total, emit.larger(q, r)),
        SQUARES: add_square,
        LARGEST: lambda total, q, r: emit.larger(total, emit.gap(q, r)),
        POWERS: lambda total, q, r: builder.fadd(total, emit.power(emit.gap(q, r), p)),
    }


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    form, p, groups, group, panels, biases, panel, limits, scores, masks = (
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    emit = _Vectors(builder)
    width = builder.extract_value(panels.shape, 1)
    query_values = emit.at(groups.data, builder.mul(group, width), QUERIES)
    row_values = emit.at(panels.data, builder.mul(panel, width), ROWS)
    bias, limit = emit.at(biases.data, panel, ROWS), emit.at(limits.data, group, QUERIES)
    hit = cgutils.alloca_once_value(builder, cgutils.false_bit)

    def accumulate(code: int, step: Callable[[Any, Any, Any], Any]) -> dict[tuple[int, int], Any]:
        sums = {cell: cgutils.alloca_once(builder, _FLOATS) for cell in _CELLS}
        for (_, vector), total in sums.items():
            start = emit.load(bias, vector) if code in (DOT, MAXIMA) else emit.constant(0)
            builder.store(start, total)
        with cgutils.for_range(builder, width) as feature:
            row_feature = emit.at(row_values, feature.index, ROWS)
            query_feature = emit.at(query_values, feature.index, QUERIES)
            rows = [emit.load(row_feature, vector) for vector in range(_VECTORS)]
            for query in range(QUERIES):
                value = emit.spread(builder.load(emit.at(query_feature, query)))
                for vector, row in enumerate(rows):
                    total = sums[query, vector]
                    builder.store(step(builder.load(total), value, row), total)
        return {cell: builder.load(total) for cell, total in sums.items()}

    def passing(values: Any, query: int) -> Any:
        return builder.fcmp_ordered("<=", values, emit.spread(builder.load(emit.at(limit, query))))

    def as_bits(flags: Any) -> Any:
        return builder.zext(builder.bitcast(flags, ir.IntType(_LANES)), ir.IntType(64))

    def compare(sums: dict[tuple[int, int], Any]) -> None:
        anywhere = ir.VectorType(ir.IntType(1), _LANES)([0] * _LANES)
        for (query, _), values in sums.items():
            anywhere = builder.or_(anywhere, passing(values, query))
        with builder.if_then(cgutils.is_not_null(builder, as_bits(anywhere)), likely=False):
            builder.store(cgutils.true_bit, hit)
            for (query, vector), values in sums.items():
                emit.store(values, scores.data, query * _VECTORS + vector)
            for query in range(QUERIES):
                mask = ir.IntType(64)(0)
                for vector in range(_VECTORS):
                    bits = as_bits(passing(sums[query, vector], query))
                    mask = builder.or_(mask, builder.shl(bits, bits.type(vector * _LANES)))
                builder.store(mask, emit.at(masks.data, query))

    for code, step in _steps(emit, emit.spread(builder.fptrunc(p, ir.FloatType()))).items():
        with builder.if_then(builder.icmp_signed("==", form, form.type(code))):
            compare(accumulate(code, step))
    return builder.load(hit)


def _score_tile(
    context: Any,
    form: Any,
    p: Any,
    groups: Any,
    group: Any,
    panels: Any,
    biases: Any,
    panel: Any,
    limits: Any,
    scores: Any,
    masks: Any,
) -> Any:
    """Score `groups[group]` against `panels[panel]`; say if a score is within its query's limit.

    Only then are `scores` (QUERIES by ROWS) and `masks` (a bit for each row that passed) written.
    """
    whole = types.intp
    arguments = (whole, types.float64, groups, whole, panels, biases, whole, limits, scores, masks)
    return types.boolean(*arguments), _emit_tile


score_tile = intrinsic(_score_tile)
