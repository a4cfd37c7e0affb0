"""LLVM operations on short vectors of float64, for loops that Numba does not vectorise."""

from typing import Any

from llvmlite import ir


def data_pointers(context: Any, builder: Any, signature: Any, arrays: Any) -> list[Any]:
    """Where each of an intrinsic's leading arguments, `arrays`, keeps its values."""
    return [
        context.make_array(kind)(context, builder, array).data
        for kind, array in zip(signature.args[: len(arrays)], arrays, strict=True)
    ]


class Vectors:
    """Emits operations on vectors of `lanes` values."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self._builder, self._type = builder, ir.VectorType(ir.DoubleType(), lanes)
        self._first_lane = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        self.zeros = self._type(None)

    def row(self, matrix: Any, index: Any) -> Any:
        """The address of a row, in a contiguous matrix that is one vector wide."""
        return self._builder.gep(self._builder.bitcast(matrix, self._type.as_pointer()), [index])

    def repeat(self, value: Any) -> Any:
        first = self._builder.insert_element(self.zeros, value, ir.IntType(32)(0))
        return self._builder.shuffle_vector(first, first, self._first_lane)

    def add_product(self, total: Any, a: Any, b: Any) -> Any:
        product = self._builder.fmul(a, b, flags=["contract"])
        return self._builder.fadd(product, total, flags=["contract"])
