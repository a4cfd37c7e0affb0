"""Files and objects to tables."""

from nearfold.tables.read.h5ad import (
    is_old_frame,
    is_old_layout,
    is_zarr,
    open_anndata,
    read_frame,
    read_old_layout,
)
from nearfold.tables.read.name_pairs import read_name_pairs
from nearfold.tables.read.pairs import distances_of_similarities, first_pair, name_pair
from nearfold.tables.read.partitions import PARQUET_SUFFIXES, parquet_files
from nearfold.tables.read.sources import check_inputs, read_data, read_table, share_options
from nearfold.tables.read.streams import (
    Mapper,
    Piece,
    RowSource,
    on_threads,
    open_pair,
    open_reference,
    open_references,
    read_query,
)
from nearfold.tables.read.tenx import files_of

__all__ = [
    "PARQUET_SUFFIXES",
    "Mapper",
    "Piece",
    "RowSource",
    "check_inputs",
    "distances_of_similarities",
    "files_of",
    "first_pair",
    "is_old_frame",
    "is_old_layout",
    "is_zarr",
    "name_pair",
    "on_threads",
    "open_anndata",
    "open_pair",
    "open_reference",
    "open_references",
    "parquet_files",
    "read_data",
    "read_frame",
    "read_name_pairs",
    "read_old_layout",
    "read_query",
    "read_table",
    "share_options",
]
