"""The grid search that the cross-validated classifier and regressor share."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from numbers import Integral
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfold.errors import NearfoldWarning
from nearfold.neighbors.base import input_checks, with_input_tags
from nearfold.neighbors.folds import score_rules, take_fold
from nearfold.neighbors.predictor import NeighborsPredictor
from nearfold.neighbors.results import tabulate
from nearfold.neighbors.vote import Rule
from nearfold.runtime import Array, Matrix, progress
from nearfold.sklearn_private import check_parameters

DEFAULT_KS = range(1, 31)


def refits(search: Any) -> bool:
    """For `available_if`: predictions need the refitted estimator."""
    if not search.refit:
        raise AttributeError("With refit=False there is no estimator to predict with.")
    return True


class NeighborsSearch(MultiOutputMixin, BaseEstimator):
    """Tries every combination of k, weights and metric, with one search per metric and fold."""

    _model_class: ClassVar[type[NeighborsPredictor]]

    def __init__(
        self,
        n_neighbors: int | Iterable[int] | None = None,
        *,
        weights: Any = "uniform",
        metric: Any = "euclidean",
        cv: Any = None,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float = 0.95,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall

    def fit(self, X: Matrix, y: Any, groups: Any = None) -> Self:
        """Score every candidate, then fit the best on all the rows. `groups` goes to `cv`."""
        metrics, rules = self._grid()
        checks = input_checks(X, metrics[0])
        checked_X, _ = validate_data(self, X, y, multi_output=True, ensure_min_samples=2, **checks)
        X, y, groups = indexable(X, y.toarray() if sparse.issparse(y) else y, groups)
        rows = X
        if "precomputed" in metrics:
            # Fitting checks that the whole matrix is square, before the folds make it so.
            rows = self._model(metric="precomputed").fit(checked_X, y)._fit_X
        splits = self._splits(rows, y, groups)
        self.n_splits_ = len(splits)
        self.scorer_ = check_scoring(self._model(), self.scoring)

        candidates = [
            {"metric": metric, "n_neighbors": rule.k, "weights": rule.weights}
            for metric in metrics
            for rule in rules
        ]
        scores, seconds, tried = self._cross_validate(rows, y, splits, metrics, rules)
        kept = self._keep(candidates, tried)
        self.cv_results_ = tabulate(
            [candidates[number] for number in kept],
            {name: table[kept] for name, table in scores.items()},
            {step: table[kept] for step, table in seconds.items()},
        )
        self.multimetric_ = list(scores) != ["score"]
        self._choose(list(scores))
        if self.refit:
            start = perf_counter()
            self.best_estimator_ = self._model(**self.best_params_).fit(X, y)
            self.refit_time_ = perf_counter() - start
            self.recall_ = self.best_estimator_.recall_
        return self

    @available_if(refits)  # type: ignore[untyped-decorator]
    def predict(self, X: Matrix) -> Any:
        """The predictions of `best_estimator_`."""
        return self._best().predict(X)

    @available_if(refits)  # type: ignore[untyped-decorator]
    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """The score of `best_estimator_` under `scoring`."""
        model = self._best()
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        score = self.scorer_(model, X, y, **options)
        return float(score[self.refit] if self.multimetric_ else score)

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _model(self, **candidate: Any) -> Any:
        shared = ("algorithm", "leaf_size", "p", "metric_params", "n_jobs", "recall")
        return self._model_class(**{name: getattr(self, name) for name in shared}, **candidate)

    def _fold_scorer(self) -> Any:
        return self.scorer_

    def _grid(self) -> tuple[list[Any], list[Rule]]:
        """The metrics and the rules to try, in `GridSearchCV`'s order."""
        ks = DEFAULT_KS if self.n_neighbors is None else self.n_neighbors
        grid = {"n_neighbors": ks, "weights": self.weights, "metric": self.metric}
        lists = {name: _as_list(values) for name, values in grid.items()}
        for name, values in lists.items():
            if not values:
                raise ValueError(f"{name} is empty. List at least one candidate.")
            for value in values:
                check_parameters(self._model(**{name: value}))
        ks, weights, metrics = lists.values()
        if not all(isinstance(k, Integral) for k in ks):
            raise ValueError(f"n_neighbors must list whole numbers, not {ks}.")
        if "precomputed" in metrics and len(metrics) > 1:
            raise ValueError(
                "X holds either distances or features, so 'precomputed' must be the only metric."
            )
        return metrics, [Rule(int(k), weighting) for k in ks for weighting in weights]

    def _splits(self, X: Matrix, y: Any, groups: Any) -> list[Any]:
        if self.cv is None:
            if groups is not None:
                raise ValueError(
                    "Leave-one-out would ignore the groups. Pass a splitter such as "
                    "cv=GroupKFold(), or no groups."
                )
            return [None]
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
        if not splits:
            raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
        return splits

    def _cross_validate(
        self, X: Matrix, y: Any, splits: list[Any], metrics: list[Any], rules: list[Rule]
    ) -> tuple[dict[str, Array], dict[str, Array], Array]:
        """Scores and times by candidate and split, and which candidates every split allowed."""
        shape = (len(metrics) * len(rules), len(splits))
        scores: dict[str, Array] = defaultdict(lambda: np.full(shape, np.nan))
        seconds = {"fit": np.zeros(shape), "score": np.zeros(shape)}
        tried = np.zeros(shape, dtype=bool)
        scorer = self._fold_scorer()
        with progress("Choosing k", len(splits) * len(metrics)) as advance:
            for column, split in enumerate(splits):
                fold = take_fold(X, y, split, pairwise="precomputed" in metrics)
                for first, metric in zip(range(0, shape[0], len(rules)), metrics, strict=True):
                    start = perf_counter()
                    model = self._model(metric=metric).fit(fold.train_X, fold.train_y)
                    fitted = perf_counter()
                    for number, score in score_rules(model, fold, rules, scorer):
                        tried[first + number, column] = True
                        named = score if isinstance(score, dict) else {"score": score}
                        for name, value in named.items():
                            scores[name][first + number, column] = value
                    sharers = slice(first, first + len(rules))
                    seconds["fit"][sharers, column] = (fitted - start) / len(rules)
                    seconds["score"][sharers, column] = (perf_counter() - fitted) / len(rules)
                    advance(1)
        return scores, seconds, np.asarray(tried.all(axis=1))

    def _keep(self, candidates: list[dict[str, Any]], tried: Array) -> Array:
        """The candidates to report: all that were asked for, or the defaults that fit."""
        if not tried.all():
            k = min(candidates[number]["n_neighbors"] for number in np.flatnonzero(~tried))
            problem = f"A fold has too few rows to offer {k} or more neighbours"
            if not tried.any():
                raise ValueError(f"{problem}. Pass smaller n_neighbors, or more rows.")
            if self.n_neighbors is None:
                return np.flatnonzero(tried)
            warnings.warn(f"{problem}, so those score NaN.", NearfoldWarning, stacklevel=3)
        return np.arange(len(candidates))

    def _choose(self, score_names: list[str]) -> None:
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = int(self.refit(results))
        elif self.multimetric_ and not self.refit:
            return
        else:
            name = self.refit if self.multimetric_ else "score"
            if name not in score_names:
                raise ValueError(
                    f"With several scorers, refit must be False, a function, or one of "
                    f"{score_names}, not {self.refit!r}."
                )
            self.best_index_ = int(results[f"rank_test_{name}"].argmin())
            self.best_score_ = results[f"mean_test_{name}"][self.best_index_]
            if np.isnan(self.best_score_):
                warnings.warn(
                    "Every candidate scored NaN, so the first was taken. Check that the scorer "
                    "is defined on each fold.",
                    NearfoldWarning,
                    stacklevel=3,
                )
        self.best_params_ = results["params"][self.best_index_]

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), _as_list(self.metric))


def _as_list(candidates: Any) -> list[Any]:
    several = isinstance(candidates, Iterable) and not isinstance(candidates, str)
    return list(candidates) if several else [candidates]
