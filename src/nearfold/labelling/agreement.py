"""A query's own labels beside the best labels: by name where names match, or else by a table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nearfold.labelling.answers import spelling
from nearfold.labelling.heads import Answers, ClassHead
from nearfold.labelling.levels import LevelHead
from nearfold.labelling.tallies import Additive, spelled_codes

# With this share of the rows under other names, the names that match no longer tell the story.
_MANY = 0.1

# For each of the query's labels: its rows by best label, and by whether they are novel.
_Rows = dict[str, Counter[tuple[int, bool]]]


class ByName(NamedTuple):
    """`level` is the reference's column that has most of the names."""

    level: str
    n_known: int
    n_same: int
    # The rows of each class that the reference lacks, and how many of them all are novel.
    lacking: Counter[str]
    n_noticed: int


class ByTable(NamedTuple):
    """For each of the query's labels, its rows by their class at `level`. None is novel."""

    level: str
    rows: dict[str, Counter[str | None]]
    # Of the rows that are not novel: all, those that got their label's commonest class, and those
    # that have their class's commonest label. A finer query does well by the first, and a
    # coarser one by the second.
    n_rows: int
    n_by_label: int
    n_by_class: int


class _Level(NamedTuple):
    """What each class is called at a level, and every spelling that a query may have for that."""

    column: str
    names: list[str]
    spellings: list[set[str]]


@dataclass(frozen=True)
class ClassAgreement(Additive):
    """The rows by the query's column, their label in it, their best label, and being novel."""

    rows: Counter[tuple[str, str, int, bool]]

    @classmethod
    def of(cls, answers: Answers, given: dict[str, pd.Series], blanks: list[str]) -> Self:
        rows: Counter[tuple[str, str, int, bool]] = Counter()
        kinds = 2 * answers.best + answers.is_novel
        width = int(kinds.max()) + 1
        for column, cells in given.items():
            codes, names = spelled_codes(cells, blanks)
            keys, counts = np.unique((codes * width + kinds)[codes >= 0], return_counts=True)
            for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
                code, kind = divmod(key, width)
                rows[column, names[code], kind // 2, bool(kind % 2)] += count
        return cls(rows)

    def findings(
        self, head: ClassHead, columns: tuple[str, ...]
    ) -> Iterator[tuple[str, ByName | None, ByTable | None]]:
        """For each of the reference's `columns` that the query has labels in."""
        levels = _levels_of(head, columns)
        found: dict[str, _Rows] = defaultdict(lambda: defaultdict(Counter))
        for (column, label, best, is_novel), count in self.rows.items():
            found[column][label][best, is_novel] += count
        for column in filter(found.__contains__, columns):
            yield column, *_compared(found[column], column, levels)


def _levels_of(head: ClassHead, columns: tuple[str, ...]) -> list[_Level]:
    """Finest first. A query writes "Other" for the class that the tree calls "Other (T)"."""
    levels, parents = [], [""] * len(head.classes)
    by_level = head.names if isinstance(head, LevelHead) else [head.classes]
    for column, classes in zip(columns, by_level, strict=True):
        names = list(map(spelling, classes))
        pairs = zip(names, parents, strict=True)
        levels.append(_Level(column, names, [{x, x.removesuffix(f" ({up})")} for x, up in pairs]))
        parents = names
    return levels[::-1]


def _compared(
    rows: _Rows, column: str, levels: list[_Level]
) -> tuple[ByName | None, ByTable | None]:
    known = {level.column: set().union(*level.spellings) for level in levels}
    n_rows = sum(counts.total() for counts in rows.values())

    def fit(level: _Level) -> tuple[bool, int]:
        n_named = sum(rows[label].total() for label in known[level.column] & rows.keys())
        return level.column == column and 2 * n_named > n_rows, n_named

    main = max(levels, key=fit)
    lacking: Counter[str] = Counter()
    n_same = n_noticed = n_placed = n_renamed = 0
    for label, counts in rows.items():
        # A query may stop at different levels. But that two levels share a number means nothing.
        tried = [main] if label.isdecimal() else [main, *levels]
        if level := next((each for each in tried if label in known[each.column]), None):
            n_same += sum(n for (best, _), n in counts.items() if label in level.spellings[best])
            continue
        placed = {best: n for (best, is_novel), n in counts.items() if not is_novel}
        lacking[label], n_familiar = counts.total(), sum(placed.values())
        n_noticed += counts.total() - n_familiar
        if 2 * n_familiar > counts.total():
            n_placed += n_familiar
            # A class that the reference lacks goes to a relative, which the query names too.
            n_renamed += sum(
                n for at, n in placed.items() if rows.keys().isdisjoint(main.spellings[at])
            )
    by_name = ByName(main.column, n_rows - lacking.total(), n_same, lacking, n_noticed)
    # Through a table, a query of one label would agree with any answers.
    if n_placed < _MANY * n_rows or len(rows) == 1:
        return by_name, None
    # The level that is nearest to having one class for each label.
    table = max((_table(rows, x) for x in levels), key=lambda x: min(x.n_by_label, x.n_by_class))
    return by_name if n_renamed < _MANY * n_rows else None, table


def _table(rows: _Rows, level: _Level) -> ByTable:
    table: dict[str, Counter[str | None]] = {label: Counter() for label in rows}
    for label, counts in rows.items():
        for (best, is_novel), count in counts.items():
            table[label][None if is_novel else level.names[best]] += count
    cells = [
        (x, name, n) for x, row in table.items() for name, n in row.items() if name is not None
    ]
    frame = pd.DataFrame(cells, columns=["label", "class", "rows"])
    tops = (int(frame.groupby(side)["rows"].max().sum()) for side in ("label", "class"))
    return ByTable(level.column, table, int(frame["rows"].sum()), *tops)
