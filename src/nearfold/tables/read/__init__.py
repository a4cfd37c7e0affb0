"""Files and objects to tables."""

from nearfold.tables.read.h5ad import is_old_frame, is_old_layout, read_frame, read_old_layout
from nearfold.tables.read.name_pairs import read_name_pairs
from nearfold.tables.read.pairs import distances_of_similarities, first_pair, name_pair
from nearfold.tables.read.sources import (
    RowSource,
    check_inputs,
    open_pair,
    read_data,
    read_query,
    read_references,
    read_table,
    share_options,
)
from nearfold.tables.read.tenx import files_of

__all__ = [
    "RowSource",
    "check_inputs",
    "distances_of_similarities",
    "files_of",
    "first_pair",
    "is_old_frame",
    "is_old_layout",
    "name_pair",
    "open_pair",
    "read_data",
    "read_frame",
    "read_name_pairs",
    "read_old_layout",
    "read_query",
    "read_references",
    "read_table",
    "share_options",
]
