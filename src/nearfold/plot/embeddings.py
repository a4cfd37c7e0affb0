"""Embeddings, how well they fit, and the distances that they start from."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearfold import figures
from nearfold.diagnostics import Fit, checked_space, spectrum
from nearfold.errors import InputError
from nearfold.figures import Axes
from nearfold.methods import ClassicalMDS, Embedding, LinearMap, choose_landmarks
from nearfold.plot.inputs import fitted, last_step, n_axes, split_label, wrong_kind
from nearfold.prepare import Rows, prepare_table
from nearfold.runtime import Array
from nearfold.tables import read_data, read_table
from nearfold.views import Coloring, Gallery, Points, Shepard, Spectrum, loadings
from nearfold.workflows import Comparison, labelled_table, method_of

_ROWS_PAIRED = 1_000


def embedding(
    result: Any,
    data: Any = None,
    *,
    label: Any = None,
    dims: int | Sequence[int] = 2,
    names: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw any embedding in two or three dimensions, with one scale on all axes.

    Parameters
    ----------
    result : DataFrame, array, Comparison, or fitted embedding
        The result of `embed`; coordinates of shape (n_samples, n_dims); the result of `compare`,
        for its recommended method; or an estimator, which may be a pipeline's last step.
    data : AnnData, DataFrame, array or path, optional
        The rows. An estimator that keeps no `embedding_`, such as PCA, needs them.
    label : str or array-like of shape (n_samples,), optional
        What to colour by: a column of `data` or of `result`, or a value for each row. By default
        it is the label that `embed` or `compare` was given.
    dims : int or sequence of int, default=2
        2 or 3 for the first axes, or two or three axes by their numbers from 1, such as (1, 3).
    names : bool, optional
        Whether to name the rows. By default they are named if they have names and are 60 or fewer.
        If they are not, more than ten classes are named on a flat map.
    ax : matplotlib Axes, optional
        For three dimensions, it needs `projection="3d"`.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> plot.embedding(embed("wine.csv", "lda", label="cultivar"))
    >>> plot.embedding(Isomap(n_components=3).fit(X), label=y, dims=3)
    """
    points, found = _points(result, data, label)
    width = points.coordinates.shape[1]
    axes = list(dims) if isinstance(dims, Sequence) else [1, 2, 3][:dims] if dims in (2, 3) else []
    axes = [1] if width == 1 and dims == 2 else axes if len(axes) in (2, 3) else []
    if not axes or not set(axes) <= set(range(1, width + 1)):
        raise InputError(
            f"dims is {dims!r}, and the embedding has {width:,}. Give 2, 3, or two or three axes "
            "by their numbers from 1, and embed in at least as many dimensions."
        )
    ax = figures.axes(ax, (6.4, 4.8), max(2, len(axes)))
    titles = figures.axis_titles(found, width)
    return figures.embedding(ax, points, titles, [at - 1 for at in axes], names)


def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's map of the same rows, with its score, the recommended method first.

    Parameters
    ----------
    result : Comparison
        What `compare` returned.
    ax : matplotlib Axes, optional
        The maps divide its area, and are its `child_axes`.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(result, Comparison):
        raise wrong_kind("comparison", "the result of nearfold.compare", result)
    found = Gallery.of(result)
    return figures.gallery(figures.axes(ax, figures.gallery_size(found)), found)


def scree(model: Any, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw what each axis holds: its share of the variance, its eigenvalue, or what is left.

    Parameters
    ----------
    model : PCA, LinearDiscriminantAnalysis, KernelPCA, ClassicalMDS or Isomap
        Already fitted. It may be a pipeline's last step.
    data : AnnData, DataFrame, array or path, optional
        The rows that it was fitted to. With them it is fitted again in eight dimensions, and the
        further axes are drawn in grey.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    estimator = last_step(model)[0]
    found = None
    if isinstance(estimator, Embedding):
        method_of(estimator)
        found = Spectrum.of(estimator, None if data is None else spectrum(fitted(model, data)[0]))
    if found is None:
        wanted = "nearfold's PCA, LinearDiscriminantAnalysis, KernelPCA, ClassicalMDS or Isomap"
        raise wrong_kind("scree", wanted, estimator)
    return figures.scree(figures.axes(ax), found)


def biplot(
    model: Any, data: Any, *, label: Any = None, n_features: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the rows on a linear map's first two axes, with an arrow for each leading feature.

    An arrow is the feature's loading on the two axes; for LDA and the learned metrics, that of the
    standardised feature. All arrows are stretched alike, to reach as far as the rows.

    Parameters
    ----------
    model : PCA, LinearDiscriminantAnalysis, NeighborhoodComponentsAnalysis, LMNN or ITML
        Already fitted. It may be a pipeline's last step.
    data : AnnData, DataFrame, array or path
    label : str or array-like of shape (n_samples,), optional
        What to colour by: a column of `data`, or a value for each row.
    n_features : int, default=10
        How many of the longest arrows to draw.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(estimator := last_step(model)[0], LinearMap):
        raise wrong_kind("biplot", "one of nearfold's linear maps, such as PCA", estimator)
    if not isinstance(n_features, int | np.integer) or n_features < 1:
        raise InputError(f"n_features must be a whole number from 1 up, not {n_features!r}.")
    fit, table, column = fitted(model, data, label)
    if fit.coordinates.shape[1] < 2:
        raise InputError("A biplot needs two axes, and the model has one. Use plot.embedding.")
    arrows = loadings(fit)[:2].T
    longest = np.argsort(-np.hypot(*arrows.T), kind="stable")[:n_features]
    points = Points.of(fit.coordinates, table.ids, _colors(Coloring.of_table(table, column), label))
    titles, features = (
        figures.axis_titles(Spectrum.of(estimator), 2),
        [fit.titles[x] for x in longest],
    )
    return figures.biplot(figures.axes(ax, (6.4, 4.8)), points, titles, arrows[longest], features)


def shepard(result: Any, data: Any, *, precomputed: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the distance between two rows on a map against that in the data, for up to 2,500 pairs.

    Parameters
    ----------
    result : fitted embedding, DataFrame or array
        An estimator, whose own metric measures the data; the result of `embed`; or coordinates.
    data : AnnData, DataFrame, array or path
        The rows, or their matrix of distances. For `embed`'s result they are prepared as they
        were then. Otherwise give them as they were embedded, after any scaling.
    precomputed : bool, default=False
        With coordinates: whether `data` holds distances. Otherwise they are Euclidean.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if isinstance(last_step(result)[0], Embedding):
        fit = fitted(result, data)[0]
    else:
        coordinates, _, own = _coordinates(result)
        plain = "distances" if precomputed else "features", "none", "euclidean"
        holds, prepare, metric = getattr(result, "attrs", {}).get("input", plain)
        if holds == "features":
            table = read_table(data, annotations=list(map(str, own)))
            rows = prepare_table(table, prepare).rows
        else:
            table = read_data(data, holds, None)
            rows = Rows(table.values, holds=holds)
        _require_same_rows(len(coordinates), len(table.ids))
        # Of an estimator, only the metric is needed.
        fit = Fit(ClassicalMDS(metric=metric), rows, coordinates, table.ids, rows.values, ())
    found = Shepard.of(fit)
    return figures.shepard(figures.axes(ax, (4.4, 4.0)), found)


def concentration(data: Any, *, metric: Any = "euclidean", ax: Axes | None = None) -> Axes:
    """Draw how the distances between rows spread round their mean, among up to 1,000 rows.

    In many dimensions they crowd together, and "nearest" means little. The legend gives their
    standard deviation over their mean, as `diagnostics.distance_concentration` does.

    Parameters
    ----------
    data : AnnData, DataFrame, array or path
        Or a dict of several, by name, to draw together.
    metric : str or callable, default="euclidean"
        As in `NearestNeighbors`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> plot.concentration({f"{d} features": rng.normal(size=(500, d)) for d in (2, 20, 200)})
    """
    is_several = isinstance(data, Mapping) and data and all(n_axes(x) != 1 for x in data.values())
    distances = {}
    for name, each in data.items() if is_several else [(None, data)]:
        values = each if metric == "precomputed" else read_table(each).values
        try:
            space = checked_space(values, metric)
        except ValueError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{cause} Distances need two rows or more, with no gaps.") from None
        name = f"{space.points.shape[1]:,} features" if name is None else str(name)
        space = space.take(choose_landmarks(len(space), min(len(space), _ROWS_PAIRED)))
        square = np.hstack(list(space.tiles(np.arange(len(space)), 0)))
        if not square.any():
            raise InputError("The rows are all alike, so they have no distances to draw.")
        distances["distances" if metric == "precomputed" and not is_several else name] = (
            square[np.triu_indices(len(space), 1)] / square.max()
        )
    return figures.concentration(figures.axes(ax), distances)


def _points(result: Any, data: Any, label: Any) -> tuple[Points, Spectrum | None]:
    if isinstance(result, Comparison):
        if label is None:
            found = Gallery.of(result)
            return Points.of(found.maps[found.best], found.ids, found.coloring), None
        result = pd.DataFrame(result.maps[result.best], result.ids)
    estimator, axes = last_step(result)[0], None
    if isinstance(estimator, Embedding):
        method_of(estimator)
        axes = Spectrum.of(estimator)
        if data is not None:
            fit, table, column = fitted(result, data, label)
            colors = _colors(Coloring.of_table(table, column), label)
            return Points.of(fit.coordinates, table.ids, colors), axes
    if hasattr(estimator, "fit") and not hasattr(estimator, "embedding_"):
        if data is None or not hasattr(result, "transform"):
            kind = type(estimator).__name__
            raise InputError(f"This {kind} keeps no rows. Give them too, or give its coordinates.")
        rows, label = split_label(data, label)
        result, data = result.transform(rows), None
    coordinates, ids, own = _coordinates(getattr(estimator, "embedding_", result))
    if data is not None:
        table, name = labelled_table(data, label)
        _require_same_rows(len(coordinates), len(table.ids))
        if name is not None:
            return Points.of(
                coordinates, table.ids, _colors(Coloring.of_table(table, name), label)
            ), axes
    cells = split_label(own, own.columns[0] if label is None and own.shape[1] else label)[1]
    coloring = None if cells is None else Coloring.of(str(cells.name), cells)
    return Points.of(coordinates, ids, coloring), axes


def _colors(coloring: Coloring | None, label: Any) -> Coloring | None:
    """Values that were given apart from the data go by their own name, if they have one."""
    if coloring is None or isinstance(label, str):
        return coloring
    return coloring._replace(name=str(getattr(label, "name", None) or ""))


def _coordinates(result: Any) -> tuple[Array, Array, pd.DataFrame]:
    """Those of `embed`'s frame or of any other table; its ids; and its other columns."""
    if hasattr(result, "obsm"):
        raise InputError('Give the coordinates, and then the cells: (adata.obsm["X_umap"], adata).')
    if n_axes(result) not in (1, 2) or not len(result):
        raise wrong_kind("embedding", "coordinates, an embedding, or what embed returns", result)
    frame = pd.DataFrame(result)
    dims = [name for name in frame if re.fullmatch(r"dim\d+", str(name))]
    dims = dims or list(frame.select_dtypes("number"))
    coordinates = frame[dims].to_numpy(float)
    if not dims or not np.isfinite(coordinates).all():
        raise InputError("Coordinates must be numbers, with no gaps. Drop the rows that have any.")
    ids = np.asarray(frame.get("id", frame.index))
    return coordinates, ids, frame.drop(columns=[*dims, "id"], errors="ignore")


def _require_same_rows(embedded: int, given: int) -> None:
    if embedded != given:
        raise InputError(
            f"The embedding has {embedded:,} rows, and the data {given:,}. Give the same rows."
        )
