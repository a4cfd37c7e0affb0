"""An HDF5 file that is written through an open Python file, and survives a failure to write."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any

import h5py

# Runs a function that touches the file, and gives its result.
Run = Callable[..., Any]


@contextmanager
def writing_hdf5(file: IO[bytes], mode: str) -> Iterator[tuple[h5py.File, Run]]:
    """HDF5 crashes if one of its calls to the file raises. So errors are kept for later, and the
    calls are made on a thread of their own, where Ctrl-C raises nothing.
    """
    guarded, opened = _Guarded(file), []
    with ThreadPoolExecutor(1) as thread:

        def run(function: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return thread.submit(function, *arguments).result()
            finally:
                if guarded.error:
                    raise guarded.error

        try:
            run(lambda: opened.append(h5py.File(guarded, mode)))
            yield opened[0], run
        finally:
            run(lambda: [out.close() for out in opened])


class _Guarded:
    """A file that does nothing after its first error."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: Exception | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._file, name)

        def call(*arguments: Any) -> Any:
            try:
                return 0 if self.error else method(*arguments)
            except (OSError, ValueError) as error:
                self.error = error
                return 0

        return call
