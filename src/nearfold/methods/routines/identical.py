"""Identical rows get identical coordinates, in the training data and after it.

lookup = RowLookup(X)
first, copies = lookup.distinct()
embedding = embed(X[first])[copies]  # or, if all rows were embedded: embedding[first[copies]]
placed = lookup.place(queries, embedding, place_new_rows)
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearfold.runtime import Array, Matrix, block_rows, map_blocks

_BLOCK_BYTES = 2**19
_FIRST_COLUMNS = 64
_ODD = np.uint64(0x9E3779B97F4A7C15)


class RowLookup:
    """Finds rows of X, dense or CSR, by their values. It refers to X, and needs nothing else.

    Rows are identical when their values are equal as float64, whatever their type or format.
    """

    def __init__(self, X: Matrix) -> None:
        self.X = X
        # The first columns of a wide matrix usually tell its rows apart.
        for width in sorted({min(_FIRST_COLUMNS, X.shape[1]), X.shape[1]}):
            self._width = width
            self._keys, self._first_with_key, key_numbers = np.unique(
                _fingerprints(X, self._width), return_index=True, return_inverse=True
            )
            if len(self._keys) == X.shape[0]:
                break
        originals = self._first_with_key[key_numbers]
        later = np.flatnonzero(originals != np.arange(len(originals)))
        unlike = later[~_equal(X, later, X, originals[later])]
        originals[unlike] = unlike
        # For each row, the first row that is identical to it.
        self.originals: Array = originals

    def distinct(self) -> tuple[Array, Array]:
        """`first` and `copies`: X[first] are the distinct rows in order, X[first][copies] is X."""
        is_first = self.originals == np.arange(len(self.originals))
        return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[self.originals]

    def find(self, queries: Matrix) -> Array:
        """For each query, the first row of X that is identical to it, or -1."""
        keys = _fingerprints(queries, self._width)
        places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        rows = np.where(self._keys[places] == keys, self._first_with_key[places], -1)
        hits = np.flatnonzero(rows >= 0)
        rows[hits[~_equal(queries, hits, self.X, rows[hits])]] = -1
        return rows

    def place(self, queries: Matrix, embedding: Array, place: Callable[[Matrix], Array]) -> Array:
        """Coordinates for queries: a row of X gets its own in `embedding`, the rest `place(rest)`.

        `place` sees each distinct new row once, and is not called if there is none.
        """
        rows = self.find(queries)
        placed, new = embedding[rows], np.flatnonzero(rows < 0)
        if len(new):
            rest = queries if len(new) == len(rows) else queries[new]
            first, copies = RowLookup(rest).distinct()
            placed[new] = place(rest if len(first) == len(new) else rest[first])[copies]
        return placed


def _fingerprints(X: Matrix, width: int) -> Array:
    """64 bits for each row's first columns. Zeros add nothing, so sparse and dense rows agree."""
    X = X if width == X.shape[1] else X[:, :width]
    salts = _mixed(np.arange(1, X.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)

    def fingerprint(rows: slice) -> Array:
        if not sparse.issparse(X):
            return np.asarray(_mixed(_mixed(_bits(X[rows])) * salts).sum(axis=1))
        block = sparse.csr_array(X[rows], copy=True)
        block.sum_duplicates()
        terms = _mixed(_mixed(_bits(block.data)) * salts[block.indices])
        running = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
        return np.asarray(np.diff(running[block.indptr]))

    return np.concatenate(map_blocks(fingerprint, X.shape[0], _block_size(X)))


def _equal(A: Matrix, a_rows: Array, B: Matrix, b_rows: Array) -> Array:
    """Whether each of A's chosen rows equals the matching one of B's."""

    def compare(pairs: slice) -> Array:
        a, b = A[a_rows[pairs]], B[b_rows[pairs]]
        if sparse.issparse(a) or sparse.issparse(b):
            return np.asarray((sparse.csr_array(a) != sparse.csr_array(b)).sum(axis=1) == 0)
        return np.asarray((_bits(a) == _bits(b)).all(axis=1))

    size = min(_block_size(A), _block_size(B))
    return np.concatenate([np.empty(0, bool), *map_blocks(compare, len(a_rows), size)])


def _block_size(X: Matrix) -> int:
    # The size of a sparse matrix is the number of values that it stores.
    return block_rows(8 * X.size / X.shape[0], _BLOCK_BYTES)


def _bits(values: Array) -> Array:
    # Adding 0 makes a copy, and turns -0 into 0.
    return np.asarray(np.add(values, 0.0, dtype=np.float64).view(np.uint64))


def _mixed(bits: Array) -> Array:
    """Scramble in place, one to one, leaving 0 as it is."""
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    return bits
