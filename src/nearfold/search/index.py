"""What every index offers, whichever way it searches."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from nearfold.kernels import COSINE
from nearfold.runtime import Array, Matrix, map_blocks, require_memory
from nearfold.search.geometry import OVERFLOW

_SORTED_AT_ONCE = 20_000


class Neighborhoods(NamedTuple):
    """Lists of unequal length: query i has `rows[starts[i]:starts[i + 1]]`."""

    starts: Array
    rows: Array
    distances: Array


class Index(ABC):
    """Finds the rows of `points` nearest to queries.

    Distances are float64 and ascend; equal distances are ordered by row. Queries are validated
    arrays or CSR matrices. `None` stands for the index's own rows, each leaving itself out.
    """

    # scikit-learn's name for the way of searching.
    method = "brute"
    # The `Geometry`, in an index that has one.
    _geometry: Any = None

    def __init__(self, points: Matrix) -> None:
        self.points = points

    def __len__(self) -> int:
        return int(self.points.shape[0])

    @property
    def angular(self) -> bool:
        """Whether the distances are half the squared gaps between unit rows."""
        return self._geometry is not None and self._geometry.report == COSINE

    def most_neighbors(self, queries: Matrix) -> int:
        """The largest `k` that these queries may ask for."""
        return len(self) - (queries is None)

    def recall(self, k: int) -> float:
        """The share of a row's `k` nearest others that a search finds."""
        return 1.0

    def nearest(self, queries: Matrix, k: int, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The distances and the row numbers of each query's `k` nearest rows."""
        count = len(self) if queries is None else queries.shape[0]
        require_memory(
            16 * count * k * (2 if queries is None else 1),
            f"Listing {k:,} neighbours for each of {count:,} rows",
            "Ask for fewer neighbours, or for fewer rows at a time.",
        )
        if not 0 < k <= len(self) - (queries is None):
            raise ValueError(f"Cannot find {k} neighbours among {len(self)} rows. Ask for fewer.")
        asked = self.points if queries is None else queries
        distances, rows = self._nearest(asked, k + (queries is None), n_jobs)
        if self._geometry is not None and np.isinf(distances[:, -1]).any():
            # Such rows cannot be ranked, and where a distance is NaN the list has no row at all.
            raise ValueError(OVERFLOW)
        if queries is not None:
            return distances, rows
        return without_self(distances, rows, np.arange(count))

    def within(
        self,
        queries: Matrix,
        radius: float | Array,
        n_jobs: int | None = None,
        in_order: bool = True,
    ) -> Neighborhoods:
        """The rows at no more than `radius` (one number, or one a query) from each query.

        Without `in_order`, each list is left as it was found, which is quicker.
        """
        asked = self.points if queries is None else queries
        radii = np.array(np.broadcast_to(radius, asked.shape[0]), dtype=np.float64)
        found = self._within(asked, radii, n_jobs)
        if in_order:
            _sort_lists(found, n_jobs)
        if queries is not None:
            return found
        owners = np.repeat(np.arange(len(self)), np.diff(found.starts))
        others = found.rows != owners
        starts = np.concatenate([[0], np.cumsum(others)])[found.starts]
        return Neighborhoods(starts, found.rows[others], found.distances[others])

    @abstractmethod
    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]: ...

    @abstractmethod
    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        """Lists in any order, in new arrays."""


def _sort_lists(lists: Neighborhoods, n_jobs: int | None) -> None:
    def sort(block: slice) -> None:
        starts = lists.starts[block.start : block.stop + 1]
        owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        rows, distances = (values[starts[0] : starts[-1]] for values in lists[1:])
        order = np.lexsort((rows, distances, owners))
        rows[:], distances[:] = rows[order], distances[order]

    count = len(lists.starts) - 1
    map_blocks(sort, count, _SORTED_AT_ONCE * count // (len(lists.rows) + 1) + 1, n_jobs)


def without_self(distances: Array, rows: Array, own_rows: Array) -> tuple[Array, Array]:
    """Drop each query's own row from its list, or the last row where duplicates crowded it out."""
    others = rows != own_rows[:, None]
    others[others.all(axis=1), -1] = False
    shape = (len(rows), rows.shape[1] - 1)
    return distances[others].reshape(shape), rows[others].reshape(shape)
