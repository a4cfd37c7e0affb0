"""Who voted on each of some query rows, and with what weight."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfold.labelling import LabelModel
from nearfold.runtime import Array, Matrix, slices

_MOST_VOTERS, _TIES_LISTED = 50, 10
# Ties can give a row every voter, so a block has this many pairs of the two, or this many rows.
_PAIRS, _FEWEST_IN_BLOCK = 20_000_000, 250


class Votes(NamedTuple):
    """The first few voters of each row, nearest first, end to end: row i's start at `starts[i]`."""

    starts: Array
    voters: Array
    distances: Array
    shares: Array
    # How many voters each row had in all; and, rows by classes, the shares of them all.
    counts: Array
    by_class: Matrix

    @classmethod
    def of(cls, model: LabelModel, values: Matrix) -> Self:
        head, most, blocks, by_class = model.head, most_listed(model), [], []
        parts = slices(values.shape[0], max(_FEWEST_IN_BLOCK, _PAIRS // len(head.answers)))
        for part in parts:
            rows, voters, distances, shares = model.ballots(values[part] if parts[1:] else values)
            counts, is_listed = np.bincount(rows), ranks(rows) < most
            blocks.append([voters[is_listed], distances[is_listed], shares[is_listed], counts])
            codes = np.zeros_like(voters) if head.codes is None else head.codes[voters]
            shape = len(counts), head.question.n_columns
            by_class.append(sparse.csr_matrix((shares, (rows, codes)), shape))
        voters, distances, shares, counts = map(np.concatenate, zip(*blocks, strict=True))
        starts = np.r_[0, np.cumsum(np.minimum(counts, most))]
        return cls(starts, voters, distances, shares, counts, sparse.vstack(by_class))

    def mean(self, values: Array) -> Array:
        """For each row, the mean of its voters' `values`, weighted by their shares' sizes."""
        sizes = np.abs(self.shares)
        totals = np.repeat(np.add.reduceat(sizes, self.starts[:-1]), np.diff(self.starts))
        shape = len(self.counts), len(values)
        weights = sparse.csr_matrix((sizes / totals, self.voters, self.starts), shape)
        return np.asarray(weights @ values)


def most_listed(model: LabelModel) -> int:
    return min(_MOST_VOTERS, model.voters.rule.k + _TIES_LISTED)


def ranks(rows: Array) -> Array:
    """The place of each of some ascending numbers among its equals."""
    counts = np.bincount(rows)
    return np.asarray(np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows])
