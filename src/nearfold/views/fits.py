"""How well an embedding fits its data."""

from typing import Any, NamedTuple, Self

import numpy as np

from nearfold.diagnostics import Fit, own_spectrum
from nearfold.methods import PCA
from nearfold.runtime import Array
from nearfold.views.thinning import thin

_MOST_AXES, _MOST_PAIRS = 30, 2_500
_MEASURES = {
    "explained_variance_ratio_": "Variance",
    "scalings_": "Variance between classes",
    "eigenvalues_": "Eigenvalue",
    "residual_variances_": "Residual variance",
}


class Spectrum(NamedTuple):
    """A `measure` of each axis, of which the first `used` are in the result."""

    measure: str
    values: Array
    used: int

    @classmethod
    def of(cls, estimator: Any, wider: Array | None = None) -> Self | None:
        """`wider` has further axes than the estimator's own."""
        if (found := own_spectrum(estimator)) is None:
            return None
        values = (found[1] if wider is None else wider)[:_MOST_AXES]
        return cls(_MEASURES[found[0]], values, min(estimator.n_axes(), _MOST_AXES))

    @property
    def is_share(self) -> bool:
        return self.measure.startswith("Variance")


class Shepard(NamedTuple):
    """Some of `n_pairs` pairs of rows, with their distances in the data and on the map."""

    pairs: Array
    given: Array
    drawn: Array
    n_pairs: int
    # Whether the distances themselves were fitted, and not only their order.
    is_metric: bool

    @classmethod
    def of(cls, fit: Fit) -> Self:
        rows, *distances = fit.distances()
        first, second = np.triu_indices(len(rows), 1)
        given, drawn = (each[first, second] for each in distances)
        known = np.flatnonzero(~np.isnan(given))
        kept = known[thin(np.zeros(len(known)), _MOST_PAIRS)]
        pairs = fit.ids[rows][np.column_stack([first, second])[kept]]
        n_pairs = (
            len(known) if len(rows) == len(fit.ids) else len(fit.ids) * (len(fit.ids) - 1) // 2
        )
        is_metric = getattr(fit.estimator, "metric_mds", True)
        return cls(pairs, given[kept], drawn[kept], n_pairs, is_metric)


def loadings(fit: Fit) -> Array:
    """Axes by features: PCA's own, or another linear map's on the standardised features."""
    estimator, dims = fit.estimator, fit.coordinates.shape[1]
    if isinstance(estimator, PCA):
        return np.asarray(estimator.components_[:dims])
    axes = estimator.scalings_.T if hasattr(estimator, "scalings_") else estimator.components_
    return fit.on_features(axes[:dims])
