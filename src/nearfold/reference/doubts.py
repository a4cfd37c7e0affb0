"""Signs that a query's results should not be believed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearfold.reference.encoding import Encoded
from nearfold.reference.expression import (
    GUESSED,
    SCALED,
    contrast,
    looks_like_counts,
    looks_like_logs,
)
from nearfold.reference.library import Meeting, Side
from nearfold.reference.matrices import blank_rows, row_sums
from nearfold.reference.tallies import Additive
from nearfold.runtime import Array
from nearfold.tables import listing

# One technology may have half the contrast of another. Normalising twice leaves about a quarter.
_FLATTENED = 0.4
# A query of fewer genes than this is a thin slice of a wide reference, even if all are shared.
_FEW_GENES = 200
# In fewer rows than this, a column may be blank by chance.
_ROWS_FOR_A_PATTERN = 5


@dataclass(frozen=True)
class Oddities(Additive):
    """Counts of what is unusual in a query's values."""

    n_missing: int
    n_empty: int
    # The id of each chunk's first empty row.
    empty_ids: list[object]
    unseen: Counter[tuple[str, str]]
    # By column, where there is a plausible range: the values, and those outside it.
    n_present: Array | None
    n_far: Array | None

    @classmethod
    def of(cls, query: Side, plausible: tuple[Array, Array] | None) -> "Oddities":
        values, n_present, n_far = query.values, None, None
        is_empty = blank_rows(values) if query.scale in (None, SCALED) else row_sums(values) == 0
        if plausible is not None:
            n_present = np.count_nonzero(~np.isnan(values), axis=0)
            n_far = np.count_nonzero((values < plausible[0]) | (values > plausible[1]), axis=0)
        empty = query.table.ids[is_empty]
        unseen = query.table.unseen if isinstance(query.table, Encoded) else Counter()
        return cls(query.count_missing(), len(empty), list(empty[:1]), unseen, n_present, n_far)


def plausible_range(meeting: Meeting) -> tuple[Array, Array] | None:
    """For dense tables: the reference's range, tripled about its middle. NaN if it has none."""
    known, query = meeting.reference.values, meeting.query
    if query.scale is not None or sparse.issparse(known) or sparse.issparse(query.values):
        return None
    lowest, highest = np.fmin.reduce(known), np.fmax.reduce(known)
    span = np.where(highest > lowest, highest - lowest, np.nan)
    return lowest - span, highest + span


def find_doubts(meeting: Meeting, oddities: Oddities, n_rows: int) -> Iterator[str]:
    """A sentence or two for each way in which the query's features look unlike the reference's.

    `meeting` need hold only a sample of the query's `n_rows`.
    """
    reference, query = meeting.reference, meeting.query
    yield from _lost_features(meeting)
    yield from _few_features(reference, query)
    yield from _empty_rows(query, oddities)
    yield from _unseen_categories(reference, query, oddities, n_rows)
    yield from _unlike_columns(meeting, oddities, n_rows)
    yield from _counts_beside_logs(reference, query)
    yield from _unlike_values(reference, query)


def _lost_features(meeting: Meeting) -> Iterator[str]:
    """Studies always differ in some genes, but any column of a table may be the one that counts."""
    reference, query, match = meeting.reference, meeting.query, meeting.match
    lost, spare = match.lost, match.spare
    if lost and reference.scale is None:
        remedy = f" If they are among its {listing(spare, 6)}, name them alike." if spare else ""
        yield (
            f"{query.table.source} lacks {len(lost):,} of the {len(match.reference) + len(lost):,} "
            f"features of {reference.table.source}, so the results do not use "
            f"{listing(lost, 6)}.{remedy}"
        )


def _few_features(reference: Side, query: Side) -> Iterator[str]:
    widths = [side.table.values.shape[1] for side in (reference, query)]
    if reference.scale is not None and len(query.columns) < max(
        min(widths) / 4, min(widths[0] / 4, _FEW_GENES)
    ):
        yield (
            f"Only {len(query.columns):,} features are shared, of {widths[0]:,} in "
            f"{reference.table.source} and {widths[1]:,} in {query.table.source}. "
            "That may be too few to tell the classes apart. Check that both use one kind of names."
        )


def _empty_rows(query: Side, oddities: Oddities) -> Iterator[str]:
    if count := oddities.n_empty:
        yield (
            f"Rows of {query.table.source} with nothing in any shared feature: {count:,}, "
            f"the first with id {oddities.empty_ids[0]}. Their results mean nothing."
        )


def _unseen_categories(
    reference: Side, query: Side, oddities: Oddities, n_rows: int
) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for (name, _), count in oddities.unseen.items():
        counts[name] += count
    if odd := sorted(name for name, count in counts.items() if 2 * count > n_rows):
        yield (
            f"Columns of {query.table.source} with most values in categories that "
            f"{reference.table.source} lacks: {listing(odd, 6)}. Spell them alike in both."
        )


def _unlike_columns(meeting: Meeting, oddities: Oddities, n_rows: int) -> Iterator[str]:
    """Columns of a table that are blank in the query, or look to be in another unit there."""
    query, n_present, n_far = meeting.query, oddities.n_present, oddities.n_far
    if n_present is None or n_far is None or (plausible := plausible_range(meeting)) is None:
        return
    names = query.names
    for is_odd, finding in (
        (
            (n_present == 0) & ~np.isnan(plausible[0]) & (n_rows >= _ROWS_FOR_A_PATTERN),
            "no values, so the reference's means stand in",
        ),
        (
            2 * n_far > n_present,
            "most values far outside the reference's range, as if in other units",
        ),
    ):
        if odd := [names[at] for at in np.flatnonzero(is_odd)]:
            yield f"Columns of {query.table.source} with {finding}: {listing(odd, 6)}."


def _counts_beside_logs(reference: Side, query: Side) -> Iterator[str]:
    """Unless the logarithms could be undone for certain, in which case nothing is amiss."""
    for side, other in ((query, reference), (reference, query)):
        ours, theirs = side.table.source, other.table.source
        if side.scale is None and looks_like_logs(side.values) and looks_like_counts(other.values):
            yield (
                f"{theirs} seems to hold counts, and {ours} logarithms. If these are expression "
                "data, use --prepare expression, which brings both to one scale."
            )
        elif side.scale == GUESSED and other.scale is not None and other.scale.log_base != np.e:
            yield (
                f"{theirs} holds {other.scale.words}, and {ours} logarithms whose base cannot be "
                "told. They were undone as natural logarithms: if they are not, give its counts."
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
