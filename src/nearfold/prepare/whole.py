"""One table prepared by itself, where no answers can say which preparation is best."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.linalg import column_ranges, column_spreads
from nearfold.prepare.metrics import DISCRETE, GOWER
from nearfold.prepare.projection import Projection, fit_preparation, start_projection
from nearfold.prepare.rows import Rows
from nearfold.prepare.scales import Scale
from nearfold.runtime import Matrix
from nearfold.tables import Table

# These compare amounts from 0 up, which standardising would turn negative.
_OF_AMOUNTS = {"braycurtis", "canberra", "jensenshannon"}
# Features in one unit have spreads within this factor, or are so many that none has this share of
# the variance.
_LIKE_SPREADS, _SLIGHT_SHARE = 5, 0.05


class Prepared(NamedTuple):
    """`projection` has no steps yet. `reason` names the ground for an automatic choice."""

    projection: Projection
    rows: Rows
    scale: Scale | None = None
    reason: str | None = None


def prepare_table(table: Table, prepare: str, metric: str | None = None) -> Prepared:
    """With "auto", features are standardised unless they are in one unit."""
    prepare = "range" if metric == GOWER else prepare
    is_as_given = prepare == "auto" and metric in DISCRETE | _OF_AMOUNTS and not table.holds_cells
    start, match, scale = start_projection(table, "none" if is_as_given else prepare)
    values = start.gather(table, match, scale).values
    projection = fit_preparation(start, values, "none" if prepare == "auto" else prepare)
    rows, reason = projection.prepare(values), None
    if prepare == "auto" and scale is None:
        if metric in DISCRETE | _OF_AMOUNTS:
            reason = "metric"
        elif 0 < len(start.features.categories) < start.features.count:
            reason = "categories"
        else:
            is_alike = table.is_embedding or table.categories or _in_one_unit(rows)
            reason = "one unit" if is_alike else "units"
    if reason in ("categories", "units"):
        projection = fit_preparation(start, values, "standardize")
        rows = projection.prepare(values)
    return Prepared(projection, Rows(rows, is_expression=scale is not None), scale, reason)


def _in_one_unit(rows: Matrix) -> bool:
    """Whether the features look like coordinates, pixels, or the counts of a sparse matrix."""
    if sparse.issparse(rows) or not (spreads := column_spreads(rows)).any():
        return True
    lowest, highest = (ends[spreads > 0] for ends in column_ranges(rows))
    spreads = spreads[spreads > 0] / spreads.max()
    # Pixels at an image's edge hardly vary, but most share a floor, and many reach the ceiling.
    middle = lowest.min() / 2 + highest.max() / 2
    is_bounded = np.mean(lowest == lowest.min()) > 3 / 4 and np.mean(highest > middle) > 1 / 2
    is_even = np.quantile(spreads, 0.1, method="lower") * _LIKE_SPREADS >= 1
    return bool(is_bounded or is_even or np.sum(spreads**2) * _SLIGHT_SHARE > 1)
