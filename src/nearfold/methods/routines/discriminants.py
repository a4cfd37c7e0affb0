"""The solvers of linear discriminant analysis.

Each inverts the covariance within classes on the class means, and finds the axes that part them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from nearfold.linalg import Deviations, FactoredCovariance, orient, scatter_root, top_eigenpairs
from nearfold.runtime import Array

# A standardised spread below this is lost in the rounding of a covariance matrix.
RESOLVED_SPREAD = 1e-6
# Along a direction where no class varies, the class means are put this many deviations apart.
_CERTAIN = 1e3


@dataclass(frozen=True)
class Classes:
    """Each class's number of rows, mean and probability."""

    counts: Array
    means: Array
    priors: Array

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.means[0] + self.priors @ (self.means - self.means[0]))

    @cached_property
    def offsets(self) -> Array:
        return np.asarray(self.means - self.centre)

    @property
    def targets(self) -> Array:
        """The columns to which the inverse covariance is applied: the offsets, then the centre."""
        return np.column_stack([self.offsets.T, self.centre])

    @property
    def freedom(self) -> int:
        """The most directions in which the rows can differ from their class means."""
        return int(self.counts.sum()) - len(self.means)

    def among(self, present: Array) -> "Classes":
        """With a class of no rows, at the centre, wherever `present` is false."""
        counts, priors = np.zeros(len(present), np.intp), np.zeros(len(present))
        means = np.tile(self.centre, (len(present), 1))
        counts[present], means[present], priors[present] = self.counts, self.means, self.priors
        return Classes(counts, means, priors)


class Discriminants(NamedTuple):
    weights: Array  # the inverse covariance times `Classes.targets`
    axes: Array  # as columns, each with unit variance within classes
    separations: Array  # the variance between classes along each axis

    def shares(self, most: int) -> Array:
        """The first `most` separations over the sum of all.

        Estimated as total less within, later ones may be negative and so shrink that sum.
        """
        leading = self.separations[:most].clip(0)
        return np.asarray(leading / (max(self.separations.sum(), leading.sum()) or 1))


def by_svd(classes: Classes, within: Deviations, groups: Array, tol: float) -> Discriminants:
    """From the pooled deviations, leaving out directions of standardised spread below `tol`."""
    n_rows, n_features = within.shape
    pooled = replace(within, row_weights=np.full(n_rows, n_rows**-0.5))
    if n_rows < n_features:
        return by_row_products(classes, pooled, tol)
    return by_factor(classes, _short_factor(within, groups, tol < 10 * RESOLVED_SPREAD), tol)


def by_factor(classes: Classes, factor: Array, tol: float) -> Discriminants:
    """From rows that have the scatter of all the deviations from the class means."""
    factor = factor / np.sqrt(classes.counts.sum())
    scales, _ = _scales(classes, np.einsum("ij,ij->j", factor, factor))
    _, spreads, directions = np.linalg.svd(factor / scales, full_matrices=False)
    cut = max(tol, 1e-14 * spreads[0])
    return _from_whitening(classes, _whitening(classes, scales, spreads, directions.T, cut), tol)


def by_covariance(classes: Classes, within: Array, total: Array | None) -> Discriminants:
    """From a covariance matrix. Given the `total` one, the axes are those of their difference."""
    scales, _ = _scales(classes, within.diagonal())
    variances, directions = top_eigenpairs(within / np.outer(scales, scales), len(within))
    spreads = np.sqrt(np.maximum(variances, 0))
    cut = RESOLVED_SPREAD * max(1, spreads[0] / 10)
    whitening = _whitening(classes, scales, spreads, directions, cut)
    found = _from_whitening(classes, whitening, RESOLVED_SPREAD)
    if total is None or spreads[-1] <= cut:
        return found._replace(axes=orient(found.axes))
    separations, axes = scipy.linalg.eigh(total - within, within)
    # One ridge for all the directions that the rows leave empty ties their separations, and then
    # rounding decides every sign that LAPACK gives.
    is_tied = np.any(np.diff(separations) <= 1e-12 * np.abs(separations).max())
    if is_tied and classes.freedom < len(within):
        axes = orient(axes)
    return Discriminants(found.weights, axes[:, ::-1], separations[::-1])


def by_woodbury(classes: Classes, covariance: FactoredCovariance) -> Discriminants:
    """From a shrunk covariance of more features than rows, without forming it."""
    return _from_weights(classes, covariance.solve(classes.targets), RESOLVED_SPREAD)


def by_row_products(classes: Classes, factor: Deviations, tol: float) -> Discriminants:
    """From the pseudo-inverse of `factor.T @ factor`, for more features than rows."""
    scales, flat = _scales(classes, factor.column_squares())
    standard = replace(factor, column_weights=1 / scales)
    transposed = standard.transpose()
    variances, rows = top_eigenpairs(transposed.scatter(), factor.shape[0])
    kept = variances > max(tol**2, 1e-13 * variances[0])
    rows = rows[:, kept] / variances[kept]

    targets = classes.targets / scales[:, None]
    certain = _certain_directions(classes, classes.offsets / scales * flat)
    weights = transposed.times(rows @ (rows.T @ standard.times(targets)))
    weights += certain @ (certain.T @ targets)
    return _from_weights(classes, weights / scales[:, None], max(tol, RESOLVED_SPREAD))


def completed(head: Array, scatter: Array) -> Array:
    """The first deviations, and below them rows that make up the rest of the scatter."""
    lengths = np.sqrt(scatter.diagonal().clip(0))
    return np.vstack([head, scatter_root(scatter - head.T @ head, lengths)])


def _short_factor(within: Deviations, groups: Array, by_qr: bool) -> Array:
    """At most two rows per feature that have the scatter of all the deviations.

    The signs of LAPACK's singular vectors follow from the scatter and the first row per feature.
    Keeping those rows, in class order, gives the axes the signs that scikit-learn's have.
    """
    n_rows, n_features = within.shape
    order = np.argsort(groups, kind="stable")
    if n_rows <= 2 * n_features:
        return within.rows(order)
    head = within.rows(order[:n_features])
    if by_qr:
        others = np.ones(n_rows)
        others[order[:n_features]] = 0
        return np.vstack([head, replace(within, row_weights=others).triangle()])
    return completed(head, within.scatter())


def _scales(classes: Classes, variances: Array) -> tuple[Array, Array]:
    """A unit for each column, and which columns are flat within classes.

    The unit is the spread within classes or, for a flat column, the spread between them.
    """
    within, between = np.sqrt(variances), np.ptp(classes.means, axis=0)
    flat = within <= 1e-7 * between
    return np.where(flat, np.where(between > 0, between, 1), within), flat


def _whitening(
    classes: Classes, scales: Array, spreads: Array, directions: Array, cut: float
) -> Array:
    """Columns that give unit variance within classes, from the standardised principal axes."""
    kept = spreads > cut
    offsets = classes.offsets / scales
    flat = np.sum((directions * spreads) ** 2, axis=1) <= RESOLVED_SPREAD**2
    if classes.freedom < np.count_nonzero(~flat):
        # Some directions are empty merely for want of rows, so only whole columns are trusted.
        unexplained = offsets * flat
    else:
        empty = directions[:, ~kept & (spreads < 0.1 / _CERTAIN)]
        unexplained = offsets @ empty @ empty.T
    certain = _certain_directions(classes, unexplained)
    return np.asarray(np.hstack([directions[:, kept] / spreads[kept], certain]) / scales[:, None])


def _certain_directions(classes: Classes, unexplained: Array) -> Array:
    """Whitening columns for standardised class offsets along which no class varies.

    A class of one row cannot vary, so it is no evidence for such a direction.
    """
    witnesses = unexplained[classes.counts > 1]
    centred = (witnesses - witnesses.mean(axis=0)) / np.sqrt(len(witnesses))
    _, gaps, directions = np.linalg.svd(centred, full_matrices=False)
    real = gaps > 10 / _CERTAIN
    return np.asarray(directions[real].T * (_CERTAIN / gaps[real]))


def _from_whitening(classes: Classes, whitening: Array, tol: float) -> Discriminants:
    between = np.sqrt(classes.priors)[:, None] * classes.offsets @ whitening
    weights = whitening @ (whitening.T @ classes.targets)
    if not whitening.size:
        return Discriminants(weights, whitening, np.empty(0))
    _, gaps, directions = np.linalg.svd(between, full_matrices=False)
    rank = _rank(classes, gaps, max(tol * min(gaps[0], 1), 1e-14 * gaps[0]))
    return Discriminants(weights, whitening @ directions[:rank].T, gaps**2)


def _from_weights(classes: Classes, weights: Array, tol: float) -> Discriminants:
    roots = np.sqrt(classes.priors)
    spanning = weights[:, :-1] * roots
    separations, mixtures = top_eigenpairs(roots[:, None] * classes.offsets @ spanning, len(roots))
    gaps = np.sqrt(np.maximum(separations, 0))
    rank = _rank(classes, gaps, max(tol * min(gaps[0], 1), 1e-7 * gaps[0]))
    return Discriminants(weights, orient(spanning @ mixtures[:, :rank] / gaps[:rank]), gaps**2)


def _rank(classes: Classes, gaps: Array, cut: float) -> int:
    return min(int(np.count_nonzero(gaps > cut)), len(classes.means) - 1)
