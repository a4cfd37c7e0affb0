"""Which of a model's genes each of a table's genes stands for, by a table of orthologs."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from nearfold.errors import InputError
from nearfold.tables import NamePairs, Table, listing


def orthologs_of(
    ours: Table, theirs: Table, gene_map: NamePairs, key: Callable[[str], str]
) -> tuple[dict[int, int], set[int]]:
    """Our feature for each of their columns that the map lists, or -1; and ours that it lists.

    A gene with several orthologs goes to its namesake, or else to the first by name, so that no
    count is used twice. The map is idle between tables of one species.
    """
    sides = list(zip(*gene_map.pairs, strict=True))
    keys = [list(map(key, side)) for side in sides]
    (our_places, our_fit), (their_places, their_fit) = (
        _look_up(table, gene_map.source, sides, keys, key) for table in (ours, theirs)
    )
    our_side, their_side = max(
        [(0, 1), (1, 0), (0, 0), (1, 1)], key=lambda at: our_fit[at[0]] + their_fit[at[1]]
    )
    if our_side == their_side:
        return {}, set()
    partners, listed = defaultdict[int, list[tuple[bool, str, int]]](list), set[int]()
    for our, their in zip(keys[our_side], keys[their_side], strict=True):
        listed.update(features := our_places.get(our, ()))
        for column in their_places.get(their, ()):
            partners[column] += [(our != their, our, feature) for feature in features]
    return {column: min(each)[2] if each else -1 for column, each in partners.items()}, listed


def _look_up(
    table: Table,
    source: str,
    sides: Sequence[Sequence[str]],
    keys: list[list[str]],
    key: Callable[[str], str],
) -> tuple[dict[str, list[int]], list[float]]:
    """The table's columns by each of their names' keys, and how well each side fits the table."""
    places, spellings = defaultdict(list), set[str]()
    for names in (table.feature_names or (), table.feature_aliases or ()):
        spellings.update(names)
        for at, name in enumerate(names):
            places[key(name)].append(at)
    # Most orthologs differ only in case, but some files are all capitals: case only breaks a tie.
    fit = [
        len(places.keys() & loose) + len(spellings.intersection(exact)) / (2 * len(exact))
        for loose, exact in zip(keys, sides, strict=True)
    ]
    if not any(fit):
        raise InputError(
            f"{source} lists no gene of {table.source}. It pairs {sides[0][-1]!r} with "
            f"{sides[1][-1]!r}, and that has {listing(table.feature_names or (), 4)}. Export the "
            "orthologs of these species with the same kind of names."
        )
    return places, fit
