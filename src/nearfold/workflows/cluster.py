"""A query's chunks spread over a Dask cluster, which does all the scheduling and retrying."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from nearfold.errors import InputError, NearfoldWarning, argument, names_flags, naming
from nearfold.runtime import one_thread

_SECONDS_TO_ANSWER = 10
# One chunk at work and one waiting.
_CHUNKS_A_THREAD = 2


@contextmanager
def connected(address: str | None) -> Iterator[Callable[..., Iterator[Any]]]:
    """A function like `map` that runs on the cluster at `address` or, without one, here."""
    if address is None:
        yield map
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


def _map(client: Any, address: str, work: Any, chunks: Iterable[Any]) -> Iterator[Any]:
    import cloudpickle
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        # A task, not scattered data: the scheduler can run it again if every copy is lost.
        shared = _submit(client, pickle.loads, cloudpickle.dumps(work))
        waiting: deque[Any] = deque()
        for chunk in chunks:
            waiting.append(_submit(client, _apply, shared, chunk, names_flags()))
            while len(waiting) >= _CHUNKS_A_THREAD * max(1, sum(client.nthreads().values())):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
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
        # The rows travel inside the tasks, so that workers need no access to the files.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(*task, pure=False)


def _apply(work: Callable[[Any], Any], chunk: Any, as_flags: bool) -> Any:
    # Dask runs a task on each of a worker's threads.
    with one_thread(), naming(flags=as_flags):
        return work(chunk)
