"""Where the table is in a text file or a spreadsheet, and how cells are separated."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice, pairwise

from nearfold.tables.infer.sheet import Sheet
from nearfold.tables.names import feature_key, fold, numbered, tidy
from nearfold.tables.numbers import MISSING, looks_numeric
from nearfold.tables.sizes import LONGEST_ROW

# In order of preference: names and numbers often hold commas and spaces, and seldom the others.
DELIMITERS = "\t;|, "
SAMPLE_ROWS, _SAMPLE_CHARACTERS = 60, 200_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# What Orange and QIIME write under the names: each column's type, and then Orange's roles.
_NUMERIC = re.compile(
    r"c|continuous|numeric|real|float\d*|int(eger|\d*)|double|number", re.IGNORECASE
)
_TYPE = re.compile(
    rf"{_NUMERIC.pattern}|[dst]|discrete|categorical|nominal|str(ing)?|text|time|date|#q2:types",
    re.IGNORECASE,
)
_ROLE = re.compile(r"((class|meta|ignore|weight|[cmiw]|\w+=\S+) ?)+", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The shape of a table in a text file or a spreadsheet."""

    delimiter: str
    width: int
    # None without a header.
    names: list[str] | None
    # How many rows, and how many characters, come before the first row of data.
    rows_above: int
    offset: int
    titles: int
    # `Sheet.declared`, if further rows of the header were skipped.
    declared: dict[str, str] | None = None

    def sheet(self, source: str, notes: Iterable[str] = ()) -> Sheet:
        """A sheet with these names, and no cells yet."""
        notes = [*notes, *[f"{source}: skipped the text above the table."] * bool(self.titles)]
        if self.names is None:
            notes.append(f"{source} has no header: its first row is read as data.")
        if self.declared is not None:
            notes.append(f"{source}: the rows under its header are read as types and roles.")
        names = self.names or numbered(self.width)
        return Sheet(
            source,
            names,
            [],
            self.names is not None,
            notes=tuple(notes),
            declared=self.declared or {},
        )


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    # Its number from 1, and the characters that it spans.
    number: int
    start: int
    end: int

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_numbers(self) -> bool:
        return any(map(looks_numeric, self.cells))


def find_delimiter(text: str, *, is_ragged: bool = False) -> str:
    """`is_ragged` allows rows to stop short, as those of a triangle do."""
    samples = {delimiter: _sample(text, delimiter) for delimiter in DELIMITERS}
    candidates = [mark for mark in DELIMITERS if not _splits_names(mark, samples)]
    for rows in samples.values() if is_ragged else ():
        width = max((len(row.cells) for row in rows), default=0)
        for row in rows:
            row.cells.extend([""] * (width - len(row.cells)))
    return max(candidates, key=lambda candidate: _fit(samples[candidate], candidate))


def layout_of_text(
    text: str, expected: Collection[str], features: Set[str], is_headless: bool
) -> Layout | None:
    delimiter = find_delimiter(text)
    return _layout(_sample(text, delimiter), delimiter, expected, features, is_headless)


def layout_of_grid(
    grid: Iterable[list[str]], expected: Collection[str], features: Set[str], is_headless: bool
) -> Layout | None:
    rows = (_Row(cells, number, 0, 0) for number, cells in enumerate(grid, 1) if any(cells))
    return _layout(list(islice(rows, SAMPLE_ROWS)), "", expected, features, is_headless)


def split_lines(text: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and where in the text it ends. Raises csv.Error for a quote left open."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text):
            end = line.end()
            yield line[0].strip() if delimiter == " " else line[0]

    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
        yield list(map(str.strip, cells)), end


def _layout(
    rows: list[_Row],
    delimiter: str,
    expected: Collection[str],
    features: Set[str],
    is_headless: bool,
) -> Layout | None:
    """A row is a header if it has an `expected` name, or if most of it is keys in `features`."""
    if not rows:
        return None
    width = _usual_width(rows)
    words = {fold(name) for name in expected if not looks_numeric(name)}
    titles = _count_titles(rows, width, words)
    first, *body = rows[titles:]
    has_header = _names_features(first, body, features) or _is_header(first, body, width, words)
    if (is_headless and len(first.cells) == width) or not has_header:
        return Layout(delimiter, width, None, first.number - 1, first.start, titles)

    names = [tidy(cell) for cell in first.cells]
    # NumPy's savetxt, like many instruments, writes its header as a comment.
    if names[0] == "#" and len(names) == width + 1 and names[-1]:
        del names[0]
    names[0] = re.sub(r"^# (?=\S+$)", "", names[0])
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1:
        # Either each row ends with a delimiter, or R has left its row names without a heading.
        is_trailing = not any(row.cells[-1] for row in body)
        names.insert(len(names) if is_trailing else 0, "")
    further = _further_headers(body)
    last, declared = [first, *further][-1], _declared(names, further) if further else None
    return Layout(delimiter, len(names), names, last.number, last.end, titles, declared)


def _further_headers(body: list[_Row]) -> list[_Row]:
    """A row of types, and one of roles. Letters such as "c" and "d" could as well be data."""
    if len(body) < 2 or not (types := body[0]).filled:
        return []
    roles = [row for row in body[1:2] if all(map(_ROLE.fullmatch, row.filled))]
    roles = roles if roles and (len(roles[0].filled) < len(types.filled)) else []
    below = [row for row in body[1 + len(roles) :] if len(row.cells) == len(types.cells)]
    # Orange may list a column's values in place of its type.
    if not all(_TYPE.fullmatch(cell) or " " in cell for cell in types.filled):
        return []
    known = {at: cell for at, cell in enumerate(types.cells) if _TYPE.fullmatch(cell)}
    is_shown = any(
        all(row.cells[at] != cell for row in below)
        and (len(cell) > 4 or (below and all(not is_word(row.cells[at]) for row in below)))
        for at, cell in known.items()
    )
    has_class = any(len(cell) > 1 for row in roles for cell in row.filled)
    return (
        [types, *roles] if has_class or (is_shown and 2 * len(known) >= len(types.filled)) else []
    )


def _declared(names: list[str], rows: list[_Row]) -> dict[str, str]:
    declared = {}
    for name, kind in zip(names, rows[0].cells, strict=False):
        if kind.lower() in ("d", "discrete", "categorical", "nominal") or " " in kind:
            declared[name] = "categories"
    for name, role in zip(names, rows[1].cells if len(rows) > 1 else (), strict=False):
        if {"m", "meta", "i", "ignore", "w", "weight"}.intersection(role.lower().split()):
            declared[name] = "no feature"
    return declared


def _sample(text: str, delimiter: str) -> list[_Row]:
    """The first rows that are not blank. Empty if they cannot be split by this delimiter."""
    rows, start = [], 0
    try:
        for number, (cells, end) in enumerate(split_lines(text, delimiter), start=1):
            row = _Row(cells, number, start, end)
            start = end
            if row.filled:
                rows.append(row)
            if len(rows) == SAMPLE_ROWS or (len(rows) > 10 and end > _SAMPLE_CHARACTERS):
                break
    except csv.Error:
        return []
    return rows


def _usual_width(rows: list[_Row]) -> int:
    """The commonest width among rows with numbers, so that titles do not outvote a short table."""
    data = [row for row in rows if row.has_numbers] or rows
    return Counter(len(row.cells) for row in reversed(data)).most_common(1)[0][0]


def _splits_names(delimiter: str, samples: dict[str, list[_Row]]) -> bool:
    """Whether its numbers are only the ends of names, as at the space in `cell1,Cluster 3`."""
    cells = [cell for row in samples[delimiter][-10:] for cell in row.filled]
    words = [cell for cell in cells if not looks_numeric(cell)]
    return 2 * len(words) >= len(cells) and any(
        len(widths := {len(row.cells) for row in samples[better]}) == 1
        and widths != {1}
        and better in "".join(words)
        for better in DELIMITERS[: DELIMITERS.index(delimiter)]
    )


def _fit(rows: list[_Row], delimiter: str) -> tuple[bool, bool, float]:
    """How well a delimiter explains the rows. The right one leaves numbers, and few scraps."""
    if not rows:
        return False, False, -1.0
    width = _usual_width(rows)
    cells = [cell for row in rows[-10:] if len(row.cells) == width for cell in row.filled]
    is_split = width > 1 and any(map(looks_numeric, cells))
    # Splitting 1,5;2,5;3,5 at its commas leaves a better delimiter in the cells of every row.
    better = DELIMITERS[: DELIMITERS.index(delimiter)]
    is_clean = not any(all(mark in "".join(row.cells) for row in rows[-10:]) for mark in better)
    # Failing numbers, it is the same count of cells in each row that shows a delimiter.
    is_even = (
        width > 1
        and delimiter != " "
        and all(len(row.cells) == width for row in rows[len(rows) // 2 :])
    )
    return is_split, is_clean, 0.0 if is_split or is_even else -width / (width + 1)


def _count_titles(rows: list[_Row], width: int, words: set[str]) -> int:
    """How many rows stand above the header or, if there is none, above the data."""
    data = [at for at, row in enumerate(rows) if len(row.cells) == width and row.has_numbers]
    data = data or [at for at, row in enumerate(rows) if len(row.cells) == width]
    fullest = max(data, key=lambda at: len(rows[at].filled), default=0)
    used = len(rows[fullest].filled)
    # A title fills a cell or two. A header fills most, counting the corner over the row names.
    top = {
        at: row.filled
        for at, row in enumerate(rows[: fullest + 1])
        if len(row.cells) >= width - 1 and 2 * len(row.filled) + (not row.cells[0]) > used
    }
    for at, cells in top.items():
        if not words.isdisjoint(map(fold, cells)):
            return at
    worded = [at for at, cells in top.items() if all(map(is_word, cells))]
    if worded:
        corner = {at: len(rows[at].cells) < width or not rows[at].cells[0] for at in worded}
        return min(
            worded, key=lambda at: max(used - len(top[at]) - corner[at], len(top[at]) - used)
        )
    return min([*top, *data], default=0)


def _names_features(first: _Row, body: list[_Row], features: Set[str]) -> bool:
    """Where the names are numbers, a row of data may hold some too, but the next would as well."""

    def is_mostly_names(row: _Row) -> bool:
        return 2 * len(features & set(map(feature_key, row.filled))) > len(row.filled)

    return bool(body) and is_mostly_names(first) and not any(map(is_mostly_names, body[:5]))


def _is_header(first: _Row, body: list[_Row], width: int, words: set[str]) -> bool:
    if len(first.cells) != width or not words.isdisjoint(map(fold, first.cells)):
        return True
    body = [row for row in body if len(row.cells) == width]
    if all(map(is_word, first.filled)):
        # In a table of categories alone, a row of data shows by values that come again below.
        again = [
            any(row.cells[at] == cell for row in body)
            for at, cell in enumerate(first.cells)
            if cell
        ]
        return any(row.has_numbers for row in body) or 2 * sum(again) <= len(again)
    if not body:
        return False
    over_numbers = [
        cell
        for at, cell in enumerate(first.cells)
        if cell and any(looks_numeric(row.cells[at]) for row in body)
    ]
    if any(map(is_word, over_numbers)):
        return True
    # Names can be numbers, such as wavelengths or pandas's 0, 1, 2. These rise, unlike the data.
    has_corner = not first.cells[0] and all(row.cells[0] for row in body)
    if over_numbers == [str(number) for number in range(max(2, len(over_numbers)))]:
        has_fractions = any(re.search(r"[.,]\d", cell) for row in body for cell in row.cells)
        return has_corner or has_fractions or len(over_numbers) > 3
    if has_corner or _are_years(over_numbers, body):
        return _rises(first.cells, 2)
    return _rises(first.cells, 8) and not any(_rises(row.cells, 2) for row in body)


def _are_years(cells: list[str], body: list[_Row]) -> bool:
    is_year = re.compile(r"(19|20)\d\d").fullmatch
    below = [cell for row in body for cell in row.filled]
    return all(map(is_year, cells)) and 10 * sum(map(bool, map(is_year, below))) < len(below)


def is_word(cell: str) -> bool:
    return not looks_numeric(cell) and cell.lower() not in (*MISSING, "true", "false")


def _rises(cells: list[str], at_least: int) -> bool:
    numbers = [float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d+)?", cell)]
    return len(numbers) >= at_least and all(low < high for low, high in pairwise(numbers))
