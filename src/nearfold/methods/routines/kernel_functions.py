"""Kernels between rows, accurate at any offset and scale, and ridge regression with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse

from nearfold.errors import InputError, argument_name
from nearfold.kernels import COSINE
from nearfold.linalg import add_up, in_safe_units
from nearfold.methods.routines.landmarks import choose_landmarks
from nearfold.methods.routines.spectral import comparison_rows, triangle_among
from nearfold.runtime import Array, Matrix, block_rows, dense, iter_blocks, require_memory, slices
from nearfold.search import Geometry, typical_row

# Inner products give the Gaussian's exponent to 1e-12 for rows within this squared distance of
# the origin, in units of the kernel's width.
_NEAR = 1e3
_MEDIAN_ROWS = 2_000


@dataclass(frozen=True)
class Kernel:
    """One of scikit-learn's kernels. `scale` is the square root of gamma, so it overflows later."""

    name: str | Callable[..., float]
    scale: float = 1.0
    degree: float = 3
    coef0: float = 1
    params: dict[str, Any] = field(default_factory=dict)
    # Leave out the kernel's value at 0, which centring removes anyway.
    less_constant: bool = False

    def is_nearly_constant(self, X: Matrix) -> bool:
        """Whether the kernel's value at 0 would round off what varies among these rows."""
        if self.name not in ("rbf", "poly", "sigmoid"):
            return False
        sample = X[:: 1 + X.shape[0] // 256]
        with np.errstate(over="ignore"):
            reach = np.median(_squared_norms(self._scaled(sample, self._origin(sample))))
        return bool(reach < 1e-3 * (1 if self.name == "rbf" else self.coef0))

    def against(self, Y: Matrix) -> Callable[[Matrix], Array]:
        """A function from rows to their kernel with Y, in float64."""
        if callable(self.name):
            from sklearn.metrics.pairwise import pairwise_kernels  # slow to import

            return lambda X: self._checked(pairwise_kernels(X, Y, metric=self.name, **self.params))
        gaussian, origin = self.name == "rbf", self._origin(Y)
        with np.errstate(all="ignore"):
            columns = self._scaled(Y, origin)
            norms = _squared_norms(columns)
            columns = columns.T * (1 + gaussian)

        def kernel(X: Matrix) -> Array:
            with np.errstate(all="ignore"):
                rows = self._scaled(X, origin)
                values: Array = dense(rows @ columns)
                if not gaussian:
                    return self._checked(self._of_products(values))
                own = _squared_norms(rows)[:, None]
                values -= own
                values -= norms
                if not max(own.max(), norms.max()) < _NEAR:
                    unsure = ~(values < -50 - 1e-10 * (own + norms)) & ~(own + norms < _NEAR)
                    values[unsure] = -self._squared_gaps(X, Y, *np.nonzero(unsure))
                return np.asarray((np.expm1 if self.less_constant else np.exp)(values, out=values))

        return kernel

    def _origin(self, X: Matrix) -> Array | None:
        """A point amid the rows, for the one kernel that can be measured from anywhere."""
        movable = self.name == "rbf" and not sparse.issparse(X)
        return typical_row(X[:: 1 + X.shape[0] // 16]) if movable else None

    def _scaled(self, X: Matrix, origin: Array | None) -> Matrix:
        if self.name == "cosine":
            return unit_length(X)
        X = X.astype(np.float64, copy=False) if origin is None else dense(X) - origin
        return X if self.name == "linear" else X * self.scale

    def _of_products(self, products: Array) -> Array:
        constant = np.float64(self.coef0)
        if self.name == "poly":
            values = (products + constant) ** self.degree
            if self.less_constant:
                growth = np.expm1(self.degree * np.log1p(products / constant))
                at_zero = constant**self.degree
                return np.where(products > -constant, at_zero * growth, values - at_zero)
            return np.asarray(values)
        if self.name == "sigmoid":
            values = np.tanh(products + constant)
            if self.less_constant:
                return np.asarray(np.tanh(products) * (1 - values * np.tanh(constant)))
            return np.asarray(values)
        return products

    def _squared_gaps(self, X: Matrix, Y: Matrix, rows: Array, columns: Array) -> Array:
        """From direct differences, for pairs of rows."""
        if sparse.issparse(X) != sparse.issparse(Y):
            X = sparse.csr_array(X) if sparse.issparse(Y) else X.toarray()
        squares, size = np.empty(len(rows)), block_rows(8 * X.size / X.shape[0], 2**20)
        for pairs in slices(len(rows), size):
            gaps = X[rows[pairs]].astype(np.float64, copy=False) - Y[columns[pairs]]
            squares[pairs] = _squared_norms(gaps * self.scale)
        return squares

    def _checked(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise InputError(
                f"The kernel {self.name!r} is infinite or undefined for some pairs of rows. "
                f"Standardise the features; a fractional {argument_name('degree')} also needs a "
                f"{argument_name('coef0')} that leaves every base positive."
            )
        return np.asarray(values, np.float64)


def unit_length(X: Matrix) -> Matrix:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    geometry = Geometry(2.0, np.empty(0), COSINE)
    return (geometry.place_sparse(X) if sparse.issparse(X) else geometry.place(X))[:, :-1]


def median_scale(X: Matrix) -> float:
    """1 over the median distance between rows that differ, in an even sample."""
    sample = X[choose_landmarks(X.shape[0], min(X.shape[0], _MEDIAN_ROWS))]
    sample, unit = in_safe_units(sample.astype(np.float64), "KernelPCA")
    if not sparse.issparse(sample):
        sample = sample - typical_row(sample)
    products = dense(sample @ sample.T)
    sizes = products.diagonal()[:, None] + products.diagonal()
    squares = sizes - 2 * products
    differ = np.triu(squares > 1e-14 * sizes, 1)
    return float(1 / np.median(np.sqrt(squares[differ])) / unit) if differ.any() else 1.0


def _squared_norms(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", X, X))


def ridge_coefficients(
    kernel: Kernel, scores: Array, basis: Array, X: Array, alpha: float, n_jobs: int | None
) -> Array:
    """A row for each of `basis`, which is all of `scores` or a sample of them."""
    size = len(basis)
    require_memory(
        20 * size**2, f"Inverting {size:,} rows", f"Pass a smaller {argument_name('n_landmarks')}."
    )
    among = triangle_among(lambda rows: kernel.against(basis[rows]), basis, None, n_jobs)
    if size == len(scores):
        return _solve(among.dense(), alpha, X)

    # In an orthonormal basis for what the sample spans, this is plain ridge regression.
    values, vectors = among.top_eigenpairs(size)
    kept = values > 1e-12 * max(values[0], 0)
    orthonormal, with_basis = vectors[:, kept] / np.sqrt(values[kept]), kernel.against(basis)

    def moments(rows: slice) -> Array:
        features = with_basis(scores[rows]) @ orthonormal
        return np.hstack([features.T @ features, features.T @ X[rows]])

    totals = add_up(iter_blocks(moments, len(X), comparison_rows(size), n_jobs, "Inverting"))
    return np.asarray(
        orthonormal @ _solve(totals[:, : len(totals)], alpha, totals[:, len(totals) :])
    )


def _solve(matrix: Array, alpha: float, targets: Array) -> Array:
    matrix[np.diag_indices_from(matrix)] += alpha
    try:
        return np.asarray(scipy.linalg.cho_solve(scipy.linalg.cho_factor(matrix), targets))
    except np.linalg.LinAlgError:
        # The kernel is indefinite, or singular with no penalty.
        return np.asarray(np.linalg.lstsq(matrix, targets, rcond=None)[0])
