"""The one table type that readers, writers and the pipeline share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, Matrix, require_memory
from nearfold.tables.names import NamePairs, find_column, listing, no_such_column
from nearfold.tables.numbers import Notation, require_numbers
from nearfold.tables.sizes import TOO_LARGE


@dataclass(frozen=True)
class Table:
    """Rows of numbers, with their names and whatever else is known of each row."""

    # What messages call it: the file's name, or words such as "the query".
    source: str
    # Rows by features, float32 or float64, dense or CSR. NaN is a missing value.
    values: Matrix
    # None where the input does not name its features.
    feature_names: tuple[str, ...] | None
    # Each row's name or, failing names, its number from 1.
    ids: Array
    # Columns that are not features, such as labels. Those read from text files stay as typed.
    annotations: pd.DataFrame
    # Whether the format says that these are cells by genes.
    holds_cells: bool = False
    # What the reader decided that the user did not ask for, as sentences for the summary.
    notes: tuple[str, ...] = ()
    notation: Notation = field(default_factory=Notation)
    # For each categorical feature, by its position: the texts that its values 0, 1, … stand for.
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    # Each feature's other name, or "": a gene's Ensembl id beside its symbol, or the reverse.
    feature_aliases: tuple[str, ...] | None = None
    # Whether the values are an existing embedding, whose axes are already on one scale.
    is_embedding: bool = False
    # A digest of what fixes an embedding's axes, or "" if its source does not show that.
    axes: str = ""
    # The first two coordinates of each stored embedding, under names such as "obsm/X_umap".
    maps: dict[str, Array] = field(default_factory=dict)
    # The .h5ad file or Zarr store that these rows are from.
    h5ad: Path | None = None
    # For a 10x or Parse matrix: reads it again, with all its features.
    read_counts: Callable[[], Any] | None = None
    # The source and notation of each annotation that was joined from a second file.
    joined: dict[str, tuple[str, Notation]] = field(default_factory=dict)
    # The source's own index, on which a result for each row belongs. None if it has none.
    index: pd.Index | None = None
    # Orthologs, through which its features are to meet a model's.
    gene_map: NamePairs | None = None
    # The names of the features that count days, and whether they hold "dates" or "durations".
    times: dict[str, str] = field(default_factory=dict)
    # The annotation that is named as an id and repeats, so that its rows belong together.
    group: str | None = None
    # What only a copy of the source should have: the columns that the user left out, and times.
    rest: pd.DataFrame | None = None
    # The columns of a transposed source that are no samples.
    skipped: tuple[str, ...] = ()
    # For a table that stands in for a reference: whether that has negative values.
    is_signed: bool = False

    def has_negatives(self) -> bool:
        entries = self.values.data if sparse.issparse(self.values) else self.values
        return self.is_signed or bool(np.fmin.reduce(entries, None, initial=0) < 0)

    def take(self, rows: Array) -> "Table":
        """A copy of the rows at these positions."""
        return replace(
            self,
            values=self.values[rows],
            ids=self.ids[rows],
            annotations=self.annotations.iloc[rows].reset_index(drop=True),
            notation=self.notation.take(rows),
            maps={name: points[rows] for name, points in self.maps.items()},
            joined={name: (file, how.take(rows)) for name, (file, how) in self.joined.items()},
            index=None if self.index is None else self.index[rows],
            rest=None if self.rest is None else self.rest.iloc[rows],
        )

    def withholding(self, names: Collection[str]) -> "Table":
        """With these annotations where only a copy of the source, or their name, finds them."""
        if not (found := [name for name in names if name in self.annotations]):
            return self
        parts = [] if self.rest is None else [self.rest.reset_index(drop=True)]
        rest = pd.concat([*parts, self.annotations[found]], axis=1)
        return replace(self, annotations=self.annotations.drop(columns=found), rest=rest)

    def texts(self, at: int) -> pd.Categorical:
        """The categorical feature at this position."""
        codes = np.nan_to_num(self.values[:, at], nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, pd.Index(self.categories[at], dtype=object))

    def map(self, name: str) -> Array:
        """Stored coordinates, rows by 2, called "obsm/X_umap", "X_umap" or "umap"."""
        keys = list(self.maps)
        for prefix in ("", "obsm/", "obsm/X_"):
            if (at := find_column(prefix + name, keys, self.source)) is not None:
                return self.maps[keys[at]]
        others = f"It has {listing(keys)}." if keys else "Only an .h5ad file stores them, in obsm."
        raise InputError(f"{self.source} has no coordinates {name!r}. {others}")

    def column(self, name: str) -> pd.Series:
        """An annotation or a column that was left out, whatever its case and spacing."""
        name, names = str(name), [str(other) for other in self.annotations.columns]
        at = find_column(name, names, self.source)
        if at is not None:
            return self.annotations.iloc[:, at]
        rest = [] if self.rest is None else list(self.rest)
        if self.rest is not None and (at := find_column(name, rest, self.source)) is not None:
            return self.rest.iloc[:, at].reset_index(drop=True)
        names += rest
        if self.holds_cells or self.is_embedding:
            raise no_such_column(name, names, self.source)
        if self.feature_names is None:
            raise InputError(
                f"{self.source} has no column {name!r}: its columns have no names. "
                "Add a header, or give the column's number, counting from 1."
            )
        raise no_such_column(name, [*self.feature_names, *names], self.source)

    def numbers(self, name: str) -> Array:
        """An annotation as float64, with NaN where it is missing."""
        remedy = f"Correct the cell or, if the column holds classes, use {argument('label')}."
        source, notation = self.joined.get(name, (self.source, self.notation))
        return require_numbers(self.column(name), name, source, notation, remedy)


def concatenate(chunks: Sequence[Table]) -> Table:
    """The chunks of one source as one table."""
    first = chunks[0]
    if len(chunks) == 1:
        return first
    parts = [chunk.values for chunk in chunks]
    require_memory(sum(part.size * part.dtype.itemsize for part in parts), first.source, TOO_LARGE)
    values = sparse.vstack(parts, "csr") if sparse.issparse(first.values) else np.vstack(parts)
    categories = {}
    for at in first.categories:
        texts = [chunk.texts(at) for chunk in chunks]
        merged = pd.api.types.union_categoricals(texts, sort_categories=True)
        values[:, at] = np.where(merged.codes < 0, np.nan, merged.codes)
        categories[at] = tuple(merged.categories)
    rows = [chunk.notation.take(np.arange(len(chunk.ids))).rows for chunk in chunks]
    return replace(
        first,
        values=values,
        ids=np.concatenate([chunk.ids for chunk in chunks]),
        annotations=pd.concat([chunk.annotations for chunk in chunks], ignore_index=True),
        notation=replace(first.notation, rows=np.concatenate([np.asarray(part) for part in rows])),
        categories=categories,
        rest=None if first.rest is None else pd.concat([chunk.rest for chunk in chunks]),
        maps={name: np.vstack([chunk.maps[name] for chunk in chunks]) for name in first.maps},
        index=None if first.index is None else first.index.append([c.index for c in chunks[1:]]),
    )
