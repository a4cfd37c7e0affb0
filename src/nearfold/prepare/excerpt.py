"""A sample of a query's rows that comes out the same however the query was cut into chunks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nearfold.linalg import row_sums, stack
from nearfold.runtime import Array, Matrix

# Enough of a rare kind to be seen as a cluster, and the part of a sample that goes to each extreme.
_OF_EACH_KIND, _EXTREME_SHARE = 50, 1 / 25


@dataclass(frozen=True)
class Excerpt:
    """Rows in their order, with `facts` about each. Adding two gives the excerpt of both.

    Every row draws a lot from its id and its values, and the `size` lowest stay. Where the facts
    have a `kind`, so do some of each kind, and the `extremes`.
    """

    values: Matrix
    ids: Array
    facts: dict[str, Array]
    size: int

    @classmethod
    def of(cls, values: Matrix, ids: Array, size: int, **facts: Array) -> Self:
        return cls(values, ids, facts, size)._thinned()

    def __add__(self, later: Self) -> Self:
        facts = {
            name: np.concatenate([each, later.facts[name]]) for name, each in self.facts.items()
        }
        values, ids = stack([self.values, later.values]), np.concatenate([self.ids, later.ids])
        return self.of(values, ids, self.size, **facts)

    def take(self, rows: Array) -> Self:
        facts = {name: each[rows] for name, each in self.facts.items()}
        return type(self)(self.values[rows], self.ids[rows], facts, self.size)

    def extremes(self, size: int) -> Array:
        """For a sample of `size`: the rows of most `novelty`, and of least `confidence` if any."""
        keys = [-self.facts["novelty"], self.facts.get("confidence", np.empty(0))]
        count = int(size * _EXTREME_SHARE)
        return np.concatenate([np.argsort(each, kind="stable")[:count] for each in keys])

    def _thinned(self) -> Self:
        if len(self.ids) <= self.size:
            return self
        names = self.ids.astype(object) if self.ids.dtype.kind in "SU" else self.ids
        draws = pd.util.hash_array(names, categorize=False)
        lots = pd.util.hash_array(draws ^ pd.util.hash_array(row_sums(self.values)))
        by_lot = np.argsort(lots, kind="stable")
        kept = [by_lot[: self.size]]
        if "kind" in self.facts:
            kinds = self.facts["kind"][by_lot]
            kept.append(self.extremes(self.size))
            kept.append(by_lot[pd.Series(kinds).groupby(kinds).cumcount() < _OF_EACH_KIND])
        return self.take(np.unique(np.concatenate(kept)))
