"""Which solver of discriminant analysis suits the options, and whether they suit the data."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from nearfold.errors import InputError, NearfoldWarning, argument, argument_name
from nearfold.linalg import (
    Deviations,
    FactoredCovariance,
    add_up,
    column_means,
    shrunk_covariance,
    shrunk_from_moments,
)
from nearfold.methods.routines import discriminants
from nearfold.methods.routines.chunks import ClassMoments
from nearfold.methods.routines.discriminants import RESOLVED_SPREAD, Classes, Discriminants
from nearfold.runtime import Array, Matrix, dense, require_memory

# With more features than this and than rows, no features × features matrix is formed.
_MANY_FEATURES = 2000

# The discriminants, and the covariance to keep.
Solution = tuple[Discriminants, Array | FactoredCovariance | None]


class Route(NamedTuple):
    """The estimator's options of the same names."""

    solver: str
    shrinkage: float | str | None
    store_covariance: bool
    tol: float
    covariance_estimator: Any

    def from_rows(self, classes: Classes, X: Matrix, groups: Array) -> Solution:
        """`groups` numbers the rows' classes from 0."""
        n_rows, n_features = X.shape
        # The other solvers find their axes from the class means, and need no total covariance.
        wants_total, priors = self.solver == "eigen", classes.priors
        if self.covariance_estimator is not None:
            within = add_up(p * self._estimate(X[groups == g]) for g, p in enumerate(priors))
            total = self._estimate(X) if wants_total else None
            return discriminants.by_covariance(classes, within, total), within

        shrinkage = "auto" if wants_total and self.lacks_rows(classes) else self.shrinkage
        # A covariance that stays factored holds the rows, so it needs its own copy of them.
        factored = n_features > max(n_rows, _MANY_FEATURES)
        stored = self.solver != "svd" or self.store_covariance
        rows = Deviations(X.copy() if factored and stored else X, classes.means, groups)
        covariance = shrunk_covariance(rows, groups, priors, shrinkage)
        if self.solver == "svd":
            kept = None if not stored else covariance if factored else covariance.matrix()
            return discriminants.by_svd(classes, rows, groups, self.tol), kept
        if factored and covariance.ridge.all():
            return discriminants.by_woodbury(classes, covariance), covariance
        if factored:
            return discriminants.by_row_products(classes, covariance.factor, 0), covariance

        within, total = covariance.matrix(), None
        if wants_total:
            together = np.zeros(n_rows, np.intp)
            rows = Deviations(X, column_means(X)[None], together)
            total = shrunk_covariance(rows, together, np.ones(1), shrinkage).matrix()
        return discriminants.by_covariance(classes, within, total), within

    def from_moments(self, classes: Classes, seen: ClassMoments) -> Solution:
        moments, groups = seen.moments, seen.head_groups
        head = seen.head.astype(np.float64) / moments.unit
        if len(head) == moments.n_rows:
            return self.from_rows(classes, head, groups)
        within = shrunk_from_moments(moments, classes.priors, self.shrinkage)
        if self.solver == "svd":
            deviations = head - moments.anchors[groups] - moments.residues[groups]
            first = deviations[np.argsort(groups, kind="stable")[: len(within)]]
            factor = discriminants.completed(first, moments.central_products()[0].sum(axis=0))
            found = discriminants.by_factor(classes, factor, max(self.tol, RESOLVED_SPREAD))
            return found, within if self.store_covariance else None
        total = None
        if self.solver == "eigen":
            total = shrunk_from_moments(moments.as_one_group(), np.ones(1), self.shrinkage)
        return discriminants.by_covariance(classes, within, total), within

    def lacks_rows(self, classes: Classes) -> bool:
        """Whether the covariance is left singular for want of rows."""
        is_plain = not self.shrinkage and self.covariance_estimator is None
        return is_plain and classes.freedom < classes.means.shape[1]

    def warn_if_short(self, classes: Classes) -> None:
        if self.lacks_rows(classes):
            n_classes, n_features = classes.means.shape
            solver = "solver='means' and " if self.solver == "svd" else ""
            warnings.warn(
                f"{classes.counts.sum():,} rows in {n_classes} classes are too few to estimate the "
                f"covariance of {n_features:,} features, so "
                + ("it is shrunk. " if self.solver == "eigen" else "some directions are ignored. ")
                + f"For such data, pass {solver}{argument('shrinkage', 'auto')}.",
                NearfoldWarning,
                stacklevel=3,
            )

    def check(self) -> None:
        """Refuse options that do not go together."""
        if self.solver == "svd" and self.shrinkage is not None:
            raise NotImplementedError("shrinkage not supported with 'svd' solver. Use 'eigen'.")
        if self.covariance_estimator is not None and self.solver == "svd":
            raise InputError("covariance estimator is not supported with svd solver. Use 'eigen'.")
        if self.covariance_estimator is not None and self.shrinkage:
            raise InputError(
                "covariance_estimator and shrinkage parameters are not None. "
                "Only one of the two can be set."
            )

    def check_sizes(self, shape: tuple[int, int], n_classes: int, n_components: int | None) -> None:
        """Refuse too few rows for the classes, too many axes, and a fit too large for memory."""
        n_rows, n_features = shape
        if n_rows == n_classes:
            raise InputError(
                "The number of samples must be more than the number of classes. "
                f"Each of the {n_rows} rows has a class of its own."
            )
        check_axes(n_components, min(n_classes - 1, n_features))
        side = min(n_rows, n_features) if self.covariance_estimator is None else n_features
        require_memory(
            (48 if side < n_features else 112) * side**2,
            f"Discriminant analysis of {n_rows:,} rows of {n_features:,} features",
            "Reduce the features first, with PCA for example.",
        )

    def check_takes_chunks(self) -> None:
        if self.covariance_estimator is not None:
            raise InputError("A covariance_estimator needs all the rows. Pass shrinkage instead.")

    def _estimate(self, X: Matrix) -> Array:
        estimator = clone(self.covariance_estimator, safe=False)
        estimator.fit(dense(X))
        if not hasattr(estimator, "covariance_"):
            raise InputError(f"{type(estimator).__name__} does not have a covariance_ attribute")
        return np.array(estimator.covariance_, np.float64, ndmin=2)


def check_axes(n_components: int | None, most: int) -> None:
    if (n_components or 0) > most:
        raise InputError(
            f"{argument_name('n_components')} cannot be larger than min(n_features, "
            f"n_classes - 1). That is {most} here, and {n_components} were asked for."
        )


def checked_priors(given: ArrayLike | None, counts: Array) -> Array:
    """Class probabilities that sum to 1: those given, or else the shares of the rows."""
    if given is None:
        return np.asarray(counts / counts.sum())
    priors = np.asarray(given, np.float64)
    if not (np.all(priors >= 0) and 0 < priors.sum() < np.inf):
        raise InputError(f"priors must be non-negative, finite and not all 0, unlike {priors}.")
    if priors.shape != counts.shape:
        raise InputError(
            f"There are {priors.size} priors for {len(counts)} classes. Give one for each, "
            "and if some have yet to come, list them all in partial_fit's classes."
        )
    if abs(priors.sum() - 1) > 1e-5:
        warnings.warn("The priors do not sum to 1. Renormalizing", NearfoldWarning, 3)
    return np.asarray(priors / priors.sum())
