"""Several columns of labels, coarse to fine, made into one tree. Real ones seldom quite are."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.labelling.answers import class_codes, spelling
from nearfold.labelling.levels import LevelHead
from nearfold.runtime import Array
from nearfold.tables import Table, listing

# A row's name at each level, or None where it has none.
Path = tuple[Any, ...]

# Beside a name's usual parent, one with this few of its rows, or this share, is a slip.
_FEW_ROWS, _FEW_SHARE = 2, 0.05
# Any parent may have these, in any number.
_CATCH_ALL = re.compile(r"(other|doublet|multiplet|unknown|unassigned|mixed|misc)s?", re.IGNORECASE)


def read_tree(table: Table, levels: Sequence[str], blanks: list[str]) -> tuple[LevelHead, Array]:
    """The head, and which rows have a leaf."""
    coded, source = [class_codes(table.column(level), blanks) for level in levels], table.source
    for level, (_, names) in zip(levels, coded, strict=True):
        if not len(names):
            raise InputError(
                f"Column {level!r} of {source} has no labels. Drop it from {argument('label')}."
            )
    kinds = np.zeros(len(coded[0][0]), np.intp)
    for codes, names in coded:
        kinds = pd.factorize(kinds * (len(names) + 1) + codes + 1)[0]
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    columns = [
        np.array([*names.astype(object), None], object)[codes[firsts]] for codes, names in coded
    ]
    written, sizes = list(zip(*columns, strict=True)), counts.tolist()
    _check_order(levels, written, sizes, source)

    is_kept = _ends_at_a_leaf(written)
    paths = _without_gaps([written[at] for at in np.flatnonzero(is_kept)], counts[is_kept].tolist())
    for at in range(1, len(levels)):
        subject = f"Column {levels[at]!r} of {source}"
        paths = _with_usual_parents(paths, counts[is_kept].tolist(), at, subject)
        paths = _with_own_names(paths, at, subject)

    leaves = {path: code for code, path in enumerate(dict.fromkeys(paths))}
    places = np.full(len(written), -1)
    places[is_kept] = [leaves[path] for path in paths]
    known = np.flatnonzero(is_kept[kinds])
    *coarser, classes = (np.asarray(pd.Series(names)) for names in zip(*leaves, strict=True))
    tree = np.array(levels, object), dict(zip(levels[:-1], coarser, strict=True))
    return LevelHead(places[kinds[known]], classes, levels=tree[0], ancestors=tree[1]), known


def _parents(links: Iterable[tuple[Any, Any]], sizes: list[int]) -> dict[Any, Counter[Any]]:
    """From pairs of a name and a parent: each name's rows under each of its parents."""
    parents: dict[Any, Counter[Any]] = defaultdict(Counter)
    for (name, parent), size in zip(links, sizes, strict=True):
        if name is not None and parent is not None:
            parents[name][parent] += size
    return parents


def _commonest(counts: Counter[Any]) -> Any:
    """A tie goes by spelling, so that the order of the rows changes nothing."""
    return max(counts, key=lambda key: (counts[key], str(key)))


def _slips(name: object, counts: Counter[Any]) -> list[Any]:
    """The parents that have too few of a name's rows to be meant."""
    most = max(counts.values())
    few = 0 if _CATCH_ALL.fullmatch(str(name)) else max(min(_FEW_ROWS, most / 3), _FEW_SHARE * most)
    return [parent for parent, count in counts.items() if count <= few]


def _check_order(levels: Sequence[str], paths: list[Path], sizes: list[int], source: str) -> None:
    """Refuse a level that has fewer names than the last, and would make a better parent of it."""

    def tangle(parents: dict[Any, Counter[Any]]) -> tuple[int, int]:
        meant = (len(counts) - len(_slips(name, counts)) for name, counts in parents.items())
        return sum(count > 1 for count in meant), sum(len(each) > 1 for each in parents.values())

    for at in range(1, len(levels)):
        given = _parents(((path[at], path[at - 1]) for path in paths), sizes)
        turned = _parents(((path[at - 1], path[at]) for path in paths), sizes)
        if len(given) < len(turned) and tangle(turned) < tangle(given):
            raise InputError(
                f"Levels go from coarse to fine, but in {source} {levels[at - 1]!r} has "
                f"{len(turned):,} classes, which {levels[at]!r} gathers into {len(given):,}. "
                f"In {argument('label')}, give {levels[at]!r} before {levels[at - 1]!r}."
            )


def _ends_at_a_leaf(paths: list[Path]) -> Array:
    """A row that stops at a class which other rows divide could be any of its parts."""
    named = [[each for each in enumerate(path) if each[1] is not None] for path in paths]
    divided = {each for names in named for each in names[:-1]}
    return np.array([bool(names) and names[-1] not in divided for names in named])


def _without_gaps(paths: list[Path], sizes: list[int]) -> list[Path]:
    """A blank above a name is filled from the other rows of that name, or else with the name."""
    for at in reversed(range(len(paths[0]) - 1)):
        # A name may be in several branches, so a row that says which goes by that branch alone.
        keys = [(path[:at], path[at + 1]) for path in paths]
        keys += [((None,) * at, name) for _, name in keys]
        parents = _parents(zip(keys, [path[at] for path in paths] * 2, strict=True), sizes * 2)
        usual = {key: _commonest(counts) for key, counts in parents.items()}
        paths = [
            _with(path, at, usual.get(key, key[1])) if path[at] is None else path
            for path, key in zip(paths, keys, strict=False)
        ]
    return paths


def _with_usual_parents(paths: list[Path], sizes: list[int], at: int, subject: str) -> list[Path]:
    """The finer label of a row that breaks the tree is believed, as it would be with no levels."""
    parents = _parents(((path[at], path[:at]) for path in paths), sizes)
    moves = {
        (*parent, name): _commonest(counts)
        for name, counts in parents.items()
        for parent in _slips(name, counts)
    }
    if moves:
        count, slip = sum(parents[each[-1]][each[:-1]] for each in moves), min(moves, key=str)
        _warn(
            f"{subject} puts {count:,} of its rows under an unusual parent, such as '{slip[-1]}' "
            f"under '{slip[-2]}' and not '{moves[slip][-1]}'. They were moved to the usual one."
        )
    return [(*moves.get(path[: at + 1], path[:at]), *path[at:]) for path in paths]


def _with_own_names(paths: list[Path], at: int, subject: str) -> list[Path]:
    """A class that is not divided keeps its name, and a name under two parents takes theirs too."""
    paths = [_with(path, at, path[at - 1]) if path[at] is None else path for path in paths]
    uses = Counter(name for _, name in {path[at - 1 : at + 1] for path in paths})
    own = {
        path: f"{spelling(path[at])} ({spelling(path[at - 1])})"
        for path in paths
        if uses[path[at]] > 1
    }
    if own:
        _warn(
            f"{subject} has one name under several parents, and each counts as a class: "
            f"{listing(sorted(set(own.values())), 6)}. If they are one, give them one parent."
        )
    return [_with(path, at, own.get(path, path[at])) for path in paths]


def _with(path: Path, at: int, name: object) -> Path:
    return (*path[:at], name, *path[at + 1 :])


def _warn(message: str) -> None:
    warnings.warn(message, NearfoldWarning, stacklevel=7)
