import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from threadpoolctl import threadpool_limits

from nearfold.runtime import threads
from nearfold.runtime.progress import listening
from nearfold.runtime.threads import iter_blocks, map_blocks, one_thread, serial_blas, thread_count

PATIENCE = 30


def blas_threads():
    return {
        library["num_threads"] for library in threads._libraries().select(user_api="blas").info()
    }


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_cores", lambda: 4)
    # Inside a block, threadpoolctl would ignore the limits that other threads set.
    limiter = threadpool_limits(4)
    with threadpool_limits():
        obeyed = blas_threads() == {4}
    if not obeyed:
        pytest.skip("This BLAS takes no thread limit.")
    yield
    limiter.restore_original_limits()
    with threadpool_limits():
        pass


@pytest.mark.parametrize(("n_jobs", "count"), [(None, 4), (-1, 4), (-2, 3), (-9, 1), (7, 7)])
def test_n_jobs_counts_as_in_joblib(n_jobs, count):
    assert thread_count(n_jobs) == count


def test_no_jobs_is_refused():
    with pytest.raises(ValueError, match="n_jobs=0"):
        thread_count(0)


@pytest.mark.parametrize(
    ("value", "count"), [("1", 1), (" 3,2", 3), ("64", 4), ("0", 4), ("", 4), ("many", 4)]
)
def test_omp_num_threads_caps_the_default(value, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == count
    assert thread_count(5) == 5


def test_a_users_limit_caps_the_default_and_the_guards_own_does_not():
    with threadpool_limits(2):
        assert thread_count() == 2
        with serial_blas():
            assert (thread_count(), blas_threads()) == (2, {1})
    assert thread_count() == 4


def test_results_come_in_order_though_the_first_ends_last():
    last_done = threading.Event()

    def work(block):
        if block.start == 0:
            assert last_done.wait(PATIENCE)
        if block.stop == 10:
            last_done.set()
        return block.start, block.stop

    assert map_blocks(work, 10, 3, n_jobs=2) == [(0, 3), (3, 6), (6, 9), (9, 10)]
    assert map_blocks(work, 0, 3) == []


def test_workers_get_one_thread_of_every_kind():
    assert map_blocks(lambda _: (thread_count(3), blas_threads()), 3, 1) == [(1, {1})] * 3
    assert blas_threads() == {4}


def test_a_worker_of_another_pool_gets_one_too():
    with one_thread():
        assert (thread_count(3), blas_threads()) == (1, {1})
    assert (thread_count(), blas_threads()) == (4, {4})


def test_a_thread_that_cannot_start_is_explained(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(MemoryError, match="OMP_NUM_THREADS=1"):
        map_blocks(lambda _: None, 2, 1)
    assert blas_threads() == {4}


def test_an_error_in_a_block_stops_the_work_and_restores_blas():
    started = []

    def work(block):
        started.append(block.start)
        return 1 / block.start

    with pytest.raises(ZeroDivisionError):
        map_blocks(work, 1000, 1, n_jobs=2)
    assert len(started) <= 5
    assert blas_threads() == {4}


def test_an_interrupt_between_blocks_restores_blas_while_its_traceback_lives():
    def interrupt(amount):
        raise KeyboardInterrupt

    @contextmanager
    def listener(title, total):
        yield interrupt

    with listening(listener), pytest.raises(KeyboardInterrupt) as caught:
        map_blocks(lambda _: None, 100, 1, title="Waiting")
    assert caught.tb is not None
    assert blas_threads() == {4}


def test_leaving_a_loop_early_restores_blas():
    for _ in iter_blocks(lambda _: None, 100, 1):
        assert blas_threads() == {1}
        break
    assert blas_threads() == {4}


@contextmanager
def another_caller():
    """Keeps a pool running on another thread, until the value is called or the block ends."""
    inside, release = threading.Event(), threading.Event()

    def work(_):
        inside.set()
        assert release.wait(PATIENCE)

    def finish():
        release.set()
        call.result()

    with ThreadPoolExecutor(1) as caller:
        call = caller.submit(map_blocks, work, 2, 1, 2)
        assert inside.wait(PATIENCE)
        try:
            yield finish
        finally:
            finish()


def test_the_last_of_overlapping_callers_restores_blas():
    with another_caller() as finish_first, another_caller():
        finish_first()
        assert blas_threads() == {1}
    assert blas_threads() == {4}


def test_a_caller_that_leaves_first_does_not_keep_control_of_blas():
    with ExitStack() as others:
        with serial_blas():
            others.enter_context(another_caller())
        assert blas_threads() == {1}
    assert (blas_threads(), thread_count()) == ({4}, 4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="No fork here.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_call_starts_afresh():
    def check():
        assert blas_threads() == {4}
        assert map_blocks(lambda _: blas_threads(), 2, 1) == [{1}, {1}]
        assert blas_threads() == {4}

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    with another_caller(), threads._blas._lock:
        child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0
