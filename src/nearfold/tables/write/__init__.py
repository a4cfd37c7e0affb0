"""Results to files, which appear whole or not at all."""

from nearfold.tables.write.destination import Spool, check_destination, replacing, spooling
from nearfold.tables.write.formats import check_length, check_output, write_table

__all__ = [
    "Spool",
    "check_destination",
    "check_length",
    "check_output",
    "replacing",
    "spooling",
    "write_table",
]
