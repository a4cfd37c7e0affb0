"""Where a workflow's results go, and what a page may say of its inputs."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, Self

from nearfold.catalogue import given_in
from nearfold.errors import InputError, argument
from nearfold.figures import FORMATS
from nearfold.models import check_model_path
from nearfold.report import Origin, of_table
from nearfold.tables import Table, check_destination, check_output

_STANDARD_OUTPUT = Path("-")
_FORMATS = ("csv", "tsv", "csv.gz", "tsv.gz", "xlsx", "parquet", "h5ad")


class Outputs(NamedTuple):
    """Without a file, the result goes to standard output. `tell` is given the summary."""

    result: Path | None = None
    tell: Callable[[str], None] = lambda summary: None
    explain: Path | None = None
    report: Path | None = None
    save: Path | None = None
    cluster_table: Path | None = None
    plot: Path | None = None
    # In place of `result`: where each sample gets a file, of this format.
    folder: Path | None = None
    format: str = _FORMATS[0]
    # What a page gives as its command, if that is not this process's command line.
    call: str | None = None

    @classmethod
    def of_call(cls, function: str, label: object, *groups: Any, **files: Any) -> Self:
        """For a Python function, called with the options of these groups."""
        given = {} if label is None else {"label": label}
        given |= {name: value for group in groups for name, value in given_in(group).items()}
        arguments = "".join(f", {name}={value!r}" for name, value in given.items())
        paths: Any = {name: Path(path) for name, path in files.items() if path is not None}
        return cls(**paths, call=f"nearfold.{function}(data{arguments})")

    def to(self, output: str | None, format: str | None) -> Self:
        """With the result in a file or, if `output` is a folder or ends as one does, in that."""
        path = None if output is None else Path(output)
        is_dir = output and output != "-" and os.path.isdir(os.path.expanduser(output))  # noqa: PTH111, PTH112
        if not is_dir and not (output or "").endswith(("/", os.sep)):
            if format is not None:
                raise InputError(
                    f"{argument('format')} is for the files in {argument('output', 'FOLDER/')}. "
                    "One file's format is that of its extension."
                )
            return self._replace(result=path)
        if (kind := (format or self.format).lower().lstrip(".")) not in _FORMATS:
            formats = ", ".join(_FORMATS)
            raise InputError(f"{argument('format')} cannot be {format!r}. Choose from {formats}.")
        return self._replace(folder=path, format=kind)

    def result_of(self, sample: str) -> Path | None:
        return self.result if self.folder is None else self.folder / f"{sample}.{self.format}"

    @contextmanager
    def in_folder(self) -> Iterator[None]:
        """Make the folder if there is to be a new one, and remove it if nothing goes into it."""
        if self.folder is None or (folder := self.folder.expanduser()).is_dir():
            yield
            return
        if folder.exists():
            raise InputError(f"The output {folder} is a file, not a folder. Choose another name.")
        if not (outer := folder.resolve().parent).is_dir():
            raise InputError(f"The output's folder, {outer}, does not exist. Create it first.")
        folder.mkdir()
        try:
            yield
        finally:
            with suppress(OSError):
                folder.rmdir()

    @property
    def draws(self) -> bool:
        return self.report is not None or self.plot is not None

    def check(self, inputs: Sequence[Path], of_rows: bool = True) -> None:
        """Refuse, before the long work, a file that is an input or another output."""
        check_output(self.result, inputs, of_rows=of_rows)
        check_output(self.explain, inputs, of_rows=False)
        check_output(self.cluster_table, inputs, of_rows=False)
        if self.report is not None:
            check_destination(self.report, inputs, (".html", ".htm"))
        if self.plot is not None:
            check_destination(self.plot, inputs, FORMATS)
        if self.save is not None:
            check_model_path(self.save, inputs)
        for (one, path), (other, its) in combinations(self._files().items(), 2):
            if path.expanduser().resolve() == its.expanduser().resolve():
                raise InputError(f"{one} and {other} both go to {its}. Give each its own file.")

    def command(self, inputs: Sequence[Path]) -> str:
        """With no folder's name."""
        names = {path: path.name for path in (*inputs, *self._files().values())}
        names |= {} if self.folder is None else {self.folder: "FOLDER/"}

        def bare(word: str) -> str:
            # A value may be joined to its flag, as in --report=a/b.html and -oa/b.csv.
            for start in (0, word.find("=") + 1, 2 * word.startswith("-")):
                if (path := Path(word[start:])) in names and word[start:]:
                    return word[:start] + (names[path] or word[start:])
            return word

        return self.call or shlex.join(["nearfold", *map(bare, sys.argv[1:])])

    def origin(self, inputs: Sequence[Path], table: Table | None = None) -> Origin:
        """The command and its inputs' checksums, with no folder's name. `table` was read."""
        checksums = Origin.of_command(*inputs).checksums
        if self.call and table and all(table.source != str(path.expanduser()) for path in inputs):
            checksums.insert(0, of_table(table))
        return Origin(
            self.command(inputs), [each._replace(name=Path(each.name).name) for each in checksums]
        )

    def _files(self) -> dict[str, Path]:
        names = "explain", "report", "save", "cluster_table", "plot"
        others = {argument(name): getattr(self, name) for name in names}
        files = {"The result": self.result or _STANDARD_OUTPUT, **others}
        return {name: path for name, path in files.items() if path is not None}


def files_among(*sources: object) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def without_folders(lines: Sequence[str], inputs: Sequence[Path]) -> tuple[str, ...]:
    """The readers' notes call a file by its path, and a page is meant to be passed on."""
    for path in sorted((path.expanduser() for path in inputs), key=lambda path: -len(str(path))):
        lines = [line.replace(str(path), path.name or str(path)) for line in lines]
    return tuple(lines)
