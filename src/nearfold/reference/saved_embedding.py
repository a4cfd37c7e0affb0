"""What a model file holds of a table's embedding: features, their preparation, and the fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from nearfold.errors import InputError
from nearfold.methods import PCA
from nearfold.reference.completion import Completion
from nearfold.reference.encoding import encode
from nearfold.reference.features import all_columns
from nearfold.reference.matrices import column_means
from nearfold.reference.placing import TableEmbedding
from nearfold.reference.scaling import Scaling
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLAG,
    INTEGERS,
    MAPPING,
    NUMBER,
    Array,
    Quantity,
    check,
    require,
    require_present,
)
from nearfold.storage.estimators import estimator_of, record_of_estimator
from nearfold.storage.record import Record, parts_of, record_of
from nearfold.storage.tables import FEATURES, empty_table, features_of
from nearfold.tables import Table

NAME = "TableEmbedding"

# In the order of the steps. "inputs" are the features once categories are encoded, and
# repeated names summed.
_LAYOUT = {
    **FEATURES,
    "is_expression": Quantity(FLAG),
    "is_scaled": Quantity(FLAG),
    "count_shares": Quantity(DOUBLES, "inputs", optional=True),
    "is_sparse": Quantity(FLAG),
    "means": Quantity(DOUBLES, "inputs", optional=True),
    # One over each standard deviation, or 0 for a constant, which is dropped.
    "standardizing_factors": Quantity(DOUBLES, "inputs", optional=True),
    "completion_centre": Quantity(DOUBLES, "kept", optional=True),
    "completion_loadings": Quantity(DOUBLES, "directions kept", optional=True),
    "completion_noise": Quantity(NUMBER, optional=True),
    "order": Quantity(INTEGERS, "inputs", optional=True, below="inputs"),
    "principal_components": Quantity(MAPPING, optional=True),
    "estimator": Quantity(MAPPING),
    "n_dims": Quantity(COUNT),
}
_COMPLETION = [f"completion_{name}" for name in Completion._fields]


def record_of_embedding(model: TableEmbedding) -> Record:
    scaling = model.scaling
    quantities = {
        **features_of(model.header),
        "is_expression": model.is_expression,
        "is_scaled": model.is_scaled,
        "count_shares": model.count_shares,
        "is_sparse": scaling is not None and scaling.is_sparse,
        "means": scaling and scaling.means,
        "standardizing_factors": scaling and scaling.factors,
        **dict(zip(_COMPLETION, model.completion or [None] * 3, strict=True)),
        "order": model.order,
        "principal_components": None if model.pca is None else record_of_estimator(model.pca),
        "estimator": record_of_estimator(model.estimator),
        "n_dims": model.dims,
    }
    return record_of(NAME, {}, quantities)


def embedding_of(record: Record) -> TableEmbedding:
    found = parts_of(record)[2]
    sizes, means = check(found, _LAYOUT), found["means"]
    require_present(found, means is not None, *_COMPLETION)
    start, factors = found["principal_components"], found["standardizing_factors"]
    model = TableEmbedding(
        header=empty_table(found),
        estimator=estimator_of(found["estimator"]),
        dims=found["n_dims"],
        pca=None if start is None else estimator_of(start),
        is_expression=found["is_expression"],
        is_scaled=found["is_scaled"],
        count_shares=found["count_shares"],
        scaling=None if means is None else _scaling(means, factors, found["is_sparse"]),
        completion=None if means is None else Completion(*(found[name] for name in _COMPLETION)),
        order=found["order"],
    )
    _check_steps(model, sizes)
    return model


def around(estimator: Any, source: str) -> TableEmbedding:
    """An estimator that was saved from Python, which takes the values as they are."""
    if getattr(estimator, "solver", None) == "lsqr":
        raise InputError(f"{source} was fitted with solver='lsqr', which has no axes to embed on.")
    width, names = estimator.n_features_in_, vars(estimator).pop("feature_names_in_", None)
    names = None if names is None else tuple(names)
    header = Table(source, np.empty((0, width)), names, np.empty(0, int), pd.DataFrame())
    model = TableEmbedding(header, estimator, estimator._n_features_out)
    estimator.set_output(transform="default")
    inputs = get_tags(estimator).input_tags
    if inputs.pairwise or inputs.allow_nan:
        return model
    found = parts_of(record_of_estimator(estimator))[2]
    if "rows" in found:
        means, completion = column_means(found["rows"]), Completion.fit(found["rows"])
    else:
        # A learned metric has no centre: any constant moves all the rows alike.
        means = found.get("centre", np.zeros(width))
        is_pca = isinstance(estimator, PCA) and estimator.n_components_ > 0
        still = Completion(means, np.empty((0, width)), 0.0)
        completion = Completion.of(estimator) if is_pca else still
    return replace(model, scaling=_scaling(means, None, False), completion=completion)


def _scaling(means: Array, factors: Array | None, is_sparse: bool) -> Scaling:
    scaling = Scaling(means[None], standardize=False)
    scaling.factors, scaling.is_sparse = factors, is_sparse
    return scaling


def _check_steps(model: TableEmbedding, sizes: dict[str, int]) -> None:
    """Each step takes as many columns as the one before it gives."""
    first = model.estimator if model.pca is None else model.pca
    # The estimator's own arrays bear its width out, and a mere count could be of any size.
    known = sizes.get("inputs", first.n_features_in_)
    is_named = model.header.feature_names is not None
    require(is_named or sizes["features"] <= known, "it miscounts its features")
    widths = [(len(all_columns(encode(model.header))), known)]
    if model.scaling is not None:
        widths += [(len(model.scaling.kept), sizes["kept"])]
    widths += [(sizes.get("kept", known), first.n_features_in_)]
    if model.pca is not None:
        widths += [(model.pca._n_features_out, model.estimator.n_features_in_)]
    require(all(given == taken for given, taken in widths), "its steps do not fit together")
    n_axes = model.estimator._n_features_out
    require(n_axes <= model.dims <= max(n_axes, known), "it miscounts its dimensions")
