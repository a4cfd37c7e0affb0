"""The one writer: a result goes to its file as it is made, and appears whole or not at all."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pandas as pd

from nearfold.errors import InputError
from nearfold.tables.replace import check_destination, replacing
from nearfold.tables.table import Table

_PLAIN_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
# Below the header.
_EXCEL_ROWS = 2**20 - 1


def check_output(path: Path | None, inputs: Iterable[Path], *, of_rows: bool = True) -> None:
    """Refuse a bad output before the long work. Only a result `of_rows` can join an .h5ad."""
    if path is not None and str(path) != "-":
        check_destination(path, inputs, (*_PLAIN_FORMATS, ".h5ad") if of_rows else _PLAIN_FORMATS)


def check_length(path: Path | None, n_rows: int) -> None:
    """Refuse a result that its format cannot hold, as soon as its length is known."""
    if path is not None and path.suffix.lower() == ".xlsx" and n_rows > _EXCEL_ROWS:
        raise InputError(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows, and {path} would have more. "
            "Write .csv or .parquet."
        )


def write_table(
    result: pd.DataFrame | Iterable[pd.DataFrame],
    path: Path | None,
    query: Table | Iterable[Table] | None = None,
) -> None:
    """Write a frame, or frames in turn, in the format of the extension. No path means CSV to
    standard output. An .h5ad is a copy of `query`, which has the result's rows.
    """
    frames = _counted([result] if isinstance(result, pd.DataFrame) else result, path)
    if path is None or str(path) == "-":
        _write_text(frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    name = path.name.lower()
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(path) as file:
        if name.endswith(".h5ad"):
            from nearfold.tables.write_h5ad import write_h5ad

            assert query is not None
            write_h5ad(frames, file, [query] if isinstance(query, Table) else query)
        elif name.endswith(".xlsx"):
            from nearfold.tables.write_excel import write_excel

            write_excel(frames, file)
        elif name.endswith(".parquet"):
            _write_parquet(frames, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                _write_text(frames, packed, delimiter)
        else:
            _write_text(frames, file, delimiter)


def _counted(frames: Iterable[pd.DataFrame], path: Path | None) -> Iterator[pd.DataFrame]:
    n_rows = 0
    for frame in frames:
        n_rows += len(frame)
        check_length(path, n_rows)
        yield frame


def _write_text(frames: Iterable[pd.DataFrame], file: IO[bytes] | gzip.GzipFile, sep: str) -> None:
    for at, frame in enumerate(frames):
        frame.to_csv(file, sep=sep, header=at == 0, index=False, lineterminator="\n", mode="wb")


def _write_parquet(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def arrow(frame: pd.DataFrame) -> pa.Table:
        # A column of objects may be all empty in one frame, or mix numbers with "unassigned".
        text = [name for name, cells in frame.items() if cells.dtype.kind == "O"]
        frame = frame.astype(dict.fromkeys(text, "string"))
        return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()

    first = arrow(next(frames))
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(arrow(frame).cast(first.schema))
