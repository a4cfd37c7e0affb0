"""Tables with types that may not fit in memory: Parquet files and folders, and Dask frames."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfold.errors import InputError
from nearfold.runtime import require_memory, slices
from nearfold.tables.files import reading_as
from nearfold.tables.infer import Sheet
from nearfold.tables.names import listing
from nearfold.tables.read.frames import from_arrow, index_columns, sheet_of
from nearfold.tables.read.h5ad import is_zarr
from nearfold.tables.sizes import TOO_LARGE, check_width, rows_in_chunk

PARQUET_SUFFIXES = (".parquet", ".pq")
# As pandas and Dask store it.
_UNNAMED_INDEX = "__index_level_0__", "__null_dask_index__"


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or those in a folder and in its folders. 2 is before 10."""
    if not os.path.isdir(path):  # noqa: PTH112
        return [path] * (path.suffix.lower() in PARQUET_SUFFIXES)
    files = [] if is_zarr(path) else list(_files_below(path))
    # Cell Ranger and Xenium put tables of other things beside their counts.
    if any(each.name.endswith((".mtx", ".mtx.gz", ".h5")) for each in files):
        return []
    return [each for each in files if each.suffix.lower() in PARQUET_SUFFIXES or _is_signed(each)]


def _files_below(folder: Path) -> Iterator[Path]:
    inside = [each for each in folder.iterdir() if not each.name.startswith((".", "_"))]
    inside.sort(key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(20), each.name))
    for each in inside:
        yield from _files_below(each) if each.is_dir() else [each]


def _is_signed(file: Path) -> bool:
    """Hive and Athena give their parts no extension."""
    if not file.is_file():
        return False
    with file.open("rb") as binary:
        return binary.read(4) == b"PAR1"


class Parquet:
    """A file, or a folder of them, whose rows are in the order of the files' names."""

    def __init__(self, path: Path) -> None:
        self._path, self._files = path, parquet_files(path)
        schemas, self._sizes = [], []
        for file in self._files:
            with _opened(file) as opened:
                schemas.append(opened.schema_arrow)
                self._sizes.append(opened.metadata.num_rows)
                self.width: int = opened.metadata.num_columns
        self.n_rows = sum(self._sizes)
        if self.n_rows == 0:
            raise InputError(f"{path} has no rows of data.")
        check_width(self.width, str(path))
        self._index, self._names = index_columns(schemas[0]), None
        if path.is_dir():
            # Each file numbers its own rows, so those numbers name nothing.
            self._names = self._common([_without_numbering(each) for each in schemas])
            self._index = [name for name in self._index if name in self._names]

    def sheets(self, spans: Iterable[slice]) -> Iterator[Sheet]:
        """For consecutive spans of rows. Each is indexed as it would be within the whole."""
        spans, stored, numbers = list(spans), self._index, None
        if stored and isinstance(about := stored[0], dict):
            numbers = pd.RangeIndex(
                about["start"], about["stop"], about["step"], name=about["name"]
            )
            # Another tool has dropped rows, and kept the description.
            stored, numbers = (stored, numbers) if len(numbers) == self.n_rows else ([], None)
        is_whole = spans == [slice(0, self.n_rows)]
        has_names = not is_whole and stored == [_UNNAMED_INDEX[0]] and self._stores_row_names()
        has_names |= numbers is not None and not numbers.equals(pd.RangeIndex(self.n_rows))
        held: list[Any] = []
        batches = self._batches(spans[0].start, is_whole)
        for rows in spans:
            require_memory(
                24 * (size := rows.stop - rows.start) * self.width, str(self._path), TOO_LARGE
            )
            with reading_as("a Parquet file", self._path):
                while sum(map(len, held)) < size:
                    held.append(next(batches))
                table = (
                    pa.concat_tables(held, promote_options="permissive") if held[1:] else held[0]
                )
                frame, held = from_arrow(table[:size]), [table[size:]] * (len(table) > size)
            del table
            if numbers is not None:
                frame.index = numbers[rows]
            elif frame.index.name in _UNNAMED_INDEX:
                frame.index.name = None
            sheet = sheet_of(frame, str(self._path), bool(stored), rows.start)
            if has_names:
                # A chunk whose rows happen to be called 0, 1, … would pass for unnamed.
                sheet = replace(sheet, row_names=frame.index.to_numpy())
            yield replace(sheet, is_last=rows.stop == self.n_rows)

    def spans(self, first_values: float = 0) -> list[slice]:
        """The rows of each chunk. The first has room for `first_values` at least."""
        size = rows_in_chunk(self.width)
        first = int(min(max(size, first_values / self.width), self.n_rows))
        rest = slices(self.n_rows - first, size) if first < self.n_rows else []
        return [slice(0, first), *(slice(first + x.start, first + x.stop) for x in rest)]

    def _batches(self, n_skipped: int, is_whole: bool) -> Iterator[pa.Table]:
        for file, size, keys in zip(self._files, self._sizes, self._keys(), strict=True):
            if n_skipped >= size:
                n_skipped -= size
                continue
            with _opened(file) as opened:
                groups = list(range(opened.num_row_groups))
                while n_skipped >= (count := opened.metadata.row_group(groups[0]).num_rows):
                    n_skipped, groups = n_skipped - count, groups[1:]
                step = size if is_whole else rows_in_chunk(self.width)
                for batch in opened.iter_batches(step, groups, self._names, use_threads=False):
                    table, n_skipped = pa.table(batch)[n_skipped:], max(0, n_skipped - len(batch))
                    for name in (name for name in keys if name not in table.schema.names):
                        table = table.append_column(name, pa.repeat(keys[name], len(table)))
                    yield table

    def _keys(self) -> list[dict[str, Any]]:
        """For each file, the columns that the names of its folders give."""
        if self._names is None:
            return [{}]
        from pyarrow import dataset

        files, base = list(map(str, self._files)), str(self._path)

        def found(how: Any) -> list[dict[str, Any]]:
            parts = dataset.dataset(
                files, partitioning=how, partition_base_dir=base
            ).get_fragments()
            return [dataset.get_partition_keys(part.partition_expression) for part in parts]

        typed = found("hive")
        fields = dict.fromkeys((name for keys in typed for name in keys), pa.string())
        texts = found(dataset.partitioning(pa.schema(fields), flavor="hive"))
        # As numbers, the keys 007 and 7 would be one.
        pairs = list(zip(typed, texts, strict=True))
        padded = {x for keys, own in pairs for x in keys if str(keys[x]) != str(own[x])}
        return [keys | {x: own[x] for x in padded & keys.keys()} for keys, own in pairs]

    def _common(self, columns: list[list[str]]) -> list[str]:
        for file, names in zip(self._files, columns, strict=True):
            if odd := sorted(set(names) ^ set(columns[0])):
                raise InputError(
                    f"The files in {self._path} must have the same columns, and only one of "
                    f"{self._files[0].name} and {file.name} has {listing(odd, 6)}. Move out any "
                    "file that is no part of the table."
                )
        return columns[0]

    def _stores_row_names(self) -> bool:
        """Whether pandas stored an unnamed index other than 0, 1, …, as after dropping rows."""
        start = 0
        with _opened(self._files[0]) as file:
            for batch in file.iter_batches(columns=self._index, use_threads=False):
                names = batch.column(0).to_numpy(zero_copy_only=False)
                if not np.array_equal(names, np.arange(start, start := start + len(batch))):
                    return True
        return False


def dask_sheets(source: Any, name: str, first_values: float) -> Iterator[Sheet]:
    """The partitions are computed one at a time. `first_values` is as in `Parquet.spans`."""
    width, held, start = len(source.columns), [], 0
    size = int(min(max(rows_in_chunk(width), first_values / max(1, width)), sys.maxsize))

    def sheet(frame: pd.DataFrame, is_last: bool) -> Sheet:
        # Each partition may number its own rows, so those numbers name nothing.
        has_names = frame.index.name is not None or frame.index.dtype.kind not in "iu"
        names = frame.index.to_numpy() if has_names else None
        return replace(sheet_of(frame, name, True, start), row_names=names, is_last=is_last)

    for at in range(source.npartitions):
        held.append(source.partitions[at].compute())
        while sum(map(len, held)) > size:
            frame = pd.concat(held) if held[1:] else held[0]
            yield sheet(frame.iloc[:size], False)
            held, start, size = [frame.iloc[size:]], start + size, rows_in_chunk(width)
    yield sheet(pd.concat([each for each in held if len(each)] or held[:1]), True)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import parquet

    with (
        reading_as("a Parquet file", path),
        path.open("rb") as binary,
        parquet.ParquetFile(binary, buffer_size=2**16, pre_buffer=False) as file,
    ):
        yield file


def _without_numbering(schema: pa.Schema) -> list[str]:
    numbers = (each.name for each in schema if pa.types.is_integer(each.type))
    dropped = set(numbers).intersection(_UNNAMED_INDEX)
    return [name for name in schema.names if name not in dropped]
