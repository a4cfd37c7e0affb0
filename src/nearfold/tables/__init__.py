"""Readers, writers and the table type that they share."""

from nearfold.tables.names import (
    are_ensembl_ids,
    feature_key,
    find_column,
    fold,
    listing,
    numbered,
    split_lists,
    tidy,
)
from nearfold.tables.numbers import parse_numbers
from nearfold.tables.options import ReadOptions
from nearfold.tables.read import (
    RowSource,
    check_inputs,
    distances_of_similarities,
    first_pair,
    name_pair,
    open_pair,
    read_data,
    read_query,
    read_table,
)
from nearfold.tables.table import Table
from nearfold.tables.write import (
    Spool,
    check_destination,
    check_length,
    check_output,
    replacing,
    spooling,
    write_table,
)

__all__ = [
    "ReadOptions",
    "RowSource",
    "Spool",
    "Table",
    "are_ensembl_ids",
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
