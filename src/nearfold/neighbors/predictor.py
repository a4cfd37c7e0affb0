"""What the classifier and the regressor share: putting a question to the neighbours."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

from nearfold.neighbors.base import NeighborsBase
from nearfold.neighbors.kriging import Kriging
from nearfold.neighbors.lazy import lazy_vote
from nearfold.neighbors.vote import Question, Rule, Weights, fit_kriging, vote, vote_each
from nearfold.runtime import Array, Matrix, default_jobs, is_lazy, remembered
from nearfold.sklearn_private import StrOptions


def is_kriging(weights: Weights) -> bool:
    return weights == "kriging" or isinstance(weights, Kriging)


class NeighborsPredictor(NeighborsBase):
    """An estimator whose answers are votes. Its `fit` sets the question."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeighborsBase._parameter_constraints,
        "weights": [StrOptions({"uniform", "distance", "kriging"}), Kriging, callable, None],
    }
    _question: Question
    _foreseen: tuple[Matrix, Array] | None = None

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float = 0.95,
    ) -> None:
        super().__init__(
            n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        )
        self.weights = weights

    def _fit(self, X: Matrix, y: Any = "no_validation") -> Any:
        y = super()._fit(X, y)
        self._krigings: dict[int, Kriging] = {}
        self._check_weights(self.weights)
        return y

    def _check_weights(self, weights: Weights) -> None:
        is_plain = self.effective_metric_ in ("euclidean", "l2") and not is_lazy(self._fit_X)
        if is_kriging(weights) and not is_plain:
            raise ValueError(
                "Kriging needs the Euclidean distances between training rows that are in memory. "
                "Use other weights, or metric='euclidean' and an array."
            )

    def _rule(self, k: int, weights: Weights) -> Rule:
        """Kriging has a covariance for each k, fitted when it is first needed."""
        self._check_weights(weights)
        if weights == "kriging":
            with default_jobs(self.n_jobs):
                fit = partial(fit_kriging, self._index, self._question, k)
                weights = remembered(self._krigings, k, fit)
        return Rule(k, weights)

    def _vote(self, X: Matrix) -> Matrix:
        if self._foreseen is not None and X is self._foreseen[0]:
            return self._foreseen[1].copy()
        queries, k = self._check_search(X, None)
        rule = self._rule(k, self.weights)
        ask = partial(vote, question=self._question, rule=rule, n_jobs=self.n_jobs)
        if is_lazy(queries):
            return lazy_vote(ask, self._index, queries, k, self._question.n_columns)
        return ask(self._index, queries)

    def _variants(self, rules: Sequence[Rule], X: Matrix, queries: Matrix) -> Iterator[Self]:
        """Copies under each rule that answer for X with the vote on `queries`, from one search.

        They are whole estimators, so any scorer can use them.
        """
        fitted = [self._rule(*rule) for rule in rules]
        outcomes = vote_each(self._index, queries, self._question, fitted, n_jobs=self.n_jobs)
        for rule, outcome in zip(rules, outcomes, strict=True):
            variant = copy(self)
            variant.n_neighbors, variant.weights = rule
            variant._foreseen = X, outcome
            yield variant
