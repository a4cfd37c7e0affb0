"""What a source does not say of itself: its layout, and the role of each column."""

from nearfold.tables.infer.expected import ExpectedColumns, choose_features
from nearfold.tables.infer.layout import (
    SAMPLE_ROWS,
    Layout,
    find_delimiter,
    layout_of_grid,
    layout_of_text,
    split_lines,
)
from nearfold.tables.infer.sheet import Sheet, as_typed, is_padding
from nearfold.tables.infer.square import Square, square_of_frame
from nearfold.tables.infer.tabulate import tabulate
from nearfold.tables.infer.transposing import is_upright, transpose
from nearfold.tables.infer.triangles import square_of_rows

__all__ = [
    "SAMPLE_ROWS",
    "ExpectedColumns",
    "Layout",
    "Sheet",
    "Square",
    "as_typed",
    "choose_features",
    "find_delimiter",
    "is_padding",
    "is_upright",
    "layout_of_grid",
    "layout_of_text",
    "split_lines",
    "square_of_frame",
    "square_of_rows",
    "tabulate",
    "transpose",
]
