"""`Report`: the pages of `--report`, from Python."""

import os
from dataclasses import fields, replace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearfold.errors import InputError
from nearfold.reference.job import Job
from nearfold.reference.labeller import Extras
from nearfold.reference.policy import Policy
from nearfold.reference.reference import Reference
from nearfold.reference.summary import counted
from nearfold.report.embed import fit_page
from nearfold.report.fits import Fit
from nearfold.report.label import label_page
from nearfold.report.maps import own_coordinates
from nearfold.report.origin import Checksum, Origin, of_path, of_table
from nearfold.report.page import Page
from nearfold.runtime import dense
from nearfold.tables import Table, check_destination, numbered, read_table, tidy

_METHODS = {
    "PCA": "pca",
    "LinearDiscriminantAnalysis": "lda",
    "KernelPCA": "kpca",
    "ClassicalMDS": "cmds",
    "MDS": "mds",
    "Isomap": "isomap",
    "LocallyLinearEmbedding": "lle",
    "NeighborhoodComponentsAnalysis": "nca",
    "LMNN": "lmnn",
    "ITML": "itml",
}
_PRECOMPUTED = {"precomputed": "distances", "precomputed_similarity": "similarities"}


class Report:
    """One self-contained page about a model's results. It shows itself in a notebook.

    Parameters
    ----------
    model : Reference, or one of nearfold's embeddings or learned metrics
        Already fitted.
    data : AnnData, DataFrame, array or path
        The query for a `Reference`, or the rows that an embedding was fitted to.
    label : str or array-like of shape (n_samples,), optional
        For an embedding: a column of `data`, or a value for each row, to colour the rows by.
    map : str, optional
        For a `Reference`: coordinates that it has, as "obsm/X_umap" or two columns, "x,y".
    **options
        For a `Reference`: the keyword arguments of `Reference.predict`.

    Examples
    --------
    >>> Report(Reference().fit(labelled, label="cell_type"), query).save("labels.html")
    >>> Report(Isomap().fit(X), X, label=y)
    """

    def __init__(
        self, model: Any, data: Any, *, label: Any = None, map: str | None = None, **options: Any
    ) -> None:
        self._inputs = [Path(data)] if isinstance(data, str | os.PathLike) else []
        if isinstance(model, Reference):
            if label is not None:
                raise InputError("A Reference has its labels from fit. Drop label=.")
            if unknown := options.keys() - {field.name for field in fields(Policy)}:
                raise TypeError(f"Report got an unexpected keyword argument {min(unknown)!r}")
            self._page = self._of_reference(model, data, map, options)
        elif unused := [*options, *["map"] * (map is not None)]:
            raise InputError(f"{unused[0]}= goes with a Reference, not an embedding. Drop it.")
        else:
            self._page = self._of_embedding(model, data, label)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all, to a file whose name ends in .html."""
        check_destination(Path(path), self._inputs, (".html", ".htm"))
        self._page.save(Path(path))

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<iframe title="nearfold report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{escape(self._page.html)}">'
            "</iframe>"
        )

    def _of_reference(
        self, reference: Reference, query: Any, map: str | None, options: dict[str, Any]
    ) -> Page:
        library = reference._fitted_library()
        if map is not None:
            own_coordinates(library.table, map)
        consultation = reference._consult(query, Policy(**options), Extras(report=True))
        given = options if map is None else {"map": map, **options}
        arguments = "".join(f", {name}={value!r}" for name, value in given.items())
        checksums = [of_table(library.table), *self._checksums(consultation.first)]
        origin = Origin(f"nearfold.Report(reference, query{arguments})", checksums)
        return label_page(consultation, origin, map)

    def _of_embedding(self, estimator: Any, data: Any, label: Any) -> Page:
        method = _method_of(estimator)
        check_is_fitted(estimator)
        table = read_table(data, annotations=[label] if isinstance(label, str) else [])
        checksums = self._checksums(table)
        if label is not None and not isinstance(label, str):
            table, label = _with_labels(table, label), "label"
        fit = _fit_of(estimator, table)
        summary = [
            f"Data: {table.source}, {counted(len(table.ids), 'row')}.",
            f"Method: {method}.",
            *(f"{name}: {value!r}." for name, value in estimator.get_params().items()),
        ]
        origin = Origin(f"nearfold.Report({estimator!r}, data)", checksums)
        return fit_page(table, fit.coordinates, label, method, fit, summary, origin)

    def _checksums(self, table: Table) -> list[Checksum]:
        return of_path(self._inputs[0]) if self._inputs else [of_table(table)]


def _method_of(estimator: Any) -> str:
    for kind in type(estimator).__mro__:
        if kind.__module__.startswith("nearfold.") and kind.__name__ in _METHODS:
            return _METHODS[kind.__name__] if getattr(estimator, "metric_mds", True) else "nmds"
    raise InputError(
        "A report is of a Reference, or of one of nearfold's embeddings or learned metrics, and "
        f"this is a {type(estimator).__module__}.{type(estimator).__name__}."
    )


def _with_labels(table: Table, labels: Any) -> Table:
    if np.shape(labels) != table.ids.shape:
        raise InputError(
            f"label has the shape {np.shape(labels)}, and {table.source} has {len(table.ids):,} "
            "rows. Give a value for each row, or the name of a column."
        )
    column = pd.Series(labels).reset_index(drop=True)
    return replace(table, annotations=table.annotations.assign(label=column))


def _fit_of(estimator: Any, table: Table) -> Fit:
    """The estimator beside the rows of `table`, whose features are matched by name if it can be."""
    values, names = table.values, table.feature_names or numbered(table.values.shape[1])
    given = values
    if hasattr(estimator, "feature_names_in_"):
        wanted = [tidy(name) for name in estimator.feature_names_in_]
        if table.feature_names:
            at = pd.Index(names).get_indexer_for(wanted)
            if at.min() < 0:
                raise InputError(
                    f"{table.source} has no feature {wanted[at.argmin()]!r}. Give the rows that "
                    "the model was fitted to, and name as label= no column that it used."
                )
            values = values[:, at]
        names = tuple(wanted)
        given = pd.DataFrame(dense(values), columns=estimator.feature_names_in_)
    holds = _PRECOMPUTED.get(getattr(estimator, "metric", ""), "features")
    holds = "similarities" if getattr(estimator, "kernel", "") == "precomputed" else holds
    if holds != "features" and values.shape[0] != values.shape[1]:
        raise InputError(f"{table.source} is not square. Give the matrix that was fitted.")
    coordinates = np.asarray(estimator.transform(given))
    return Fit(estimator, Job(values, holds=holds), coordinates, table.ids, values, names)
