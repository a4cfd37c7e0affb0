"""Each method's own measure of fit, under the name that the catalogue gives it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone

from nearfold.diagnostics.quality import rank_agreement
from nearfold.diagnostics.space import Space
from nearfold.linalg import column_spreads, shares_of
from nearfold.methods import PCA, Kernel, choose_landmarks
from nearfold.neighbors import KNeighborsClassifier
from nearfold.runtime import Array, Matrix, quietly

if TYPE_CHECKING:
    from nearfold.prepare import Rows

Figures = dict[str, Any]
VOTERS, _NEIGHBORS = 5, 10
# Some measures take every pair of rows, or every eigenvalue.
_ROWS_MEASURED, _ROWS_VOTING, _ROWS_PAIRED, _AXES_SHOWN = 2_000, 10_000, 300, 8
# Of the largest value: room for a solver that approximates, and a distance that looks like none.
_SAME_FIT, _SAME_PLACE = 0.01, 0.01


class Fit(NamedTuple):
    """An estimator beside the `rows` that it was given, whose `features` came before any `pca`."""

    estimator: Any
    rows: "Rows"
    coordinates: Array
    ids: Array
    features: Matrix
    titles: Sequence[str]
    pca: PCA | None = None

    def space(self, most: int) -> tuple[Array, Space]:
        """Some of the rows, with the distances between them that the estimator saw."""
        chosen = choose_landmarks(self.rows.n_rows, min(most, self.rows.n_rows))
        values = self.rows.take(chosen).values
        if self.rows.holds == "features":
            given = self.estimator.get_params()
            parameters = given.get("metric_params") or given.get("metric_kwds") or {}
            return chosen, Space(values, given.get("metric", "euclidean"), parameters)
        if self.rows.holds == "similarities":
            own = values.diagonal()
            values = np.sqrt(np.maximum(own[:, None] + own - 2 * values, 0))
        return chosen, Space(values, "precomputed", {})

    def distances(self) -> tuple[Array, Array, Array]:
        """Some of the rows, and all their distances: in the data, and on the map."""
        chosen, space = self.space(_ROWS_PAIRED)
        given, drawn = (
            np.hstack(list(each.tiles(np.arange(len(chosen)), 0)))
            for each in (space, Space(self.coordinates[chosen], "euclidean", {}))
        )
        return chosen, given, drawn

    def on_features(self, axes: Array) -> Array:
        """The estimator's axes, as weights of the standardised features."""
        axes = axes if self.pca is None else axes @ self.pca.components_
        return np.asarray(axes * column_spreads(self.features))

    def weights(self) -> Array:
        """Each feature's share of a learned metric. A linear one's diagonal, once standardised."""
        if (weights := getattr(self.estimator, "feature_importances_", None)) is None:
            weights = np.square(self.on_features(self.estimator.components_)).sum(axis=0)
        elif self.pca is not None:
            weights = weights @ self.pca.components_**2
        return shares_of(weights)


def separations(lda: Any) -> Array:
    """Each axis's share of the class means' variance, unlike the shrunk fit's own ratios."""
    means = (lda.means_ - lda.priors_ @ lda.means_) @ lda.scalings_[:, : len(lda.means_) - 1]
    variances = lda.priors_ @ means.astype(np.float64) ** 2
    return shares_of(variances)


def own_spectrum(estimator: Any) -> tuple[str, Array] | None:
    """The attribute that says what each of an estimator's axes holds, and those values."""
    if hasattr(estimator, "scalings_"):
        return "scalings_", separations(estimator)
    names = ("explained_variance_ratio_", "residual_variances_", "eigenvalues_")
    return next(((x, getattr(estimator, x)) for x in names if hasattr(estimator, x)), None)


def spectrum(fit: Fit) -> Array | None:
    """What each axis holds, with further axes from a wider fit to show what they would add."""
    estimator, rows = fit.estimator, fit.rows
    if (found := own_spectrum(estimator)) is None:
        return None
    name, own = found
    if name == "scalings_":
        return own
    most = (getattr(estimator, "n_landmarks_", None) or rows.n_rows) - 1
    most = min(rows.n_rows, rows.width) if isinstance(estimator, PCA) else most
    if (count := min(_AXES_SHOWN, most)) <= fit.coordinates.shape[1]:
        return own
    with quietly(), np.errstate(over="ignore"):
        wider: Array = getattr(
            clone(estimator).set_params(n_components=count).fit(rows.values), name
        )
    # A refit that disagrees was given other rows than the estimator was, and does not describe it.
    shared, slack = min(len(own), len(wider)), _SAME_FIT * np.abs(own).max()
    return wider if np.allclose(wider[:shared], own[:shared], rtol=0, atol=slack) else own


def with_classes(rows: "Rows", size: int) -> "Rows":
    """At most `size` of the rows that have a class, shuffled."""
    assert rows.classes is not None
    return rows.take(np.random.default_rng(0).permutation(np.flatnonzero(rows.classes >= 0))[:size])


def _variance(fit: Fit) -> Figures:
    shares, rows = fit.estimator.explained_variance_ratio_.astype(np.float64), fit.rows
    lost = max(0.0, 1 - shares.sum()) if len(shares) < min(rows.n_rows - 1, rows.width) else 0.0
    error = linalg.norm(column_spreads(rows.values)) * np.sqrt(lost / rows.width)
    return {"shares": shares, "error": error}


def _kernel_variance(fit: Fit) -> Figures:
    kpca, trial = fit.estimator, fit.rows.sample(_ROWS_MEASURED)
    values, gram = kpca.eigenvalues_.astype(np.float64), trial.values
    if trial.holds == "features":
        gram = Kernel(kpca.kernel, kpca.gamma_**0.5, kpca.degree, kpca.coef0).against(gram)(gram)
    total = (gram.diagonal().mean() - gram.mean()) * fit.rows.n_rows
    # A kernel with negative eigenvalues, as the sigmoid has, has no variance to take a share of.
    has_variance = kpca.kernel != "sigmoid" and 0 < values.sum() <= 1.1 * total
    shares = values / max(total, values.sum()) if has_variance else None
    return {"values": values, "shares": shares, "n_sampled": trial.n_rows * (trial is not fit.rows)}


def _goodness_of_fit(fit: Fit) -> Figures:
    cmds, trial = fit.estimator, fit.rows.sample(_ROWS_MEASURED)
    constant = cmds.additive_constant_ if cmds.additive_constant else None
    figures = {"values": cmds.eigenvalues_, "constant": constant}
    if cmds.metric == "euclidean":
        kept, total = column_spreads(cmds.embedding_), column_spreads(fit.rows.values)
        return figures | {"shares": [(linalg.norm(kept) / linalg.norm(total)) ** 2]}
    if trial is not fit.rows:
        with quietly():
            cmds, figures["n_sampled"] = clone(cmds).fit(trial.values), trial.n_rows
    return figures | {"shares": cmds.goodness_of_fit_, "negative": cmds.negative_eigenvalues_}


def _trustworthiness(fit: Fit) -> Figures:
    chosen, space = fit.space(_ROWS_MEASURED)
    shown, k = (
        Space(fit.coordinates[chosen], "euclidean", {}),
        min(_NEIGHBORS, (len(chosen) - 1) // 2),
    )
    score = rank_agreement(shown, space, k, None) if k else 1.0
    return {"score": score, "k": k, "n_sampled": len(chosen) * (len(chosen) < fit.rows.n_rows)}


def _accuracy(fit: Fit) -> Figures:
    trial = with_classes(fit.rows, _ROWS_VOTING)
    voter = KNeighborsClassifier(k := min(VOTERS, trial.n_rows - 1))
    voter.fit(fit.estimator.transform(trial.values), trial.classes)
    return {"accuracy": voter.score(None, trial.classes), "k": k, "n_rows": trial.n_rows}


MEASURES: dict[str, Callable[[Fit], Figures]] = {
    "variance": _variance,
    "separation": lambda fit: {"shares": separations(fit.estimator)[: fit.estimator.n_components]},
    "kernel_variance": _kernel_variance,
    "goodness_of_fit": _goodness_of_fit,
    "stress": lambda fit: {
        "stress": fit.estimator.stress1_,
        "n_iter": fit.estimator.n_iter_,
        "is_cut_short": fit.estimator.n_iter_ >= fit.estimator.max_iter,
    },
    "residual_variance": lambda fit: {"residuals": fit.estimator.residual_variances_},
    "reconstruction": lambda fit: {"error": fit.estimator.reconstruction_error_},
    "trustworthiness": _trustworthiness,
    "accuracy": _accuracy,
}


class Collapse(NamedTuple):
    """Rows that differ were drawn on `n_points`. `gap` is their one distance apart, if any."""

    n_points: int
    gap: float | None


def collapse(fit: Fit) -> Collapse | None:
    """Whether a fit to the order of the distances has shrunk groups of rows to points."""
    if getattr(fit.estimator, "metric_mds", True):
        return None
    _, given, drawn = fit.distances()
    count, points = connected_components(drawn <= _SAME_PLACE * drawn.max())
    is_within, largest = points[:, None] == points, np.nanmax(given)
    has_shrunk = np.nanmean(given[is_within]) > 5 * _SAME_PLACE * largest
    if 2 * count > len(points) or not has_shrunk or fit.estimator.stress1_ > _SAME_FIT:
        return None
    is_even = count > 1 and not (given[~is_within] < largest * (1 - 1e-9)).any()
    return Collapse(count, float(largest) if is_even else None)
