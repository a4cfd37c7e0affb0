"""What the user and the reference say of an input's columns, before its rows are read."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearfold.errors import InputError, argument
from nearfold.tables.files import read_text
from nearfold.tables.names import feature_keys, fold, listing, no_such_column, split_lists
from nearfold.tables.options import ReadOptions
from nearfold.tables.table import Table

if TYPE_CHECKING:
    from nearfold.tables.infer.schema import Schema

_PLACE_IN_LIST = re.compile(r"\[\d+\]$")


@dataclass
class ExpectedColumns:
    """What is known of an input's columns before its rows are read."""

    options: ReadOptions
    # Columns of answers, which are not features. They may be absent.
    annotations: tuple[str, ...] = ()
    # For a query: the table whose features it should have.
    reference: Table | None = None
    # Whether there is a second input, for which transposing may be meant.
    is_paired: bool = False
    # What the first pass over the rows settled, which later passes keep to.
    schema: "Schema | None" = None
    # Likewise, a matrix that is stored by columns, once it has been rewritten by rows.
    by_rows: Any = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is named, and is not a feature."""
        return (*self.annotations, *self.options.columns)

    @cached_property
    def wanted(self) -> set[str]:
        """The keys of the reference's features, under all their names."""
        if self.reference is None:
            return set()
        names = (*(self.reference.feature_names or ()), *(self.reference.feature_aliases or ()))
        return set(feature_keys(names)) - {""}

    def beside(self, names: Sequence[str]) -> tuple[str, ...]:
        """The columns that must stand beside a matrix of pairs which has these `names`."""
        options = self.among(names).options
        return (*(self.annotations if options.labels is None else ()), *options.columns)

    def among(self, names: Sequence[str]) -> "ExpectedColumns":
        """The same, with each list such as "a,b" split unless it is one of `names`."""
        lists = self.options.ignore, self.options.categorical
        if not any("," in name for each in lists for name in each):
            return self
        ignore, categorical = (split_lists(each, names) for each in lists)
        return replace(self, options=replace(self.options, ignore=ignore, categorical=categorical))


def choose_features(
    names: Sequence[str], aliases: Sequence[str] | None, expected: ExpectedColumns, source: str
) -> tuple[list[int] | None, list[str]]:
    """Their positions, or None for all; and notes. A query need not have them."""
    options = expected.options
    if not options.features:
        return None, []
    places = defaultdict(list)
    for at, name in (*enumerate(names), *enumerate(aliases or ())):
        for spelling in {fold(name), _PLACE_IN_LIST.sub("", fold(name))}:
            places[spelling].append(at)
    files = [text for text in options.features if fold(text) not in places and os.path.isfile(text)]  # noqa: PTH113
    typed = split_lists([text for text in options.features if text not in files], names)
    lines = [line for file in files for line in read_text(Path(file), options).splitlines()]
    listed = [name for line in lines if (name := line.strip().strip('"'))]
    chosen = sorted({at for name in (*typed, *listed) for at in places.get(fold(name), ())})
    if expected.reference is not None:
        return chosen or None, []
    for name in typed:
        if fold(name) not in places:
            raise no_such_column(name, names, source)
    if not chosen:
        lack = f"{source} has none of the features in {argument('features')}"
        raise InputError(f"{lack}: {listing(listed, 6)}.")
    absent = [name for name in listed if fold(name) not in places]
    note = f"{source} lacks {len(absent):,} of the features listed: {listing(absent, 6)}."
    return chosen, [note] * bool(absent)
