"""Any output file appears whole or not at all, and results wait beside it until then."""

import os
import pickle
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO, Any, Generic, TypeVar
from uuid import uuid4

from nearfold.errors import InputError
from nearfold.tables.read import PARQUET_SUFFIXES, files_of, is_zarr, parquet_files

Item = TypeVar("Item")
_BYTES_IN_MEMORY = 2**24


def check_destination(path: Path, inputs: Iterable[Path], suffixes: Collection[str] = ()) -> None:
    """Refuse, before the long work, a file that could not or should not be written."""
    path, inputs = path.expanduser(), list(inputs)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file in it.")
    if path.exists() and any(_is_part_of(path, other.expanduser()) for other in inputs):
        raise InputError(f"The output {path} is also an input. Choose another name for it.")
    for folder in (other.expanduser() for other in inputs):
        if _would_join(path, folder):
            raise InputError(f"The output {path} would become part of {folder}. Put it elsewhere.")
    if suffixes and not path.name.lower().endswith(tuple(suffixes)):
        raise InputError(f"The output {path} must end in {' or '.join(suffixes)}.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"The output's folder, {folder}, does not exist. Create it first.")
    if path.exists() and not path.is_file():
        raise InputError(f"The output {path} is not a plain file. Choose another name for it.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"You may not write to {path}. Choose another place for the output.")


def _would_join(path: Path, source: Path) -> bool:
    if not os.path.isdir(source) or source.resolve() not in path.resolve().parents:  # noqa: PTH112
        return False
    is_parquet = path.suffix.lower() in PARQUET_SUFFIXES
    return is_zarr(source) or (is_parquet and bool(parquet_files(source)))


def _is_part_of(path: Path, source: Path) -> bool:
    if str(source) == "-":
        # Standard input may be redirected from the file, or be no file at all.
        with suppress(OSError, ValueError):
            return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    if source.name.lower().endswith((".mtx", ".mtx.gz")) and not os.path.isdir(source):  # noqa: PTH112
        # A matrix is read with the names that lie beside it.
        source = source.parent
    return any(os.path.exists(file) and path.samefile(file) for file in files_of(source))  # noqa: PTH110


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden name for a new file, which takes the place of `path` once it is on the disk."""
    # Resolved so that a link keeps pointing at the result, and the rename stays on one disk.
    target = path.expanduser().resolve()
    draft = target.with_name(f".nearfold-{uuid4().hex}.tmp")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, cause, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """An open file, which takes the place of `path` once it is complete. Do not close it."""
    # The long work goes to a temporary file, which not even a killed process leaves behind.
    with drafting(path) as draft, TemporaryFile(dir=draft.parent) as file:
        yield file
        file.seek(0)
        with draft.open("xb") as copy:
            shutil.copyfileobj(file, copy)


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
