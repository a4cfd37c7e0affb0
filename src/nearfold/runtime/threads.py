"""Serial kernels, spread over threads in blocks.

Numba's own threading layers break under fork and under concurrent callers. A pool that lives for
one call has neither problem.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

from nearfold.runtime.arrays import slices
from nearfold.runtime.progress import listening, progress

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_LANES = 4

_worker = threading.local()
_default_jobs: ContextVar[int | None] = ContextVar("default_jobs", default=None)


@cache
def _libraries() -> Any:
    return ThreadpoolController()


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def _library_limit() -> int:
    limits = [library.num_threads for library in _libraries().lib_controllers]
    return min(filter(None, limits), default=_cores())


def _set_blas(limits: Any) -> None:
    """Set BLAS's threads, and leave other threads free to set them again."""
    blas = _libraries().select(user_api="blas")
    blas.limit(limits=limits)
    # Newer threadpoolctl ignores every other thread until the one that set a limit leaves a block.
    with blas.limit():
        pass


class _BlasGuard:
    """Holds BLAS to one thread while any pool runs. That limit is process-wide, hence the count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._settings_outside: Any = None
        self._limit_outside = 1

    def user_limit(self) -> int:
        """The threads that threadpoolctl allows, leaving aside this guard's own limit."""
        with self._lock:
            return self._limit_outside if self._holders else _library_limit()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit_outside = _library_limit()
                self._settings_outside = _libraries().info()
                _set_blas(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    _set_blas(self._settings_outside)

    def forget_holders(self) -> None:
        """After a fork, the threads that held the guard or its lock are gone."""
        if self._holders:
            _set_blas(self._settings_outside)
        self._lock, self._holders = threading.Lock(), 0


_blas = _BlasGuard()
serial_blas = _blas.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.forget_holders)


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Apply `n_jobs` to the work that this thread starts without a count of its own."""
    token = _default_jobs.set(n_jobs)
    try:
        yield
    finally:
        _default_jobs.reset(token)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep this thread's work on it, whatever `n_jobs` says: it is a worker of another pool."""
    was_busy, _worker.busy = getattr(_worker, "busy", False), True
    try:
        with serial_blas():
            yield
    finally:
        _worker.busy = was_busy


def thread_count(n_jobs: int | None = None) -> int:
    """The threads to use: `n_jobs` if positive, else counted back from all that are allowed."""
    if getattr(_worker, "busy", False):
        return 1
    if n_jobs is None:
        n_jobs = _default_jobs.get()
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning. Pass None for all cores, or a count.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    allowed = min(_cores(), _blas.user_limit())
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        allowed = min(allowed, int(requested))
    return allowed if n_jobs is None else max(1, allowed + 1 + n_jobs)


def jobs_for(function: object, n_jobs: int | None = None) -> int | None:
    """`n_jobs`, but by default 1 for a user's callable, which may not be safe on threads."""
    return 1 if n_jobs is None and callable(function) else n_jobs


def iter_blocks(
    work: Callable[[slice], Result],
    total: int,
    size: int,
    n_jobs: int | None = None,
    title: str | None = None,
) -> Iterator[Result]:
    """Yield `work(block)` for consecutive slices of `range(total)`, in order, run on threads.

    Only a few results wait at a time, so a caller that sums them needs little memory. Ctrl-C and
    the progress bar take effect between blocks: keep each under about a second.
    """
    blocks = slices(total, size)
    threads = min(thread_count(n_jobs), len(blocks)) if len(blocks) > 1 else 1
    results = (
        (work(block) for block in blocks)
        if threads == 1
        else _pooled(work, blocks, threads, 2 * threads)
    )
    # A traceback that a notebook keeps would otherwise keep the pool, and its hold on BLAS.
    with closing(results), progress(title, total) as advance:
        for block, result in zip(blocks, results, strict=True):
            advance(block.stop - block.start)
            yield result


def map_blocks(
    work: Callable[[slice], Result],
    total: int,
    size: int,
    n_jobs: int | None = None,
    title: str | None = None,
) -> list[Result]:
    """All the results of `iter_blocks`."""
    return list(iter_blocks(work, total, size, n_jobs, title))


def iter_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with a few items worked on side by side while this thread fetches the next.

    Each item may be large, so beyond a few threads they share out the others.
    """
    threads = thread_count()
    lanes, context = min(threads, _MOST_LANES), copy_context()

    def in_lane(item: Item) -> Result:
        _worker.busy = threads // lanes == 1
        with default_jobs(threads // lanes), listening(None):
            return work(item)

    if threads == 1:
        return map(work, items)
    return _pooled(lambda item: context.copy().run(in_lane, item), items, lanes, lanes)


def _start_worker() -> None:
    _worker.busy = True
    # MKL, and OpenBLAS on OpenMP, keep a limit for each thread.
    libraries = _libraries().select(user_api="blas").lib_controllers
    if any(library.num_threads != 1 for library in libraries):
        _set_blas(1)


def _submit(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], block: Item
) -> Future[Result]:
    try:
        return pool.submit(work, block)
    except BrokenExecutor:
        raise
    except RuntimeError as error:
        raise MemoryError(
            "The system has no room for another thread. Set OMP_NUM_THREADS=1, or raise the limit "
            "on memory or on processes."
        ) from error


def _pooled(
    work: Callable[[Item], Result], blocks: Iterable[Item], threads: int, n_ahead: int
) -> Generator[Result, None, None]:
    with serial_blas():
        pool = ThreadPoolExecutor(threads, initializer=_start_worker)
        waiting: deque[Future[Result]] = deque()
        try:
            for block in blocks:
                waiting.append(_submit(pool, work, block))
                if len(waiting) > n_ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
