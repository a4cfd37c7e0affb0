"""One method tried: fitted to all the rows for its structure, and in each fold for its accuracy."""

import warnings
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearfold import diagnostics
from nearfold.methods import PCA
from nearfold.neighbors import KNeighborsClassifier
from nearfold.reference.job import Job
from nearfold.reference.methods import METHODS, Method
from nearfold.runtime import Array, Matrix

VOTERS, _NEIGHBORS = 5, 10
_ROWS_TO_WARM_UP = 250


class Start(NamedTuple):
    """What a method is given: rows to fit, rows held out, and the time it took to make them."""

    job: Job
    held: Matrix
    seconds: float


class Fold:
    """Rows to fit and rows held out. Methods that start from the same components share them."""

    def __init__(self, job: Job, held: Job | None = None) -> None:
        self.job, self.held = job, held
        self._starts: dict[object, Start] = {}

    def start(self, method: Method, dims: int) -> Start:
        must_fill = sparse.issparse(self.job.values) and method.needs_dense(self.job)
        key = method.usual_pcs(self.job), must_fill, dims
        if key not in self._starts:
            began = perf_counter()
            job, pca = method.start(self.job, dims)
            self._starts[key] = Start(job, self._held_values(job, pca), perf_counter() - began)
        return self._starts[key]

    def _held_values(self, job: Job, pca: PCA | None) -> Matrix:
        if self.held is None:
            return None
        values = self.held.values
        if pca is not None:
            return pca.transform(values)
        was_filled = sparse.issparse(values) and not sparse.issparse(job.values)
        return values.toarray() if was_filled else values

    def count_right(self, fitted: Matrix, placed: Matrix) -> int:
        """The held-out rows, at `placed`, that the others, at `fitted`, vote for rightly."""
        assert self.held is not None
        voter = KNeighborsClassifier(min(VOTERS, self.job.n_rows)).fit(fitted, self.job.classes)
        return int(np.sum(voter.predict(placed) == self.held.classes))


class Trial(NamedTuple):
    """A method's entries in the table, and its map unless it failed."""

    row: dict[str, Any]
    map: Array | None


class Bench:
    """Tries methods on one job, in the same folds."""

    def __init__(self, job: Job, splits: list[tuple[Array, Array]], dims: int) -> None:
        self.dims, self.whole = dims, Fold(job)
        self.folds = [Fold(job.take(train), job.take(test)) for train, test in splits]
        self.n_held = sum(len(test) for _, test in splits)
        self.n_neighbors = min(_NEIGHBORS, (job.n_rows - 1) // 3)
        # Structure is judged in the space that the graph methods take their neighbours from.
        self.original = self._unembedded(self.whole).job.values

    def plain_accuracy(self) -> float:
        """That of the vote with no embedding."""
        starts = ((fold, self._unembedded(fold)) for fold in self.folds)
        return sum(fold.count_right(at.job.values, at.held) for fold, at in starts) / self.n_held

    def attempt(self, name: str) -> Trial:
        """Whatever goes wrong with one method becomes its note."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                row, picture = self._measure(METHODS[name], caught)
            except Exception as error:
                cause = str(error) or type(error).__name__
                row, picture = {"note": f"Failed: {cause}"}, None
        return Trial({"method": name, **row, "note": " ".join(row["note"].split())}, picture)

    def _measure(self, method: Method, caught: list[Any]) -> Trial:
        start, row = self.whole.start(method, self.dims), dict[str, Any]()
        # Loading kernels is no part of a method's time, so the timed fit is never the first.
        if self.folds:
            row["accuracy"] = sum(self._count_right(method, f) for f in self.folds) / self.n_held
        else:
            with suppress(ValueError):
                _embed(method, start.job.sample(_ROWS_TO_WARM_UP), self.dims)
        caught.clear()
        began = perf_counter()
        coordinates = _embed(method, start.job, self.dims)[1]
        row |= {
            "dims": coordinates.shape[1],
            "seconds": start.seconds + perf_counter() - began,
            "note": " ".join(dict.fromkeys(str(warning.message) for warning in caught)),
            **self._structure(coordinates),
        }
        if self.dims != 2:
            coordinates = _embed(method, start.job, 2)[1]
        return Trial(row, np.pad(coordinates, ((0, 0), (0, 2 - coordinates.shape[1]))))

    def _structure(self, coordinates: Array) -> dict[str, float]:
        local = diagnostics.trustworthiness, diagnostics.continuity, diagnostics.neighbors_kept
        pair = self.original, coordinates
        return {
            **{measure.__name__: measure(*pair, n_neighbors=self.n_neighbors) for measure in local},
            "stress": diagnostics.stress(*pair),
        }

    def _count_right(self, method: Method, fold: Fold) -> int:
        start = fold.start(method, self.dims)
        if method.needs_classes and not 1 < start.job.n_classes < start.job.n_rows:
            # There is nothing to learn from, as when a fold leaves one class.
            return fold.count_right(start.job.values, start.held)
        estimator, fitted = _embed(method, start.job, self.dims)
        return fold.count_right(fitted, estimator.transform(start.held))

    def _unembedded(self, fold: Fold) -> Start:
        return fold.start(METHODS["isomap"], self.dims)


def _embed(method: Method, job: Job, dims: int) -> tuple[Any, Array]:
    estimator = method.fit(job, min(dims, job.width, method.most_dims(job)))
    own = getattr(estimator, "embedding_", None)
    return estimator, np.asarray(estimator.transform(job.values) if own is None else own)
