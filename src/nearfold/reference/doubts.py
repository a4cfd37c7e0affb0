"""Signs that a query's results should not be believed."""

import warnings
from collections.abc import Iterator

import numpy as np

from nearfold.errors import NearfoldWarning
from nearfold.reference.expression import SCALED, contrast
from nearfold.reference.library import Meeting, Side
from nearfold.reference.matrices import row_sums, stored, with_entries

# One technology may have half the contrast of another. Normalising twice leaves about a quarter.
_FLATTENED = 0.4


def warn_of_doubts(meeting: Meeting) -> None:
    for check in (_few_features, _empty_rows, _unlike_values):
        for message in check(meeting.reference, meeting.query):
            warnings.warn(message, NearfoldWarning, stacklevel=3)


def _few_features(reference: Side, query: Side) -> Iterator[str]:
    widths = [side.table.values.shape[1] for side in (reference, query)]
    if len(query.columns) < min(widths) / 4:
        yield (
            f"Only {len(query.columns):,} features are shared, of {widths[0]:,} in "
            f"{reference.table.source} and {widths[1]:,} in {query.table.source}. "
            "Check that both use the same kind of names."
        )


def _empty_rows(reference: Side, query: Side) -> Iterator[str]:
    if query.scale not in (None, SCALED):
        is_empty = row_sums(query.values) == 0
    else:
        gaps = with_entries(query.values, np.isnan(stored(query.values)))
        is_empty = np.asarray(gaps.sum(axis=1)).ravel() == len(query.columns)
    if is_empty.any():
        yield (
            f"Rows of {query.table.source} with nothing in any shared feature: {is_empty.sum():,}, "
            f"the first with id {query.table.ids[is_empty.argmax()]}. Their results mean nothing."
        )


def _unlike_values(reference: Side, query: Side) -> Iterator[str]:
    if query.scale == SCALED:
        yield (
            "Both tables hold scaled values. Unless they were scaled together, each is relative "
            "to its own cells and the results may be wrong: give counts instead."
        )
    for side, other in ((query, reference), (reference, query)):
        # Normalising twice leaves the totals right, but flattens the contrast between genes.
        is_log = side.scale is not None and side.scale.log_base is not None
        if is_log and contrast(side.values) < _FLATTENED * contrast(other.values):
            yield (
                f"The values of {side.table.source} are much flatter than those of "
                f"{other.table.source}, as if normalised twice, so the results may be wrong. "
                "Give its counts instead."
            )
