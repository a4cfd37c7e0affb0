"""The features that put a row nearer to one class than to another.

Let a and b be the mean positions of a row's nearest rows in the two classes. A row at z is nearer
to a by 2 (z - (a + b) / 2) . (a - b), in squared distance. Where positions are linear in the
features, that is a sum with a term for each feature. Other spaces are stood in for by their
regression on the features.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nearfold.reference.examples import Examples
from nearfold.reference.matrices import unit_rows
from nearfold.reference.model import Model
from nearfold.reference.ridge import solve_ridge
from nearfold.reference.scaling import Scaling
from nearfold.runtime import Array, Matrix, block_rows, dense, progress, slices

_ROWS_OF_A_CLASS, _FEATURES_LISTED = 10, 5
# A feature with less than this part of the leading one's effect is not worth naming.
_LEAST_PART = 0.1
# Of a row's mean squared length: enough to keep repeated features from taking opposite signs.
_PENALTY = 0.05
# The row, its two classes' means, and the terms and their ranking.
_BYTES_PER_FEATURE = 64


class Attribution:
    """The regression is done once, for any number of calls."""

    def __init__(self, model: Model, examples: Examples, names: Sequence[str]) -> None:
        self.model, recipe, is_plain = model, model.recipe, model.recipe.space == "none"
        is_expression = recipe.prepare == "expression"
        self.is_unit = is_expression and not is_plain
        # Terms do not depend on units, but a penalty does.
        standardize = recipe.prepare == "standardize" or not (is_plain or is_expression)
        self.scaling = Scaling(examples.values, standardize, examples.features)
        self.known = known = self._prepare(examples.values)
        self.names, self.slopes = [names[at] for at in self.scaling.kept], None
        if not is_plain:
            penalty = _PENALTY * (1 if is_expression else known.shape[1])
            self.positions, weights = dense(model.positions).astype(float), np.ones(len(examples))
            self.slopes = solve_ridge(known, self.positions, weights, penalty, model.n_jobs)[0]

    def __call__(self, values: Matrix, winners: Array, rivals: Array) -> Array:
        """For each row, words such as "GCG (high); INS (low)", the strongest feature first."""
        known, placed, words = self.known, self.model.place(values), []
        ours, theirs = (_nearest_in_class(self.model, placed, each) for each in (winners, rivals))
        size = block_rows(_BYTES_PER_FEATURE * known.shape[1])
        with progress("Explaining", len(winners)) as advance:
            for block in slices(len(winners), size):
                gaps, middles = ours[block] - theirs[block], (ours[block] + theirs[block]) / 2
                if self.slopes is None:
                    pulls = dense(gaps @ known)
                else:
                    pulls = (gaps @ self.positions) @ self.slopes.T
                offsets = dense(self._prepare(values[block])) - dense(middles @ known)
                words += _in_words(offsets, pulls, self.names)
                advance(len(offsets))
        return np.array(words, dtype=object)

    def _prepare(self, rows: Matrix) -> Matrix:
        rows = self.scaling.transform(rows).astype(np.float64, copy=False)
        return unit_rows(rows) if self.is_unit else rows


def _nearest_in_class(model: Model, placed: Matrix, classes: Array) -> Matrix:
    """Sparse weights, queries by reference rows, that average each one's nearest in its class."""
    parts = []
    for code in np.unique(classes):
        asking, members = np.flatnonzero(classes == code), np.flatnonzero(model.answers == code)
        k = min(_ROWS_OF_A_CLASS, len(members))
        index = model.build_index(model.positions[members])
        found = index.nearest(placed[asking], k, model.n_jobs)[1].ravel()
        parts.append((np.full(len(found), 1 / k), np.repeat(asking, k), members[found]))
    weights, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_matrix((weights, (rows, columns)), (len(classes), len(model.answers)))


def _in_words(offsets: Array, pulls: Array, names: Sequence[str]) -> list[str]:
    # Each row's pulls are scaled to at most 1, so that the terms stay in range.
    largest = np.abs(pulls).max(axis=1, keepdims=True)
    terms = offsets * (pulls / np.where(largest > 0, largest, 1))
    count, rows = min(_FEATURES_LISTED, len(names)), np.arange(len(terms))[:, None]
    leaders = np.sort(np.argpartition(terms, -count, axis=1)[:, -count:], axis=1)
    leaders = leaders[rows, np.argsort(-terms[rows, leaders], axis=1, kind="stable")]
    effects = terms[rows, leaders]
    is_named = effects > _LEAST_PART * np.maximum(effects[:, :1], 0)
    sides = np.where(offsets[rows, leaders] > 0, "high", "low")
    return [
        "; ".join(f"{names[at]} ({side})" for at, side, named in zip(*row, strict=True) if named)
        for row in zip(leaders.tolist(), sides.tolist(), is_named.tolist(), strict=True)
    ]
