"""The features that --features names."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from nearfold.errors import InputError
from nearfold.tables.names import fold, listing, no_such_column
from nearfold.tables.purpose import Purpose, split_lists
from nearfold.tables.text import read_text


def choose_features(
    names: Sequence[str], aliases: Sequence[str] | None, purpose: Purpose, source: str
) -> tuple[list[int] | None, list[str]]:
    """Their positions, or None for all; and notes. A query need not have them."""
    options = purpose.options
    if not options.features:
        return None, []
    places = defaultdict(list)
    for at, name in (*enumerate(names), *enumerate(aliases or ())):
        places[fold(name)].append(at)
    files = [text for text in options.features if fold(text) not in places and os.path.isfile(text)]  # noqa: PTH113
    typed = split_lists([text for text in options.features if text not in files], names)
    lines = [line for file in files for line in read_text(Path(file), options).splitlines()]
    listed = [name for line in lines if (name := line.strip().strip('"'))]
    chosen = sorted({at for name in (*typed, *listed) for at in places.get(fold(name), ())})
    if purpose.reference is not None:
        return chosen or None, []
    for name in typed:
        if fold(name) not in places:
            raise no_such_column(name, names, source)
    if not chosen:
        raise InputError(f"{source} has none of the features in --features: {listing(listed, 6)}.")
    absent = [name for name in listed if fold(name) not in places]
    note = f"{source} lacks {len(absent):,} of the features listed: {listing(absent, 6)}."
    return chosen, [note] * bool(absent)
