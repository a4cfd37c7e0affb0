"""The scan's inner loop: a tile of queries by reference rows, scored in vector registers.

Numba's vectoriser does not produce this loop, so it is written in LLVM's portable vector
operations. The tile's shape follows the registers of the processor that Numba compiles for.
"""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import chain
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic

from nearfold.runtime import cgutils, get_host_cpu_features

# How a query q and a row r are scored. The term outside a sum is the row's bias.
DOT = 0  # |r|² + Σ q·r, for queries packed as -2q
MAXIMA = 1  # -Σ r/2 + Σ max(q, r), since |q - r| = 2 max(q, r) - q - r
SQUARES = 2  # Σ (q - r)²
LARGEST = 3  # max |q - r|
POWERS = 4  # Σ |q - r|^p, by the approximations below
WHOLE_DOT = 5  # |r|²/2 + Σ q·r, for queries packed as -q, where each lane holds two 16-bit integers

# On [0, 1], log2(1 + x) and 2^x - 1 are each x + x(1 - x)(a + bx), to within these many bits.
LOG2_TERMS, LOG2_ERROR = (0.42286, -0.15922), 1e-3
EXP2_TERMS, EXP2_ERROR = (-0.30457, -0.07827), 3e-4


_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)


def _tile_shape() -> tuple[int, int, int]:
    """Queries, vectors of rows, and lanes: as many sums as leave a few registers to work with."""
    if "+avx512bw" in _FEATURES:
        return 12, 2, 16
    if "+avx" in _FEATURES:
        return 6, 2, 8
    return (6, 4, 4) if platform.machine().lower() in ("arm64", "aarch64") else (6, 2, 4)


QUERIES, _VECTORS, _LANES = _tile_shape()
ROWS = _VECTORS * _LANES
# Hits are reported for this many panels at a time: a query's hits in them fill one 64-bit mask.
STRIP = 64 // ROWS
# x86 multiplies and adds pairs of 16-bit integers at up to twice the rate of float32.
HAS_WHOLE_DOT = "+avx2" in _FEATURES

_INT, _WHOLE, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_FLOATS, _INTS = ir.VectorType(_FLOAT, _LANES), ir.VectorType(_INT, _LANES)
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

    def add_pair_products(self, total: Any, a: Any, b: Any) -> Any:
        """The WHOLE_DOT step, on vectors whose bits are integers."""
        builder, pairs = self.builder, ir.VectorType(ir.IntType(16), 2 * _LANES)
        name = "llvm.x86.avx512.pmaddw.d.512" if _LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        signature = ir.FunctionType(_INTS, [pairs, pairs])
        multiply = cgutils.get_or_insert_function(builder.module, signature, name)
        products = builder.call(multiply, [builder.bitcast(a, pairs), builder.bitcast(b, pairs)])
        return builder.bitcast(builder.add(builder.bitcast(total, _INTS), products), _FLOATS)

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
        WHOLE_DOT: emit.add_pair_products,
        LARGEST: lambda total, q, r: emit.larger(total, emit.gap(q, r)),
        POWERS: lambda total, q, r: builder.fadd(total, emit.power(emit.gap(q, r), p)),
    }


def _accumulate(
    emit: _Vectors, form: int, p: Any, width: Any, queries: Any, rows: Any, bias: Any, scores: Any
) -> None:
    """Score one tile. Forms that need more spare registers take its queries a few at a time."""
    builder, step = emit.builder, _steps(emit, p)[form]
    together = {LARGEST: 3, POWERS: 1}.get(form, QUERIES)
    cells = [(query, vector) for query in range(together) for vector in range(_VECTORS)]
    sums = {cell: cgutils.alloca_once(builder, _FLOATS) for cell in cells}
    with _rolled_loop(builder, _WHOLE(QUERIES // together)) as part:
        for (_, vector), total in sums.items():
            start = (
                emit.load(bias, vector) if form in (DOT, MAXIMA, WHOLE_DOT) else emit.constant(0)
            )
            builder.store(start, total)
        with _rolled_loop(builder, width) as feature:
            of_rows = [emit.load(emit.at(rows, feature, ROWS), v) for v in range(_VECTORS)]
            of_queries = emit.at(emit.at(queries, feature, QUERIES), part, together)
            for query in range(together):
                value = emit.spread(builder.load(emit.at(of_queries, query)))
                for vector, row in enumerate(of_rows):
                    total = sums[query, vector]
                    builder.store(step(builder.load(total), value, row), total)
        written = emit.at(scores, part, together * ROWS)
        for (query, vector), total in sums.items():
            score = builder.load(total)
            if form == WHOLE_DOT:
                score = builder.sitofp(builder.bitcast(score, _INTS), _FLOATS)
            emit.store(score, written, query * _VECTORS + vector)


@contextmanager
def _rolled_loop(builder: Any, count: Any) -> Iterator[Any]:
    """A loop that LLVM may not unroll, as that would push sums out of their registers."""
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
        latch = builder.block
    rolled = builder.module.add_metadata(
        [ir.MetaDataString(builder.module, "llvm.loop.unroll.disable")]
    )
    identity = ir.MDValue(builder.module, [rolled], name=str(len(builder.module.metadata)))
    identity.operands = (identity, rolled)  # a loop's metadata must start with itself
    latch.terminator.set_metadata("llvm.loop", identity)


def _sweep(module: Any, form: int) -> Any:
    """The function that scores strips until one has a hit. Apart, it has every register."""
    pointers = [_FLOAT.as_pointer()] * 5 + [_WHOLE.as_pointer()]
    signature = ir.FunctionType(_WHOLE, [_FLOAT, _WHOLE, _WHOLE, _WHOLE, *pointers])
    function = ir.Function(module, signature, module.get_unique_name(f"sweep{form}"))
    function.linkage = "internal"
    function.attributes.add("noinline")
    p, width, start, stop, queries, panels, biases, limits, scores, masks = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    emit = _Vectors(builder)

    def bits(flags: Any) -> Any:
        return builder.zext(builder.bitcast(flags, ir.IntType(_LANES)), _WHOLE)

    def passing(tile: Any, query: int) -> list[Any]:
        limit = emit.spread(builder.load(emit.at(limits, query)))
        vectors = (emit.load(tile, query * _VECTORS + vector) for vector in range(_VECTORS))
        return [builder.fcmp_ordered("<=", vector, limit) for vector in vectors]

    def include(pointer: Any, more: Any) -> None:
        builder.store(builder.or_(builder.load(pointer), more), pointer)

    anywhere = cgutils.alloca_once_value(builder, _WHOLE(0))
    strips = builder.sdiv(builder.add(builder.sub(stop, start), _WHOLE(STRIP - 1)), _WHOLE(STRIP))
    with _rolled_loop(builder, strips) as strip:
        first = builder.add(start, builder.mul(strip, _WHOLE(STRIP)))
        left = builder.sub(stop, first)
        count = builder.select(builder.icmp_signed("<", left, _WHOLE(STRIP)), left, _WHOLE(STRIP))
        with _rolled_loop(builder, count) as part:
            panel, tile = builder.add(first, part), emit.at(scores, part, QUERIES * ROWS)
            rows = emit.at(panels, builder.mul(panel, width), ROWS)
            bias = emit.at(biases, panel, ROWS)
            _accumulate(emit, form, emit.spread(p), width, queries, rows, bias, tile)
            flags = chain(*(passing(tile, query) for query in range(QUERIES)))
            include(anywhere, bits(reduce(builder.or_, flags)))
        with builder.if_then(cgutils.is_not_null(builder, builder.load(anywhere)), likely=False):
            found = [cgutils.alloca_once_value(builder, _WHOLE(0)) for _ in range(QUERIES)]
            with _rolled_loop(builder, count) as part:
                tile, shift = emit.at(scores, part, QUERIES * ROWS), builder.mul(part, _WHOLE(ROWS))
                for query, mask in enumerate(found):
                    vectors = enumerate(passing(tile, query))
                    parts = [builder.shl(bits(f), _WHOLE(v * _LANES)) for v, f in vectors]
                    include(mask, builder.shl(reduce(builder.or_, parts), shift))
            for query, mask in enumerate(found):
                builder.store(builder.load(mask), emit.at(masks, query))
            builder.ret(first)
    builder.ret(stop)
    return function


def _emit_next_hit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    form, p, groups, group, panels, biases, start, stop, limits, scores, masks = (
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    emit, width = _Vectors(builder), builder.extract_value(panels.shape, 1)
    queries = emit.at(groups.data, builder.mul(group, width), QUERIES)
    passed = [builder.fptrunc(p, _FLOAT), width, start, stop, queries, panels.data, biases.data]
    passed += [emit.at(limits.data, group, QUERIES), scores.data, masks.data]
    hit = cgutils.alloca_once_value(builder, stop)
    for code in [DOT, MAXIMA, SQUARES, LARGEST, POWERS] + [WHOLE_DOT] * HAS_WHOLE_DOT:
        with builder.if_then(builder.icmp_signed("==", form, _WHOLE(code))):
            builder.store(builder.call(_sweep(builder.module, code), passed), hit)
    return builder.load(hit)


def _next_hit(
    context: Any,
    form: Any,
    p: Any,
    groups: Any,
    group: Any,
    panels: Any,
    biases: Any,
    start: Any,
    stop: Any,
    limits: Any,
    scores: Any,
    masks: Any,
) -> Any:
    """Where the first strip of `panels[start:stop]` begins that has a score within a limit.

    Its tiles are left in `scores`, and `masks` gets a bit for each row that passed, query by query.
    Where there is none, the answer is `stop`.
    """
    whole = types.int64
    arguments = (whole, types.float64, groups, whole, panels, biases, whole, whole)
    return whole(*arguments, limits, scores, masks), _emit_next_hit


next_hit = intrinsic(_next_hit)
