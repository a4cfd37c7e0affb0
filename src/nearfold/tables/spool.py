"""Results that wait on disk until the last of them is known."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Generic, TypeVar

Item = TypeVar("Item")

_BYTES_IN_MEMORY = 2**24


class Spool(Generic[Item]):
    """A list that is first appended to, and then gone through any number of times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._starts: list[int] = []

    def append(self, item: Item) -> None:
        self._starts.append(self._file.tell())
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Item]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)


@contextmanager
def spooling(output: Path | None) -> Iterator[Spool[Any]]:
    """In a nameless file beside `output`, because the temporary folder may be held in memory."""
    folder = None if output is None or str(output) == "-" else output.expanduser().resolve().parent
    with SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder) if folder else None) as file:
        yield Spool(file)
