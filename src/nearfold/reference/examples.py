"""The reference's rows with their answers, and the ways to deal them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearfold.reference.matrices import column_ranges, gaps_as_zeros, reciprocal
from nearfold.runtime import Array, Matrix


@dataclass(frozen=True)
class Examples:
    """`answers` are numbers or, if there are `classes`, positions in that array.

    `groups` are codes from 0 for the rows that must share a fold. `origins` says where each row
    was before `in_canonical_order` moved it. `features` is `Scaling`'s, for categorical ones.
    """

    values: Matrix
    answers: Array
    classes: Array | None
    groups: Array | None = None
    origins: Array | None = None
    features: Array | None = None

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def has_classes(self) -> bool:
        return self.classes is not None

    def take(self, rows: Array) -> "Examples":
        groups, origins = (
            None if each is None else each[rows] for each in (self.groups, self.origins)
        )
        return replace(
            self,
            values=self.values[rows],
            answers=self.answers[rows],
            groups=groups,
            origins=origins,
        )

    def count_classes(self) -> int:
        """The classes that have rows here."""
        return 0 if self.classes is None else len(np.unique(self.answers))


def in_canonical_order(examples: Examples) -> Examples:
    """Shuffle the rows, and number classes and groups by what they hold, not by position or name.

    Folds, samples and rounding then come out the same however the file was sorted.
    """
    keys, answers, classes = _fingerprints(examples.values), examples.answers, examples.classes
    if classes is not None:
        ranking = _rank_by_content(answers, keys)
        answers, classes = np.argsort(ranking)[answers], classes[ranking]
    groups = examples.groups
    if groups is not None:
        groups = np.argsort(_rank_by_content(groups, keys))[groups]
    order = np.lexsort((answers, keys) if groups is None else (groups, answers, keys))
    order = order[np.random.default_rng(0).permutation(len(keys))]
    origins = np.arange(len(keys))
    return Examples(examples.values, answers, classes, groups, origins, examples.features).take(
        order
    )


def folds(examples: Examples, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Rows to fit and rows to hold out, with each class spread evenly and each group whole.

    One row, or one group, has no folds.
    """
    if examples.groups is None:
        firsts = unit_of_row = np.arange(len(examples))
    else:
        _, firsts, unit_of_row = np.unique(examples.groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(firsts))
    order = order[np.argsort(-np.bincount(unit_of_row)[order], kind="stable")]
    if examples.classes is not None:
        # The rows are shuffled, so a group's first row is likely to be of its commonest class.
        order = order[np.argsort(examples.answers[firsts[order]], kind="stable")]
    fold_of_row = (np.argsort(order) % count)[unit_of_row]
    for fold in range(min(count, len(order)) if len(order) > 1 else 0):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)


def sample(examples: Examples, size: int) -> Examples:
    """At most `size` of the shuffled rows, with the classes in proportion and none left out."""
    return examples if len(examples) <= size else examples.take(sample_rows(examples, size))


def sample_rows(examples: Examples, size: int, among: Array | None = None) -> Array:
    """The positions of such a sample, ascending. `among` limits it to some of the rows."""
    rows = np.arange(len(examples)) if among is None else among
    if examples.classes is None or len(rows) <= size:
        return rows[:size]
    answers = examples.answers[rows]
    sizes, position = np.bincount(answers), np.argsort(np.argsort(answers, kind="stable"))
    rank_in_class = position - (np.cumsum(sizes) - sizes)[answers]
    return np.sort(rows[np.argsort(rank_in_class / sizes[answers], kind="stable")[:size]])


def count_distinct(values: Matrix) -> int:
    return len(np.unique(_fingerprints(values)))


def _rank_by_content(codes: Array, keys: Array) -> Array:
    """The codes, those with most rows first, and equals in the order of their rows' keys."""
    by_key = np.argsort(keys, kind="stable")
    return np.lexsort((np.bincount(codes[by_key], keys[by_key]), -np.bincount(codes)))


def _fingerprints(values: Matrix) -> Array:
    """A number for each row that depends on its values alone: a fixed, random projection."""
    values = gaps_as_zeros(values)
    lowest, highest = column_ranges(values)
    # Constant columns draw no number, so that adding one changes no fold.
    direction = reciprocal(highest - lowest)
    direction[direction != 0] *= np.random.default_rng(0).normal(size=np.count_nonzero(direction))
    if sparse.issparse(values):
        return np.asarray(values @ direction)
    # Not a BLAS product, whose rounding varies with a row's position.
    return np.asarray(np.einsum("ij,j->i", values, direction))
