"""The migration from format 1."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearfold.catalogue import SPACES, Choices, Columns
from nearfold.labelling import check_choices
from nearfold.models.records import model_of, parts_of
from nearfold.prepare import Completion, Expression, Features, Measurements, Projection, Reordering
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLAG,
    INTEGERS,
    LABELS,
    MAPPING,
    NAMES,
    NUMBER,
    ROWS_WITH_GAPS,
    TEXT,
    Quantities,
    Quantity,
    check,
    dense,
    one_of,
    require,
    require_present,
)
from nearfold.tables import Table

_FEATURES = {
    "source": Quantity(TEXT),
    "n_features": Quantity(COUNT, counts="features"),
    "feature_names": Quantity(NAMES, "features", optional=True),
    "feature_aliases": Quantity(NAMES, "features", optional=True),
    "categories": Quantity(MAPPING),
    "holds_cells": Quantity(FLAG),
    "is_embedding": Quantity(FLAG),
}
_REFERENCE = {
    **_FEATURES,
    "rows": Quantity(ROWS_WITH_GAPS, "rows features"),
    "ids": Quantity(LABELS, "rows"),
    "maps": Quantity(MAPPING),
    "answer_column": Quantity(TEXT),
    # Either these two, or `targets`.
    "classes": Quantity(LABELS, "classes", optional=True),
    "class_of_row": Quantity(INTEGERS, "rows", optional=True, below="classes"),
    "targets": Quantity(DOUBLES, "rows", optional=True),
    "group_column": Quantity(TEXT, optional=True),
    "group_of_row": Quantity(INTEGERS, "rows", optional=True, below="rows"),
    "unlabelled": Quantity(NAMES, "spellings", optional=True),
    "n_rows_left_out": Quantity(COUNT),
    "choices": Quantity(MAPPING),
}
# "inputs" are the features once categories are encoded, and repeated names summed.
_EMBEDDING = {
    **_FEATURES,
    "is_expression": Quantity(FLAG),
    "is_scaled": Quantity(FLAG),
    "count_shares": Quantity(DOUBLES, "inputs", optional=True),
    "is_sparse": Quantity(FLAG),
    "means": Quantity(DOUBLES, "inputs", optional=True),
    "standardizing_factors": Quantity(DOUBLES, "inputs", optional=True),
    "completion_centre": Quantity(DOUBLES, "kept", optional=True),
    "completion_loadings": Quantity(DOUBLES, "directions kept", optional=True),
    "completion_noise": Quantity(NUMBER, optional=True),
    "order": Quantity(INTEGERS, "inputs", optional=True, below="inputs"),
    "principal_components": Quantity(MAPPING, optional=True),
    "estimator": Quantity(MAPPING),
    "n_dims": Quantity(COUNT),
}
_CHOICES = {
    "prepare": Quantity(one_of("none", "standardize", "expression")),
    "space": Quantity(one_of(*SPACES)),
    "dims": Quantity(COUNT, optional=True),
    "penalty": Quantity(NUMBER, optional=True),
    "metric": Quantity(TEXT),
    "balance": Quantity(FLAG),
    "k": Quantity(COUNT),
    "weights": Quantity(one_of("uniform", "distance")),
}


class UnfittedReference(NamedTuple):
    """What format 1 holds of a `Reference`: its rows and the choices made, and no fit."""

    table: Table
    columns: Columns
    given: Choices
    chosen: Choices
    n_left_out: int


class EmbeddingParts(NamedTuple):
    """What format 1 holds of a table's embedding."""

    projection: Projection
    dims: int


def from_version_1(record: Any) -> Any:
    name, arguments, found = parts_of(record)
    if name == "Reference":
        return _reference(arguments, found)
    if name == "TableEmbedding":
        return _embedding(found)
    return _estimator(record)


def _estimator(record: Any) -> Any:
    """MDS had `dissimilarity` for `metric`, and could have a Boolean `metric` for `metric_mds`."""
    name, arguments, _ = parts_of(record)
    if name == "MDS":
        if isinstance(is_metric := arguments.get("metric"), bool | np.bool_):
            arguments |= {"metric": "euclidean"} | ({} if is_metric else {"metric_mds": False})
        if (named := arguments.pop("dissimilarity", None)) is not None:
            arguments["metric"] = named
    return model_of(record)


def _header(found: Quantities) -> Table:
    names = [found[name] for name in _FEATURES]
    features = Features(*names)
    features.check()
    return features.header


def _embedding(found: Quantities) -> EmbeddingParts:
    sizes, means = check(found, _EMBEDDING), found["means"]
    parts = [f"completion_{name}" for name in ("centre", "loadings", "noise")]
    require_present(found, means is not None, *parts)
    records = found["principal_components"], found["estimator"]
    steps = [_estimator(record) for record in records if record is not None]
    require(all(hasattr(step, "n_features_in_") for step in steps), "one of its steps is none")
    # The arrays bear the width out, and a mere count could be of any size.
    width = sizes.get("inputs", steps[0].n_features_in_)
    is_named = found["feature_names"] is not None
    require(is_named or sizes["features"] <= width, "it miscounts its features")
    features = Features.of(_header(found), in_order=True)
    # Every category had a column, however many there were.
    widths = np.maximum(levels := Measurements.of(features).levels, 1)
    means = np.zeros(width) if means is None else means
    factors = found["standardizing_factors"]
    kind: Measurements | Expression = Measurements(
        levels,
        widths,
        means,
        factors,
        found["is_sparse"],
        "none" if factors is None else "standardize",
    )
    kind.check()
    if found["is_expression"]:
        shares = np.full(width, 1 / width) if found["is_scaled"] else found["count_shares"]
        require(shares is not None and not levels.any(), "its genes are amiss")
        kind = Expression("scaled" if found["is_scaled"] else "logs", shares)
    if found["order"] is not None:
        steps.insert(0, Reordering(found["order"]))
    completion = None if found["means"] is None else Completion(*(found[name] for name in parts))
    projection = Projection(features, kind, tuple(steps), completion)
    projection.check()
    return EmbeddingParts(projection, found["n_dims"])


def _reference(arguments: dict[str, Any], found: Quantities) -> UnfittedReference:
    check(found, _REFERENCE)
    check(found["choices"], _CHOICES)
    has_classes, group = found["classes"] is not None, found["group_column"]
    require_present(found, has_classes, "class_of_row")
    require((found["targets"] is None) == has_classes, "it needs either classes or targets")
    require_present(found, group is not None, "group_of_row")
    given = Choices(**arguments)
    chosen = replace(given, **found["choices"])
    check_choices(chosen, has_classes)

    column = found["answer_column"]
    answers = found["classes"][found["class_of_row"]] if has_classes else found["targets"]
    annotations = {} if group is None else {group: found["group_of_row"]}
    annotations[column] = pd.Series(answers, dtype=answers.dtype)
    parts = {"values": found["rows"], "ids": found["ids"], "maps": found["maps"]}
    table = replace(_header(found), annotations=pd.DataFrame(annotations), **parts)
    for name, points in table.maps.items():
        require(np.shape(points) == (len(table.ids), 2), f"{name!r} is no map of its rows")
    for at, texts in table.categories.items():
        codes = np.nan_to_num(dense(table.values[:, [at]]))
        is_valid = np.isin(codes, np.arange(len(texts))).all()
        require(is_valid, f"feature {at} has values that stand for none of its categories")
    answer = {"label" if has_classes else "target": column}
    # Nothing was unlabelled unless it was named, so a class called "NA" stays one.
    unlabelled = () if found["unlabelled"] is None else found["unlabelled"]
    columns = Columns(**answer, group=group, unlabelled=unlabelled)
    return UnfittedReference(table, columns, given, chosen, found["n_rows_left_out"])
