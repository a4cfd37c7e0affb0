"""Named features in, coordinates out: match, prepare, place."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.linalg import stack, stored
from nearfold.prepare.completion import Completion
from nearfold.prepare.expression import Expression
from nearfold.prepare.features import Features, Match
from nearfold.prepare.measurements import Measurements
from nearfold.prepare.scales import SCALED, Scale, detect_scale, expression_scale
from nearfold.prepare.steps import Steps, place
from nearfold.runtime import Array, Frozen, Matrix, block_rows, require, slices
from nearfold.tables import Table, listing


class Matched(NamedTuple):
    """A table's values of a projection's features: counts for cells, codes for categories."""

    values: Matrix
    # By feature and text, the values in a category that the projection has never met.
    unseen: Counter[tuple[str, str]]


class Projection(Frozen):
    """What `label`, `embed` and `compare` put every row through."""

    features: Features
    # The kind of values, chosen once. Nothing else asks whether the rows are cells.
    preparation: Measurements | Expression
    steps: Steps = ()
    # How prepared columns go together, which lets some stand in for others.
    completion: Completion | None = None

    def check(self) -> None:
        if isinstance(self.preparation, Measurements):
            levels = Measurements.of(self.features).levels
            require((levels == self.preparation.levels).all(), "it miscounts its categories")
        if self.completion is not None:
            width = len(self.completion.centre)
            require(width == len(self.preparation.sources), "its steps do not fit together")

    def for_features(self, shared: Array) -> Self:
        """The projection for a query that has only these features. The others are estimated."""
        if len(shared) == self.features.count:
            return self
        features, is_known = self.features.take(shared), np.isin(self.preparation.sources, shared)
        if not is_known.any():
            raise InputError(
                f"The only features shared with {features.source} are constant there: "
                f"{listing(list(features.titles), 6)}. Give the features the same names in both."
            )
        steps = self.completion.before(self.steps, is_known) if self.completion else self.steps
        return type(self)(features, self.preparation.take(shared), steps)

    def scale_of(
        self, chunks: Iterable[Table], source: str, signs: Array | None = None
    ) -> Scale | None:
        """What has been done to a query's counts, if these are cells."""
        if not isinstance(self.preparation, Expression):
            return None
        scale, ours = detect_scale(chunks, signs), self.features.source
        if (scale == SCALED) != (self.preparation.view == "scaled"):
            scaled, other = (source, ours) if scale == SCALED else (ours, source)
            raise InputError(
                f"{scaled} has negative values, so it looks scaled, and {other} does not. Give "
                f"counts or log-normalised values for both ({argument('use', 'raw')} and "
                f"{argument('layer')} read them from an AnnData) or, if these are not expression "
                f"data, use {argument('prepare', 'standardize')}."
            )
        return scale

    def gather(
        self, table: Table, match: Match, scale: Scale | None, rows: Array | None = None
    ) -> Matched:
        """The first step. `match` shares just these features; `rows` picks and orders rows."""
        values = self.preparation.gather(table, match, scale, rows)
        return Matched(values, self.features.recode(values, table, match))

    def prepare(self, values: Matrix) -> Matrix:
        return self.preparation.transform(values)

    def place(self, rows: Matrix) -> Matrix:
        """Prepared rows' coordinates, worked out in blocks to spare memory."""
        if not self.steps:
            return rows
        is_filled_in = not sparse.issparse(rows) or hasattr(self.steps[0], "is_absent")
        width = rows.shape[1] if is_filled_in else stored(rows).size / rows.shape[0]
        blocks = slices(rows.shape[0], block_rows(8 * width))
        if len(blocks) == 1:
            return place(self.steps, rows)
        return stack([place(self.steps, rows[block]) for block in blocks])

    def width(self) -> int:
        """The number of coordinates, found by placing a row."""
        row = np.ones((1, len(self.preparation.sources)))
        return int(
            self.place(sparse.csr_matrix(row) if self.preparation.is_sparse else row).shape[1]
        )

    def titles(self) -> list[str]:
        """What to call each prepared column."""
        return self.preparation.titles(self.features)


def start_projection(
    table: Table, prepare: str, view: str = "logs"
) -> tuple[Projection, Match, Scale | None]:
    """The table's features and the kind of its values, with nothing learned from them yet.

    Whether they are expression data is settled here, by `prepare` or else by the values. `view`
    is the scale to put such data on.
    """
    features = Features.of(table)
    scale = detect_scale([table]) if prepare == "expression" else None
    scale = expression_scale(table) if prepare == "auto" else scale
    preparation = (
        Measurements.of(features, sparse.issparse(table.values))
        if scale is None
        else Expression.of(features, scale, view)
    )
    return Projection(features, preparation), features.match(table), scale


def fit_preparation(projection: Projection, values: Matrix, name: str) -> Projection:
    """With the means, units or shares of counts of these matched values, for `prepare=name`."""
    kind = projection.preparation
    if isinstance(kind, Expression):
        return replace(projection, preparation=kind.fit(values))
    return replace(projection, preparation=kind.fit(projection.features, values, name))
