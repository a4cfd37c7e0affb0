"""What a user has in hand, made into what the figures draw."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nearfold.diagnostics import Fit
from nearfold.errors import InputError
from nearfold.tables import Table, listing
from nearfold.workflows import (
    AutoNeighborsClassifier,
    AutoNeighborsRegressor,
    Reference,
    fit_of,
    label_column,
    labelled_table,
    method_of,
)


def reference_in(model: Any) -> Reference | None:
    """The model itself, or the one behind an automatic estimator."""
    if isinstance(model, AutoNeighborsClassifier | AutoNeighborsRegressor):
        check_is_fitted(model)
        return model.reference_
    return model if isinstance(model, Reference) else None


def wrong_kind(function: str, wanted: str, given: Any) -> InputError:
    kind = f"{type(given).__module__.partition('.')[0]}.{type(given).__name__}"
    return InputError(f"plot.{function} draws {wanted}, and was given a {kind}.")


def n_axes(data: Any) -> int:
    """NumPy would try to make an array of an AnnData."""
    return len(data.shape) if hasattr(data, "shape") else np.ndim(data)


def last_step(model: Any, data: Any = None) -> tuple[Any, Any]:
    """A pipeline's last estimator, and `data` as that sees them."""
    if not isinstance(model, Pipeline):
        return model, data
    return model[-1], data if data is None or len(model) == 1 else model[:-1].transform(data)


def split_label(data: Any, label: Any) -> tuple[Any, pd.Series | None]:
    """`label` is a column of a frame, which then goes without it, or a value for each row."""
    if data is not None and not hasattr(data, "shape"):
        data = pd.DataFrame(data) if isinstance(data, dict) else np.asarray(data)
    if len(getattr(data, "shape", ())) != 2:
        raise InputError("The data must be rows by features: an array or a frame.")
    if label is None:
        return data, None
    if not isinstance(label, str):
        column = label_column(label, data.shape[0], "the data")
        return data, column.rename(column.name or "")
    if label not in (names := list(getattr(data, "columns", ()))):
        raise InputError(
            f"There is no column {label!r} among {listing(names, 6) or 'unnamed ones'}. Name one "
            "of a frame, or give a value for each row."
        )
    return data[[name for name in names if name != label]], pd.Series(data[label], name=label)


def fitted(model: Any, data: Any, label: Any = None) -> tuple[Fit, Table, str | None]:
    """An embedding, or a pipeline that ends in one, beside the rows of `data`."""
    method_of(estimator := last_step(model)[0])
    if model is not estimator and len(model) > 1:
        data, label = split_label(data, label)
        if hasattr(data, "columns") and hasattr(model, "feature_names_in_"):
            data = data[list(model.feature_names_in_)]
        values, index = last_step(model, data)[1], getattr(data, "index", None)
        if hasattr(data, "columns") and not sparse.issparse(values):
            values = pd.DataFrame(np.asarray(values), index, model[:-1].get_feature_names_out())
        data = values
    table, column = labelled_table(data, label)
    return fit_of(estimator, table), table, column
