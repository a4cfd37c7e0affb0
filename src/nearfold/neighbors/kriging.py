"""Kriging: the neighbours' weights that make the least squared error, and add up to 1.

Answers are taken to covary by exp(-(distance / width) ** power), with noise on top. A neighbour
then counts for less if others stand beside it, and may get a negative share if they screen it.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from nearfold.kernels import kriging_shares, weigh_places
from nearfold.neighbors.candidates import Candidates, find_candidates
from nearfold.runtime import (
    POSITIVE,
    Array,
    Frozen,
    Matrix,
    Quantity,
    dense,
    map_blocks,
    require,
    serial_blas,
)
from nearfold.search import Index

# More neighbours than this gain little but in a long table, and a row's cost grows as their cube.
KRIGED_NEIGHBORS = 128
# A block's systems stay in the cache.
_ENTRIES_PER_BLOCK = 300_000
# What `fitted` tries: widths, in units of a neighbourhood's radius, with their powers; and nuggets.
_SHAPES, _NUGGETS, _ROWS_TRIED = ((1.0, 1.0), (8.0, 1.0), (1.0, 1.8)), (0.003, 0.03, 0.3, 3.0), 300
# Farther than this many widths, rows are unrelated. It keeps squares within single precision.
_FAR, _MOST_GROWTH = 1e6, 5
# A lone value lies outside the range of the others by this many times its width.
_LONE = 3


class Kriging(Frozen):
    """The covariance of two rows' answers, and the weights that follow from it."""

    width: Annotated[float, Quantity(POSITIVE)] = 1.0
    power: Annotated[float, Quantity(POSITIVE)] = 1.0
    # The variance of the noise, where that of the signal is 1.
    nugget: Annotated[float, Quantity(POSITIVE)] = 0.1
    # The answers are expected to be linear in the first few coordinates, with slopes of this size.
    n_trends: int = 0
    slope: float = 0.0
    # What the trend leaves is in proportion to the exponential of this times the last coordinate.
    growth: float = 0.0

    def check(self) -> None:
        require(self.power <= 2, "its power gives no covariance")

    def fitted(self, index: Index, k: int, loss: Callable[[Self, int, Candidates], float]) -> Self:
        """With the shape and nugget that best predict some of the index's rows from the others.

        `loss` takes a covariance, k, and lists that are each owned by the row left out.
        """
        points = index.points
        k = min(k, len(index) - 1)
        if k < 2:
            return self
        # By content, so that the order of the rows changes nothing.
        order = np.argsort(_keys(points), kind="stable")
        rows = np.sort(order[:: -(-len(order) // _ROWS_TRIED)])
        blocks = [
            _without_owner(each, rows) for each in find_candidates(index, points[rows], k + 1)
        ]
        radii = np.concatenate([each.distances[:, k - 1] for each in blocks])
        radius = float(np.median(radii[radii > 0])) if radii.any() else 1.0
        tried = [
            replace(self, width=radius * width, power=power, nugget=nugget)
            for (width, power), nugget in product(_SHAPES, _NUGGETS)
        ]
        return min(tried, key=lambda each: sum(loss(each, k, block) for block in blocks))

    def weigh(self, voters: Candidates, k: int, trust: Array | None = None) -> tuple[Array, Array]:
        """For each list: its weights, and its count of voters. `trust` divides a row's noise."""
        points, queries = voters.points, voters.queries[voters.owners]
        places, counts = weigh_places(voters.distances, k, False)
        seats = _seats(voters.rows, places, counts, k, points)
        rows, worth = (np.take_along_axis(each, seats, axis=1) for each in (voters.rows, places))

        def solve(block: slice) -> Array:
            noise = worth[block] if trust is None else worth[block] / trust[rows[block]]
            return self._solve(_offsets(points, rows[block], queries[block]), noise)

        size = max(1, _ENTRIES_PER_BLOCK // (k * max(k, min(points.shape[1], 1_000))))
        # NumPy's and SciPy's BLAS take turns here, and each one's idle threads stall the other.
        with serial_blas():
            shares = np.concatenate(map_blocks(solve, len(rows), size))
        # The rows tied at the last place divide what their seats got.
        is_shared, weights = worth < 1, np.zeros(places.shape)
        np.put_along_axis(weights, seats, shares, axis=1)
        is_tied = (places > 0) & (places < 1)
        each = (shares * is_shared).sum(axis=1) / np.maximum(is_tied.sum(axis=1), 1)
        return np.where(is_tied, each[:, None], weights), counts

    def sizes(self, last: Array) -> Array:
        """Of what the trend leaves, at these values of the last coordinate, beside that at 0."""
        return np.asarray(np.exp(np.clip(self.growth * last, -_MOST_GROWTH, _MOST_GROWTH)))

    def _solve(self, offsets: Array, noise: Array) -> Array:
        """`offsets` are from each query to its neighbours. `noise` is each seat's, in nuggets."""
        offsets = np.clip(offsets / self.width, -_FAR, _FAR, out=offsets).astype(np.float32)
        squares = offsets @ offsets.transpose(0, 2, 1)
        lengths = np.diagonal(squares, axis1=1, axis2=2).copy()
        squares *= -2
        squares += lengths[:, :, None]
        squares += lengths[:, None, :]
        trends = offsets[:, :, : self.n_trends].astype(np.float64) * (self.slope * self.width)
        to_query = self._covariances(lengths).astype(np.float64)
        covariances, nuggets = self._covariances(squares), self.nugget * noise
        if self.growth:
            sizes = self.sizes(self.width * offsets[:, :, -1])
            covariances *= sizes[:, :, None]
            covariances *= sizes[:, None, :]
            nuggets, to_query = nuggets * sizes**2, to_query * sizes
        return kriging_shares(covariances, trends, nuggets, to_query)

    def _covariances(self, squares: Array) -> Array:
        """In place of these squared distances."""
        np.log(np.maximum(squares, 1e-30, out=squares), out=squares)
        squares *= self.power / 2
        np.exp(squares, out=squares)
        return np.asarray(np.exp(np.negative(np.minimum(squares, 60, out=squares), out=squares)))


def lone_values(numbers: Array) -> Array:
    """Whether each is one of a very few that lie far from all the rest, as typing errors do.

    Every voter has some share, so one such value would move hundreds of predictions.
    """
    few = 2 + len(numbers) // 1_000
    if len(numbers) < 20 * few:
        return np.zeros(len(numbers), bool)
    low, high = np.partition(numbers.astype(np.float64), (few, -few - 1))[[few, -few - 1]]
    reach = _LONE * (high - low) or np.inf
    return np.asarray((numbers < low - reach) | (numbers > high + reach))


def _keys(points: Matrix) -> Array:
    direction = np.sin(1 + np.arange(points.shape[1]))
    if sparse.issparse(points):
        return np.asarray(points @ direction)
    # Not a BLAS product, whose rounding varies with a row's position.
    return np.asarray(np.einsum("ij,j->i", points, direction))


def _seats(rows: Array, places: Array, counts: Array, k: int, points: Matrix) -> Array:
    """The k places of each list that enter its system. Of too many tied rows, content picks."""
    seats = np.tile(np.arange(k), (len(rows), 1))
    for at in np.flatnonzero(counts > k):
        start = np.count_nonzero(places[at] == 1)
        keys = _keys(points[rows[at, start : counts[at]]])
        seats[at, start:] = start + np.argsort(keys, kind="stable")[: k - start]
    return seats


def _offsets(points: Matrix, rows: Array, queries: Matrix) -> Array:
    neighbours = dense(points[rows.ravel()]).astype(np.float64, copy=False)
    neighbours = neighbours.reshape(*rows.shape, -1)
    neighbours -= dense(queries)[:, None]
    return neighbours


def _without_owner(found: Candidates, rows: Array) -> Candidates:
    """Lists for these `rows` of the index, one each, that leave their own row out."""
    owners = rows[found.positions]
    lists, distances = found.rows[found.lists], found.distances[found.lists]
    order = np.argsort(lists == owners[:, None], axis=1, kind="stable")[:, :-1]
    lists, distances = (np.take_along_axis(each, order, axis=1) for each in (lists, distances))
    return found._replace(distances=distances, rows=lists, owners=owners, queries=found.points)
