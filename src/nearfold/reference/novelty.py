"""How unlike the reference's classes a row is, before that is put on a common scale."""

from collections.abc import Callable

import numpy as np

from nearfold.reference.examples import Examples, sample
from nearfold.reference.markers import Markers, has_markers
from nearfold.reference.matrices import stored
from nearfold.reference.model import Model
from nearfold.runtime import Array, Matrix
from nearfold.search import Index, build_index

# A row's gap is its mean distance to the first few rows, and the second few say what is usual.
_NEAREST, _NEARBY = 3, 10
# The whole reference's mean gap has this share in what is usual, since a few gaps are noisy.
_GLOBAL_SHARE = 0.2
# A gap less than this many times the usual one is never strange.
_USUAL_RATIO = 1.2
# Gaps are measured in a sample, of fewer rows if they are wide.
_MOST_ROWS, _MOST_ENTRIES, _FEWEST_ROWS = 20_000, 2_000_000, 2_000
_LARGEST_RATIO = 1e6


class Isolation:
    """A row's gap from the points, over the gaps that the points near it have between them."""

    def __init__(
        self, points: Matrix, build: Callable[[Matrix], Index], n_jobs: int | None
    ) -> None:
        # Repeats would make the usual gap 0. Each finds the first of its kind.
        points = points[np.unique(build(points).nearest(points, 1, n_jobs)[1])]
        self.index, self.n_jobs = build(points), n_jobs
        self.k = min(_NEAREST, len(self.index) - 1)
        self.gaps = self.index.nearest(points, self.k + 1, n_jobs)[0].sum(axis=1) / max(1, self.k)

    def __call__(self, rows: Matrix) -> Array:
        if not self.gaps.any():
            return np.ones(rows.shape[0])
        distances, found = self.index.nearest(rows, min(_NEARBY, len(self.index)), self.n_jobs)
        unit = self.gaps.mean()
        distances = np.minimum(distances, _LARGEST_RATIO * unit) / unit
        # Nearer points count for more, so a small class far from the rest sets its own standard.
        nearness = 1 / (distances + 1 / _LARGEST_RATIO)
        nearby = np.average(self.gaps[found] / unit, axis=1, weights=nearness)
        usual = _GLOBAL_SHARE + (1 - _GLOBAL_SHARE) * nearby
        return np.asarray(distances[:, : self.k].mean(axis=1) / usual)


class Strangeness:
    """Measures rows against a model and the examples that it was fitted to. Up to 1 is ordinary."""

    def __init__(self, model: Model, examples: Examples) -> None:
        self.markers = Markers(model, examples) if has_markers(model, examples) else None
        if self.markers is not None:
            return
        values = sample(examples, rows_to_search(examples.values)).values
        self.in_space = Isolation(model.place(values), model.build_index, model.n_jobs)
        # A space drops what does not tell the known classes apart, which may be what is new.
        self.in_features = None
        if model.recipe.space != "none":
            self.in_features = Isolation(model.scaling.transform(values), build_index, model.n_jobs)

    def __call__(self, model: Model, values: Matrix, placed: Matrix, winners: Array) -> Array:
        """`model`, which may have been adapted, gave the rows their places and their classes."""
        if self.markers is not None:
            return self.markers(values, winners)
        ratios = self.in_space(placed)
        if self.in_features is not None:
            size = rows_to_search(values)
            blocks = (values[start : start + size] for start in range(0, len(ratios), size))
            others = [self.in_features(model.scaling.transform(block)) for block in blocks]
            ratios = np.sqrt(ratios * np.concatenate(others))
        return ratios / _USUAL_RATIO


def rows_to_search(values: Matrix) -> int:
    """How many rows like these make a sample that is quick to search."""
    width = max(1, stored(values).size / values.shape[0])
    return int(np.clip(_MOST_ENTRIES / width, _FEWEST_ROWS, _MOST_ROWS))
