"""The map that NCA and LMNN start from, and that their penalty holds them near."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from nearfold.errors import argument_name
from nearfold.methods.lda import LinearDiscriminantAnalysis
from nearfold.methods.parameters import words
from nearfold.methods.pca import PCA
from nearfold.methods.routines import Standard
from nearfold.runtime import Array, Matrix, require_memory
from nearfold.search import build_index

STARTS = (words("auto", "pca", "lda", "identity", "random"), np.ndarray)
# Enough rows to judge a scale, or to find axes that will be refined anyway.
_ROWS_FOR_SCALE, _ROWS_FOR_AXES = 4096, 20_000


def starting_map(
    init: Any, n_components: int | None, data: Standard, classes: Array, random: Any
) -> Array:
    """A map of the standardised rows. An array is the user's map of the raw ones, used as it is."""
    n_rows, width = data.rows.shape
    if n_components is not None and n_components > width:
        raise ValueError(
            "The preferred dimensionality of the projected space "
            f"`{argument_name('n_components')}` ({n_components}) "
            f"cannot be greater than the given data dimensionality ({width})!"
        )
    if isinstance(init, np.ndarray):
        return data.from_raw(_checked(init, n_components, width))
    count = n_components or width
    # L-BFGS keeps about thirty arrays of the map's size.
    require_memory(
        30 * 8 * count * width,
        f"Learning {count:,} components of {width:,} features",
        f"Pass a smaller {argument_name('n_components')}.",
    )
    if init == "auto":
        init = "pca" if count < width else "identity"
        if count <= classes.max() < n_rows - 1:
            init = "lda"
    chosen = np.sort(random.permutation(n_rows)[:_ROWS_FOR_AXES])
    axes = _axes(init, count, data.rows[chosen], classes[chosen], random) * (data.factors > 0)
    return np.asarray(
        axes / _spacing(data.rows[random.permutation(chosen)[:_ROWS_FOR_SCALE]] @ axes.T)
    )


def _axes(init: str, count: int, rows: Matrix, classes: Array, random: Any) -> Array:
    width = rows.shape[1]
    if init == "identity":
        return np.eye(count, width)
    # Axes that PCA or LDA cannot supply are short and random: from 0 they could never grow.
    axes: Array = random.standard_normal((count, width)) / np.sqrt(width)
    if init == "random":
        return axes
    if init == "pca":
        found = PCA(min(count, rows.shape[0] - 1)).fit(rows).components_
    else:
        lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto").fit(rows, classes)
        found = lda.scalings_.T[: min(count, len(lda.classes_) - 1)]
    axes *= 0.01
    axes[: len(found)] = found
    return axes


def _spacing(placed: Array) -> float:
    """The length that puts a row's tenth neighbour 2 beyond its first, in squared distance.

    At that scale a softmax is neither flat nor all on one row, and a margin of 1 means something.
    """
    queries = placed[:500]
    distances = build_index(placed).nearest(queries, min(11, len(placed)))[0] ** 2
    gap = np.mean(distances[:, -1] - distances[:, 1]) / 2
    # Where rows repeat, the gaps between the distinct ones are what counts.
    return float(np.sqrt(max(gap, placed.var(axis=0).sum() / 100)) or 1.0)


def _checked(init: Array, n_components: int | None, width: int) -> Array:
    init = check_array(init, dtype=np.float64)
    rows, columns = init.shape
    if columns != width:
        raise ValueError(
            f"The input dimensionality ({columns}) of the given linear transformation `init` must "
            f"match the dimensionality of the given inputs `X` ({width})."
        )
    if rows > columns:
        raise ValueError(
            f"The output dimensionality ({rows}) of the given linear transformation `init` cannot "
            f"be greater than its input dimensionality ({columns})."
        )
    if n_components not in (None, rows):
        raise ValueError(
            f"The preferred dimensionality of the projected space `n_components` ({n_components}) "
            f"does not match the output dimensionality of the given linear transformation `init` "
            f"({rows})!"
        )
    return init
