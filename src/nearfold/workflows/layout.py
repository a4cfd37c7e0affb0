"""One table laid out: check what was asked, prepare the rows, settle the dimensions, and fit."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearfold.catalogue import METHODS, Hyperparameters, Layout, Method, given_in, methods_that
from nearfold.diagnostics import DIMS_RULES, MEASURES, Dims, Fit, collapse
from nearfold.errors import InputError, NearfoldWarning, argument, argument_name
from nearfold.labelling import class_codes, fit_method, starting_rows
from nearfold.linalg import column_spreads, count_missing
from nearfold.prepare import (
    Features,
    Measurements,
    Prepared,
    Projection,
    Reordering,
    Rows,
    check_discrete,
    check_metric,
    preparations_for,
    prepare_table,
)
from nearfold.report import (
    counted,
    describe_collapse,
    describe_data,
    describe_fit,
    describe_measure,
)
from nearfold.runtime import Array, noting_warnings, quietly
from nearfold.tables import Table, distances_of_similarities, first_pair, name_pair


class Embedded(NamedTuple):
    """`coordinates` are in the table's order. `measure` is the summary's line on the fit."""

    projection: Projection
    fit: Fit
    # For each of the fit's rows, its position in the table.
    order: Array
    coordinates: Array
    dims: int
    summary: list[str]
    measure: str
    doubts: list[str]


def check_layout(layout: Layout, given: Hyperparameters, label: str | None, saves: bool) -> None:
    """Refuse what no data could make right. An option is never ignored."""
    method, holds, chosen = METHODS[layout.name], layout.holds, given_in(given)
    named, pairs = argument("method", layout.name), argument(holds, True)

    def can_read(method: Method) -> bool:
        return holds in method.accepts or (holds != "features" and "distances" in method.accepts)

    if unused := [option for option in chosen if option not in method.options]:
        others = methods_that(lambda other: unused[0] in other.options)
        raise InputError(f"{argument(unused[0])} does not apply to {named}. It goes with {others}.")
    if not can_read(method):
        raise InputError(f"{named} cannot use {pairs}. Choose {methods_that(can_read)}.")
    idle = [option for option in chosen if not given.applies(option, holds)]
    idle += ["prepare"] * (layout.prepare not in ("auto", "none"))
    if holds != "features" and idle:
        raise InputError(
            f"{argument(idle[0])} applies to features, and {pairs} gives none. Drop it."
        )
    if given.add_constant and holds == "similarities":
        raise InputError(
            f"{argument('add_constant')} applies to distances, not to {pairs}. Drop it."
        )
    if method.needs_classes and label is None:
        raise InputError(f"{named} learns from classes. Give {argument('label', 'COLUMN')}.")
    allowed = preparations_for(given.metric)
    if allowed and (layout.prepare not in ("auto", *allowed) or isinstance(given.pcs, int)):
        raise InputError(
            f"{argument('metric', given.metric)} needs the values as they are. Drop "
            f"{argument_name('prepare')} and {argument('pcs')}."
        )
    if saves and holds not in method.accepts:
        raise InputError(
            f"{named} turns similarities into distances, which takes each row's similarity to "
            f"itself, and new rows come without one. To {argument('save')} a model, give "
            f"{argument('distances', True)}, or use {methods_that(lambda m: holds in m.accepts)}."
        )
    given.check()
    if given.metric is not None:
        check_metric(given.metric)


def lay_out(table: Table, label: str | None, layout: Layout, given: Hyperparameters) -> Embedded:
    """`check_layout` has passed."""
    method = METHODS[layout.name]
    if layout.holds == "features":
        prepared = prepare_features(table, layout.prepare, given.metric)
    else:
        prepared = _pairs(table, layout)
    projection, rows = prepared[:2]
    if method.needs_classes:
        rows = replace(rows, classes=_classes(table, str(label)))
    if (given.k or 0) >= rows.n_rows:
        raise InputError(
            f"{argument('k')} is {given.k:,}, and {table.source} has {rows.n_rows:,} rows. Use a "
            f"smaller {argument('k')}."
        )
    # Landmarks are taken at fixed places among the rows, so a seed shuffles the rows.
    order = np.arange(rows.n_rows)
    if given.seed is not None:
        order = np.random.default_rng(given.seed).permutation(order)
        rows = rows.take(order)
    features, least = rows.values, layout.dims if isinstance(layout.dims, int) else 1
    try:
        rows, start = starting_rows(method, rows, least, given)
        dims = _settle_dims(layout, rows, given, table.source)
        with noting_warnings() as doubts:
            estimator = fit_method(method, rows, dims.n_dims, given)
            placed = coordinates_of(estimator, rows)
            titles = projection.titles()
            fit = Fit(estimator, rows, placed, table.ids[order], features, titles, *start)
            if found := collapse(fit):
                warnings.warn(describe_collapse(found), NearfoldWarning, stacklevel=4)
        measures = describe_measure(method, fit, MEASURES[method.measure](fit))
    except InputError:
        raise
    except ValueError as error:
        named = argument("method", layout.name)
        raise InputError(f"{named} cannot embed {table.source}: {error}") from None
    summary = [
        *describe_data(table, prepared, layout.holds, layout.prepare),
        *describe_fit(layout.name, fit, dims, given, label),
        *measures,
    ]
    turn = [Reordering(order)] if layout.holds != "features" and given.seed is not None else []
    projection = replace(projection, steps=(*turn, *start, estimator))
    placed = placed[np.argsort(order)]
    return Embedded(projection, fit, order, placed, dims.n_dims, summary, measures[0], doubts)


def coordinates_of(estimator: Any, rows: Rows) -> Array:
    """Of the rows that it was fitted to."""
    own = getattr(estimator, "embedding_", None)
    return np.asarray(estimator.transform(rows.values) if own is None else own)


def prepare_features(table: Table, prepare: str, metric: str | None = None) -> Prepared:
    names = table.feature_names or ()
    if len(names) == len(table.ids) > 2 and names == tuple(map(str, table.ids)):
        warnings.warn(
            f"{table.source} has the same names for its rows and columns, and is taken for a table "
            f"of features. For a matrix of pairs, use `embed` and add "
            f"{argument('distances', True)} or {argument('similarities', True)}.",
            NearfoldWarning,
            stacklevel=5,
        )
    _require_rows(table)
    prepared = prepare_table(table, prepare, metric)
    # Categories become columns of 0 and 1, which any metric of presence can take.
    check_discrete(metric, prepared.rows.values if table.categories else table.values, table.source)
    if not column_spreads(prepared.rows.values).any():
        raise InputError(f"The rows of {table.source} are all alike, so there is nothing to embed.")
    return prepared


def _require_rows(table: Table) -> None:
    if len(table.ids) < 2:
        raise InputError(f"{table.source} has one row, and an embedding needs two or more.")


def _pairs(table: Table, layout: Layout) -> Prepared:
    _require_rows(table)
    method, values, holds = METHODS[layout.name], table.values, layout.holds
    if (pair := first_pair(np.isnan(values))) and not method.accepts_gaps:
        raise InputError(
            f"{table.source} has no value for {counted(count_missing(values) // 2, 'pair')}, such "
            f"as {name_pair(table.ids, pair)}, and {argument('method', layout.name)} needs them "
            f"all. Fill them in, or use {methods_that(lambda other: other.accepts_gaps)}."
        )
    if holds not in method.accepts:
        values, holds = distances_of_similarities(table), "distances"
    features = Features.of(table, in_order=True)
    return Prepared(Projection(features, Measurements.of(features)), Rows(values, holds=holds))


def _classes(table: Table, label: str) -> Array:
    codes, classes = class_codes(table.column(label))
    n_known = int(np.sum(codes >= 0))
    if not 1 < len(classes) < n_known:
        raise InputError(
            f"Column {label!r} of {table.source} has {counted(len(classes), 'class', 'classes')} "
            f"in {counted(n_known, 'row')}. Name one with two classes or more, that rows share."
        )
    return codes


def _settle_dims(layout: Layout, rows: Rows, given: Hyperparameters, source: str) -> Dims:
    method = METHODS[layout.name]
    most = method.most_dims(rows)

    def fit(rows: Rows, dims: int, name: str = layout.name) -> Any:
        return fit_method(METHODS[name], rows, dims, given)

    if isinstance(layout.dims, str):
        with quietly():
            return DIMS_RULES[method.dims_rule](fit, rows, most)
    if layout.dims is None:
        return Dims(min(2, most), "default" if most >= 2 else "most", {})
    if layout.dims > most:
        sizes = [counted(rows.n_rows, "row")]
        sizes += [counted(rows.width, "feature")] * (rows.holds == "features")
        sizes += [counted(rows.n_classes, "class", "classes")] * method.needs_classes
        raise InputError(
            f"{argument('dims')} is {layout.dims:,}, and {source} ({', '.join(sizes)}) allows "
            f"{layout.name} at most {most:,}. Use a smaller {argument('dims')}."
        )
    return Dims(int(layout.dims), "given", {})
