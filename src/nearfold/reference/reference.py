"""`Reference`: rows with known answers, ready to answer for new rows."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from nearfold.errors import InputError
from nearfold.reference.answers import spelling
from nearfold.reference.consultation import Consultation, own_summary
from nearfold.reference.labeller import Extras
from nearfold.reference.library import Library
from nearfold.reference.options import Options
from nearfold.reference.policy import Policy, require_classes
from nearfold.reference.saved import save_library
from nearfold.tables import ReadOptions, Table, fold, read_query, read_table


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
    approximate : bool, default=False
        Whether to find only most of the true neighbours, which is faster on large data.
    recall : float, optional
        The share of them that an approximate search must find, 0.95 by default.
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
        approximate: bool = False,
        recall: float | None = None,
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
        self.approximate = approximate
        self.recall = recall
        self.n_jobs = n_jobs

    def fit(
        self,
        data: Any,
        label: str | None = None,
        *,
        target: str | None = None,
        group: str | None = None,
        unlabelled: str | Sequence[str] | None = None,
    ) -> Self:
        """Keep a copy of the rows of `data` that have an answer.

        Parameters
        ----------
        data : AnnData, DataFrame or path
        label : str, optional
            The column of classes.
        target : str, optional
            The column of numbers, in place of `label`.
        group : str, optional
            A column, such as the donor or batch, whose rows share a fold in cross-validation.
        unlabelled : str or list of str, optional
            Answers that mean "not known", as an empty one does. Their rows are left out.
        """
        column = target if label is None else label
        if column is None or (label is not None and target is not None):
            raise InputError("Give either label= for a column of classes or target= for numbers.")
        if not all(name is None or np.isscalar(name) for name in (column, group)):
            raise InputError(
                "label=, target= and group= take the name of a column. Put the values in the "
                "table, as in frame.assign(kind=y), and give that column's name."
            )
        column, group = str(column), None if group is None else str(group)
        if group is not None and fold(group) == fold(column):
            raise InputError(
                f"--group {group} names the answers, so no fold would know those that it is asked "
                "for. Name the column of donors or batches."
            )
        options = self._checked_options(has_classes=label is not None)
        reading = ReadOptions().ignoring(group)
        table = read_table(data, annotations=[column], name="the reference", options=reading)
        if table is not data:
            # The caller may change its own values later.
            table = replace(table, values=table.values.copy())
        blanks = [] if unlabelled is None else list(map(spelling, np.ravel(unlabelled)))
        self._library = Library(table, column, label is not None, options, group, blanks)
        return self

    def predict(
        self,
        query: Any,
        *,
        adapt: bool = False,
        novel_above: float | None = None,
        ambiguous_below: float | None = None,
        clusters: str | None = None,
        coverage: float | None = None,
    ) -> pd.DataFrame:
        """Answer for each row of `query` (AnnData, DataFrame or path), in its order.

        Parameters
        ----------
        adapt : bool, default=False
            Correct a shift between the query and the reference. A row's label then depends on
            the other rows.
        novel_above : float, optional
            A row is novel if its novelty is above this.
        ambiguous_below : float, optional
            Any other row is ambiguous if its confidence is below this.
        clusters : str, optional
            The query's column of clusters. Adds `cluster_label`, the consensus of each.
        coverage : float, optional
            For numbers: how often the interval should hold the truth, 0.9 by default.

        Returns
        -------
        DataFrame
            `id`, `label`, `best_label`, `confidence`, `runner_up`, `novelty` and `status`; or,
            for numbers, `id`, `prediction`, `lower` and `upper`.
        """
        policy = Policy(adapt, novel_above, ambiguous_below, clusters, coverage)
        return next(self._consult(query, policy, Extras()).tables())

    def predict_proba(self, query: Any, *, adapt: bool = False) -> pd.DataFrame:
        """Calibrated probabilities: a row for each id of `query`, and a column for each class."""
        require_classes("predict_proba", self._fitted_library().examples.has_classes)
        return next(self._consult(query, Policy(adapt), Extras(probabilities=True)).probabilities())

    def explain(self, query: Any, *, adapt: bool = False) -> pd.DataFrame:
        """Why each row of `query` got its answer: a line for each of its voters, nearest first.

        Returns
        -------
        DataFrame
            `id`, `best_label`, `runner_up`, `voter`, `voter_label`, `distance`, `share`, and the
            `features` that most favour the best label over the runner-up; or, for numbers, `id`,
            `prediction`, `voter`, `voter_value`, `distance` and `share`.
        """
        return next(self._consult(query, Policy(adapt), Extras(explanation=True)).explanations())

    def summary(self, query: Any = None, **options: Any) -> str:
        """The shared features, each choice made, the cross-validated error and the outcome.

        `options` are those of `predict`. With no `query`, the choices and the error are those for
        one that has all the reference's features.
        """
        library, policy = self._fitted_library(), Policy(**options)
        if query is None:
            return own_summary(library)
        return Consultation(library, self._read(query, policy), policy, Extras()).summary()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which contains the reference's rows. `nearfold.load` reads it."""
        save_library(self._fitted_library(), path)

    def _checked_options(self, has_classes: bool) -> Options:
        options = Options(**{field.name: getattr(self, field.name) for field in fields(Options)})
        options.check(has_classes)
        return options

    def _read(self, query: Any, policy: Policy) -> Table:
        library = self._fitted_library()
        reading = ReadOptions().ignoring(library.group, policy.clusters)
        return read_query(query, library.table, library.column, reading)

    def _consult(self, query: Any, policy: Policy, extras: Extras) -> Consultation:
        table = self._read(query, policy)
        consultation = Consultation(self._fitted_library(), table, policy, extras)
        consultation.warn()
        return consultation

    def _fitted_library(self) -> Library:
        if not hasattr(self, "_library"):
            raise NotFittedError("This Reference has no rows yet. Call fit first.")
        return self._library
