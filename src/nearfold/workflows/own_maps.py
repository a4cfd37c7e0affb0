"""`--map`: coordinates that the reference or the query came with."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from nearfold.errors import InputError, argument
from nearfold.labelling import TableModel
from nearfold.runtime import Array, dense
from nearfold.tables import Table, find_column
from nearfold.views import Map
from nearfold.workflows.reference import Reference

_OF_QUERY, _NO_ROWS = "query:", np.empty((0, 2))


def own_map(reference: Reference, query: Table, name: str) -> Map:
    """The reference's coordinates, for each voter; or, if it has none of this name, `query`'s."""
    if not isinstance(name, str):
        raise InputError("map= takes a name, such as 'obsm/X_umap' or 'x,y', and no coordinates.")
    bare, model = name.removeprefix(_OF_QUERY), reference.model
    of_query = partial(_coordinates, query, bare, partial(_query_numbers, query))
    if bare != name:
        return Map("query", bare, _NO_ROWS, _complete(of_query(), name, query.source))
    header = replace(model.projection.features.header, maps=model.provenance.maps)
    try:
        known = _coordinates(header, name, partial(_reference_numbers, reference, header))
    except InputError as error:
        new = None
        with suppress(InputError):
            new = of_query()
        if new is None:
            raise InputError(f"{error} {query.source} has no such coordinates either.") from None
        return Map("query", name, _NO_ROWS, _complete(new, name, query.source))
    return Map("reference", name, _complete(known, name, header.source), _NO_ROWS)


def _coordinates(table: Table, name: str, numbers: Callable[[str], Array]) -> Array:
    """A stored embedding, or two columns with a comma between them."""
    if name.count(",") == 1:
        return np.column_stack([numbers(part) for part in name.split(",")])
    if table.maps or "/" in name:
        return table.map(name)
    raise InputError(
        f"{table.source} has no stored coordinates {name!r}. To map it by two of its "
        f"columns, name them with a comma between: {argument('map', 'X,Y')}."
    )


def _complete(points: Array, name: str, source: str) -> Array:
    if not np.isfinite(points).all():
        raise InputError(
            f"{argument('map', name)} gives no position for some of the rows of {source}. Fill "
            f"them in, or drop {argument('map')}."
        )
    return np.asarray(points, np.float64)


def _query_numbers(query: Table, column: str) -> Array:
    at = find_column(column, query.feature_names or (), query.source)
    if at is None:
        return query.numbers(column)
    if at in query.categories:
        raise InputError(f"Column {column!r} of {query.source} holds text. Name one of numbers.")
    return np.asarray(dense(query.values[:, [at]])[:, 0])


def _reference_numbers(reference: Reference, header: Table, column: str) -> Array:
    model, spare = reference.model, reference._spare
    at = find_column(column, header.feature_names or (), header.source)
    if at is None and spare is not None:
        return np.asarray(spare.numbers(column))
    if at is not None and isinstance(model, TableModel) and at not in header.categories:
        return np.asarray(dense(model.values[:, [at]])[:, 0])
    raise InputError(
        f"The model of {header.source} holds no column of numbers {column!r}. It keeps only a "
        f"table's features and stored coordinates: name those, or drop {argument('map')}."
    )
