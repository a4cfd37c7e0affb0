"""What an embedding did and found, in plain lines."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from nearfold.catalogue import METHODS, Hyperparameters, Method, given_in
from nearfold.diagnostics import Collapse, Dims, Figures, Fit
from nearfold.errors import argument, argument_name
from nearfold.linalg import count_missing
from nearfold.prepare import Prepared
from nearfold.report.summary import counted, describe_choice, describe_values, describe_weights
from nearfold.runtime import Array
from nearfold.tables import Table

_AXES_LISTED = 10
_GROUNDS = {
    "categories": "Categories share no unit with numbers, so each feature gets the same weight.",
    "units": "The features do not seem to be in one unit, so each is given the same weight.",
    "one unit": "The features seem to share one unit, as pixels and coordinates do, and keep it.",
    "metric": "The metric needs the values as they are.",
}
_WHOLES = {
    "variance": "the variance",
    "separation": "the variance between classes",
    "eigenvalues": "the variance of the first {n_axes} axes",
}
_STRESSES = "; from 1 dimension up, stress-1{sample} is {curve}"
_REASONS = {
    "default": "the default",
    "most": "the most that these data allow",
    "given": "as given",
    "one axis": "no second axis has any variance",
    "fall": "the sharpest fall is from axis {dims}, with {above:.1%} of {whole}, to axis {next}, "
    "with {below:.1%}",
    "level": "later axes level off, each with under twice the {last:.2%} of {whole} that axis "
    "{n_axes} has",
    "enough": "the fewest axes that hold {bound:.0%} of {whole}",
    "low stress": "the fewest with a stress of at most {bound}" + _STRESSES,
    "slight gain": "another lowers the stress by less than {bound}" + _STRESSES,
    "most tried": "the most tried" + _STRESSES,
    "elbow": "Isomap's residual variance levels off there; from 1 dimension up it is {curve}",
    "votes": "the fewest within a point of the best accuracy on held-out rows; it is {scores}",
}
# These steer the search or the solver, and other lines say what came of them.
_UNLISTED = ("max_iter", "add_constant", "recall")


def describe_data(table: Table, prepared: Prepared, holds: str, prepare: str) -> Iterator[str]:
    """`holds` and `prepare` are as they were given."""
    projection, rows, scale, reason = prepared
    size, n_missing = counted(rows.n_rows, "row"), count_missing(table.values)
    if holds != "features":
        yield from (f"Data: {table.source}, {holds} between {size}.", *table.notes)
        if n_missing:
            yield f"Left out of the fit: {counted(n_missing // 2, 'pair')} with no value."
        if holds != rows.holds:
            yield "Similarities became distances: the root of s(i,i) + s(j,j) - 2 s(i,j)."
        return
    yield f"Data: {table.source}, {size}, {counted(projection.features.count, 'feature')}."
    yield from table.notes
    words, name = scale.words if scale else None, projection.preparation.name
    yield from describe_values(projection, table.source, words, n_missing, "the columns' means")
    yield describe_choice("prepare", name, prepare)
    if reason is not None:
        other = argument("prepare", "standardize" if name == "none" else "none")
        yield _GROUNDS[reason] + f" Otherwise, use {other}." * (reason != "metric")


def describe_fit(
    name: str, fit: Fit, dims: Dims, given: Hyperparameters, label: str | None
) -> Iterator[str]:
    """How the method was set up."""
    method, estimator, chosen = METHODS[name], fit.estimator, given_in(given)
    if fit.rows.classes is not None and (n_unknown := int(np.sum(fit.rows.classes < 0))):
        yield f"Placed but not learned from: {counted(n_unknown, 'row')} with no {label!r}."
    if fit.pca is not None:
        yield (
            f"Started from {counted(fit.pca.n_components_, 'principal component')}, with "
            f"{fit.pca.explained_variance_ratio_.sum():.1%} of the variance "
            f"(see {argument_name('pcs')})."
        )
    yield f"Method: {name}."
    yield f"Dims: {dims.n_dims} ({'automatic: ' * bool(dims.figures)}{_reason(method, dims)})."
    for option, attribute in method.options.items():
        if attribute and option not in _UNLISTED and given.applies(option, fit.rows.holds):
            # Where a fit settles an argument, its attribute has the value used.
            is_settled = option in ("gamma", "landmarks")
            value = getattr(estimator, attribute + "_" * is_settled)
            if value is not None:
                text = f"{value:.6g}" if isinstance(value, float) else value
                yield describe_choice(option, text, chosen.get(option))
            elif option == "landmarks":
                yield "Landmarks: none, so the fit is exact."
    if given.approximate or getattr(estimator, "recall_", 1) < 1:
        yield (
            f"Search: approximate, finding {estimator.recall_:.1%} of the true neighbours of a "
            "sample of the rows."
        )


def describe_measure(method: Method, fit: Fit, figures: Figures) -> list[str]:
    """The method's own measure of fit comes first."""
    weights = describe_weights(fit.weights(), list(fit.titles)) if method.learns_metric else ()
    return [*_MEASURES[method.measure](**figures), *weights]


def describe_collapse(found: Collapse) -> str:
    cause = "Every distance between the groups is larger than those within them"
    if found.gap is not None:
        cause = (
            f"The groups are all {found.gap:.3g} apart, the largest distance there is, as when "
            "sites share no species"
        )
    return (
        f"The solution has collapsed: rows that differ lie on {counted(found.n_points, 'point')}, "
        f"so its low stress means nothing. {cause}, and non-metric MDS keeps only that order. "
        f"Embed each group by itself, or use {argument('method', 'mds')}."
    )


def _reason(method: Method, dims: Dims) -> str:
    figures = dims.figures
    words = {
        "whole": _WHOLES.get(method.dims_rule, "").format(n_axes=figures.get("n_axes")),
        "curve": _series(figures.get("curve", ())),
        "sample": _on_sample(figures.get("n_sampled", 0)),
        "scores": ", ".join(f"{x:.1%} in {n}" for n, x in figures.get("scores", {}).items()),
    }
    return _REASONS[dims.reason].format(dims=dims.n_dims, next=dims.n_dims + 1, **figures | words)


def _variance(shares: Array, error: float) -> Iterator[str]:
    yield f"Variance kept: {_shares(shares)}."
    yield f"Reconstruction error: {error:.4g} (root mean square, over all the prepared values)."


def _kernel_variance(values: Array, shares: Array | None, n_sampled: int) -> Iterator[str]:
    if shares is not None:
        yield f"Variance kept in the kernel's space{_on_sample(n_sampled)}: {_shares(shares)}."
    yield f"Eigenvalues: {_series(values[:_AXES_LISTED])}."


def _goodness_of_fit(
    values: Array, constant: float | None, shares: Array, negative: Any = None, n_sampled: int = 0
) -> Iterator[str]:
    if negative is None:
        yield f"Goodness of fit: {shares[0]:.1%} of the eigenvalues' sum; none is negative."
    else:
        yield (
            f"Goodness of fit{_on_sample(n_sampled)}: {shares[0]:.1%} of the absolute eigenvalues' "
            f"sum, and {shares[1]:.1%} of the positive ones'."
        )
        worst = f", down to {negative.min():.3g}, so no map is exact" if len(negative) else ""
        yield f"Negative eigenvalues{_on_sample(n_sampled)}: {len(negative):,}{worst}."
    yield f"Eigenvalues: {_series(values[:_AXES_LISTED])}."
    if constant is not None:
        yield f"Added to every distance: {constant:.6g}."


_MEASURES: dict[str, Callable[..., Iterable[str]]] = {
    "variance": _variance,
    "separation": lambda shares: [f"Variance between classes kept: {_shares(shares)}."],
    "kernel_variance": _kernel_variance,
    "goodness_of_fit": _goodness_of_fit,
    "stress": lambda stress, n_iter, is_cut_short: [
        f"Stress: {stress:.4f} (Kruskal's stress-1), after {counted(n_iter, 'iteration')}."
        + f" That is the limit: a larger {argument_name('max_iter')} may lower it." * is_cut_short
    ],
    "residual_variance": lambda residuals: [
        f"Residual variance: {residuals[-1]:.3g} "
        f"(from 1 dimension up: {_series(residuals[:_AXES_LISTED])})."
    ],
    "reconstruction": lambda error: [
        f"Reconstruction error: {error:.3g} (of rows from neighbours)."
    ],
    "trustworthiness": lambda score, k, n_sampled: [
        f"Trustworthiness{_on_sample(n_sampled)}: {score:.3f} (1 if a row's {k} nearest on the map "
        "are its nearest in the data)."
    ],
    "accuracy": lambda accuracy, k, n_rows: [
        f"Accuracy of a vote of {k} neighbours: {accuracy:.1%} (on {n_rows:,} rows that the metric "
        "was learned from, which flatters it)."
    ],
}


def _on_sample(n_rows: int) -> str:
    return f" on a sample of {n_rows:,} rows" if n_rows else ""


def _series(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:.3g}" for number in numbers)


def _shares(shares: Array) -> str:
    each = ", ".join(f"{share:.1%}" for share in shares[:_AXES_LISTED])
    return f"{shares.sum():.1%} (by axis: {each}{', …' * (len(shares) > _AXES_LISTED)})"
