"""What a `Reference` will not take, and what it will not keep."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.tables import Table

# A column that is called an id or an index, or had no name and so is called by its number.
_CALLED_ID = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.-].*|index|row[ _.]?(names?)?)|.*[a-z](Id|ID)|(Unnamed: |\.\.\.)?\d+"
)


def refuse_several(data: Any, role: str) -> None:
    """NumPy would try to make an array of them, which for an AnnData never ends."""
    if isinstance(data, list | tuple | dict):
        parts = data.values() if isinstance(data, dict) else data
        if any(hasattr(part, "obs") or hasattr(part, "columns") for part in islice(parts, 100)):
            raise InputError(
                f"The {role} is a {type(data).__name__} of tables, and must be one table here: "
                "predict takes several. Give each in turn, or join them first, with "
                "anndata.concat or pandas.concat."
            )


def without_guessed_ids(table: Table, named: str | None) -> Table:
    """A model is passed on, so it keeps no column, such as emails, that only looked like ids."""
    is_index = table.index is not None and np.array_equal(table.index, table.ids)
    if named or table.holds_cells or is_index:
        return table
    columns = [str(name) for name, cells in table.annotations.items() if _are_ids(cells, table)]
    if not columns or any(map(_CALLED_ID.fullmatch, columns)):
        return table
    note = (
        f"{table.source}: the model keeps its rows' numbers in place of {columns[0]!r}. To name "
        f"voters by that, pass {argument('id', columns[0])}."
    )
    return replace(table, ids=np.arange(1, len(table.ids) + 1), notes=(*table.notes, note))


def _are_ids(cells: pd.Series, table: Table) -> bool:
    return bool(cells[:100].astype(object).equals(pd.Series(table.ids[:100], dtype=object)))
