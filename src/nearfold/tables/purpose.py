"""What an input is being read for, which settles what its columns are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nearfold.tables.names import feature_key, fold
from nearfold.tables.options import ReadOptions
from nearfold.tables.table import Table


@dataclass(frozen=True)
class Purpose:
    options: ReadOptions
    # Columns of answers, which are not features. They may be absent.
    annotations: tuple[str, ...] = ()
    # For a query: the table whose features it should have.
    reference: Table | None = None
    # Whether there is a second input, for which --transpose may be meant.
    is_paired: bool = False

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
        return set(map(feature_key, names)) - {""}

    def among(self, names: Sequence[str]) -> "Purpose":
        """The same, with each list such as "a,b" split unless it is one of `names`."""
        ignore, categorical = self.options.ignore, self.options.categorical
        if not any("," in name for name in (*ignore, *categorical)):
            return self
        options = replace(
            self.options,
            ignore=split_lists(ignore, names),
            categorical=split_lists(categorical, names),
        )
        return replace(self, options=options)


def split_lists(lists: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    known = set(map(fold, names))
    parts = ([text] if fold(text) in known else text.split(",") for text in lists)
    return tuple(name.strip() for part in parts for name in part if name.strip())
