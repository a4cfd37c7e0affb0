"""Any output file appears whole or not at all."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

from nearfold.errors import InputError


def check_destination(path: Path, inputs: Iterable[Path], suffixes: Collection[str] = ()) -> None:
    """Refuse, before the long work, a file that could not or should not be written."""
    path = path.expanduser()
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file in it.")
    if path.exists() and any(_is_part_of(path, other.expanduser()) for other in inputs):
        raise InputError(f"The output {path} is also an input. Choose another name for it.")
    if suffixes and not path.name.lower().endswith(tuple(suffixes)):
        raise InputError(f"The output {path} must end in {' or '.join(suffixes)}.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"The output's folder, {folder}, does not exist. Create it first.")
    if path.exists() and not path.is_file():
        raise InputError(f"The output {path} is not a plain file. Choose another name for it.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"You may not write to {path}. Choose another place for the output.")


def _is_part_of(path: Path, source: Path) -> bool:
    if str(source) == "-":
        # Standard input may be redirected from the file, or be no file at all.
        with suppress(OSError, ValueError):
            return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    if os.path.isdir(source):  # noqa: PTH112 (Path raises for a name that is too long)
        is_of_10x = path.name.removesuffix(".gz").endswith(
            ("barcodes.tsv", "genes.tsv", "features.tsv")
        )
        return is_of_10x and path.resolve().parent.samefile(source)
    return os.path.exists(source) and path.samefile(source)  # noqa: PTH110


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """An open file, which takes the place of `path` once it is complete and on the disk.

    Until then it has no name, so that not even a killed process leaves it behind. Do not close it.
    """
    # Resolved so that a link keeps pointing at the result, and the rename stays on one disk.
    target = path.expanduser().resolve()
    draft = target.with_name(f".nearfold-{uuid4().hex}.tmp")
    try:
        with _nameless_file(target.parent) as file:
            yield file
            file.flush()
            _give_name(file, draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> IO[bytes]:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return TemporaryFile(dir=folder)


def _give_name(file: IO[bytes], name: Path) -> None:
    """Linux can link a file that has no name. Elsewhere it takes a copy."""
    if sys.platform == "linux":
        os.fsync(file.fileno())
        with suppress(OSError):
            # Only with a descriptor, which it does not use, does `link` follow the first path.
            os.link(f"/proc/self/fd/{file.fileno()}", name, src_dir_fd=file.fileno())
            return
    file.seek(0)
    with name.open("xb") as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fsync(copy.fileno())
