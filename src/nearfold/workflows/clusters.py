"""A query's clusters, from further passes over its rows once they have their answers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count, starmap

import numpy as np
import pandas as pd

from nearfold.labelling import (
    SCATTERED,
    UNASSIGNED,
    Census,
    ClassHead,
    Labelled,
    NovelGroups,
    Part,
    profiles_of,
    spelling,
)
from nearfold.report import cluster_table
from nearfold.runtime import Array
from nearfold.tables import RowSource, Table


class Clusters:
    """The user's or, failing those, the labels given and the groups among the novel rows."""

    def __init__(
        self, labelled: Labelled, source: RowSource | Table, parts: Iterable[Part]
    ) -> None:
        """A table as the `source` is a sample of the query, whose answers are the one part."""
        assert isinstance(labelled.whole.head, ClassHead)
        self._head, self._counts = labelled.whole.head, labelled.tally.clusters
        first = source if isinstance(source, Table) else source.first
        self._source: Iterable[Table] = [source] if isinstance(source, Table) else source
        self._parts, self._profiles = parts, profiles_of(labelled.query, first)

    def novel_groups(self, chunk: Table, part: Part) -> Array:
        """The name of each row's group of novel rows, or "" if it is in none."""
        names = np.full(len(part.ids), "", object)
        names[part.answers.is_novel] = [self._names.get(x, "") for x in self._codes(chunk, part)]
        return names

    def of_chunks(self) -> Iterator[Array]:
        """Each row's cluster, worked out again so that nothing is kept for each row."""
        return starmap(self._of_rows, self._chunks())

    def _of_rows(self, chunk: Table, part: Part) -> Array:
        if part.clusters is not None:
            return part.clusters
        codes, labels = pd.factorize(np.asarray(self._head.columns(part.answers)["label"]))
        names: Array = np.array(list(map(spelling, labels)), object)[codes]
        names[part.answers.is_novel] = [
            self._names.get(code, UNASSIGNED) for code in self._codes(chunk, part)
        ]
        return names

    def table(self) -> pd.DataFrame:
        labels = None
        if self._counts is not None:
            labels = dict(zip(*self._counts.consensus(self._head), strict=True))
        census = Census(self._head, self._profiles, labels)
        for chunk, part in self._chunks():
            census.add(self._profiles.rows(chunk), part.answers, self._of_rows(chunk, part))
        return cluster_table(census.clusters(), are_given=labels is not None)

    @cached_property
    def _groups(self) -> NovelGroups | None:
        rows = (
            (self._profiles.rows(chunk), part.answers.is_novel, part.answers.best)
            for chunk, part in self._chunks()
        )
        return NovelGroups.of(rows, self._profiles.are_levels)

    @cached_property
    def _names(self) -> dict[int, str]:
        if self._groups is None:
            return {}
        sizes = Counter(code for each in self._chunks() for code in self._codes(*each).tolist())
        codes = sorted(sizes.keys() - {SCATTERED}, key=lambda code: (-sizes[code], code))
        # The reference may have been labelled by an earlier run.
        taken = set(map(spelling, self._head.classes))
        free = (name for at in count(1) if (name := f"novel_{at}") not in taken)
        return dict(zip(codes, free, strict=False))

    def _codes(self, chunk: Table, part: Part) -> Array:
        """The group of each novel row."""
        novel = np.flatnonzero(part.answers.is_novel)
        if not len(novel) or self._groups is None:
            return np.full(len(novel), SCATTERED)
        return self._groups.assign(self._profiles.rows(chunk.take(novel)))

    def _chunks(self) -> Iterator[tuple[Table, Part]]:
        return zip(self._source, self._parts, strict=True)
