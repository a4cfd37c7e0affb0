"""A sample of a query's rows that comes out the same however the query was cut into chunks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearfold.reference.matrices import row_sums, stack
from nearfold.runtime import Array, Matrix

# Enough of a rare kind to be seen as a cluster, and the part of a sample that goes to each extreme.
_OF_EACH_KIND, _EXTREME_SHARE = 50, 1 / 25


@dataclass(frozen=True)
class Excerpt:
    """Rows in their order, with `facts` about each. Adding two gives the excerpt of both.

    Every row draws a lot from its id and its values, and the `size` lowest stay. Where the facts
    have a `kind`, so do some of each kind, and those of least `confidence` and most `novelty`.
    """

    values: Matrix
    facts: pd.DataFrame
    size: int

    @classmethod
    def of(cls, values: Matrix, ids: Array, size: int, **facts: Array) -> "Excerpt":
        names = ids.astype(str).astype(object) if ids.dtype.kind in "SU" else ids
        lots = pd.util.hash_array(names) ^ pd.util.hash_array(row_sums(values))
        columns = {"id": pd.Series(ids, dtype=names.dtype), "lot": pd.util.hash_array(lots)}
        return cls(values, pd.DataFrame(columns | facts), size)._thinned()

    def __add__(self, later: "Excerpt") -> "Excerpt":
        facts = pd.concat([self.facts, later.facts], ignore_index=True)
        return Excerpt(stack([self.values, later.values]), facts, self.size)._thinned()

    def _thinned(self) -> "Excerpt":
        facts = self.facts
        if len(facts) <= self.size:
            return self
        kept = [facts["lot"].nsmallest(self.size)]
        if "kind" in facts:
            count = int(self.size * _EXTREME_SHARE)
            kept += [facts["confidence"].nsmallest(count), facts["novelty"].nlargest(count)]
            kept.append(facts.sort_values("lot", kind="stable").groupby("kind").head(_OF_EACH_KIND))
        rows = np.unique(np.concatenate([each.index for each in kept]))
        return Excerpt(self.values[rows], facts.iloc[rows].reset_index(drop=True), self.size)
