"""The smallest eigenpairs of a sparse cost that is positive semidefinite and 0 for constants.

Rows on a thin manifold give tiny, crowded eigenvalues, but sparse factors: Lanczos runs on the
inverse. Rows that fill many dimensions give dense factors, but eigenvalues well apart: Lanczos
runs on a polynomial of the cost. In between, both are hard, and a partly dense factor is left.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from nearfold.linalg.eigen import orient
from nearfold.linalg.elimination import Elimination
from nearfold.linalg.lanczos import WIDTH, Operator, lanczos
from nearfold.runtime import Array, Matrix, map_blocks, require_memory, serial_blas

_REMEDY = (
    "Fit on a sample of the rows and place the others with transform, or reduce the data to "
    "fewer dimensions first."
)
# Added to a diagonal, relative to its size, so that rounding cannot leave the matrix singular.
_SHIFT = 1e-13
# Work is counted in the time that a sparse product spends on one entry, about a nanosecond.
_MOST_WORK = 4e12
# The products that an eigenvector takes, if the eigenvalues are not too crowded for any number.
_FEWEST_PRODUCTS, _MOST_PRODUCTS = 500, 10_000
# The most that the polynomial's interval may span, as a ratio. Its degree grows as the square root.
_WIDEST_SPAN = 1e5
# Lanczos seldom applies the polynomial fewer times than this.
_FEWEST_STEPS = 12


class Cost(NamedTuple):
    """The symmetric `matrix`, or `matrix.T @ matrix` if it is a `root`. It is square, and CSR."""

    matrix: Matrix
    root: bool = False

    def times(self, vectors: Array) -> Array:
        image = self.matrix @ vectors
        return np.asarray(self.matrix.T @ image if self.root else image)

    def whole(self) -> Matrix:
        return self.matrix.T @ self.matrix if self.root else self.matrix


class _OutOfWork(Exception):
    """The iteration has used the work that it was allowed."""


def bottom_eigenpairs(cost: Cost, count: int, dense: bool = False) -> tuple[Array, Array]:
    """The `count` smallest eigenvalues, rising, and their oriented vectors, each of mean 0."""
    size = cost.matrix.shape[0]
    if dense or size <= max(200, 10 * count):
        return _separated(cost, _decomposed(cost, count))
    # Numbering neighbours close together also makes every later pass friendlier to the cache.
    links = abs(cost.matrix) + abs(cost.matrix.T)
    order = csgraph.reverse_cuthill_mckee(links.tocsr(), symmetric_mode=True)
    ordered = Cost(cost.matrix[order][:, order], cost.root)
    vectors = np.empty((size, count))
    vectors[order] = _iterated(ordered, count, _front(links[order][:, order].tocsr()))
    return _separated(cost, vectors)


def _decomposed(cost: Cost, count: int) -> Array:
    size = cost.matrix.shape[0]
    require_memory(
        32 * size**2, f"A dense decomposition for {size:,} rows", 'Pass eigen_solver="auto".'
    )
    matrix = cost.whole().toarray()
    # Lift the constant vector above all the others.
    matrix += (2 * np.linalg.norm(matrix, 1) + 1) / size
    return np.asarray(scipy.linalg.eigh(matrix, overwrite_a=True, driver="evd")[1][:, :count])


def _separated(cost: Cost, vectors: Array) -> tuple[Array, Array]:
    """The eigenpairs within the span of `vectors`."""
    basis = np.linalg.qr(_centred(vectors))[0]
    values, rotation = np.linalg.eigh(basis.T @ cost.times(basis))
    return np.maximum(values, 0), orient(basis @ rotation)


def _centred(vectors: Array) -> Array:
    return np.asarray(vectors - vectors.mean(axis=0))


def _front(links: Matrix) -> int:
    """The most earlier rows that reach past any one row. A factor has dense blocks of this size."""
    size = links.shape[0]
    last = (links + sparse.eye_array(size, format="csr")).tocsr()
    reach = np.maximum.reduceat(last.indices, last.indptr[:-1])
    return int(np.max(np.arange(1, size + 1) - np.cumsum(np.bincount(reach, minlength=size))))


def _iterated(cost: Cost, count: int, front: int) -> Array:
    """Where a factor would fill in, first iterate for as long as it would take."""
    size, entries = cost.matrix.shape[0], cost.matrix.nnz
    width = int(np.clip(count, 2, WIDTH))
    # Elimination leaves a little over half of the rows to a dense factor.
    sparse_work, dense_work = front**3, size**3 / 400
    factor_work = min(sparse_work, dense_work)
    products = factor_work / (entries * (1 + cost.root) + 4 * size)
    if products > _FEWEST_PRODUCTS * width:
        with suppress(_OutOfWork, np.linalg.LinAlgError):
            return _by_polynomial(cost, count, width, min(products, _MOST_PRODUCTS * width))
    if factor_work > _MOST_WORK:
        raise MemoryError(
            f"Factoring the neighbour graph of {size:,} rows needs dense blocks of at least "
            f"{front:,} rows, and would take hours. {_REMEDY}"
        )
    inverse = _inverse(cost, _factor(cost.matrix, front, fills=dense_work < sparse_work))
    found = np.empty((size, 0))

    def deflated(block: Array) -> Array:
        image = inverse(block - found @ (found.T @ block))
        return np.asarray(image - found @ (found.T @ image))

    # An eigenvalue of nearly 0 drowns the others in the inverse, so they are sought without it.
    while found.shape[1] < count:
        values, vectors = lanczos(deflated, size, count - found.shape[1], width)
        resolved = vectors[:, abs(values) >= 1e-6 * abs(values[0])]
        # Rounding leaves the inverse slightly asymmetric. One more step removes the trace of that.
        found = np.linalg.qr(np.hstack([found, deflated(resolved)]))[0]
    return found


def _factor(matrix: Matrix, front: int, fills: bool) -> Any:
    size = matrix.shape[0]
    what = f"Factoring the neighbour graph of {size:,} rows"
    shift = _SHIFT * max(1, matrix.diagonal().mean())
    shifted = (matrix + shift * sparse.eye_array(size)).tocsr()
    if fills:
        return Elimination(shifted, lambda core: require_memory(8 * core**2, what, _REMEDY))
    require_memory(60 * front**2 + 12 * matrix.nnz * np.log2(size), what, _REMEDY)
    options = {"SymmetricMode": True}
    return splu(shifted.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01, relax=1, options=options)


def _inverse(cost: Cost, factor: Any) -> Operator:
    """On vectors of mean 0. A root has far sparser factors than its square, and more digits."""
    if not cost.root:
        return lambda block: _centred(factor.solve(_centred(block)))
    # The one direction that the root cannot reach from vectors of mean 0.
    unreached = factor.solve(np.ones((cost.matrix.shape[0], 1)), "T")
    unreached /= np.linalg.norm(unreached)

    def solve(block: Array) -> Array:
        halfway = factor.solve(_centred(block), "T")
        return _centred(factor.solve(halfway - unreached @ (unreached.T @ halfway)))

    return solve


def _by_polynomial(cost: Cost, count: int, width: int, products: float) -> Array:
    """Lanczos on a Chebyshev polynomial that is small from `edge` up, and grows below it."""
    size = cost.matrix.shape[0]
    ceiling = _ceiling(cost)
    edge = ceiling / 2
    # Threads would spend short products waiting for the GIL.
    n_jobs = None if cost.matrix.nnz > 100_000 else 1

    def degree() -> int:
        return int(np.ceil(1.5 * np.sqrt(ceiling / edge)))

    def apply(block: Array) -> Array:
        nonlocal products
        products -= degree() * block.shape[1]
        if products < 0:
            raise _OutOfWork

        def filtered(column: slice) -> Array:
            vector = _centred(block[:, column.start])
            return _centred(_chebyshev(cost, vector, degree(), edge, ceiling))

        return np.column_stack(map_blocks(filtered, block.shape[1], 1, n_jobs))

    # No subspace has eigenvalues below the true ones, so the edge stays above those wanted.
    block = np.random.default_rng(0).standard_normal((size, count))
    while True:
        values, block = _separated(cost, apply(block))
        previous, edge = edge, np.clip(4 * values[-1], ceiling / _WIDEST_SPAN, ceiling / 2)
        if products < _FEWEST_STEPS * degree() * width:
            raise _OutOfWork
        if edge > 0.8 * previous:
            break
    with serial_blas():
        return lanczos(apply, size, count, width)[1]


def _ceiling(cost: Cost) -> float:
    """A bound on the largest eigenvalue: Gershgorin's, tightened by rescaling the rows."""
    sizes = Cost(abs(cost.matrix), cost.root)
    scales = np.ones(cost.matrix.shape[0])
    for _ in range(10):
        ratios = sizes.times(scales) / scales + 1e-3
        scales *= ratios / ratios.max()
    return float(ratios.max())


def _chebyshev(cost: Cost, vector: Array, degree: int, low: float, high: float) -> Array:
    middle, radius = (high + low) / 2, (high - low) / 2
    previous, current = vector, (middle * vector - cost.times(vector)) / radius
    for _ in range(degree - 1):
        following = cost.times(current)
        following -= middle * current
        following *= -2 / radius
        following -= previous
        previous, current = current, following
    return current
