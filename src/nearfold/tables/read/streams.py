"""`RowSource`: an input of any length, as chunks that can be worked on here or elsewhere."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.runtime import iter_ahead
from nearfold.tables.infer import ExpectedColumns
from nearfold.tables.options import ReadOptions, is_path
from nearfold.tables.read.name_pairs import read_name_pairs
from nearfold.tables.read.sources import (
    DEFAULTS,
    AnswerColumns,
    answer_names,
    check_inputs,
    check_options,
    read_chunks,
    require_columns,
    share_options,
    spans_of,
    with_answers_checked,
)
from nearfold.tables.table import Table, concatenate

Result = TypeVar("Result")
# Yields `work(chunk, *latest())` for each chunk in turn. Its arguments: work, source, latest.
Mapper = Callable[[Any, "RowSource", Callable[[], tuple[Any, ...]]], Iterator[Any]]


class Piece(NamedTuple):
    """Some rows of a file, which any process that can see the file can read."""

    path: Path
    name: str
    expected: ExpectedColumns
    rows: slice
    stamp: tuple[int, int]

    def is_here(self) -> bool:
        """Another machine may have another file of the same name."""
        return os.access(self.path, os.R_OK) and _stamp(self.path) == self.stamp

    def read(self) -> Table:
        (table,) = read_chunks(self.path, self.name, self.expected, rows=self.rows)
        return replace(table, source=self.name)


def _stamp(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_size, facts.st_mtime_ns


def on_threads(work: Any, source: "RowSource", latest: Any) -> Iterator[Any]:
    """Cells are worked on while the next are read. A table's work has threads of its own."""
    tasks = ((chunk, *latest()) for chunk in source)
    are_cells = source.first.holds_cells or sparse.issparse(source.first.values)
    if source.is_whole or not are_cells:
        return (work(*task) for task in tasks)
    return iter_ahead(lambda task: work(*task), tasks)


class RowSource:
    """An input as Tables of consecutive rows, which can be gone through any number of times.

    Only a few are in memory at a time, besides `first`. If `is_whole`, that has all the rows.
    Chunks differ in their rows alone, except that each numbers the categories that it holds.
    """

    def __init__(
        self,
        source: object,
        reference: Table | None,
        column: AnswerColumns,
        options: ReadOptions = DEFAULTS,
        name: str = "the query",
        is_paired: bool = False,
    ) -> None:
        """A query for `reference` or, with None, a reference. `column` is not a feature."""
        if reference is not None:
            options, is_paired = replace(options.for_query(), query=None), True
            options = options if reference.group is None else options.ignoring(reference.group)
        self._source, self._name = source, name
        self._mapper: Mapper = on_threads
        self._expected = ExpectedColumns(options, answer_names(column), reference, is_paired)
        parts = read_chunks(source, name, self._expected)
        self.first = next(parts)
        self.is_whole = next(parts, None) is None
        parts.close()
        if reference is not None and options.gene_map is not None:
            pairs = read_name_pairs(options.gene_map, "gene_map", options)
            self.first = replace(self.first, gene_map=pairs)

    def __iter__(self) -> Iterator[Table]:
        if self.is_whole:
            return iter([self.first])
        return read_chunks(self._source, self._name, self._expected)

    def map(
        self, work: Callable[..., Result], latest: Callable[[], tuple[Any, ...]] = tuple
    ) -> Iterator[Result]:
        """`work(chunk, *latest())` for each chunk in turn. A few are begun before their turn."""
        return self._mapper(work, self, latest)

    def on(self, mapper: Mapper) -> Self:
        """The same, with `map` done by `mapper`."""
        moved = copy.copy(self)
        moved._mapper = mapper
        return moved

    def pieces(self) -> list[Piece]:
        """The chunks, unread, if they are in a file and each can be read alone."""
        if self.is_whole or not is_path(self._source):
            return []
        path = Path(self._source).expanduser().resolve()
        spans, stamp = spans_of(path, self._expected), _stamp(path)
        return [Piece(path, self.first.source, self._expected, rows, stamp) for rows in spans]

    def joined(self, chunks: Sequence[Table]) -> Table:
        """Some rows of its chunks as one table, which is what a fit takes."""
        table = replace(concatenate(chunks), holds_cells=self.first.holds_cells)
        is_read = self._expected.reference is None and not isinstance(self._source, Table)
        return with_answers_checked(table, self._expected) if is_read else table


def open_reference(
    source: object, column: AnswerColumns, options: ReadOptions, name: str
) -> RowSource:
    """One that is open already passes through."""
    if isinstance(source, RowSource):
        return source
    check_options([source], options)
    return RowSource(source, None, column, options, name)


def open_references(
    paths: Sequence[Path], column: AnswerColumns, each: Sequence[ReadOptions]
) -> list[RowSource]:
    """Each with its own options. What those name need only be in one of them."""
    for options in each:
        check_inputs(paths, options)
    sources = [RowSource(path, None, column, its) for path, its in zip(paths, each, strict=True)]
    require_columns((*answer_names(column), *each[0].columns), *(x.first for x in sources))
    return sources


def open_pair(
    reference: object, query: object, column: AnswerColumns, options: ReadOptions
) -> tuple[RowSource, RowSource]:
    """A reference, which must have `column`, and a query, which may."""
    check_inputs([reference, query], options)
    options = share_options(reference, query, options)
    known = RowSource(reference, None, column, options, "the reference", is_paired=True)
    try:
        for name in answer_names(column):
            known.first.column(name)
    except InputError as error:
        hint = f" If the labels are in a second file, give it with {argument('labels')}."
        if not known.first.holds_cells:
            hint += f" If the features are in rows, add {argument('transpose', True)}."
        raise InputError(f"{error}{hint}") from None
    new = RowSource(query, known.first, column, options)
    require_columns(options.columns, known.first, new.first)
    # A CSV does not say that it holds cells, but a query of the same genes may.
    known.first = replace(known.first, holds_cells=known.first.holds_cells or new.first.holds_cells)
    return known, new


def read_query(
    source: object, reference: Table, column: str | None, options: ReadOptions = DEFAULTS
) -> Table:
    """A whole query for `reference`. Its own `column` of answers is not a feature."""
    return concatenate(list(RowSource(source, reference, column, options)))
