"""New rows placed in a table's embedding, with their features matched by name."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from nearfold.errors import InputError, NearfoldWarning
from nearfold.reference.completion import Completion
from nearfold.reference.distance import DISCRETE
from nearfold.reference.encoding import Encoded, describe_unseen, encode
from nearfold.reference.expression import LINEAR, SCALED, detect_scale_in, require_comparable
from nearfold.reference.features import all_columns, match_features
from nearfold.reference.library import Side, shared_values
from nearfold.reference.matrices import stored, with_entries
from nearfold.reference.scaling import Scaling
from nearfold.reference.summary import counted, describe_values
from nearfold.runtime import Array, Matrix, block_rows, dense
from nearfold.tables import Table, fold, listing, read_query


@dataclass(frozen=True, eq=False)
class TableEmbedding:
    """What `nearfold embed --save` keeps: the features' names, their preparation, and the fit."""

    # The training table's features, with no rows. For a matrix of pairs they are its rows' names.
    header: Table
    estimator: Any
    dims: int
    # The principal components that the estimator starts from.
    pca: Any = None
    # Whether the values were expression data, and if so, whether they were already scaled.
    is_expression: bool = False
    is_scaled: bool = False
    # Each gene's share of a typical cell's counts.
    count_shares: Array | None = None
    # These two are None for a matrix of pairs.
    scaling: Scaling | None = None
    completion: Completion | None = None
    # For a matrix of pairs, the order in which the estimator took its rows.
    order: Array | None = None

    @property
    def holds(self) -> str:
        """What the columns of a query are: "features", "distances" or "similarities"."""
        if not get_tags(self.estimator).input_tags.pairwise:
            return "features"
        is_distance = getattr(self.estimator, "metric", None) == "precomputed"
        return "distances" if is_distance else "similarities"

    def describe(self) -> str:
        return f"{type(self.estimator).__name__} in {counted(self.dims, 'dimension')}"

    def __repr__(self) -> str:
        return f"<{self.describe()}, fitted to {self.header.source}>"

    def transform(self, data: Any) -> pd.DataFrame:
        """`id`, `dim1`, `dim2`, … for each row of `data`: an AnnData, a DataFrame or a path."""
        table = read_query(data, self.header, None)
        return Placer(self, table).place(table)


class Placer:
    """Matches a query's features once, from its first chunk, and then places any of its chunks.

    Give all the `chunks` if there are others, since the kind of values is that of them all.
    """

    def __init__(
        self, model: TableEmbedding, first: Table, chunks: Iterable[Table] | None = None
    ) -> None:
        self._model, header, self._first = model, encode(model.header), encode(first, model.header)
        # Of the features as they were given, and of their columns once categories are encoded.
        self._given = match_features(model.header, first)
        is_encoded = header is not model.header or self._first is not first
        self._match = match_features(header, self._first) if is_encoded else self._given
        features = all_columns(header)
        feature_of_column = {at: place for place, group in enumerate(features) for at in group}
        self._positions = np.array([feature_of_column[at] for at, *_ in self._match.reference])
        self._width = len(features)
        self._is_absent = ~np.isin(np.arange(self._width), self._positions)
        self._scale = detect_scale_in(chunks or [first]) if model.is_expression else None
        if self._scale is not None:
            require_comparable(
                (header, SCALED if model.is_scaled else LINEAR), (first, self._scale)
            )
        self._fill = self._plan_filling(first.source) if self._is_absent.any() else None
        self._header, self._notes = header, first.notes
        self.n_rows = self._n_missing = 0
        self._unseen: Counter[tuple[str, str]] = Counter()

    def describe(self) -> list[str]:
        """The summary's lines about the features, and the values of the rows placed so far."""
        unseen = describe_unseen(self._unseen, self._first.source, self._model.header.source)
        first, columns = replace(self._first, notes=(*self._notes, *unseen)), self._match.query
        side = Side(first, columns, self._scale, shared_values(first, columns, self._scale))
        about_values = describe_values(side, "the model's means", self._n_missing)
        n_shared = len(self._given.reference)
        return [
            f"Shared features: {n_shared:,} of the model's {n_shared + len(self._given.lost):,}.",
            *self._given.notes,
            *(about_values if self._model.scaling else first.notes),
        ]

    def place(self, chunk: Table, label: str | None = None) -> pd.DataFrame:
        """The output's rows for `chunk`. No row's coordinates depend on the others."""
        side = self._side(chunk)
        values, n_rows = self._rescaled(side.values), len(chunk.ids)
        self.n_rows += n_rows
        self._n_missing += side.count_missing()
        if isinstance(side.table, Encoded):
            self._unseen += side.table.unseen
        stays_sparse = self._model.scaling and self._model.scaling.is_sparse and not self._fill
        is_filled_in = sparse.issparse(values) and not stays_sparse
        size = block_rows(8 * self._width) if is_filled_in else n_rows
        try:
            blocks = [self._place(values[at : at + size]) for at in range(0, n_rows, size)]
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"The model cannot place {chunk.source}: {error}") from None
        return output_table(chunk, np.vstack(blocks), self._model.dims, label)

    def _side(self, chunk: Table) -> Side:
        table = encode(chunk, self._model.header)
        # A categorical feature that is not shared has other columns in each chunk.
        match = self._match if table is chunk else match_features(self._header, table)
        return Side(table, match.query, self._scale, shared_values(table, match.query, self._scale))

    def _rescaled(self, values: Matrix) -> Matrix:
        shares = self._model.count_shares
        if shares is None or not self._is_absent.any():
            return values
        # The absent genes would have had their part of each cell's 10,000 counts.
        part = float(shares[self._positions].sum())
        return with_entries(values, np.log1p(np.expm1(stored(values)) * part))

    def _place(self, shared: Matrix) -> Array:
        model, values = self._model, self._widened(shared)
        if model.scaling is not None:
            values = model.scaling.transform(values)
        if self._fill is not None:
            values = self._fill(values)
        if model.order is not None:
            values = values[:, model.order]
        if model.pca is not None:
            values = model.pca.transform(values)
        elif sparse.issparse(values) and not get_tags(model.estimator).input_tags.sparse:
            values = values.toarray()
        return np.asarray(model.estimator.transform(values))

    def _widened(self, shared: Matrix) -> Matrix:
        """In the model's order, with zeros for the features that are absent."""
        shape = (shared.shape[0], self._width)
        if sparse.issparse(shared):
            parts = (shared.data, self._positions[shared.indices], shared.indptr)
            return sparse.csr_matrix(parts, shape).sorted_indices()
        values = np.zeros(shape, shared.dtype)
        values[:, self._positions] = shared
        return values

    def _plan_filling(self, source: str) -> Callable[[Matrix], Array]:
        model, lost = self._model, self._given.lost
        total = len(lost) + len(self._given.reference)
        finding = (
            f"{source} lacks {len(lost):,} of the model's {total:,} columns: {listing(lost, 6)}"
        )
        if model.scaling is None or model.completion is None:
            if not get_tags(model.estimator).input_tags.allow_nan:
                raise InputError(f"{finding}. Give each row's pair with every training row.")
            warnings.warn(f"{finding}. They count as missing.", NearfoldWarning, stacklevel=4)
            return lambda values: np.where(self._is_absent, np.nan, dense(values))

        how = "estimated from the others" if model.completion.loadings.size else "held constant"
        warnings.warn(f"{finding}. They are {how}.", NearfoldWarning, stacklevel=4)
        is_absent = self._is_absent[model.scaling.kept]
        expected = model.completion.filler(is_absent)
        is_discrete = getattr(model.estimator, "metric", None) in DISCRETE

        def fill(values: Matrix) -> Array:
            rows = dense(values)
            rows[:, is_absent] = np.rint(expected(rows)) if is_discrete else expected(rows)
            return rows

        return fill


def output_table(table: Table, coordinates: Array, dims: int, label: str | None) -> pd.DataFrame:
    # Classes in a line give LDA fewer axes than were asked for. Adding 0 clears the sign of -0.
    padded = np.pad(coordinates, ((0, 0), (0, dims - coordinates.shape[1]))) + 0.0
    output = pd.DataFrame(padded, columns=[f"dim{at + 1}" for at in range(dims)])
    output.insert(0, "id", table.ids)
    if label is not None:
        cells = table.column(label)
        # Whole numbers with a gap stay whole, and so are written alike in every chunk.
        kept = cells.array if cells.dtype.kind in "biu" else cells.to_numpy()
        output["label" if fold(label) in output else label] = kept
    return output
