"""Work on the rows of Dask arrays. Dask is imported only once a caller has passed one."""

import math
import pickle
import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce, wraps
from operator import getitem
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from scipy import sparse

from nearfold.errors import InputError
from nearfold.runtime.arrays import Array, Matrix
from nearfold.runtime.threads import one_thread

# A Dask array, and one of Dask's delayed values.
Lazy: TypeAlias = Any
Task: TypeAlias = Any
Method = TypeVar("Method", bound=Callable[..., Any])

_MERGED_AT_ONCE = 4


def is_lazy(X: object) -> bool:
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def in_memory(X: Matrix) -> Matrix:
    return X.compute() if is_lazy(X) else X


def is_sparse(X: Matrix) -> bool:
    """Whether X, or each of its chunks, is one of SciPy's sparse matrices."""
    return bool(sparse.issparse(X._meta if is_lazy(X) else X))


def lazy_on_dask(method: Method) -> Method:
    """Let an estimator's method, which answers for each row of X alone, stay lazy on Dask."""

    @wraps(method)
    def dispatch(self: Any, X: Matrix) -> Any:
        if not is_lazy(X):
            return method(self, X)
        if method.__name__ == "transform":
            check_plain_output(self)
        like = method(self, example_row(X))
        return map_rows(snapshot(partial(_call_method, self, method.__name__)), X, like)

    return cast(Method, dispatch)


def check_plain_output(transformer: Any) -> None:
    from nearfold.sklearn_private import effective_output  # slow to import

    if (kind := effective_output(transformer)) != "default":
        raise InputError(
            f"A Dask array cannot stay lazy as {kind} output. Compute it first, or call "
            "set_output(transform='default')."
        )


def example_row(X: Lazy) -> Matrix:
    """A row of X's width and kind, with which to check it and to learn what a result is like."""
    if X.ndim != 2:
        raise InputError(f"Expected a 2D array, got a {X.ndim}D Dask array. Reshape it to rows.")
    if math.isnan(X.shape[1]):
        raise InputError("The Dask array's width is unknown. Call its compute_chunk_sizes().")
    rows = np.ones((1, X.shape[1]), X.dtype)
    return sparse.csr_matrix(rows) if is_sparse(X) else rows


def snapshot(value: Any) -> Task:
    """A model as it is now, held once in the graph: a later change to it alters nothing."""
    import cloudpickle

    return task(pickle.loads)(cloudpickle.dumps(value))


def map_rows(work: Callable[[Matrix], Matrix] | Task, X: Lazy, like: Matrix) -> Lazy:
    """`work` on each chunk of rows, lazily. `like` has the kind, dtype and width of a result.

    Where `work` holds a model, pass its `snapshot`.
    """
    import dask.array as da

    empty = like[:0]
    axes, new_axes = ("ik", {"k": like.shape[1]}) if like.ndim == 2 else ("i", {})
    # The meta of an array has no columns either.
    meta = empty[:, :0] if like.ndim == 2 else empty
    answer = partial(_answer_chunk, empty)
    return da.blockwise(
        answer, axes, work, None, X, "ij", new_axes=new_axes, meta=meta, token="nearfold"
    )


def task(function: Callable[..., Any]) -> Callable[..., Task]:
    """`dask.delayed`, on one thread: Dask already runs a task on each core."""
    import dask

    delayed = dask.delayed(partial(_on_one_thread, function), name="nearfold", pure=False)
    return cast(Callable[..., Task], delayed)


def literal(value: Any) -> Task:
    """A value that the graph holds once, however many tasks read it."""
    import dask

    return dask.delayed(value, traverse=False, pure=False)


def row_chunks(X: Lazy) -> list[Task]:
    """X's chunks, each with all the columns."""
    rows = X.to_delayed().tolist()
    return [parts[0] if len(parts) == 1 else task(_joined)(parts) for parts in rows]


def stacked(chunks: Sequence[Task], sizes: Sequence[float], like: Matrix) -> Lazy:
    """The Dask array of chunks with `sizes` rows, and the kind, dtype and width of `like`."""
    import dask.array as da

    width, meta = like.shape[1], like[:0, :0]
    parts = zip(chunks, sizes, strict=True)
    return da.concatenate([da.from_delayed(part, (size, width), meta=meta) for part, size in parts])


def merged(merge: Callable[[Any, Any], Any], parts: Sequence[Task]) -> Task:
    """`reduce(merge, parts)`, as a tree whose shape does not depend on the workers."""
    merge_all = task(partial(reduce, merge))
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [merge_all(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    return parts[0]


def take_rows(X: Matrix, positions: Array) -> Matrix:
    """`X[positions]`, which ascend. Older Dask cannot do that for sparse chunks."""
    if not is_lazy(X):
        return X[positions]
    starts = np.cumsum([0, *X.chunks[0]])
    groups = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    parts = [
        (task(getitem)(chunk, literal(group - start)), len(group))
        for chunk, group, start in zip(row_chunks(X), groups, starts, strict=False)
        if len(group)
    ]
    chunks, sizes = zip(*parts, strict=True)
    return stacked(chunks, sizes, example_row(X))


def with_known_rows(X: Lazy) -> Lazy:
    """X with its chunks' sizes, which may take a pass over it."""
    return X.copy().compute_chunk_sizes() if math.isnan(X.shape[0]) else X


def _call_method(estimator: Any, name: str, X: Matrix) -> Matrix:
    return getattr(estimator, name)(X)


def _answer_chunk(empty: Matrix, work: Callable[[Matrix], Matrix], parts: list[Matrix]) -> Matrix:
    return _on_one_thread(work, _joined(parts)) if parts[0].shape[0] else empty


def _joined(parts: list[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    return sparse.hstack(parts, format="csr") if sparse.issparse(parts[0]) else np.hstack(parts)


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return function(*arguments)
