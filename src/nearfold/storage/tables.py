"""What a model file holds of a table's features, which is what a query is matched against."""

import numpy as np
import pandas as pd

from nearfold.runtime import (
    COUNT,
    FLAG,
    MAPPING,
    NAMES,
    TEXT,
    Array,
    Quantities,
    Quantity,
    require,
)
from nearfold.tables import Table

FEATURES = {
    "source": Quantity(TEXT),
    "n_features": Quantity(COUNT, counts="features"),
    "feature_names": Quantity(NAMES, "features", optional=True),
    "feature_aliases": Quantity(NAMES, "features", optional=True),
    # By a feature's position, the texts that its values 0, 1, … stand for.
    "categories": Quantity(MAPPING),
    "holds_cells": Quantity(FLAG),
    "is_embedding": Quantity(FLAG),
}


def features_of(table: Table) -> Quantities:
    return {
        "source": table.source,
        "n_features": table.values.shape[1],
        "feature_names": _as_array(table.feature_names),
        "feature_aliases": _as_array(table.feature_aliases),
        "categories": {str(at): list(texts) for at, texts in table.categories.items()},
        "holds_cells": table.holds_cells,
        "is_embedding": table.is_embedding,
    }


def empty_table(found: Quantities) -> Table:
    """A table with these features and no rows. `found` has been checked against `FEATURES`."""
    width = found["n_features"]
    for at, texts in found["categories"].items():
        require(
            at.isdecimal()
            and int(at) < width
            and isinstance(texts, list)
            and all(map(TEXT.test, texts))
            and len(set(texts)) == len(texts),
            f"the categories of feature {at} are not a list of distinct texts",
        )
    return Table(
        source=found["source"],
        values=np.empty((0, width)),
        feature_names=_as_tuple(found["feature_names"]),
        ids=np.empty(0, int),
        annotations=pd.DataFrame(),
        holds_cells=bool(found["holds_cells"]),
        categories={int(at): tuple(texts) for at, texts in found["categories"].items()},
        feature_aliases=_as_tuple(found["feature_aliases"]),
        is_embedding=bool(found["is_embedding"]),
    )


def _as_array(names: tuple[str, ...] | None) -> Array | None:
    return None if names is None else np.array(names, object)


def _as_tuple(names: Array | None) -> tuple[str, ...] | None:
    return None if names is None else tuple(map(str, names))
