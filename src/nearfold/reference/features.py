"""Which features a reference and a query share."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from nearfold.errors import InputError
from nearfold.runtime import Matrix
from nearfold.tables import Table, feature_key, fold, listing, numbered

# For each shared feature, the columns of one table that hold it: several, if a name is repeated.
Columns = tuple[tuple[int, ...], ...]
_Pair = tuple[list[int], list[int]]

_SPELLINGS: list[Callable[[str], str]] = [feature_key, fold, str]
_ENSEMBL = re.compile(r"(ens[a-z]*g\d{11})(\.\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Match:
    """The shared features, ordered by name so that the order of the columns does not matter.

    `lost` and `spare` name the features that only the reference has, and only the query.
    """

    reference: Columns
    query: Columns
    notes: tuple[str, ...] = ()
    lost: Sequence[str] = ()
    spare: Sequence[str] = ()


def match_features(reference: Table, query: Table) -> Match:
    """Pair the columns by name or, if neither table has names, by position."""
    if reference.feature_names is None or query.feature_names is None:
        return _match_positions(reference, query)
    our_names, their_names = reference.feature_names, query.feature_names
    pairs = _pair_columns(our_names, their_names, _SPELLINGS, [])
    pairs += _pair_columns(our_names, their_names, [_identifier_key, *_SPELLINGS], pairs)
    respelled = [pair for pair in pairs if our_names[pair[0][0]] != their_names[pair[1][0]]]
    aliased: list[_Pair] = []
    for ours, theirs in (
        (reference.feature_aliases, query.feature_aliases),
        (reference.feature_aliases, their_names),
        (our_names, query.feature_aliases),
    ):
        if ours and theirs:
            aliased += _pair_columns(ours, theirs, [_identifier_key, fold, str], pairs + aliased)
    if not pairs and not aliased:
        raise _no_match(reference, query)

    ours_shared, theirs_shared = _by_reference_name(pairs + aliased, our_names)
    lost, spare = unshared_names(reference, ours_shared), unshared_names(query, theirs_shared)
    notes = [
        f"Not used, as {table.source} lacks them ({len(names):,}): {listing(names, 6)}."
        for table, names in ((query, lost), (reference, spare))
        if names
    ]
    for found, how in (
        (respelled, "Names matched though spelled differently"),
        (aliased, "Genes matched through their other identifier"),
    ):
        if found:
            (our, *_), (their, *_) = found[0]
            notes.append(
                f"{how}: {len(found):,}, such as {their_names[their]!r} as {our_names[our]!r}."
            )
    return Match(ours_shared, theirs_shared, tuple(notes), lost, spare)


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
    flat = np.fromiter(chain.from_iterable(columns), dtype=np.intp)
    # By way of columns, each row comes out in order, which is quicker than sorting it.
    taken = values.tocsc()[:, flat].tocsr() if sparse.issparse(values) else values[:, flat]
    if len(flat) > len(columns):
        owners = np.repeat(np.arange(len(columns)), [len(group) for group in columns])
        taken = taken @ sparse.identity(len(columns), dtype=values.dtype, format="csr")[owners]
    if not sparse.issparse(taken):
        return np.ascontiguousarray(taken)
    taken.sort_indices()
    return taken


def _columns_by_name(names: Iterable[str], without: Container[int] = ()) -> dict[str, list[int]]:
    columns = defaultdict(list)
    for at, name in enumerate(names):
        if at not in without:
            columns[name].append(at)
    return columns


def _identifier_key(name: str) -> str:
    """An Ensembl id without its version; or a name as R leaves it, where HLA-A becomes HLA.A."""
    ensembl = _ENSEMBL.fullmatch(name)
    return (ensembl[1] if ensembl else re.sub(r"[-_ ]", ".", name)).casefold()


def _pair_columns(
    our_names: Sequence[str],
    their_names: Sequence[str],
    keys: list[Callable[[str], str]],
    found: list[_Pair],
) -> list[_Pair]:
    """Pairs among the columns that are not yet `found`. An empty identifier matches nothing."""
    ours, theirs = (
        _columns_by_name(names, without={at for pair in found for at in pair[side]})
        for side, names in enumerate((our_names, their_names))
    )
    return [(ours[our], theirs[their]) for our, their in _pair_names(ours, theirs, keys) if our]


def _by_reference_name(pairs: list[_Pair], names: Sequence[str]) -> tuple[Columns, Columns]:
    """One shared feature for each of the reference's names, however its columns were paired."""
    merged: dict[str, _Pair] = defaultdict(lambda: ([], []))
    for ours, theirs in pairs:
        merged[names[ours[0]]][0].extend(ours)
        merged[names[ours[0]]][1].extend(theirs)
    order = sorted(merged, key=lambda name: [key(name) for key in _SPELLINGS])
    our_columns, their_columns = (
        tuple(tuple(sorted(merged[name][side])) for name in order) for side in (0, 1)
    )
    return our_columns, their_columns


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


def _no_match(reference: Table, query: Table) -> InputError:
    ours, theirs = reference.feature_names or (), query.feature_names or ()
    remedy = "Give the features the same names in both."
    if bool(_ENSEMBL.fullmatch(ours[0])) != bool(_ENSEMBL.fullmatch(theirs[0])):
        remedy += " Symbols match Ensembl ids only if a file has both, as in var['gene_ids']."
    return InputError(
        f"0 of {len(ours):,} features of {reference.source} match by name in {query.source}. "
        f"The first has {listing(ours, 4)}, and the second {listing(theirs, 4)}. {remedy}"
    )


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
