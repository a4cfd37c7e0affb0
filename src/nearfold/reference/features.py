"""Which features a reference and a query share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearfold.data.names import feature_key, fold, listing
from nearfold.data.sheet import numbered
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
    ours, theirs = _columns_by_name(reference.feature_names), _columns_by_name(query.feature_names)
    names = list(_pair_names(ours, theirs, [feature_key, fold, str]))
    pairs = [(tuple(ours[our]), tuple(theirs[their])) for our, their in names]
    respelled = [f"{their!r} as {our!r}" for our, their in names if our != their]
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
            f"Names matched though spelled differently: {len(respelled):,}, such as {respelled[0]}."
        )
    return Match(reference_columns, query_columns, tuple(notes))


def all_columns(table: Table) -> Columns:
    """Every feature of a table, in its own order."""
    names = table.feature_names or numbered(table.values.shape[1])
    return tuple(map(tuple, _columns_by_name(names).values()))


def repeated_names(table: Table, columns: Columns) -> list[str]:
    """The shared features that `table` has more than one column for."""
    names = table.feature_names or ()
    return [names[group[0]] for group in columns if len(group) > 1]


def unshared_names(table: Table, columns: Columns) -> list[str]:
    """The features of `table` that the other table lacks."""
    used = {at for group in columns for at in group}
    return [name for at, name in enumerate(table.feature_names or ()) if at not in used]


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


def _columns_by_name(names: Iterable[str]) -> dict[str, list[int]]:
    columns = defaultdict(list)
    for at, name in enumerate(names):
        columns[name].append(at)
    return columns


def _pair_names(
    ours: Iterable[str], theirs: Iterable[str], keys: list[Callable[[str], str]]
) -> Iterator[tuple[str, str]]:
    """Pair names by the first key. Where several share a key, the stricter keys decide."""
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((ours, theirs)):
        for name in names:
            groups[keys[0](name)][side].append(name)
    for _, (our_names, their_names) in sorted(groups.items()):
        if len(our_names) == len(their_names) == 1:
            yield our_names[0], their_names[0]
        elif our_names and their_names:
            yield from _pair_names(our_names, their_names, keys[1:])


def _absent(table: Table, columns: Columns, other: Table) -> list[str]:
    names = unshared_names(table, columns)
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
