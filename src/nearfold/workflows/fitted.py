"""An embedding that was fitted in Python, beside the rows that the user gives with it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearfold.catalogue import METHODS
from nearfold.diagnostics import Fit
from nearfold.errors import InputError
from nearfold.prepare import Rows
from nearfold.runtime import dense
from nearfold.tables import Table, numbered, read_table, tidy
from nearfold.workflows.placing import holds_of


def labelled_table(data: Any, label: Any) -> tuple[Table, str | None]:
    """`label` is a column of `data`, or a value for each row. Either way it is then a column."""
    table = read_table(data, annotations=[label] if isinstance(label, str) else [])
    if label is None or isinstance(label, str):
        return table, label
    column = label_column(label, len(table.ids), table.source)
    return replace(table, annotations=table.annotations.assign(label=column.array)), "label"


def label_column(label: Any, n_rows: int, source: str) -> pd.Series:
    if np.shape(label) != (n_rows,):
        raise InputError(
            f"label has the shape {np.shape(label)}, and {source} has {n_rows:,} rows. Give a "
            "value for each row, or the name of a column."
        )
    return pd.Series(label).reset_index(drop=True)


def method_of(estimator: Any) -> str:
    """Its name in the catalogue, if it is fitted."""
    for name, method in METHODS.items():
        if isinstance(estimator, method.cls):
            check_is_fitted(estimator)
            return name if getattr(estimator, "metric_mds", True) else "nmds"
    raise InputError(
        f"This is a {type(estimator).__module__}.{type(estimator).__name__}. Give one of "
        "nearfold's embeddings or learned metrics, such as nearfold.PCA."
    )


def fit_of(estimator: Any, table: Table) -> Fit:
    """The estimator beside the rows of `table`, with features matched by name if they can be."""
    values = given = table.values
    names = table.feature_names or numbered(values.shape[1])
    if hasattr(estimator, "feature_names_in_"):
        wanted = tuple(map(tidy, estimator.feature_names_in_))
        if table.feature_names:
            at = pd.Index(names).get_indexer_for(wanted)
            if at.min() < 0:
                raise InputError(
                    f"{table.source} has no feature {wanted[at.argmin()]!r}. Give the rows that "
                    "the model was fitted to, and name as label= no column that it used."
                )
            values = values[:, at]
        names, given = wanted, pd.DataFrame(dense(values), columns=estimator.feature_names_in_)
    rows = Rows(values, holds=holds_of(estimator))
    if rows.holds != "features" and rows.n_rows != rows.width:
        raise InputError(f"{table.source} is not square. Give the matrix that was fitted.")
    return Fit(estimator, rows, np.asarray(estimator.transform(given)), table.ids, values, names)
