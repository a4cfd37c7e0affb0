"""What an embedding method is given."""

from typing import NamedTuple

import numpy as np

from nearfold.methods import choose_landmarks
from nearfold.reference.expression import Scale
from nearfold.reference.scaling import Scaling
from nearfold.reference.settings import Settings
from nearfold.runtime import Array, Matrix


class Job(NamedTuple):
    """Prepared rows. `classes` are codes from 0, with -1 for a row whose class is unknown."""

    values: Matrix
    classes: Array | None = None
    settings: Settings = Settings()
    # "features", or for a square matrix of pairs, "distances" or "similarities".
    holds: str = "features"
    is_expression: bool = False
    # What a summary calls each feature.
    names: tuple[str, ...] = ()
    # How a table's features became these values. `scale` is None unless they are of cells.
    scale: Scale | None = None
    scaling: Scaling | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(np.unique(self.classes[self.classes >= 0]))

    def take(self, rows: Array) -> "Job":
        values = self.values[rows] if self.holds == "features" else self.values[np.ix_(rows, rows)]
        classes = None if self.classes is None else self.classes[rows]
        return self._replace(values=values, classes=classes)

    def sample(self, size: int) -> "Job":
        """At most `size` rows, spread evenly."""
        return self if self.n_rows <= size else self.take(choose_landmarks(self.n_rows, size))
