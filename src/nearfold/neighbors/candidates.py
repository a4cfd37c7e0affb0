"""Lists of neighbours long enough to hold every row tied at the k-th distance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfold.kernels.vote import ties_are_listed
from nearfold.runtime.arrays import Array, Matrix
from nearfold.runtime.memory import block_rows
from nearfold.search.index import Index, without_self

# A few rows past the k-th cost little, and settle most chance ties without a second search.
SPARE_PLACES = 3
WIDENING = 8
_BYTES_PER_PLACE = 16


class Candidates(NamedTuple):
    """The lists of the queries numbered `positions`, nearest first.

    `batch` holds the first distances found for the batch that these queries came from, which
    starts at query `batch_start`. It lets a weight function see the batch whole, ties or no ties.
    """

    positions: Array
    distances: Array
    rows: Array
    left_out: bool
    batch: Array
    batch_start: int


def find_candidates(
    index: Index, queries: Matrix, k: int, n_jobs: int | None = None
) -> Iterator[Candidates]:
    """Yield every query once, in blocks of bounded size and in no fixed order.

    `queries=None` stands for the index's own rows, each leaving itself out.
    """
    left_out = queries is None
    asked = index.points if left_out else queries
    room = _room(index, asked) - left_out

    def search(positions: Array, width: int) -> tuple[Array, Array]:
        block = asked if len(positions) == len(room) else asked[positions]
        distances, rows = index.nearest(block, width + left_out, n_jobs)
        if left_out:
            distances, rows = without_self(distances, rows, positions)
        # An undefined distance counts as the farthest.
        return np.fmin(distances, np.inf, out=distances), rows

    def settle(found: Candidates) -> Iterator[Candidates]:
        positions, distances, rows = found[:3]
        width = rows.shape[1]
        done = ties_are_listed(distances, k) | (room[positions] <= width)
        if done.all():
            yield found
            return
        if done.any():
            yield Candidates(positions[done], distances[done], rows[done], *found[3:])
        pending = positions[~done]
        width = min(WIDENING * width, int(room[pending].min()))
        for part in _split(pending, width):
            yield from settle(Candidates(part, *search(part, width), *found[3:]))

    # With less room than k, the index is left to say what is wrong.
    width = max(k, min(k + SPARE_PLACES, int(room.min())))
    for part in _split(np.arange(len(room)), width):
        distances, rows = search(part, width)
        yield from settle(Candidates(part, distances, rows, left_out, distances, int(part[0])))


def _room(index: Index, queries: Matrix) -> Array:
    """How many rows each query can list: all, unless the queries are rows of a sparse graph."""
    if index.most_neighbors(queries) < len(index):
        return np.asarray(np.diff(queries.indptr))
    return np.full(queries.shape[0], len(index))


def _split(positions: Array, width: int) -> Iterator[Array]:
    size = block_rows(_BYTES_PER_PLACE * width)
    return (positions[start : start + size] for start in range(0, len(positions), size))
