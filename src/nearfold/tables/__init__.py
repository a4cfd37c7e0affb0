"""Readers, writers and the table type that they share."""

from nearfold.tables.names import (
    NamePairs,
    category_name,
    feature_key,
    find_column,
    fold,
    listing,
    numbered,
    split_lists,
    tidy,
)
from nearfold.tables.numbers import parse_numbers
from nearfold.tables.options import ReadOptions, is_no_group
from nearfold.tables.read import (
    RowSource,
    check_inputs,
    distances_of_similarities,
    first_pair,
    name_pair,
    open_pair,
    read_data,
    read_name_pairs,
    read_query,
    read_references,
    read_table,
)
from nearfold.tables.table import Table, concatenate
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
    "NamePairs",
    "ReadOptions",
    "RowSource",
    "Spool",
    "Table",
    "category_name",
    "check_destination",
    "check_inputs",
    "check_length",
    "check_output",
    "concatenate",
    "distances_of_similarities",
    "feature_key",
    "find_column",
    "first_pair",
    "fold",
    "is_no_group",
    "listing",
    "name_pair",
    "numbered",
    "open_pair",
    "parse_numbers",
    "read_data",
    "read_name_pairs",
    "read_query",
    "read_references",
    "read_table",
    "replacing",
    "split_lists",
    "spooling",
    "tidy",
    "write_table",
]
