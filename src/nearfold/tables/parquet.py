"""Parquet files, as frames of rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfold.errors import InputError
from nearfold.runtime import progress, require_memory
from nearfold.tables.damage import reading_as
from nearfold.tables.sizes import TOO_LARGE, rows_in_chunk

PARQUET_SUFFIXES = (".parquet", ".pq")
_UNNAMED_INDEX = "__index_level_0__"


def parquet_frames(path: Path, is_whole: bool) -> Iterator[pd.DataFrame]:
    """Each is indexed as it would be within the whole."""
    from pyarrow import parquet

    with (
        reading_as("a Parquet file", path),
        path.open("rb") as binary,
        parquet.ParquetFile(binary, buffer_size=2**16, pre_buffer=False) as file,
    ):
        n_rows, width = file.metadata.num_rows, file.metadata.num_columns
        if n_rows == 0:
            raise InputError(f"{path} has no rows of data.")
        if is_whole:
            require_memory(24 * n_rows * width, str(path), TOO_LARGE)
        has_names = not is_whole and _stores_row_names(file)
        batches = file.iter_batches(rows_in_chunk(width), use_threads=False)
        index, start = _range_index(file.schema_arrow, n_rows), 0
        for part in [_gathered(batches, n_rows, path)] if is_whole else batches:
            # Whole numbers with a gap would turn into floats, and label 7 into 7.0.
            frame = part.to_pandas(integer_object_nulls=True, use_threads=False)
            if index is not None:
                frame.index = index[start : start + len(frame)]
            if has_names:
                # Without a name, a chunk whose rows are called 0, 1, … would pass for unnamed.
                frame.index = frame.index.rename("")
            start += len(frame)
            yield frame


def _gathered(batches: Iterator[pa.RecordBatch], n_rows: int, path: Path) -> pa.Table:
    held = []
    with progress(f"Reading {path}", n_rows) as advance:
        for batch in batches:
            held.append(batch)
            advance(len(batch))
    return pa.Table.from_batches(held)


def parquet_as_text(path: Path) -> str:
    (frame,) = parquet_frames(path, is_whole=True)
    return str(frame.to_csv(sep="\t", index=not frame.index.equals(pd.RangeIndex(len(frame)))))


def _stores_row_names(file: Any) -> bool:
    """Whether pandas stored an unnamed index other than 0, 1, …, as after dropping some rows."""
    if (file.schema_arrow.pandas_metadata or {}).get("index_columns") != [_UNNAMED_INDEX]:
        return False
    start = 0
    for batch in file.iter_batches(columns=[_UNNAMED_INDEX], use_threads=False):
        names = batch.column(0).to_numpy(zero_copy_only=False)
        if not np.array_equal(names, np.arange(start, start := start + len(batch))):
            return True
    return False


def _range_index(schema: pa.Schema, n_rows: int) -> pd.RangeIndex | None:
    """pandas describes a range of row names in place of storing it. None if it stored names."""
    for about in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(about, str):
            return None
        index = pd.RangeIndex(about["start"], about["stop"], about["step"], name=about["name"])
        if len(index) == n_rows:
            return index
    return pd.RangeIndex(n_rows)
