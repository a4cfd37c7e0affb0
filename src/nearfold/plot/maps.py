"""A query among its reference, a row among its neighbours, and decision boundaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from nearfold import figures
from nearfold.errors import InputError
from nearfold.figures import Axes
from nearfold.labelling import ClassHead, Extras
from nearfold.neighbors import (
    Classes,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    Targets,
)
from nearfold.plot.inputs import last_step, n_axes, reference_in, split_label, wrong_kind
from nearfold.runtime import Array, dense, quietly
from nearfold.tables import listing
from nearfold.views import Coloring, LabelView, Legend, Points, space_map
from nearfold.workflows import Reference, Viewing

_VIEWS, _FEWEST_FOR_UMAP = ("umap", "space", "pca"), 10


def map(
    reference: Any,
    query: Any,
    *,
    view: str | None = None,
    map: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw a labelled query on the map of its reference, as the report does.

    The reference is pale. Ambiguous rows are outlines, and novel ones crosses.

    Parameters
    ----------
    reference : Reference, AutoNeighborsClassifier or AutoNeighborsRegressor
        Already fitted.
    query : AnnData, DataFrame, array or path
    view : {"umap", "space", "pca"}, optional
        A UMAP of the space where neighbours are sought, that space's principal axes, or those of
        the features. By default it is "umap" for more than three classes.
    map : str, optional
        In place of `view`, coordinates that the reference has, or else the query: "obsm/X_umap",
        or two columns, "x,y". "query:obsm/X_umap" takes the query's where both have them.
    color : str, optional
        "confidence", "novelty", or the column of a level of classes. By default, the answers.
    ax : matplotlib Axes, optional
    **options
        The keyword arguments of `Reference.predict`.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> reference = Reference().fit(atlas, label="cell_type")
    >>> plot.map(reference, sample).figure.savefig("map.pdf")
    """
    if (model := reference_in(reference)) is None:
        raise wrong_kind("map", "a fitted Reference and a query", reference)
    found = _viewing(model, query, view, map, options).view
    colors = _color(found, color)
    return figures.label_map(figures.axes(ax, figures.map_size(found)), found, view, colors)


def neighbors(
    model: Any,
    query: Any,
    row: int | str = 0,
    *,
    view: str | None = None,
    map: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw one row of a query, with a line to each of its neighbours.

    Beyond two dimensions the map is a flat view, so the neighbours need not look the nearest.

    Parameters
    ----------
    model : Reference or nearest-neighbour estimator
        Already fitted. It may be the last step of a pipeline.
    query : AnnData, DataFrame, array or path
    row : int or str, default=0
        The row's position from 0 or, as text, its id.
    view, map, **options
        For a `Reference`, as in `map`. Its first 50 neighbours are drawn.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if (reference := reference_in(model)) is None:
        if unused := [*options, *["view"] * bool(view), *["map"] * bool(map)]:
            raise InputError(f"{unused[0]}= goes with a Reference. Drop it.")
        return _of_estimator(model, query, row, ax)
    viewing = _viewing(reference, query, view, map, options, row)
    if (kind := view or viewing.view.map_kinds()[0]) == "query":
        raise InputError("The neighbours have no place on the query's own coordinates. Drop map=.")
    return figures.label_neighbors(
        figures.axes(ax, figures.map_size(viewing.view)), viewing.view, viewing.chosen, kind
    )


def boundaries(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[str | int] | None = None,
    resolution: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane of two features by a model's answers, with the rows on top.

    Parameters
    ----------
    model : classifier, regressor, pipeline or Reference
        Already fitted. A `Reference` gives its best label, even where a row would be novel.
    X : DataFrame or array of shape (n_samples, n_features)
        Rows as the model takes them. They set the extent of the plane.
    y : str or array-like of shape (n_samples,), optional
        A column of `X`, or each row's true answer.
    features : pair of str or int, optional
        The two columns, by name or position, if `X` has more. The others are held at their
        medians, or their commonest values.
    resolution : int, default=200
        The model is asked at this many points along each side.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if not hasattr(model, "predict"):
        raise wrong_kind("boundaries", "a fitted classifier, regressor or Reference", model)
    if not isinstance(resolution, int | np.integer) or resolution < 2:
        raise InputError(f"resolution must be a whole number from 2 up, not {resolution!r}.")
    if isinstance(model, Reference) and y is None:
        column = model.model.provenance.column
        y = column if column in getattr(X, "columns", ()) else None
    X, truth = split_label(X, y)
    is_frame = hasattr(X, "columns")
    frame = pd.DataFrame({name: X[name] for name in X.columns} if is_frame else dense(X))
    if is_frame and hasattr(model, "feature_names_in_"):
        frame = frame[[name for name in model.feature_names_in_ if name in frame]]
    pair = _two_columns(frame, features)
    points = frame[pair].to_numpy(float)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, (high - low) / 15, 1)
    across, up = np.linspace(low - margin, high + margin, resolution).T
    grid = pd.DataFrame(
        {name: _typical(cells) for name, cells in frame.items()}, range(resolution**2)
    )
    grid[pair[0]], grid[pair[1]] = (each.ravel() for each in np.meshgrid(across, up))
    answers, are_numbers = _predicted(model, grid if is_frame else grid.to_numpy())

    both, title = pd.Series(answers), "" if truth is None else str(truth.name)
    both = both if truth is None else pd.concat([both, truth], ignore_index=True)
    colors = (
        Coloring.by_number(title, both.to_numpy(float))
        if are_numbers
        else Coloring.by_class(title, both)
    )
    known = None if truth is None else colors.take(slice(len(grid), None))
    rows = Points.of(points, np.arange(len(points)), known)
    titles = [str(name) if is_frame else f"Feature {name}" for name in pair]
    drawn = (across, up), colors.take(slice(len(grid))), rows.coordinates, rows.coloring, titles
    return figures.boundaries(figures.axes(ax, (6.0, 4.2)), *drawn)


def _viewing(
    reference: Reference,
    query: Any,
    view: str | None,
    map: str | None,
    options: dict[str, Any],
    row: object = None,
) -> Viewing:
    if view is not None and view not in _VIEWS:
        raise InputError(f"view cannot be {view!r}. Choose from {', '.join(_VIEWS)}.")
    if view is not None and map is not None:
        raise InputError("Give either view= or map=: each chooses the map.")
    if view == "umap" and reference.model.positions.shape[0] < _FEWEST_FOR_UMAP:
        raise InputError(f"A UMAP needs {_FEWEST_FOR_UMAP} reference rows. Use view='space'.")
    return Viewing(reference, reference._results(query, options, Extras(report=True)), map, row)


def _color(view: LabelView, name: str | None) -> Legend | Coloring | None:
    choices: dict[str, Legend | Coloring] = {"novelty": view.novelty()}
    choices |= {"confidence": view.confidence()} if view.legends else {}
    choices |= {legend.name: legend for legend in view.legends}
    if name is not None and name not in choices:
        raise InputError(f"color cannot be {name!r}. Choose from {listing(list(choices))}.")
    return None if name is None else choices[name]


def _of_estimator(model: Any, query: Any, row: int | str, ax: Axes | None) -> Axes:
    model = getattr(model, "best_estimator_", model)
    estimator = getattr(last := last_step(model)[0], "best_estimator_", last)
    if not isinstance(estimator, KNeighborsClassifier | KNeighborsRegressor | NearestNeighbors):
        raise wrong_kind(
            "neighbors", "a fitted Reference or one of nearfold's kNN estimators", last
        )
    check_is_fitted(estimator)
    if estimator.metric == "precomputed":
        raise InputError("Precomputed distances give the rows no places. Fit to their features.")
    query = split_label(query if n_axes(query) != 1 else [query], None)[0]
    ids = [str(id) for id in getattr(query, "index", range(query.shape[0]))]
    at = ids.index(row) if row in ids else row
    if not isinstance(at, int | np.integer) or not -len(ids) <= at < len(ids):
        raise InputError(
            f"The query has no row {row!r}. Give a position from 0 to {len(ids) - 1:,}."
        )
    one = last_step(model, getattr(query, "iloc", query)[[at]])[1]
    voters, known = estimator.kneighbors(one, return_distance=False)[0], estimator._fit_X
    new = one.to_numpy(float) if hasattr(one, "columns") else one
    flat, question = space_map(known, new, known.shape[0]), getattr(estimator, "_question", None)
    coloring, title = None, f"Row {ids[at]}"
    if isinstance(question, Classes) and not estimator.outputs_2d_:
        coloring = Coloring.by_class("", pd.Series(estimator.classes_[question.codes.ravel()]))
        title += f": {estimator.predict(one)[0]}"
    elif isinstance(question, Targets) and question.values.size == known.shape[0]:
        coloring = Coloring.by_number("", question.values.ravel())
        title += f": {estimator.predict(one).item():.4g}"
    titles = list(getattr(estimator, "feature_names_in_", ["Feature 0", "Feature 1"]))
    titles = ["PC 1", "PC 2"] if known.shape[1] > 2 else titles
    titles = [titles[0], "Random heights"] if flat.is_spread else titles
    ax = figures.axes(ax, (6.0, 4.2))
    figures.equal_scales(ax)
    figures.neighbors(
        ax, flat.reference, coloring, flat.query[0], voters, (), np.ones(len(voters)), title
    )
    return figures.finish(ax, *titles)


def _two_columns(frame: pd.DataFrame, features: Sequence[str | int] | None) -> list[Any]:
    names = list(frame)
    given: list[Any] = names if features is None else list(features)
    pair = [x if x in names else dict(enumerate(names)).get(x, x) for x in given]
    if len(set(pair)) != 2 or len(pair) != 2 or not set(pair) <= set(names):
        raise InputError(
            f"Boundaries lie in the plane of two features, and X has {len(names):,}: "
            f"{listing(list(names), 6)}. Name two of them, as in features=(0, 1)."
        )
    for name in pair:
        if frame[name].dtype.kind not in "biuf" or frame[name].isna().all():
            raise InputError(f"Column {name!r} holds no numbers. Name two that do in features=.")
    return pair


def _typical(cells: pd.Series) -> Any:
    return cells.median() if cells.dtype.kind in "iuf" else next(iter(cells.mode()), None)


def _predicted(model: Any, rows: Any) -> tuple[Array, bool]:
    """The answers, and whether they are numbers. Much of a grid is novel, which is no news."""
    with quietly():
        if isinstance(model, Reference):
            has_classes = isinstance(model.model.head, ClassHead)
            result = model.predict(rows, **{"adapt": False} if has_classes else {})
            return result["best_label" if has_classes else "prediction"].to_numpy(), not has_classes
        answers = np.asarray(model.predict(rows))
    if answers.size != len(rows):
        raise InputError("The model has several outputs. Fit one to each, and draw them apart.")
    return answers.ravel(), is_regressor(model)
