"""The reference's rows with their answers, and the ways to deal them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearfold.reference.matrices import gaps_as_zeros, reciprocal
from nearfold.runtime.arrays import Array, Matrix


@dataclass(frozen=True)
class Examples:
    """`answers` are numbers or, if there are `classes`, positions in that array."""

    values: Matrix
    answers: Array
    classes: Array | None

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def has_classes(self) -> bool:
        return self.classes is not None

    def take(self, rows: Array) -> "Examples":
        return replace(self, values=self.values[rows], answers=self.answers[rows])

    def count_classes(self) -> int:
        """The classes that have rows here."""
        return 0 if self.classes is None else len(np.unique(self.answers))


def in_canonical_order(examples: Examples) -> Examples:
    """Shuffle the rows and number the classes by what they hold, not by position or by name.

    Folds, samples and rounding then come out the same however the file was sorted.
    """
    keys, answers, classes = _fingerprints(examples.values), examples.answers, examples.classes
    if classes is not None:
        by_key = np.argsort(keys, kind="stable")
        totals = np.bincount(answers[by_key], keys[by_key])
        ranking = np.lexsort((totals, -np.bincount(answers)))
        answers, classes = np.argsort(ranking)[answers], classes[ranking]
    order = np.lexsort((answers, keys))[np.random.default_rng(0).permutation(len(keys))]
    return Examples(examples.values, answers, classes).take(order)


def folds(examples: Examples, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Rows to fit and rows to hold out, with each class spread evenly. One row has no folds."""
    order = np.random.default_rng(seed).permutation(len(examples))
    if examples.classes is not None:
        order = order[np.argsort(examples.answers[order], kind="stable")]
    fold_of_row = np.argsort(order) % count
    for fold in range(min(count, len(examples)) if len(examples) > 1 else 0):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)


def sample(examples: Examples, size: int) -> Examples:
    """At most `size` of the shuffled rows, with the classes in proportion and none left out."""
    if len(examples) <= size:
        return examples
    if examples.classes is None:
        return examples.take(np.arange(size))
    sizes = np.bincount(examples.answers)
    position = np.argsort(np.argsort(examples.answers, kind="stable"))
    rank_in_class = position - (np.cumsum(sizes) - sizes)[examples.answers]
    depth = rank_in_class / sizes[examples.answers]
    return examples.take(np.sort(np.argsort(depth, kind="stable")[:size]))


def count_distinct(values: Matrix) -> int:
    return len(np.unique(_fingerprints(values)))


def _fingerprints(values: Matrix) -> Array:
    """A number for each row that depends on its values alone: a fixed, random projection."""
    values = gaps_as_zeros(values)
    direction = np.random.default_rng(0).normal(size=values.shape[1])
    if sparse.issparse(values):
        return np.asarray(values @ direction)
    # Not a BLAS product, whose rounding varies with a row's position.
    return np.asarray(np.einsum("ij,j->i", values, direction * reciprocal(np.ptp(values, axis=0))))
