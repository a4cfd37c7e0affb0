"""A saved embedding, and new rows placed in it."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from nearfold.diagnostics import Fit
from nearfold.errors import InputError, NearfoldWarning
from nearfold.linalg import count_missing
from nearfold.methods import PCA, Embedding
from nearfold.prepare import (
    Completion,
    Excerpt,
    Features,
    Measurements,
    Projection,
    Reordering,
    Rows,
    place,
)
from nearfold.report import counted, describe_match, describe_unseen, describe_values
from nearfold.runtime import Array, Frozen, require
from nearfold.tables import ReadOptions, RowSource, Table, check_inputs, fold, listing, split_lists

_ROWS_SAMPLED = 10_000


class TableEmbedding(Frozen):
    """What `embed` saves: the features' names, their preparation, and the fit.

    The features of a matrix of pairs are its rows' names, and their values are not prepared.
    """

    projection: Projection
    # Classes in a line give LDA fewer axes than this.
    dims: int

    @classmethod
    def around(cls, estimator: Any, source: str) -> Self:
        """An estimator that was saved from Python, which takes the values as they are."""
        if getattr(estimator, "solver", None) == "lsqr":
            raise InputError(f"{source} was fitted with solver='lsqr', which has no axes.")
        names, rows = vars(estimator).pop("feature_names_in_", None), estimator.training_rows()
        features = Features(Path(source).name, estimator.n_features_in_, names, None, {})
        preparation, completion = Measurements.of(features, sparse.issparse(rows)), None
        if holds_of(estimator) == "features":
            centre = estimator.central_row()
            completion = Completion(centre, np.empty((0, len(centre))), 0.0)
            if rows is not None:
                completion = Completion.fit(rows)
            elif isinstance(estimator, PCA) and estimator.n_components_:
                completion = Completion.of(estimator)
            preparation = replace(preparation, means=centre)
        steps = (estimator.set_output(transform="default"),)
        return cls(Projection(features, preparation, steps, completion), estimator.n_axes())

    @property
    def estimator(self) -> Any:
        return self.projection.steps[-1]

    def transform(self, data: Any, **reading: Any) -> pd.DataFrame:
        """`id`, `dim1`, `dim2`, … for each row of `data`, on its own index."""
        return Placing(self, data, None, ReadOptions.of(**reading)).frame()

    def check(self) -> None:
        steps, width = self.projection.steps, len(self.projection.preparation.sources)
        require(steps and isinstance(self.estimator, Embedding), "it holds no embedding")
        is_pairs, most = holds_of(self.estimator) != "features", width
        require(is_pairs == (self.projection.completion is None), "'completion' is amiss")
        for step in steps:
            if isinstance(step, Embedding):
                taken, given = step.n_features_in_, step.n_axes()
            else:
                taken = given = len(step.order) if isinstance(step, Reordering) else -1
            require(taken == width, "its steps do not fit together")
            width = given
        require(width <= self.dims <= max(width, most), "it miscounts its dimensions")

    def __str__(self) -> str:
        return f"{type(self.estimator).__name__} in {counted(self.dims, 'dimension')}"

    def __repr__(self) -> str:
        return f"<{self}, fitted to {self.projection.features.source}>"


class Placing:
    """A query's features matched once, and its chunks placed as they are gone through.

    If it `samples`, it keeps some of the rows for a picture.
    """

    def __init__(
        self,
        model: TableEmbedding,
        data: Any,
        label: str | None,
        options: ReadOptions,
        samples: bool = False,
    ) -> None:
        check_inputs([data], options)
        whole, self.model, self._label = model.projection, model, label
        # The one input is the query, so a table of labels is its own.
        self.source = RowSource(data, whole.features.header, label, replace(options, query=options))
        first = self.source.first
        named = split_lists(options.columns, list(map(str, first.annotations)))
        for name in (*named, *filter(None, [label])):
            first.column(name)
        self._match = whole.features.match(first)
        self._scale = whole.scale_of(self.source, first.source)
        self._projection = whole.for_features(self._match.shared)
        self.n_rows = self._n_missing = 0
        self._samples = samples
        self._sample: Excerpt | None = None
        self._unseen: Counter[tuple[str, str]] = Counter()
        if self._match.lost:
            self._warn_of_lost()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for chunk in self.source:
            values, unseen = self._projection.gather(chunk, self._match, self._scale)
            self.n_rows += len(chunk.ids)
            self._n_missing += count_missing(chunk.values if self._scale else values)
            self._unseen += unseen
            try:
                placed = self._projection.place(self._prepared(values))
            except InputError:
                raise
            except ValueError as error:
                raise InputError(f"The model cannot place {chunk.source}: {error}") from None
            if self._samples:
                self._keep(chunk, values, placed)
            yield coordinates_frame(chunk, placed, self.model.dims, self._label)

    def frame(self) -> pd.DataFrame:
        return pd.concat(self, ignore_index=self.source.first.index is None)

    def summary(self) -> Iterator[str]:
        """Of the rows placed so far."""
        features, first = self.model.projection.features, self.source.first
        yield f"Model: {self.model}, fitted to {features.source}."
        yield f"Data: {first.source}, {counted(self.n_rows, 'row')}."
        yield f"Shared features: {len(self._match.shared):,} of the model's {features.count:,}."
        yield from (*describe_match(self._match, features.source, first.source), *first.notes)
        yield from describe_unseen(self._unseen, features.source, first.source)
        if self.model.projection.completion is not None:
            values = (
                self._scale.words if self._scale else None,
                self._n_missing,
                "the model's means",
            )
            yield from describe_values(self._projection, first.source, *values)

    def sample(self) -> tuple[Table, Array, Fit]:
        """Some of the rows placed so far, with only the label and the model's own features."""
        assert self._sample is not None
        values, ids, facts = self._sample.values, self._sample.ids, self._sample.facts
        first, projection, placed = self.source.first, self._projection, facts["placed"]
        table = replace(
            projection.features.header,
            source=first.source,
            values=values,
            ids=ids,
            annotations=pd.DataFrame({self._label: facts["label"]} if self._label else {}),
            notation=first.notation,
        )
        rows = Rows(values, holds=holds_of(self.model.estimator))
        if rows.holds == "features":
            rows = Rows(place(projection.steps[:-1], self._prepared(values)))
        return table, placed, Fit(self.model.estimator, rows, placed, ids, rows.values, ())

    def _keep(self, chunk: Table, values: Any, placed: Array) -> None:
        labels = {"label": chunk.column(self._label).to_numpy(object)} if self._label else {}
        rows = Excerpt.of(values, chunk.ids, _ROWS_SAMPLED, placed=placed, **labels)
        self._sample = rows if self._sample is None else self._sample + rows

    def _prepared(self, values: Any) -> Any:
        if self.model.projection.completion is not None:
            return self._projection.prepare(values)
        pairs = np.full((len(values), self.model.projection.features.count), np.nan)
        pairs[:, self._match.shared] = values
        return pairs

    def _warn_of_lost(self) -> None:
        lost, whole = self._match.lost, self.model.projection
        finding = (
            f"{self.source.first.source} lacks {len(lost):,} of the model's "
            f"{whole.features.count:,} columns: {listing(lost, 6)}."
        )
        if whole.completion is not None:
            is_estimated = whole.completion.loadings.size
            how = "are estimated from the others" if is_estimated else "are held constant"
        elif get_tags(self.model.estimator).input_tags.allow_nan:
            how = "count as missing"
        else:
            raise InputError(f"{finding} Give each row's pair with every training row.")
        warnings.warn(f"{finding} They {how}.", NearfoldWarning, stacklevel=4)


def holds_of(estimator: Any) -> str:
    """What the columns of its input are: "features", "distances" or "similarities"."""
    if not get_tags(estimator).input_tags.pairwise:
        return "features"
    return "distances" if getattr(estimator, "metric", None) == "precomputed" else "similarities"


def coordinates_frame(table: Table, placed: Array, dims: int, label: str | None) -> pd.DataFrame:
    # Adding 0 clears the sign of -0.
    padded = np.pad(placed, ((0, 0), (0, dims - placed.shape[1]))) + 0.0
    frame = pd.DataFrame(padded, table.index, [f"dim{at + 1}" for at in range(dims)])
    frame.insert(0, "id", table.ids)
    if label is not None:
        cells = table.column(label)
        # Whole numbers with a gap stay whole, and so are written alike in every chunk.
        kept = cells.array if cells.dtype.kind in "biu" else cells.to_numpy()
        frame["label" if fold(label) in frame else label] = kept
    return frame
