"""What the classifier and the regressor share: putting a question to the neighbours."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

from nearfold.neighbors.base import NeighborsBase
from nearfold.neighbors.lazy import lazy_vote
from nearfold.neighbors.vote import Question, Rule, Weights, vote, vote_each
from nearfold.runtime import Array, Matrix, is_lazy
from nearfold.sklearn_private import StrOptions


class NeighborsPredictor(NeighborsBase):
    """An estimator whose answers are votes. Its `fit` sets the question."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeighborsBase._parameter_constraints,
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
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

    def _vote(self, X: Matrix) -> Matrix:
        if self._foreseen is not None and X is self._foreseen[0]:
            return self._foreseen[1].copy()
        queries, k = self._check_search(X, None)
        ask = partial(vote, question=self._question, rule=Rule(k, self.weights), n_jobs=self.n_jobs)
        if is_lazy(queries):
            return lazy_vote(ask, self._index, queries, k, self._question.n_columns)
        return ask(self._index, queries)

    def _variants(self, rules: Sequence[Rule], X: Matrix, queries: Matrix) -> Iterator[Self]:
        """Copies under each rule that answer for X with the vote on `queries`, from one search.

        They are whole estimators, so any scorer can use them.
        """
        outcomes = vote_each(self._index, queries, self._question, rules, n_jobs=self.n_jobs)
        for rule, outcome in zip(rules, outcomes, strict=True):
            variant = copy(self)
            variant.n_neighbors, variant.weights = rule
            variant._foreseen = X, outcome
            yield variant
