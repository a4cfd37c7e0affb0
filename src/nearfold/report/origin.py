"""Where a report came from: the command, and a checksum of each input."""

import hashlib
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.runtime import Matrix
from nearfold.tables import Table


class Checksum(NamedTuple):
    """`digest` is a SHA-256, or None for a stream, which cannot be read again."""

    name: str
    digest: str | None


class Origin(NamedTuple):
    command: str
    checksums: list[Checksum]

    @classmethod
    def of_command(cls, *inputs: Path) -> "Origin":
        """This process's command line, which read `inputs`."""
        checksums = [each for path in inputs for each in of_path(path)]
        return cls(shlex.join(["nearfold", *sys.argv[1:]]), checksums)


def of_path(path: Path) -> list[Checksum]:
    """A file's checksum, or one for each file in a folder."""
    if str(path) == "-":
        return [Checksum("standard input", None)]
    if path.expanduser().is_dir():
        names = sorted(part.name for part in path.expanduser().iterdir() if part.is_file())
        return [each for name in names for each in of_path(path / name)]
    if not path.expanduser().is_file():
        return [Checksum(path.name, None)]
    with path.expanduser().open("rb") as file:
        return [Checksum(path.name, hashlib.file_digest(file, "sha256").hexdigest())]


def of_table(table: Table) -> Checksum:
    return of_values(f"{table.source} (its values in memory)", table.values)


def of_values(name: str, values: Matrix) -> Checksum:
    """Of a matrix, as it is stored."""
    digest = hashlib.sha256()
    parts = (values.data, values.indices, values.indptr) if sparse.issparse(values) else (values,)
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return Checksum(name, digest.hexdigest())
