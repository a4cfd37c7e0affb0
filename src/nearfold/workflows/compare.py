"""`compare`: every method on one table, side by side."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from nearfold import diagnostics, figures
from nearfold.catalogue import METHODS, Choices, Columns, Method, Reading, Scoring, sort_arguments
from nearfold.diagnostics import VOTERS
from nearfold.errors import InputError, argument
from nearfold.labelling import (
    Examples,
    Voters,
    blanks_of,
    check_columns,
    class_codes,
    fit_method,
    fit_space,
    read_examples,
    starting_rows,
    target_numbers,
)
from nearfold.linalg import column_spreads, gaps_as_zeros, observed_means
from nearfold.methods import choose_landmarks
from nearfold.models import PathLike
from nearfold.prepare import Rows, fit_preparation, place
from nearfold.report import (
    compare_page,
    counted,
    describe_data,
    describe_diagnostics,
    describe_trial,
    recommend,
)
from nearfold.runtime import Array, Matrix, progress, quietly
from nearfold.tables import ReadOptions, Table, read_data
from nearfold.views import Gallery
from nearfold.workflows.layout import coordinates_of, prepare_features
from nearfold.workflows.outputs import Outputs, files_among, without_folders

# The data's diagnostics are quick, and depend on the number of rows, so they get more of them.
_ROWS_DIAGNOSED, _FEWEST_ROWS, _ROWS_TO_WARM_UP, _NEIGHBORS = 20_000, 5, 250, 10
# Structure is judged in the space that the graph methods take their neighbours from.
_GRAPHS = METHODS["isomap"]
_SCORES = ["trustworthiness", "continuity", "neighbors_kept", "stress", "seconds"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. `rows`, `ids`, `labels` and `maps` are of all the rows, or a sample.

    Attributes
    ----------
    table : DataFrame
        A row to each method: `method`, `dims`, `accuracy` or `r2`, `trustworthiness`,
        `continuity`, `neighbors_kept`, `stress`, `seconds` and `note`. One that failed has gaps.
    best : str
        The recommended method. `recommendation` says why, in a sentence.
    summary, diagnostics : list of str
        What was done, and what was found of the data themselves.
    rows, ids, labels : ndarray of shape (n_rows,)
        Positions in the data, names, and classes as text or a target's numbers, or else None.
    maps : dict of ndarray of shape (n_rows, 2)
        By method.
    """

    table: pd.DataFrame
    best: str
    recommendation: str
    summary: list[str]
    diagnostics: list[str]
    rows: Array
    ids: Array
    labels: Array | None
    maps: dict[str, Array]

    def __repr__(self) -> str:
        numbers = self.table.drop(columns="note").astype({"dims": float})
        formats = {"float_format": "{:.4f}".format, "formatters": {"dims": "{:.0f}".format}}
        text = numbers.to_string(index=False, na_rep="", **formats)
        notes = [f"{row.method}: {row.note}" for row in self.table.itertuples() if row.note]
        parts = self.summary, [text, *notes], self.diagnostics, [self.recommendation]
        return "\n\n".join(map("\n".join, parts))


def compare(
    data: Any,
    label: str | None = None,
    *,
    report: PathLike | None = None,
    plot: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Run every method on a table, and say what each keeps and which to use.

    Parameters
    ----------
    data : path, AnnData, frame, dict, list of dicts or array
    label : str, optional
        The column of classes. It adds held-out accuracy, and the methods that learn from classes.
    report, plot : path, optional
        Where to write each method's map: as an .html page, and as a .png, .svg or .pdf figure.
    **options
        The other flags of `nearfold compare`: `target`, `group`, `unlabelled`, `dims`, `prepare`,
        `sample`, and those for reading.
    """
    arguments = {"label": label, **options}
    columns, scoring, reading = sort_arguments(arguments, Columns, Scoring, Reading)
    outputs = Outputs.of_call("compare", label or columns.target, scoring, report=report, plot=plot)
    return compare_source(data, outputs, columns, scoring, ReadOptions.of(**vars(reading)))


def compare_source(
    data: Any, outputs: Outputs, columns: Columns, scoring: Scoring, options: ReadOptions
) -> Comparison:
    """Read, compare, and write the pictures. The table is left for the caller to write."""
    label = check_columns(columns)
    if len(columns.labels) > 1:
        raise InputError(f"compare scores one level of classes. Give {argument('label', label)}.")
    if label is None and (columns.group, columns.unlabelled) != (None, None):
        raise InputError(
            f"{argument('unlabelled' if columns.group is None else 'group')} applies to accuracy, "
            f"which needs answers. Give {argument('label', 'COLUMN')}."
        )
    outputs.check(inputs := files_among(data, *options.files), of_rows=False)
    table = read_data(
        data, "features", label, options.grouped_by(columns.group if label else "none")
    )
    result = _compared(_in_own_order(table), columns, scoring)
    if outputs.report is not None:
        ids = table.ids[result.rows]
        shown = replace(result, ids=ids, summary=list(without_folders(result.summary, inputs)))
        compare_page(shown, table.source, label, outputs.origin(inputs, table)).save(outputs.report)
    if outputs.plot is not None:
        gallery = Gallery.of(result, label)
        with figures.saving(outputs.plot, figures.gallery_size(gallery)) as ax:
            figures.gallery(ax, gallery)
    return result


def _in_own_order(table: Table) -> Table:
    """A projection sorts features by name. Those with none are sorted here, by their values."""
    if table.feature_names is not None or table.categories:
        return table
    filled = gaps_as_zeros(table.values)
    order = np.lexsort((column_spreads(filled), observed_means(filled)))
    return replace(table, values=table.values[:, order])


def _compared(whole: Table, columns: Columns, scoring: Scoring) -> Comparison:
    n_rows = len(whole.ids)
    kept, table = choose_landmarks(n_rows, min(n_rows, max(scoring.sample, _ROWS_DIAGNOSED))), whole
    if len(kept) < n_rows:
        table = replace(whole.take(kept), source=f"a sample of {whole.source}")
    prepared = prepare_features(table, scoring.prepare)
    chosen, broad = choose_landmarks(len(kept), min(len(kept), scoring.sample)), prepared.rows
    prepare, labels, folds = prepared.projection.preparation.name, None, []
    if (n_distinct := broad.take(chosen).n_distinct) < _FEWEST_ROWS:
        raise InputError(
            f"{table.source} has {counted(n_distinct, 'distinct row')}, and comparing methods "
            f"needs {_FEWEST_ROWS} or more. Use `embed`."
        )
    if columns.label is not None:
        codes, classes = class_codes(table.column(columns.label), blanks_of(columns))
        broad = replace(broad, classes=codes)
        labels = np.array([*map(str, classes), ""], object)[codes[chosen]]
    elif columns.target is not None:
        broad = replace(broad, numbers=target_numbers(table, columns.target, blanks_of(columns)))
        labels = broad.take(chosen).numbers
    if columns.answers:
        folds = _folds(table.take(chosen), broad.take(chosen), columns, prepare)
    bench = Bench(rows := broad.take(chosen), folds, scoring.dims)

    names = [
        name
        for name, method in METHODS.items()
        if columns.labels or not method.needs_classes or (folds and method.takes_numbers)
    ]
    lines = []
    with progress("Comparing methods", len(names)) as advance:
        for name in names:
            lines.append(bench.attempt(name))
            advance(1)
    if not bench.maps:
        raise InputError(f"No method can embed {table.source}. {names[0]}: {lines[0]['note']}")
    scores = [bench.score_name] * bool(folds) + _SCORES
    results = pd.DataFrame(lines, columns=["method", "dims", *scores, "note"])
    results = results.astype({"dims": "Int64"}).round(4)
    worked = results[results["method"].isin(list(bench.maps))]
    summary = [
        *describe_data(table, prepared, "features", scoring.prepare),
        *describe_trial(rows, n_rows, bench.original, bench.k, len(folds), columns, prepare),
    ]
    diagnosed, start = starting_rows(_GRAPHS, broad, 1)
    findings = describe_diagnostics(diagnosed, bool(start), _diagnose(diagnosed), worked)
    best, advice = recommend(worked, bench.accuracy("none") if folds else None, rows.classes)
    shown = kept[chosen], table.ids[chosen], labels, bench.maps
    return Comparison(results, best, advice, summary, list(findings), *shown)


def _folds(
    table: Table, rows: Rows, columns: Columns, prepare: str
) -> list[tuple[Examples, Examples]]:
    """The rows that vote and those held out, as `label` prepares and deals them."""
    n_known = (known := rows.with_answers()).n_rows
    if known.numbers is not None and len(np.unique(known.numbers)) < 2:
        raise InputError(
            f"Column {columns.target!r} of {table.source} does not vary in the rows compared. Name "
            f"one that does, or drop {argument('target')}."
        )
    if known.classes is not None and not 1 < rows.n_classes < n_known:
        raise InputError(
            f"Column {columns.label!r} of {table.source} has "
            f"{counted(rows.n_classes, 'class', 'classes')} in the {counted(n_known, 'row')} "
            f"compared. Name one with two classes or more, that rows share, or drop "
            f"{argument('label')}."
        )
    examples, projection, _ = read_examples(table, columns, prepare)
    projection = fit_preparation(projection, examples.values, prepare)
    values = projection.prepare(examples.values)
    examples = replace(examples, values=values, is_expression=rows.is_expression)
    return [(examples.take(voters), examples.take(asked)) for voters, asked in examples.folds()]


def _diagnose(rows: Rows) -> dict[str, Any]:
    X, k = rows.values, min(_NEIGHBORS, rows.n_distinct // 2)
    found: dict[str, Any] = {
        "dimension": diagnostics.intrinsic_dimension(X, n_neighbors=k),
        "concentration": diagnostics.distance_concentration(X),
        "hubness": diagnostics.hubness(X, n_neighbors=k),
    }
    if rows.classes is not None:
        known = rows.take(np.flatnonzero(rows.classes >= 0))
        found["error"] = diagnostics.misclassification_rate(known.values, known.classes)
        found["bounds"] = diagnostics.bayes_error_bounds(known.values, known.classes)
    return found


class Bench:
    """Tries methods on one set of rows, in the same folds, and keeps their `maps`."""

    def __init__(self, rows: Rows, folds: list[tuple[Examples, Examples]], dims: int) -> None:
        self.rows, self.folds, self.dims = rows, folds, dims
        self.k = min(_NEIGHBORS, (rows.n_rows - 1) // 3)
        self.score_name = "accuracy" if rows.numbers is None else "r2"
        self.maps: dict[str, Array] = {}
        self._starts: dict[tuple[int, int], tuple[Rows, Matrix, float]] = {}
        self.original = self._start(_GRAPHS, -1)[0]

    def attempt(self, name: str) -> dict[str, Any]:
        """A method's row of the table. Whatever goes wrong with it becomes its note."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                line = self._measure(name, caught)
            except Exception as error:
                line = {"note": f"Failed: {str(error) or type(error).__name__}"}
        return {"method": name, **line, "note": " ".join(line["note"].split())}

    def accuracy(self, space: str) -> float:
        """On held-out rows. For numbers it is the share of their variance that is explained."""
        chosen = Choices(space=space, dims=self.dims, k=VOTERS, weights="uniform", balance=False)
        losses = []
        for fold, (known, held) in enumerate(self.folds):
            rows, asked, _ = self._start(METHODS.get(space, _GRAPHS), fold)
            with quietly():
                steps = fit_space(replace(known, values=rows.values, groups=rows.groups), chosen)
            voters = Voters(place(steps, rows.values), known.head, chosen)
            decided = voters.decisions(place(steps, asked), [voters.rule])[0]
            losses.append(held.head.losses(decided, np.arange(len(held))))
        unit = 1 if self.rows.numbers is None else np.nanvar(self.rows.numbers)
        return float(1 - np.concatenate(losses).mean() / unit)

    def _start(self, method: Method, fold: int) -> tuple[Rows, Matrix, float]:
        """A fold's rows and held-out rows, or at -1 all the rows, and the time that they took.

        Methods that start from as many principal components share them.
        """
        known, held = (self.rows, None) if fold < 0 else (each.rows for each in self.folds[fold])
        asked = held and held.values
        if not (count := method.usual_pcs(known)):
            return known, asked, 0
        if (fold, count) not in self._starts:
            began = perf_counter()
            rows, steps = starting_rows(method, known, self.dims)
            self._starts[fold, count] = rows, held and place(steps, asked), perf_counter() - began
        return self._starts[fold, count]

    def _measure(self, name: str, caught: list[Any]) -> dict[str, Any]:
        method, line = METHODS[name], dict[str, Any]()
        rows, _, seconds = self._start(method, -1)

        def embedded(rows: Rows, dims: int) -> Array:
            rows = starting_rows(method, rows, dims)[0]
            dims = min(dims, rows.width, method.most_dims(rows))
            return coordinates_of(fit_method(method, rows, dims), rows)

        # Loading kernels is no part of a method's time, so the timed fit is never the first.
        if self.folds:
            line[self.score_name] = self.accuracy(name)
        else:
            with suppress(ValueError):
                embedded(rows.sample(_ROWS_TO_WARM_UP), self.dims)
        caught.clear()
        began = perf_counter()
        placed = embedded(rows, self.dims)
        line |= {"dims": placed.shape[1], "seconds": seconds + perf_counter() - began}
        line["note"] = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
        for measure in (
            diagnostics.trustworthiness,
            diagnostics.continuity,
            diagnostics.neighbors_kept,
        ):
            line[measure.__name__] = measure(self.original.values, placed, n_neighbors=self.k)
        line["stress"] = diagnostics.stress(self.original.values, placed)
        placed = placed if self.dims == 2 else embedded(rows, 2)
        self.maps[name] = np.pad(placed, ((0, 0), (0, 2 - placed.shape[1])))
        return line
