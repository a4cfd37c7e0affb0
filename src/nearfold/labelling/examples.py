"""The reference's rows with their answers, and the ways to deal them out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from nearfold.labelling.heads import ClassHead, Head, NumberHead
from nearfold.prepare import Rows, fingerprints
from nearfold.runtime import Array, Matrix, slices

FOLDS = 5
# Equal rows are copies if fewer than this many rows like them would be drawn by chance.
_BY_CHANCE = 0.2
_CELLS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Examples:
    """Rows in a shuffled order. Those with one number in `units` must share a fold."""

    values: Matrix
    head: Head
    units: Array
    is_expression: bool = False
    # As in `Rows`, once the values are prepared.
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.units)

    @property
    def rows(self) -> Rows:
        numbers = self.head.answers if isinstance(self.head, NumberHead) else None
        known = self.is_expression, numbers, self.groups
        return Rows(self.values, self.head.codes, "features", *known)

    def take(self, rows: Array) -> Self:
        parts = self.values[rows], self.head.take(rows), self.units[rows]
        return type(self)(*parts, self.is_expression, self.groups)

    def without_copies(self) -> Self:
        """A method that leaves each row out in turn would learn that its copy is always right."""
        if np.bincount(self.units).max() == 1:
            return self
        keys = np.column_stack([self.units, fingerprints(self.values), self.head.answers])
        return self.take(np.sort(np.unique(keys, return_index=True, axis=0)[1]))

    def sample(self, size: int) -> Self:
        return self if len(self) <= size else self.take(sample_rows(self.head, size))

    def folds(self, seed: int = 0) -> Iterator[tuple[Array, Array]]:
        """Rows to fit and rows to hold out. One unit has no folds."""
        fold_of_row = self.deal(seed)
        for fold in range(fold_of_row.max() + 1 if fold_of_row.any() else 0):
            yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)

    def deal(self, seed: int = 0) -> Array:
        """Each row's fold, with each class spread evenly and each unit whole."""
        _, firsts, unit_of_row = np.unique(self.units, return_index=True, return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(firsts))
        order = order[np.argsort(-np.bincount(unit_of_row)[order], kind="stable")]
        if (codes := self.head.codes) is not None:
            # The rows are shuffled, so a unit's first row is likely to be of its commonest class.
            order = order[np.argsort(codes[firsts[order]], kind="stable")]
        return np.asarray((np.argsort(order) % FOLDS)[unit_of_row])


def in_canonical_order(
    values_of: Callable[[Array], Matrix],
    head: Head,
    groups: Array | None,
    is_expression: bool = False,
) -> tuple[Examples, Array]:
    """The rows shuffled, with classes and groups numbered by what they hold; and whence each came.

    Folds, samples and rounding then come out the same however the file was sorted, and whatever
    the classes are called.
    """
    # An atlas is large, and a cell's key does not depend on the other cells.
    blocks = slices(n_rows := len(head.answers), _CELLS_AT_ONCE if is_expression else n_rows)
    parts = (values_of(np.arange(block.start, block.stop)) for block in blocks)
    keys = np.concatenate([fingerprints(each, as_if_dense=not is_expression) for each in parts])
    if isinstance(head, ClassHead):
        head = head.renumbered(_rank_by_content(head.answers, keys))
    ties = () if groups is None else (np.argsort(_rank_by_content(groups, keys))[groups],)
    order = np.lexsort((*ties, head.answers, keys))
    order = order[np.random.default_rng(0).permutation(len(keys))]
    values, head = values_of(order), head.take(order)
    originals = _originals(values, keys[order], head.answers)
    units = ties[0][order][originals] if ties else originals
    # Groups that are copies of one another still have to be told apart, to hold anything out.
    units = units if np.ptp(units) or not ties else ties[0][order]
    return Examples(values, head, units, is_expression), order


def sample_rows(head: Head, size: int, among: Array | None = None) -> Array:
    """At most `size` of the shuffled rows, with the classes in proportion and none left out."""
    rows = np.arange(len(head.answers)) if among is None else among
    if head.codes is None or len(rows) <= size:
        return rows[:size]
    codes = head.codes[rows]
    places = _ranks_in_class(codes) / np.bincount(codes)[codes]
    return np.sort(rows[np.argsort(places, kind="stable")[:size]])


def sample_evenly(codes: Array, size: int) -> Array:
    """The first `size` rows of each class."""
    return np.flatnonzero(_ranks_in_class(codes) < size)


def _ranks_in_class(codes: Array) -> Array:
    sizes, position = np.bincount(codes), np.argsort(np.argsort(codes, kind="stable"))
    return np.asarray(position - (np.cumsum(sizes) - sizes)[codes])


def _originals(values: Matrix, keys: Array, answers: Array) -> Array:
    """For each row, the first that it is a copy of, or itself.

    A row judged by its own copy is always right. But where the features have few values, rows
    are equal by chance, and so will a query's be.
    """
    _, firsts, kinds, counts = np.unique(keys, True, True, True)
    if len(firsts) == len(keys):
        return np.arange(len(keys))
    is_chance = np.zeros(len(firsts), bool)
    if not sparse.issparse(values) and len(firsts) > 1:
        expected = np.full(len(firsts), np.log(len(firsts)))
        for column in values[firsts].T:
            _, levels, sizes = np.unique(column, return_inverse=True, return_counts=True)
            expected += np.log(sizes[levels] / len(firsts))
        is_chance = expected > np.log(_BY_CHANCE)
        # One feature shows nothing by itself, but chance would repeat its values unevenly.
        is_chance &= values.shape[1] > 1 or np.ptp(counts) > 0 or counts[0] > len(firsts)
    # Equal rows with different answers were observed separately.
    is_chance[kinds[answers != answers[firsts][kinds]]] = True
    return np.where(is_chance[kinds], np.arange(len(keys)), firsts[kinds])


def _rank_by_content(codes: Array, keys: Array) -> Array:
    """The codes, those with most rows first, and equals in the order of their rows' keys."""
    by_key = np.argsort(keys, kind="stable")
    return np.lexsort((np.bincount(codes[by_key], keys[by_key]), -np.bincount(codes)))
