"""`Reference`: rows with known answers, ready to answer for new rows."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from typing import Any, Self

import pandas as pd
from sklearn.exceptions import NotFittedError

from nearfold.data.read import read_query, read_table
from nearfold.errors import InputError
from nearfold.reference.answers import result_table
from nearfold.reference.doubts import warn_of_doubts
from nearfold.reference.library import Library
from nearfold.reference.options import Options
from nearfold.reference.summary import describe
from nearfold.runtime.threads import default_jobs, serial_blas, thread_count


class Reference:
    """Carry classes or numbers from known rows to new ones, by a vote of their neighbours.

    Features are matched by name. The model is fitted when a query arrives, on the features that
    it shares, once for each set of them. `summary` reports every choice left open here.

    Parameters
    ----------
    space : str, default="auto"
        Where neighbours are sought: "none", "ridge", "pca", "lda", "kpca", "cmds", "mds", "nmds",
        "isomap", "lle", "nca" or "lmnn". "auto" is "ridge" for expression data, and otherwise
        whichever of the first four and "nca" cross-validates best.
    dims : int, optional
        Dimensions of the space, unless it is "none" or "ridge".
    penalty : float, optional
        How strongly the "ridge" space is regularised; 1 suits expression data.
    prepare : {"auto", "none", "standardize", "expression"}, default="auto"
        "expression" is log1p of counts per 10,000. "auto" means that for AnnData.
    k : int, optional
        How many neighbours vote.
    metric : str, default="euclidean"
        The distance in the space.
    weights : {"auto", "uniform", "distance"}, default="auto"
        Whether nearer neighbours count for more.
    balance : bool, optional
        Whether to divide each vote by the size of its class. On by default for expression data.
    n_jobs : int, optional
        Threads to use; all that are allowed by default.
    """

    def __init__(
        self,
        *,
        space: str = "auto",
        dims: int | None = None,
        penalty: float | None = None,
        prepare: str = "auto",
        k: int | None = None,
        metric: str = "euclidean",
        weights: str = "auto",
        balance: bool | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.space = space
        self.dims = dims
        self.penalty = penalty
        self.prepare = prepare
        self.k = k
        self.metric = metric
        self.weights = weights
        self.balance = balance
        self.n_jobs = n_jobs

    def fit(self, data: Any, label: str | None = None, target: str | None = None) -> Self:
        """Keep a copy of the rows of `data` that have an answer.

        Parameters
        ----------
        data : AnnData, DataFrame or path
        label : str, optional
            The column of classes.
        target : str, optional
            The column of numbers, in place of `label`.
        """
        column = target if label is None else label
        if column is None or None not in (label, target):
            raise InputError("Give either label= for a column of classes or target= for numbers.")
        options = Options(**{field.name: getattr(self, field.name) for field in fields(Options)})
        options.check(has_classes=label is not None)
        table = read_table(data, annotations=[str(column)], name="the reference")
        self._library = Library(table, str(column), label is not None, options)
        return self

    def predict(self, query: Any) -> pd.DataFrame:
        """Answer for each row of `query` (AnnData, DataFrame or path), in its order.

        Returns
        -------
        DataFrame
            `id`, `label`, `best_label`, `confidence` and `runner_up`; or `id` and `prediction`.
        """
        library = self._fitted_library()
        with _threads(library.options.n_jobs):
            meeting = library.meet(read_query(query, library.table, library.column))
            warn_of_doubts(meeting)
            return result_table(meeting.query.table.ids, meeting.query.values, meeting.fitted.model)

    def summary(self, query: Any = None) -> str:
        """The shared features, each choice made and the cross-validated error, a line each.

        With no `query`, they are those for one that has all the reference's features.
        """
        library = self._fitted_library()
        table = library.table if query is None else read_query(query, library.table, library.column)
        with _threads(library.options.n_jobs):
            return "\n".join(describe(library, library.meet(table)))

    def _fitted_library(self) -> Library:
        if not hasattr(self, "_library"):
            raise NotFittedError("This Reference has no rows yet. Call fit first.")
        return self._library


@contextmanager
def _threads(n_jobs: int | None) -> Iterator[None]:
    """Hold every step to `n_jobs`, and BLAS too, which would otherwise take all the cores."""
    is_limited = thread_count(n_jobs) < thread_count()
    with default_jobs(n_jobs), serial_blas() if is_limited else nullcontext():
        yield
