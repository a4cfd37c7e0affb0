"""Categorical features as numbers: a column of 0 and 1 for each category.

    known = encode(table)
    new = encode(query, like=table)  # `table` needs only its features' names and categories

A missing category is missing in all its columns, so `Scaling` fills it with the categories' shares.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearfold.errors import InputError
from nearfold.reference.features import Columns, match_features
from nearfold.runtime import Array, dense, require_memory
from nearfold.tables import Table, fold, listing, numbered


@dataclass(frozen=True)
class Encoded(Table):
    """A table in which a categorical feature has become columns called "feature=category"."""

    # For each column, the position of the feature that it came from.
    origins: Array = field(kw_only=True)
    # The categorical features, and by feature and text, the values that the reference never has.
    categorical: tuple[str, ...] = field(kw_only=True)
    unseen: Counter[tuple[str, str]] = field(kw_only=True)


def encode(table: Table, like: Table | None = None) -> Table:
    """`table` with no categorical features. Those that it shares with `like` get its columns."""
    if not table.categories and not (like and like.categories):
        return table
    names = table.feature_names or numbered(table.values.shape[1])
    plans = {at: (names[at], texts) for at, texts in table.categories.items()}
    if like is not None:
        plans = _plans_of(like, table)
    widths = [len(plans[at][1]) if at in plans else 1 for at in range(len(names))]
    origins = np.repeat(np.arange(len(names)), widths)
    require_memory(
        len(table.ids) * len(origins) * table.values.dtype.itemsize,
        f"Encoding the categories of {table.source}",
        f"Leave out the column with most of them: --ignore {names[np.argmax(widths)]!r}.",
    )

    values = np.take(dense(table.values), origins, axis=1)
    titles = [names[at] for at in origins]
    unseen: Counter[tuple[str, str]] = Counter()
    for at, (name, texts) in plans.items():
        block = slice(*np.searchsorted(origins, [at, at + 1]))
        codes = dense(table.values[:, [at]]).ravel()
        is_given = ~np.isnan(codes)
        own = codes[is_given].astype(np.intp)
        places = _places(table.categories[at], texts)[own]
        values[is_given, block] = places[:, None] == np.arange(len(texts))
        titles[block] = [f"{name}={text}" for text in texts]
        for code, count in zip(*np.unique(own[places < 0], return_counts=True), strict=True):
            unseen[name, table.categories[at][code]] += int(count)

    notes = [*table.notes, *describe_unseen(unseen, table.source, (like or table).source)]
    aliases = table.feature_aliases
    changes: dict[str, Any] = {
        "values": values,
        "feature_names": table.feature_names and tuple(titles),
        "feature_aliases": aliases and tuple("" if at in plans else aliases[at] for at in origins),
        "categories": {},
        "notes": tuple(notes),
    }
    categorical = tuple(name for name, _ in plans.values())
    return Encoded(**vars(table) | changes, origins=origins, categorical=categorical, unseen=unseen)


def describe_unseen(unseen: Counter[tuple[str, str]], query: str, reference: str) -> list[str]:
    if not unseen:
        return []
    examples = listing([f"{name}={text}" for name, text in sorted(unseen)], 6)
    return [
        f"Values in {query} of a category that {reference} lacks: {unseen.total():,} "
        f"({examples}). They count as unlike all others."
    ]


def features_of_columns(table: Table, columns: Columns) -> Array | None:
    """For each of `columns`, a number from 0 that those of one feature share. None if none do."""
    if not isinstance(table, Encoded):
        return None
    features, numbers = np.unique(table.origins[[at for at, *_ in columns]], return_inverse=True)
    return numbers if len(features) < len(columns) else None


def _plans_of(reference: Table, query: Table) -> dict[int, tuple[str, tuple[str, ...]]]:
    """For each shared, categorical column of `query`, the reference's name and categories."""
    match, plans = match_features(reference, query), {}
    names = reference.feature_names or numbered(reference.values.shape[1])
    for (ours, *_), (theirs, *_) in zip(match.reference, match.query, strict=True):
        if (ours in reference.categories) != (theirs in query.categories):
            coded, plain = (
                (reference, query) if ours in reference.categories else (query, reference)
            )
            raise InputError(
                f"Column {names[ours]!r} holds categories in {coded.source}, and numbers in "
                f"{plain.source}. Write it alike in both, or pass --ignore {names[ours]!r}."
            )
        if ours in reference.categories:
            plans[theirs] = names[ours], reference.categories[ours]
    return plans


def _places(texts: tuple[str, ...], known: tuple[str, ...]) -> Array:
    """Where each text is among those known, or -1. Case and spacing count only if they must."""
    exact = {text: at for at, text in enumerate(known)}
    loose = {fold(text): exact[text] for text in sorted(known)}
    return np.array([exact.get(text, loose.get(fold(text), -1)) for text in texts], dtype=np.intp)
