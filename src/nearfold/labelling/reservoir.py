"""A sample of an input's rows, which neither their order nor their chunks change.

Each row draws a lot from its values, and the lowest lots stay. A lot that has lost can never win
later, so a chunk of cells hands over only the rows that still could. Each copy of a table's row has
a lot of its own, or all the copies would win or lose together. If only some win, a second pass
gives their places to the copies whose ids come first by a hash.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.catalogue import Columns
from nearfold.kernels import row_digests
from nearfold.labelling.answers import (
    MOST_CLASSES,
    blanks_of,
    class_codes,
    target_numbers,
    too_many_classes,
)
from nearfold.prepare import csr_parts, value_signs
from nearfold.runtime import Array, frozen
from nearfold.tables import RowSource, Table

_NO_BAR = np.iinfo(np.uint64).max
# Thinning copies the sample, so it waits until the rows held have grown by this factor.
_GROWTH = 1.3
_NO_COLUMNS = Columns()


class Quota(NamedTuple):
    """How much a sample may weigh. A row weighs 1 or, if `lightest` is more, its stored values."""

    most: float
    lightest: int = 1
    # Whether the kinds of row get equal parts, and not parts in proportion.
    is_even: bool = False
    # Whatever the total, each kind keeps this many rows, and this weight.
    fewest: int = 0
    least: float = 0
    # Cells are held as sparse rows, and their copies are the first to go.
    are_cells: bool = False


class Sample(NamedTuple):
    table: Table
    # For each row: its place in the input from 0, and how many rows of its kind it stands for.
    origins: Array
    multiples: Array
    # Of the whole input.
    n_rows: int
    signs: Array | None = None

    @classmethod
    def of_all(cls, table: Table) -> "Sample":
        return cls(table, np.arange(len(table.ids)), np.ones(len(table.ids)), len(table.ids))


class _Hand(NamedTuple):
    """Some rows of a chunk. `draws` has each one's kind, lot, key, tie, weight and origin.

    Copies share a key. A row without an answer weighs nothing. One is kept for each way of saying
    so, to be reported.
    """

    table: Table
    draws: pd.DataFrame

    def take(self, is_kept: Array) -> "_Hand":
        rows = np.flatnonzero(is_kept)
        return self if is_kept.all() else _Hand(self.table.take(rows), self.draws.iloc[rows])


# A chunk's hand; each kind's rows and weight in the whole chunk; and its `value_signs`.
_Dealt = tuple[_Hand, pd.DataFrame, Array]


def kinds_of(table: Table, columns: tuple[str, ...]) -> Array:
    """For each row, a number that stands for what it has in these columns, in any chunk."""
    kinds = np.zeros(len(table.ids), np.uint64)
    for name in columns:
        codes, names = pd.factorize(table.column(name))
        kinds = pd.util.hash_array(kinds ^ _hashed([*map(str, names), ""])[codes])
    return kinds


def draw_sample(
    source: RowSource, quota: Quota, salts: Array, columns: Columns = _NO_COLUMNS
) -> Sample:
    """`salts` has a number for each feature, or 0 if it has no say. The labels are the kinds."""
    hands: list[_Hand] = []
    census, bars, signs = pd.DataFrame(), pd.Series(dtype=np.uint64), np.zeros(3, bool)
    n_kept, seen = 0, np.empty(0, np.uint64)

    def deal() -> Iterator[_Dealt]:
        """One pass, with the origins counted from the top of the input."""
        start = 0
        for hand, counts, its_signs in source.map(_Dealer(quota, salts, columns), lambda: (bars,)):
            hand.draws["origin"] += start
            start += int(counts["size"].sum())
            yield hand, counts, its_signs

    for hand, counts, its_signs in deal():
        if not quota.are_cells:
            hand.draws["lot"], seen = _own_lots(hand.draws, seen)
        hands.append(hand.take(_is_under(hand.draws, bars)))
        census = counts if census.empty else counts.add(census, fill_value=0)
        signs = signs | its_signs
        if len(census) > 2 * MOST_CLASSES:
            raise too_many_classes(
                columns.answers[-1], source.first.source, f"at least {len(census):,}"
            )
        if _count(hands) > _GROWTH * n_kept and census["sum"].sum() > quota.most:
            hands, bars = _thinned(hands, census["sum"].to_numpy(), quota, bars)
            n_kept = _count(hands)
    if census["sum"].sum() > quota.most:
        hands = _thinned(hands, census["sum"].to_numpy(), quota, bars)[0]
        if not quota.are_cells:
            places = pd.concat([hand.draws["key"] for hand in hands]).value_counts().sort_index()
            if np.isin(seen, places.index).sum() > places.sum():
                hands.clear()
                hands = _first_copies(deal(), places)
    table = source.joined([hand.table for hand in hands])
    draws = pd.concat([hand.draws for hand in hands])
    multiples = draws["kind"].map(census["size"] / draws["kind"].value_counts()).to_numpy()
    return Sample(table, draws["origin"].to_numpy(), multiples, int(census["size"].sum()), signs)


def places_in(by_kind: pd.Series, kinds: Array) -> Array:
    """-1 for a kind that it lacks. The index is sorted; pandas' look-up is not safe on threads."""
    known = by_kind.index.to_numpy(np.uint64)
    return np.where(np.isin(kinds, known), np.searchsorted(known, kinds), -1)


def salts_of(names: Sequence[str] | Array) -> Array:
    return np.asarray(_hashed(names) | np.uint64(1))


@dataclass(frozen=True)
class _Dealer:
    quota: Quota
    salts: Array
    columns: Columns

    def __call__(self, chunk: Table, bars: pd.Series) -> _Dealt:
        """The hand has the rows that are under their kind's bar."""
        digests, counts = row_digests(*_entries(chunk), frozen(self.salts, np.uint64))
        kinds, is_blank, targets = self._answers(chunk)
        lightest = self.quota.lightest
        weights = np.maximum(counts, lightest) if lightest > 1 else 1
        draws = pd.DataFrame(
            {
                "kind": kinds,
                "lot": (lots := pd.util.hash_array(digests + targets)),
                "key": lots ^ kinds,
                "weight": np.where(is_blank, 0, weights),
                "origin": np.arange(len(counts)),
            }
        )
        census = draws.groupby("kind")["weight"].agg(["size", "sum"])
        # A table's lots are not final until its copies have been counted over all the chunks.
        is_open = _is_under(draws, bars) if self.quota.are_cells else True
        is_dealt = np.where(is_blank, ~draws["kind"].duplicated(), is_open)
        table, draws = _Hand(chunk, draws).take(is_dealt)
        if self.quota.are_cells and not table.categories:
            table = replace(table, values=sparse.csr_matrix(table.values))
        return _Hand(table, draws.assign(tie=_hashed(table.ids))), census, value_signs(chunk.values)

    def _answers(self, chunk: Table) -> tuple[Array, Array, Array]:
        """Each row's kind, whether it has no answer, and a hash of its target or else 0."""
        names, blanks = self.columns.answers, blanks_of(self.columns)
        if self.columns.target is None:
            is_blank = np.full(len(chunk.ids), bool(names))
            for name in names:
                is_blank &= class_codes(chunk.column(name), blanks)[0] < 0
            return kinds_of(chunk, names), is_blank, np.zeros(len(is_blank), np.uint64)
        is_blank = np.isnan(numbers := target_numbers(chunk, names[0], blanks))
        kinds = np.zeros(len(is_blank), np.uint64)
        kinds[is_blank] = kinds_of(chunk.take(np.flatnonzero(is_blank)), names)
        return kinds, is_blank, pd.util.hash_array(numbers)


def _own_lots(draws: pd.DataFrame, seen: Array) -> tuple[Array, Array]:
    """Lots that differ between copies. `seen` is sorted, and comes back with these rows in it."""
    lots = draws["lot"].to_numpy()
    order = np.argsort(keys := draws["key"].to_numpy(), kind="stable")
    keys, earlier = keys[order], np.empty_like(lots)
    ends = np.searchsorted(seen, keys, side="right")
    in_other_chunks = ends - np.searchsorted(seen, keys)
    earlier[order] = in_other_chunks + np.arange(len(keys)) - np.searchsorted(keys, keys)
    return pd.util.hash_array(lots + earlier), np.insert(seen, ends, keys)


def _first_copies(dealt: Iterable[_Dealt], places: pd.Series) -> list[_Hand]:
    """Of the rows with each key, as many as it has `places`: those with the lowest ties."""
    hands: list[_Hand] = []

    def thinned() -> list[_Hand]:
        draws = _all_draws(hands, "tie")
        room = places.to_numpy()[places_in(places, draws["key"].to_numpy())]
        return _with_only(hands, draws.index[draws.groupby("key").cumcount() < room])

    for hand, _, _ in dealt:
        hands.append(hand.take(places_in(places, hand.draws["key"].to_numpy()) >= 0))
        if _count(hands) > _GROWTH * places.sum():
            hands = thinned()
    return thinned()


def _entries(chunk: Table) -> tuple[Array, Array, Array]:
    """As CSR parts. Each chunk numbers its own categories, so those go by their texts."""
    if sparse.issparse(chunk.values):
        return csr_parts(chunk.values)
    with np.errstate(over="ignore"):
        values = chunk.values.astype(np.float32, order="C")
    for at, texts in chunk.categories.items():
        values[:, at] = np.append(_hashed(texts) % 2**24, np.nan)[chunk.texts(at).codes]
    n_rows, width = values.shape
    columns, starts = np.tile(np.arange(width, dtype=np.int32), n_rows), np.arange(n_rows + 1)
    return (
        frozen(values.ravel(), np.float32),
        frozen(columns, np.int32),
        frozen(starts * width, np.int64),
    )


def _hashed(names: object) -> Array:
    return np.asarray(pd.util.hash_array(np.array(names, object), categorize=False))


def _is_under(draws: pd.DataFrame, bars: pd.Series) -> Array:
    own = np.append(bars.to_numpy(np.uint64), np.uint64(_NO_BAR))
    return np.asarray(draws["lot"].to_numpy() <= own[places_in(bars, draws["kind"].to_numpy())])


def _count(hands: list[_Hand]) -> int:
    return sum(len(hand.draws) for hand in hands)


def _thinned(
    hands: list[_Hand], totals: Array, quota: Quota, bars: pd.Series
) -> tuple[list[_Hand], pd.Series]:
    """The rows that are within the quota; and for each kind, the lowest lot that has lost."""
    draws = _all_draws(hands, "tie", "kind", "lot")
    draws = draws.drop_duplicates(["lot", "kind"]) if quota.are_cells else draws
    by_kind = draws.groupby("kind")["weight"]
    within = by_kind.cumsum()
    fits = (
        within <= _level(totals, quota.most)
        if quota.is_even
        else draws["weight"].cumsum() <= quota.most
    )
    fits |= (within <= quota.least) | (by_kind.cumcount() < quota.fewest)
    lost = draws[~fits].groupby("kind")["lot"].min()
    bars = pd.concat([bars, lost]).groupby(level=0).min() if len(bars) else lost
    return _with_only(hands, draws.index[fits]), bars


def _all_draws(hands: list[_Hand], *order: str) -> pd.DataFrame:
    """Numbered across the hands, and sorted by these columns, the last first."""
    draws = pd.concat([hand.draws for hand in hands], ignore_index=True)
    return draws.iloc[np.lexsort([draws[name].to_numpy() for name in order])]


def _with_only(hands: list[_Hand], numbers: pd.Index) -> list[_Hand]:
    ends = np.cumsum([len(hand.draws) for hand in hands])
    is_kept = np.zeros(ends[-1], bool)
    is_kept[numbers] = True
    # One at a time, so that the sample is never held twice.
    for at, its in enumerate(np.split(is_kept, ends[:-1])):
        hands[at] = hands[at].take(its)
    return [hand for hand in hands if len(hand.draws)] or hands[:1]


def _level(totals: Array, most: float) -> float:
    """The weight to which the heaviest kinds are cut, if all together are to weigh `most`."""
    totals = np.sort(totals)
    return float(np.max((most - np.cumsum(totals) + totals) / np.arange(len(totals), 0, -1)))
