"""A metric asked for by name: whether it suits the rows, and what it must know of them."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg, sparse

from nearfold.errors import InputError, NearfoldWarning, argument, argument_name
from nearfold.linalg import column_spreads, reciprocal, stored
from nearfold.runtime import Matrix, dense
from nearfold.search import BOOLEAN, METRIC_NAMES

# These need distances, a function, or two columns in a set order and left unscaled.
_UNFIT = {"precomputed", "pyfunc", "haversine"}
# These ask only whether values are equal, or are zero, which scaling and projecting destroy.
DISCRETE = {*BOOLEAN, "hamming"}
# The Manhattan distance between rows that were prepared by their ranges.
GOWER = "gower"
# With fewer zeros than this, nearly every row has every feature.
_FEWEST_ZEROS = 0.05
_ROWS_COMPARED = 200


def check_metric(metric: object) -> None:
    names = sorted({*METRIC_NAMES, GOWER} - _UNFIT)
    if not isinstance(metric, str) or metric not in names:
        raise InputError(
            f"{argument_name('metric')} cannot be {metric!r}. Choose from {', '.join(names)}."
        )


def measured_as(metric: str) -> str:
    """The name by which the search knows a metric, once the rows are prepared."""
    return "manhattan" if metric == GOWER else metric


def preparations_for(metric: str | None) -> tuple[str, ...]:
    """Those that go with a metric of the features themselves. Empty if any does, in any space."""
    return ("range",) if metric == GOWER else ("none", "expression") if metric in DISCRETE else ()


def check_discrete(metric: str | None, values: Matrix, source: str) -> None:
    """Refuse a metric of categories on measurements, where all rows would be equally far apart."""
    entries = stored(values)
    if metric not in DISCRETE or not ((entries != 0) & (entries != 1)).any(
        where=~np.isnan(entries)
    ):
        return
    remedy = "Use a metric of measurements, such as euclidean, manhattan or cosine."
    if metric == "hamming":
        ordered = np.sort(dense(values[:_ROWS_COMPARED]), axis=0)
        if (entries % 1 > 0).any() and 2 * np.count_nonzero(
            np.diff(ordered, axis=0)
        ) > ordered.size:
            raise InputError(
                f"{argument('metric', metric)} counts the features that differ at all, and "
                f"{source} holds measurements, which nearly always do. {remedy}"
            )
        return
    zeros = 1 - np.count_nonzero(entries) / (values.shape[0] * values.shape[1])
    finding = f"{argument('metric', metric)} sees only whether a value is 0, and {source} holds"
    if zeros < _FEWEST_ZEROS:
        raise InputError(f"{finding} measurements, of which {zeros:.1%} are 0. {remedy}")
    warnings.warn(
        f"{finding} values other than 0 and 1, which all count as 1.", NearfoldWarning, stacklevel=2
    )


def metric_parameters(metric: str | None, rows: Matrix) -> dict[str, Any]:
    """What a metric needs to know of the rows."""
    if metric == "seuclidean":
        spreads = column_spreads(rows)
        return {"V": np.where(spreads > 0, spreads**2, 1.0)}
    if metric != "mahalanobis":
        return {}
    if sparse.issparse(rows):
        raise ValueError("the rows are sparse. Use it on their principal components.")
    # Inverting the correlations keeps features of small scale from being lost to rounding.
    units = reciprocal(column_spreads(rows))
    correlations = np.atleast_2d(np.cov(rows * units, rowvar=False, bias=True))
    return {"VI": linalg.pinvh(correlations) * np.outer(units, units)}
