"""Files and objects to tables."""

from nearfold.tables.read.cells import read_old_layout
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
)

__all__ = [
    "RowSource",
    "check_inputs",
    "distances_of_similarities",
    "first_pair",
    "name_pair",
    "open_pair",
    "read_data",
    "read_name_pairs",
    "read_old_layout",
    "read_query",
    "read_references",
    "read_table",
]
