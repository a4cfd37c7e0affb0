"""Which of a command's inputs each reading flag is for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nearfold.errors import InputError
from nearfold.tables.cells import find_matrix
from nearfold.tables.excel import EXCEL_SUFFIXES, has_sheet
from nearfold.tables.formats import require_readable
from nearfold.tables.options import ReadOptions

_FORMATS_OF_FLAGS = (
    ("sheet", EXCEL_SUFFIXES, "--sheet is for Excel workbooks"),
    ("use", (".h5ad",), "--layer and --use are for .h5ad files"),
    ("genome", (".h5",), "--genome is for 10x .h5 files"),
)


def check_inputs(paths: Sequence[Path], options: ReadOptions) -> None:
    """Refuse, before any is read, an input that is absent or a flag that none can use."""
    if len(paths) == 1 and options.query is not None:
        raise InputError("A flag is given twice, which is for a reference and a query. Drop one.")
    files = [*paths, *filter(None, (options.labels, options.for_query().labels))]
    if sum(str(path) == "-" for path in files) > 1:
        raise InputError("Only one input can be standard input. Give the other as a file.")
    for path in files:
        require_readable(path.expanduser())
    for name, suffixes, rule in _FORMATS_OF_FLAGS:
        if getattr(options, name) and not any(path.suffix.lower() in suffixes for path in paths):
            raise InputError(f"{rule}, and no input is one. Drop the flag.")


def share_options(reference: Path, query: Path, options: ReadOptions) -> ReadOptions:
    """A sheet or a layer that is named once, and that only one input has, is for that one."""
    both = [options, options.for_query()]
    for name, has in (("sheet", _has_sheet), ("use", _has_counts)):
        value = getattr(options, name)
        if value is not None and value == getattr(both[1], name):
            found = [has(path.expanduser(), value) for path in (reference, query)]
            if found[0] != found[1]:
                at = found.index(False)
                both[at] = replace(both[at], **{name: None})  # type: ignore[arg-type]
    return replace(both[0], query=both[1])


def _has_sheet(path: Path, name: str) -> bool:
    return path.suffix.lower() in EXCEL_SUFFIXES and has_sheet(path, name)


def _has_counts(path: Path, use: str) -> bool:
    """X can stand in for a layer or for raw, but not for an embedding."""
    if path.suffix.lower() != ".h5ad":
        return False
    from nearfold.tables.h5ad import matrices_in

    found = find_matrix(use, matrices_in(path))
    return found is not None and not found.startswith("obsm/")
