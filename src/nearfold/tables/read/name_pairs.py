"""A table of two columns of names, such as orthologs, or classes and what to call them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.tables.infer import ExpectedColumns
from nearfold.tables.names import NamePairs, tidy
from nearfold.tables.options import ReadOptions, is_path
from nearfold.tables.read.frames import is_frame
from nearfold.tables.read.sheets import read_sheets


def read_name_pairs(source: Any, option: str, options: ReadOptions) -> NamePairs:
    """From a path, a frame, or a dict whose values are names or lists of names.

    A line with an empty cell, or one that repeats another, says nothing. A file's header is kept
    as its first line.
    """
    name = f"the {option.replace('_', ' ')}"
    if is_file := is_path(source):
        name = str(source := Path(source).expanduser())
        if not source.exists():
            raise InputError(f"{source} does not exist.")
    elif isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), None, [0, 1], object).explode(1)
    elif not is_frame(source):
        raise InputError(f"{argument(option)} takes a file, a dict, or a frame of two columns.")
    expected = ExpectedColumns(ReadOptions(encoding=options.encoding, is_headless=True), ())
    (sheet,) = read_sheets(source, name, expected, True)
    columns = [list(map(tidy, sheet.text(at).to_pylist())) for at in range(len(sheet.names))]
    if len(columns) > 2:
        columns = list(filter(any, columns))
    # R and pandas write their row names first, under no heading.
    if len(columns) == 3 and not (sheet.names[0] and columns[0][0]):
        del columns[0]
    if len(columns) != 2:
        raise InputError(
            f"{argument(option)} takes two columns of names, and {name} has {len(columns)}. "
            "Give it just those two."
        )
    lines = zip(*columns, strict=True)
    if not (pairs := tuple(dict.fromkeys(filter(all, lines)))):
        raise InputError(f"{name} has no line with two names. Fill it in, or drop it.")
    return NamePairs(Path(name).name, pairs, is_file)
