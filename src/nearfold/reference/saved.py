"""What a model file holds of a `Reference`: its rows, their answers, and the choices made."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from nearfold.neighbors import Rule
from nearfold.reference.library import Library
from nearfold.reference.options import Options, Recipe
from nearfold.reference.spaces import SPACES
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLAG,
    INTEGERS,
    LABELS,
    MAPPING,
    NAMES,
    NUMBER,
    ROWS_WITH_GAPS,
    TEXT,
    Quantity,
    check,
    dense,
    one_of,
    require,
    require_present,
)
from nearfold.storage.record import PathLike, Record, parts_of, record_of, write_record
from nearfold.storage.tables import FEATURES, empty_table, features_of
from nearfold.tables import Table

NAME = "Reference"

_LAYOUT = {
    **FEATURES,
    "rows": Quantity(ROWS_WITH_GAPS, "rows features"),
    "ids": Quantity(LABELS, "rows"),
    # Stored coordinates for the report, such as "obsm/X_umap".
    "maps": Quantity(MAPPING),
    "answer_column": Quantity(TEXT),
    # Either these two, or `targets`.
    "classes": Quantity(LABELS, "classes", optional=True),
    "class_of_row": Quantity(INTEGERS, "rows", optional=True, below="classes"),
    "targets": Quantity(DOUBLES, "rows", optional=True),
    "group_column": Quantity(TEXT, optional=True),
    "group_of_row": Quantity(INTEGERS, "rows", optional=True, below="rows"),
    "unlabelled": Quantity(NAMES, "spellings", optional=True),
    "n_rows_left_out": Quantity(COUNT),
    # What was chosen for a query that has every feature.
    "choices": Quantity(MAPPING),
}
_CHOICES = {
    "prepare": Quantity(one_of("none", "standardize", "expression")),
    "space": Quantity(one_of(*SPACES)),
    "dims": Quantity(COUNT, optional=True),
    "penalty": Quantity(NUMBER, optional=True),
    "metric": Quantity(TEXT),
    "balance": Quantity(FLAG),
    "k": Quantity(COUNT),
    "weights": Quantity(one_of("uniform", "distance")),
}


def save_library(library: Library, path: PathLike) -> None:
    """Makes the choices first, if no query has yet called for them."""
    table, examples = library.table, library.examples
    with library.threads():
        recipe = library.meet(table).fitted.recipe
    quantities = {
        **features_of(table),
        "rows": table.values,
        "ids": table.ids,
        "maps": table.maps,
        "answer_column": library.column,
        "classes": examples.classes,
        "class_of_row": examples.answers if examples.has_classes else None,
        "targets": None if examples.has_classes else examples.answers,
        "group_column": library.group,
        "group_of_row": examples.groups,
        "unlabelled": np.array(library.unlabelled, object) if library.unlabelled else None,
        "n_rows_left_out": library.n_left_out,
        "choices": _choices_of(recipe),
    }
    write_record(record_of(NAME, asdict(library.options), quantities), path)


def library_of(record: Record, arguments: dict[str, Any]) -> Library:
    """`arguments` are the record's, with defaults for any that its release did not have."""
    options = Options(**arguments)
    found = parts_of(record)[2]
    check(found, _LAYOUT)
    has_classes, group = found["classes"] is not None, found["group_column"]
    require_present(found, has_classes, "class_of_row")
    require((found["targets"] is None) == has_classes, "it needs either classes or targets")
    require_present(found, group is not None, "group_of_row")
    options.check(has_classes)

    column = found["answer_column"]
    annotations = {} if group is None else {group: found["group_of_row"]}
    answers = found["classes"][found["class_of_row"]] if has_classes else found["targets"]
    table = replace(
        empty_table(found),
        values=found["rows"],
        ids=found["ids"],
        annotations=pd.DataFrame({**annotations, column: pd.Series(answers, dtype=answers.dtype)}),
        maps=found["maps"],
    )
    _check_table(table)
    blanks = () if found["unlabelled"] is None else found["unlabelled"]
    library = Library(table, column, has_classes, options, group, blanks)
    library.n_left_out = found["n_rows_left_out"]
    library.settled = _recipe_of(found["choices"], options, has_classes)
    return library


def _check_table(table: Table) -> None:
    for name, points in table.maps.items():
        is_map = isinstance(points, np.ndarray) and points.dtype.kind in "iuf"
        require(is_map and points.shape == (len(table.ids), 2), f"{name!r} is no map of its rows")
    for at, texts in table.categories.items():
        codes = dense(table.values[:, [at]])
        require(
            np.isin(codes[~np.isnan(codes)], np.arange(len(texts))).all(),
            f"feature {at} has values that stand for none of its categories",
        )


def _choices_of(recipe: Recipe) -> dict[str, Any]:
    option = SPACES[recipe.space].option
    return {
        "prepare": recipe.prepare,
        "space": recipe.space,
        **{name: recipe.setting if name == option else None for name in ("dims", "penalty")},
        "metric": recipe.metric,
        "balance": recipe.balance,
        "k": recipe.rule.k,
        "weights": recipe.rule.weights,
    }


def _recipe_of(choices: Any, options: Options, has_classes: bool) -> Recipe:
    check(choices, _CHOICES)
    replace(options, **choices).check(has_classes)
    option = SPACES[choices["space"]].option
    if option is not None:
        require_present(choices, True, option)
    return Recipe(
        choices["prepare"],
        choices["space"],
        choices.get(option),
        choices["metric"],
        choices["balance"],
        Rule(choices["k"], choices["weights"]),
    )
