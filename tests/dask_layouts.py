"""The same rows as Dask arrays of every awkward layout."""

import numpy as np
import pytest
from scipy import sparse

da = pytest.importorskip("dask.array")


def _thirds(X, width):
    third = len(X) // 3
    return da.from_array(X, chunks=((third, 0, 1, len(X) - third - 1), width))


def _unknown(X):
    padded = da.from_array(np.vstack([X[:7], X]), chunks=(7 + len(X) // 3, 2))
    return padded[da.arange(len(padded), chunks=padded.chunks[:1]) >= 7]


def _sparse(X, kind):
    return _thirds(X, 2).map_blocks(kind, meta=kind((1, 1), dtype=X.dtype))


DENSE_LAYOUTS = {
    "many": lambda X: da.from_array(X, chunks=(len(X) // 6, -1)),
    "empty chunk, split columns": lambda X: _thirds(X, 2),
    "unknown sizes": _unknown,
}
LAYOUTS = {
    **DENSE_LAYOUTS,
    "csr_matrix": lambda X: _sparse(X, sparse.csr_matrix),
    "csc_array": lambda X: _sparse(X, sparse.csc_array),
}


def unreadable(X):
    """An array like X that fails the test if any chunk is computed."""

    def fail(chunk):
        raise AssertionError("A chunk was computed.")

    return da.from_array(X, chunks=(len(X) // 3, -1)).map_blocks(fail, meta=X[:0])
