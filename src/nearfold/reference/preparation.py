"""One table made ready for an embedding method, by the steps that labelling takes."""

import warnings

import numpy as np

from nearfold.errors import InputError, NearfoldWarning
from nearfold.reference.answers import class_codes
from nearfold.reference.distance import DISCRETE, check_discrete
from nearfold.reference.encoding import encode, features_of_columns
from nearfold.reference.expression import detect_scale
from nearfold.reference.features import all_columns
from nearfold.reference.job import Job
from nearfold.reference.learned import scaled_names
from nearfold.reference.library import Side, shared_values
from nearfold.reference.matrices import column_spreads, count_missing
from nearfold.reference.methods import METHODS
from nearfold.reference.request import Request, methods_that
from nearfold.reference.scaling import Scaling
from nearfold.reference.summary import counted, describe_choice, describe_values
from nearfold.runtime import Array
from nearfold.tables import Table, distances_of_similarities, first_pair, name_pair

# A feature with this share of the variance, among more than a few, decides every distance.
_DOMINANT_SHARE, _FEW_FEATURES = 0.9, 3


def prepare_job(table: Table, request: Request) -> tuple[Job, list[str]]:
    """The job, and the summary's lines about the data."""
    if len(table.ids) < 2:
        raise InputError(f"{table.source} has one row, and an embedding needs two or more.")
    return (_of_features if request.holds == "features" else _of_pairs)(table, request)


def _of_features(table: Table, request: Request) -> tuple[Job, list[str]]:
    prepare, method = _preparation(table, request), METHODS[request.method]
    _warn_if_pairs(table)
    n_features, table = len(all_columns(table)), encode(table)
    check_discrete(request.settings.metric, table.values, table.source)
    scale = detect_scale(table.values) if prepare == "expression" else None
    columns = all_columns(table)
    side = Side(table, columns, scale, shared_values(table, columns, scale))
    scaling = Scaling(side.values, prepare == "standardize", features_of_columns(table, columns))
    values, names = scaling.transform(side.values), scaled_names(table, columns, scaling)
    spreads = column_spreads(values)
    if not spreads.any():
        raise InputError(f"The rows of {table.source} are all alike, so there is nothing to embed.")

    sizes = f"{counted(len(table.ids), 'row')}, {counted(n_features, 'feature')}"
    lines = [
        f"Data: {table.source}, {sizes}.",
        *describe_values(side, "the columns' means"),
        describe_choice("prepare", prepare, request.prepare),
    ]
    if prepare == "standardize" and request.prepare == "auto":
        lines.append(
            "Categories share no unit with numbers, so every feature is given the same weight. "
            "To keep the values as they are, use --prepare none."
        )
    share = 1 / np.sum((spreads / spreads.max()) ** 2)
    is_unasked = (request.prepare, prepare) == ("auto", "none") and not method.needs_classes
    if is_unasked and share > _DOMINANT_SHARE and len(spreads) > _FEW_FEATURES:
        at = int(spreads.argmax())
        name = repr(table.feature_names[at]) if table.feature_names else f"Feature {at + 1}"
        lines.append(
            f"{name} alone has {share:.1%} of the variance. If the features' units differ, "
            "use --prepare standardize."
        )
    classes = _classes(table, request.label) if method.needs_classes and request.label else None
    if classes is not None and (n_unknown := int(np.sum(classes < 0))):
        lines.append(
            f"Placed but not learned from: {counted(n_unknown, 'row')} with no {request.label!r}."
        )
    is_expression = scale is not None
    return Job(
        values, classes, request.settings, "features", is_expression, names, scale, scaling
    ), lines


def _preparation(table: Table, request: Request) -> str:
    if request.prepare != "auto":
        return request.prepare
    if table.holds_cells:
        return "expression"
    is_mixed = 0 < len(table.categories) < table.values.shape[1]
    return "standardize" if is_mixed and request.settings.metric not in DISCRETE else "none"


def _of_pairs(table: Table, request: Request) -> tuple[Job, list[str]]:
    method, values, holds = METHODS[request.method], table.values, request.holds
    lines = [
        f"Data: {table.source}, {holds} between {counted(len(table.ids), 'row')}.",
        *table.notes,
    ]
    if pair := first_pair(np.isnan(values)):
        missing = counted(count_missing(values) // 2, "pair")
        if not method.takes_gaps:
            raise InputError(
                f"{table.source} has no value for {missing}, such as {name_pair(table.ids, pair)}, "
                f"and --method {request.method} needs them all. Fill them in, or use --method "
                f"{methods_that(lambda other: other.takes_gaps)}."
            )
        lines.append(f"Left out of the fit: {missing} with no value.")
    if holds not in method.takes:
        values, holds = distances_of_similarities(table), "distances"
        lines.append("Similarities became distances: the root of s(i,i) + s(j,j) - 2 s(i,j).")
    return Job(values, None, request.settings, holds), lines


def _classes(table: Table, label: str) -> Array:
    codes, classes = class_codes(table.column(label))
    n_known = int(np.sum(codes >= 0))
    if not 1 < len(classes) < n_known:
        raise InputError(
            f"Column {label!r} of {table.source} has {counted(len(classes), 'class', 'classes')} "
            f"in {counted(n_known, 'row')}. Name one with two classes or more, that rows share."
        )
    return codes


def _warn_if_pairs(table: Table) -> None:
    names = table.feature_names or ()
    if len(names) == len(table.ids) > 2 and names == tuple(map(str, table.ids)):
        warnings.warn(
            f"{table.source} has the same names for its rows and columns, and is taken for a table "
            "of features. For a matrix of pairs, use `embed` and add --distances or "
            "--similarities.",
            NearfoldWarning,
            stacklevel=2,
        )
