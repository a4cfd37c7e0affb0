"""Which features a reference and a query share."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearfold.data.names import fold, listing
from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.runtime.arrays import Matrix

# For each shared feature, the columns of one table that hold it: several, if a name is repeated.
Columns = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Match:
    """The shared features, ordered by name so that the order of the columns does not matter."""

    reference: Columns
    query: Columns
    notes: tuple[str, ...] = ()


def match_features(reference: Table, query: Table) -> Match:
    """Pair the columns by name or, if neither table has names, by position."""
    if reference.feature_names is None or query.feature_names is None:
        return _match_positions(reference, query)
    ours, theirs = _spellings(reference.feature_names), _spellings(query.feature_names)
    pairs, respelled = [], []
    for key in sorted(ours.keys() & theirs.keys()):
        if len(ours[key]) == len(theirs[key]) == 1:
            names = [(*ours[key], *theirs[key])]
        else:
            names = [(name, name) for name in sorted(ours[key].keys() & theirs[key].keys())]
        pairs += [(tuple(ours[key][our]), tuple(theirs[key][their])) for our, their in names]
        respelled += [f"{their!r} as {our!r}" for our, their in names if our != their]
    if not pairs:
        raise InputError(
            f"0 of {len(reference.feature_names):,} features of {reference.source} match by name "
            f"in {query.source}. The first has {listing(reference.feature_names, 4)}, and the "
            f"second {listing(query.feature_names, 4)}. Give the features the same names in both."
        )
    reference_columns, query_columns = zip(*pairs, strict=True)
    notes = [
        *_absent(reference, reference_columns, query),
        *_absent(query, query_columns, reference),
    ]
    if respelled:
        notes.append(
            f"Names matched ignoring case and spaces: {len(respelled):,}, such as {respelled[0]}."
        )
    return Match(reference_columns, query_columns, tuple(notes))


def repeated_names(table: Table, columns: Columns) -> list[str]:
    """The shared features that `table` has more than one column for."""
    names = table.feature_names or ()
    return [names[group[0]] for group in columns if len(group) > 1]


def take(values: Matrix, columns: Columns) -> Matrix:
    """A new matrix of the shared features, with the columns of a repeated name summed."""
    flat = np.fromiter((at for group in columns for at in group), dtype=np.intp)
    taken = values[:, flat]
    if len(flat) > len(columns):
        owners = np.repeat(np.arange(len(columns)), [len(group) for group in columns])
        taken = taken @ sparse.identity(len(columns), dtype=values.dtype, format="csr")[owners]
    if not sparse.issparse(taken):
        return np.ascontiguousarray(taken)
    taken.sort_indices()
    return taken


def _spellings(names: tuple[str, ...]) -> dict[str, dict[str, list[int]]]:
    """For each name without case or spaces, its spellings and their columns."""
    found: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for at, name in enumerate(names):
        found[fold(name).replace(" ", "")].setdefault(name, []).append(at)
    return found


def _absent(table: Table, columns: Columns, other: Table) -> list[str]:
    used = {at for group in columns for at in group}
    names = [name for at, name in enumerate(table.feature_names or ()) if at not in used]
    if not names:
        return []
    return [f"Not used, as {other.source} lacks them ({len(names):,}): {listing(names, 6)}."]


def _match_positions(reference: Table, query: Table) -> Match:
    for named, unnamed in ((reference, query), (query, reference)):
        if named.feature_names is not None:
            raise InputError(
                f"{named.source} names its features and {unnamed.source} does not, so they cannot "
                f"be matched. Give it the same names: {listing(named.feature_names, 6)}."
            )
    width, query_width = reference.values.shape[1], query.values.shape[1]
    if width != query_width:
        raise InputError(
            f"{reference.source} has {width:,} features and {query.source} has {query_width:,}, "
            "and neither names them. Add names to both, or give both the same columns."
        )
    columns = tuple((at,) for at in range(width))
    return Match(columns, columns, ("The features have no names, and are matched by position.",))
