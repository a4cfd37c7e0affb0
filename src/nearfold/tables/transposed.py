"""A table that has its features in rows, turned so that they are columns."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nearfold.errors import InputError
from nearfold.runtime import require_memory
from nearfold.tables.names import feature_key, fold, tidy
from nearfold.tables.numbers import Column, Notation, joined, parse_numbers
from nearfold.tables.purpose import Purpose
from nearfold.tables.recognize import is_padding, is_text
from nearfold.tables.sheet import Sheet, numbered
from nearfold.tables.sizes import TOO_LARGE

_CELLS_AT_ONCE = 2**23


def is_upright(sheet: Sheet, purpose: Purpose, labelled: Collection[str]) -> bool:
    """Whether --transpose must be meant for the other input. `labelled` ids have labels."""
    if not purpose.is_paired:
        return False
    down = [str(cell) for at in range(min(2, len(sheet.names))) for cell in sheet.series(at)]
    if purpose.reference is not None and not purpose.wanted:
        width = purpose.reference.values.shape[1]
        return bool(abs(len(sheet.names) - width) < abs(sheet.n_rows - width))
    if purpose.reference is not None:
        across, beside = (
            purpose.wanted & set(map(feature_key, side)) for side in (sheet.names, down)
        )
        return len(across) > len(beside)
    if labelled:
        return len(set(down).intersection(labelled)) > len(set(sheet.names).intersection(labelled))
    # Labels along the header would repeat, and the corner would name them.
    names = set(map(fold, sheet.names))
    has_label = sheet.has_header and not names.isdisjoint(map(fold, purpose.annotations))
    return has_label and len(names) == len(sheet.names)


def transpose(sheet: Sheet, expected: Collection[str]) -> Sheet:
    """The header becomes the ids, or a column if it repeats or its corner is `expected`."""
    used = [at for at in range(len(sheet.names)) if not is_padding(sheet, at)]
    n_margins = _count_margins(sheet, used)
    margins, samples = used[:n_margins], used[n_margins:]
    if not samples:
        raise InputError(f"{sheet.source} has one column, so there is nothing to transpose.")
    texts = [[tidy(cell) for cell in sheet.columns[at].to_pylist()] for at in margins[:2]]
    names = texts[0] if texts else numbered(sheet.n_rows)
    aliases = texts[1] if len(texts) > 1 and 2 * len(set(texts[1])) > len(names) else None
    columns = _turned([sheet.columns[at] for at in samples], sheet.source)

    index = None
    if sheet.has_header:
        header = [sheet.names[at] for at in samples]
        corner = sheet.names[margins[0]] if margins else ""
        if corner and (fold(corner) in map(fold, expected) or len(set(header)) < len(header)):
            names, aliases = [corner, *names], aliases and ["", *aliases]
            columns.insert(0, pa.chunked_array([header], pa.string()))
        else:
            index = np.array(header, dtype=object)
    return replace(
        sheet,
        names=names,
        columns=columns,
        has_header=bool(margins),
        index=index,
        aliases=aliases,
        notation=Notation(sheet.notation.decimal, np.array(samples) + 1, is_transposed=True),
        notes=(*sheet.notes, f"{sheet.source}: read with its features in rows."),
    )


def _count_margins(sheet: Sheet, used: list[int]) -> int:
    """How many columns name or describe the features. Names may be numbers, as Entrez ids are."""
    count = next((n for n, at in enumerate(used) if not is_text(sheet, at)), 1)
    if count or not used:
        return count
    numbers, text_rows = parse_numbers(sheet.columns[used[0]], sheet.notation.decimal)
    is_distinct = len(np.unique(numbers, equal_nan=False)) == len(numbers)
    is_unnamed = sheet.has_header and not sheet.names[used[0]]
    is_whole = sheet.has_header and is_distinct and bool((numbers % 1 == 0).all())
    return int(is_unnamed or is_whole or 2 * len(text_rows) > len(numbers))


def _turned(columns: list[Column], source: str) -> list[Column]:
    require_memory(sum(column.nbytes for column in columns), source, TOO_LARGE)
    width, turned = len(columns), []
    step = max(1, _CELLS_AT_ONCE // width)
    for start in range(0, len(columns[0]), step):
        band = joined([column[start : start + step] for column in columns])
        by_row = band.take(np.arange(len(band), dtype=np.int32).reshape(width, -1).T.ravel())
        turned += [by_row[at : at + width] for at in range(0, len(band), width)]
    return turned
