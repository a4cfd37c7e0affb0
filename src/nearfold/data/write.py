"""The one writer: a result goes to its file whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pandas as pd

from nearfold.errors import InputError

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def check_output(path: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before the long work, an output that could not or should not be written."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file, such as labels.csv.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"The output {path} is also an input. Choose another name for it.")
    if path.suffix.lower() not in _DELIMITERS:
        raise InputError(f"The output {path} must end in {' or '.join(_DELIMITERS)}.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"The output's folder, {folder}, does not exist. Create it first.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"You may not write to {path}. Choose another place for the output.")


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write UTF-8 text in the format of the extension or, with no path, CSV to standard output."""
    if path is None:
        table.to_csv(sys.stdout.buffer, index=False, lineterminator="\n", mode="wb")
        sys.stdout.buffer.flush()
        return
    with _replacing(path) as draft:
        table.to_csv(draft, sep=_DELIMITERS[path.suffix.lower()], index=False, lineterminator="\n")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is complete and on the disk."""
    # Resolved so that a link keeps pointing at the result, and the rename stays on one disk.
    target = path.resolve()
    draft = target.with_name(f".nearfold-{uuid4().hex}.tmp")
    try:
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
