"""Whether the options of discriminant analysis suit its data."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from nearfold.errors import InputError, NearfoldWarning
from nearfold.methods.discriminant_routes import Route
from nearfold.runtime import Array, require_memory


def check_axes(n_components: int | None, most: int) -> None:
    if (n_components or 0) > most:
        raise InputError(
            "n_components cannot be larger than min(n_features, n_classes - 1). "
            f"That is {most} here, and {n_components} were asked for."
        )


def check_sizes(
    shape: tuple[int, int], n_classes: int, n_components: int | None, route: Route
) -> None:
    """Refuse too few rows for the classes, too many axes, and a fit that memory cannot hold."""
    n_rows, n_features = shape
    if n_rows == n_classes:
        raise InputError(
            "The number of samples must be more than the number of classes. "
            f"Each of the {n_rows} rows has a class of its own."
        )
    check_axes(n_components, min(n_classes - 1, n_features))
    side = min(n_rows, n_features) if route.covariance_estimator is None else n_features
    require_memory(
        (48 if side < n_features else 112) * side**2,
        f"Discriminant analysis of {n_rows:,} rows of {n_features:,} features",
        "Reduce the features first, with PCA for example.",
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
