"""An input's chunks spread over a Dask cluster, which does all the scheduling and retrying."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from nearfold.errors import InputError, NearfoldWarning, argument, names_flags, naming
from nearfold.runtime import one_thread
from nearfold.tables import Mapper, Piece, RowSource, on_threads

_SECONDS_TO_ANSWER = 10
# One chunk at work and one waiting.
_CHUNKS_A_THREAD = 2


@contextmanager
def connected(address: str | None) -> Iterator[Mapper]:
    """What works on chunks, on the cluster at `address` or, without one, here."""
    if address is None:
        yield on_threads
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            f"{argument('scheduler')} needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` prints, which looks like tcp://HOST:8786."
        ) from None
    try:
        if not client.nthreads():
            message = f"The cluster at {address} has no workers yet, so the work waits for one."
            warnings.warn(message, NearfoldWarning, stacklevel=3)
        yield partial(_map, client, address)
    finally:
        client.close()


def _map(client: Any, address: str, work: Any, source: RowSource, latest: Any) -> Iterator[Any]:
    """Workers read their own pieces of a file. For any that cannot see it, they are read here."""
    import cloudpickle
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        # A task, not scattered data: the scheduler can run it again if every copy is lost.
        shared = _submit(client, pickle.loads, cloudpickle.dumps(work))
        waiting: deque[tuple[Any, Any]] = deque()
        is_seen = True

        def begin(chunk: Any) -> Any:
            chunk = chunk.read() if isinstance(chunk, Piece) and not is_seen else chunk
            # Packed, since Dask would look inside a tuple for tasks.
            return _submit(client, _apply, shared, pickle.dumps((chunk, latest(), names_flags())))

        def finish() -> Any:
            nonlocal is_seen
            chunk, future = waiting.popleft()
            if (result := future.result()) is not None:
                return result
            is_seen = False
            return begin(chunk).result()

        for chunk in source.pieces() or source:
            waiting.append((chunk if isinstance(chunk, Piece) else None, begin(chunk)))
            while len(waiting) >= _CHUNKS_A_THREAD * max(1, sum(client.nthreads().values())):
                yield finish()
        while waiting:
            yield finish()
    except KilledWorker:
        raise InputError(
            f"One chunk ended every worker at {address} that tried it. They may be short of "
            "memory: give each 1 GB for every thread, and room for the reference."
        ) from None
    except (CancelledError, CommClosedError):
        raise InputError(f"The scheduler at {address} went away. Restart it, and rerun.") from None
    except ImportError as error:
        raise InputError(
            f"The cluster at {address} cannot run the work ({error}). Install this version of "
            "nearfold on its scheduler and its workers."
        ) from None


def _submit(client: Any, *task: Any) -> Any:
    with warnings.catch_warnings():
        # The model travels inside a task, as do rows that a worker cannot read.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(*task, pure=False)


def _apply(work: Callable[..., Any], task: bytes) -> Any:
    """None if the chunk is a piece of a file that this machine lacks."""
    chunk, extra, as_flags = pickle.loads(task)
    if isinstance(chunk, Piece) and not chunk.is_here():
        return None
    # Dask runs a task on each of a worker's threads.
    with one_thread(), naming(flags=as_flags):
        return work(chunk.read() if isinstance(chunk, Piece) else chunk, *extra)
