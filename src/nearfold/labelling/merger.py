"""What a model keeps of the several references that it was fitted to."""

from typing import Annotated

import pandas as pd

from nearfold.runtime import INTEGERS, LABELS, NAMES, Array, Frozen, Quantity


class ClassTable(Frozen):
    """A line for each class of a later reference and each label that its rows were given."""

    reference: Annotated[Array, Quantity(NAMES, "lines")]
    name: Annotated[Array, Quantity(LABELS, "lines")]
    label: Annotated[Array, Quantity(LABELS, "lines")]
    # "same", "finer", "coarser", "new" or "given".
    relation: Annotated[Array, Quantity(NAMES, "lines")]
    rows: Annotated[Array, Quantity(INTEGERS, "lines")]

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(vars(self))


class Merger(Frozen):
    """For each reference: its name without a folder, and its numbers of rows and of features."""

    sources: Annotated[Array, Quantity(NAMES, "references")]
    n_rows: Annotated[Array, Quantity(INTEGERS, "references")]
    n_features: Annotated[Array, Quantity(INTEGERS, "references")]
    # Of those, the genes that met the first's through a gene map.
    n_orthologs: Annotated[Array, Quantity(INTEGERS, "references")]
    # What the values of cells were taken for.
    scales: Annotated[Array | None, Quantity(NAMES, "references")]
    classes: ClassTable | None
    # Rows of a class that only one group has, which were dealt among all the folds.
    n_dealt: int
