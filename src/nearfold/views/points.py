"""An embedding's rows, as many as a picture has room for."""

from typing import NamedTuple, Self

import numpy as np

from nearfold.runtime import Array
from nearfold.views.colorings import Coloring
from nearfold.views.thinning import thin


class Points(NamedTuple):
    """`rows` are the positions of these among those given, and `n_rows` counts the whole table."""

    rows: Array
    n_rows: int
    coordinates: Array
    ids: Array
    coloring: Coloring | None

    @classmethod
    def of(
        cls, coordinates: Array, ids: Array, coloring: Coloring | None, most: int = 50_000
    ) -> Self:
        """Rare classes are kept."""
        kinds = coloring.values if coloring and coloring.looks else np.zeros(len(ids))
        rows = thin(kinds, most)
        return cls(rows, len(ids), coordinates[rows], ids[rows], coloring and coloring.take(rows))
