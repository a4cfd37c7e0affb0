"""A sheet with its features in rows, turned the right way up."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nearfold.errors import InputError
from nearfold.runtime import require_memory
from nearfold.tables.infer.expected import ExpectedColumns
from nearfold.tables.infer.sheet import Sheet, is_padding, is_text
from nearfold.tables.names import feature_key, fold, listing, numbered, tidy
from nearfold.tables.numbers import Column, Notation, joined
from nearfold.tables.sizes import TOO_LARGE

_CELLS_AT_ONCE = 2**23
# What counting and annotating programs say of each gene, which may well be in numbers.
_ABOUT_GENES = re.compile(
    r"(gene|transcript|exon|eff|effective)?length|chr(om(osome)?)?(name)?|seqnames?|strand"
    r"|entrez(gene)?(id)?|(ncbi)?(gene|tax)id|gc(content)?|taxonomy|confidence"
)
# Without a chromosome beside them, these could be samples.
_ON_CHROMOSOME = re.compile(r"(gene|chrom)?(start|end|stop)(pos(ition)?)?|pos(ition)?|width")


def is_upright(sheet: Sheet, expected: ExpectedColumns, labelled: Collection[str]) -> bool:
    """Whether transposing must be meant for the other input. `labelled` ids have labels."""
    if not expected.is_paired:
        return False
    sheet = sheet.with_row_names()
    down = [str(cell) for at in range(min(2, len(sheet.names))) for cell in sheet.series(at)]
    if expected.reference is not None and not expected.wanted:
        width = expected.reference.values.shape[1]
        return bool(abs(len(sheet.names) - width) < abs(sheet.n_rows - width))
    if expected.reference is not None:
        across, beside = (
            expected.wanted & set(map(feature_key, side)) for side in (sheet.names, down)
        )
        return len(across) > len(beside)
    if labelled:
        return len(set(down).intersection(labelled)) > len(set(sheet.names).intersection(labelled))
    # Labels along the header would repeat, and the corner would name them.
    names = set(map(fold, sheet.names))
    has_label = sheet.has_header and not names.isdisjoint(map(fold, expected.annotations))
    return has_label and len(names) == len(sheet.names)


def transpose(sheet: Sheet, expected: ExpectedColumns) -> Sheet:
    """The header becomes the ids, or a column if it repeats or its corner is named."""
    has_names, sheet = sheet.row_names is not None, sheet.with_row_names()
    named = expected.among(sheet.names).columns
    used = [at for at in range(len(sheet.names)) if not is_padding(sheet, at)]
    skipped = _about_features(sheet, used[1:], expected) if sheet.has_header else []
    used = sorted(set(used).difference(skipped))
    n_margins = max(has_names, _count_margins(sheet, used))
    margins, samples = used[:n_margins], used[n_margins:]
    if len(words := [at for at in samples if is_text(sheet, at)]) < len(samples):
        skipped, samples = skipped + words, sorted(set(samples).difference(words))
    others = [sheet.names[at] for at in sorted(skipped + margins[1:])]
    notes = [f"{sheet.source}: read with its features in rows."]
    notes += [f"{sheet.source}: these columns are no samples: {listing(others)}."] * bool(skipped)
    if not samples:
        raise InputError(f"{sheet.source} has one column, so there is nothing to transpose.")
    texts = [[tidy(cell) for cell in sheet.text(at).to_pylist()] for at in margins[:2]]
    names = texts[0] if texts else numbered(sheet.n_rows)
    aliases = texts[1] if len(texts) > 1 and 2 * len(set(texts[1])) > len(names) else None
    cells, frame = [], None
    if sheet.is_typed:
        frame = sheet.frame.iloc[:, samples].T.infer_objects()
    elif len({sheet.cells[at].type for at in samples}) == 1:
        cells = _turned([sheet.cells[at] for at in samples], sheet.source)
    else:
        cells = _turned([sheet.text(at) for at in samples], sheet.source)

    row_names = None
    if sheet.has_header:
        header = [sheet.names[at] for at in samples]
        corner = sheet.names[margins[0]] if margins else ""
        if corner and (fold(corner) in map(fold, named) or len(set(header)) < len(header)):
            names, aliases = [corner, *names], aliases and ["", *aliases]
            if frame is None:
                cells.insert(0, pa.chunked_array([header], pa.string()))
            else:
                frame.insert(0, corner, header, allow_duplicates=True)
        else:
            row_names = np.array(header, dtype=object)
    return replace(
        sheet,
        names=names,
        cells=cells,
        has_header=bool(margins),
        frame=frame,
        index=None if frame is None or sheet.index is None else frame.index.infer_objects(),
        row_names=row_names,
        aliases=aliases,
        notation=Notation(sheet.notation.decimal, np.array(samples) + 1, is_transposed=True),
        notes=(*sheet.notes, *notes),
        skipped=tuple(others),
    )


def _about_features(sheet: Sheet, columns: list[int], expected: ExpectedColumns) -> list[int]:
    """The columns that are no samples by their names, or by the user's word."""
    ignored = set(map(fold, expected.among(sheet.names).options.ignore))
    keys = {at: feature_key(sheet.names[at]).replace("-", "") for at in columns}
    has_place = any(re.fullmatch("chr(om.*)?|seqnames?", key) for key in keys.values())
    return [
        at
        for at, key in keys.items()
        if fold(sheet.names[at]) in ignored
        or _ABOUT_GENES.fullmatch(key)
        or (has_place and _ON_CHROMOSOME.fullmatch(key))
    ]


def _count_margins(sheet: Sheet, used: list[int]) -> int:
    """How many columns name or describe the features. Names may be numbers, as Entrez ids are."""
    count = next((n for n, at in enumerate(used) if not is_text(sheet, at)), 1)
    if count or not used:
        return count
    numbers, text_rows = sheet.numbers(used[0])
    is_distinct = len(np.unique(numbers, equal_nan=False)) == len(numbers)
    is_unnamed = sheet.has_header and not sheet.names[used[0]]
    may_be_names = sheet.has_header and is_distinct and not sheet.is_typed
    is_whole = may_be_names and bool((numbers % 1 == 0).all())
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
