"""Readers, writers and the table type that they share."""

from nearfold.tables.flags import check_inputs
from nearfold.tables.names import feature_key, find_column, fold, listing, tidy
from nearfold.tables.numbers import parse_numbers
from nearfold.tables.proximities import distances_of_similarities, first_pair, name_pair
from nearfold.tables.purpose import split_lists
from nearfold.tables.read import (
    ReadOptions,
    RowSource,
    open_pair,
    read_data,
    read_query,
    read_table,
)
from nearfold.tables.replace import check_destination, replacing
from nearfold.tables.sheet import numbered
from nearfold.tables.spool import Spool, spooling
from nearfold.tables.table import Table
from nearfold.tables.write import check_length, check_output, write_table

__all__ = [
    "ReadOptions",
    "RowSource",
    "Spool",
    "Table",
    "check_destination",
    "check_inputs",
    "check_length",
    "check_output",
    "distances_of_similarities",
    "feature_key",
    "find_column",
    "first_pair",
    "fold",
    "listing",
    "name_pair",
    "numbered",
    "open_pair",
    "parse_numbers",
    "read_data",
    "read_query",
    "read_table",
    "replacing",
    "split_lists",
    "spooling",
    "tidy",
    "write_table",
]
