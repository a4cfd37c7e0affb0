"""What sets a table's row nearer to one class than to another, in its features' names."""

import numpy as np
from scipy import sparse

from nearfold.labelling.attribution import in_words
from nearfold.labelling.voters import Voters
from nearfold.linalg import column_spreads, reciprocal, scale_columns, solve_ridge
from nearfold.prepare import LinearMap, Projection
from nearfold.runtime import Array, Matrix, block_rows, dense, slices

# A row is compared with this many of its nearest in each of the two classes.
_ROWS_OF_A_CLASS = 10


class Contrasts:
    """`values` are the voters'. A class stands at the mean of the row's nearest in it."""

    def __init__(self, projection: Projection, voters: Voters, values: Matrix) -> None:
        self._projection, self._voters = projection, voters
        self._known = projection.prepare(values).astype(np.float64)
        self._slopes = self._slopes_of_positions()

    def in_words(self, rows: Matrix, is_gap: Array | None, winners: Array, rivals: Array) -> Array:
        """For prepared `rows`. `is_gap` has a column for each feature."""
        projection, known, slopes = self._projection, self._known, self._slopes
        placed, names, words = projection.place(rows), projection.titles(), []
        ours, theirs = (self._nearest_in_class(placed, classes) for classes in (winners, rivals))
        for block in slices(len(winners), block_rows(64 * known.shape[1])):
            gaps, middles = ours[block] - theirs[block], (ours[block] + theirs[block]) / 2
            pulls = dense(gaps @ self._voters.positions)
            offsets = dense(rows[block]) - dense(middles @ known)
            if is_gap is not None:
                # What a row lacks says nothing about it.
                offsets[is_gap[block][:, projection.preparation.sources]] = 0
            words.append(in_words(offsets, pulls if slopes is None else pulls @ slopes.T, names))
        return np.concatenate(words)

    def _slopes_of_positions(self) -> Array | None:
        """None if there is no space. A curved one has a linear stand-in."""
        known, steps = self._known, self._projection.steps
        if not steps:
            return None
        if len(steps) == 1 and isinstance(steps[0], LinearMap):
            return steps[0].axes
        factors = reciprocal(column_spreads(known))
        # Enough of a penalty to keep repeated features from taking opposite signs.
        weights, penalty = np.ones(known.shape[0]), 0.05 * known.shape[1]
        positions = self._voters.positions
        slopes = solve_ridge(scale_columns(known, factors), positions, weights, penalty)[0]
        return np.asarray(slopes * factors[:, None])

    def _nearest_in_class(self, placed: Matrix, classes: Array) -> Matrix:
        """Sparse weights, queries by voters, that average each one's nearest in its class."""
        voters, parts = self._voters, []
        for code in np.unique(classes):
            asking = np.flatnonzero(classes == code)
            members = np.flatnonzero(voters.head.answers == code)
            k = min(_ROWS_OF_A_CLASS, len(members))
            found = voters.index_of(voters.positions[members]).nearest(placed[asking], k)[1].ravel()
            parts.append((np.full(len(found), 1 / k), np.repeat(asking, k), members[found]))
        weights, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_matrix((weights, (rows, columns)), (len(classes), len(voters.index)))
