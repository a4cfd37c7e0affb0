"""Coordinates from a kernel or from distances: centre, keep the positive axes, place new rows.

Distances are first made a kernel, in a unit that keeps their squares within float64:

    unit = unit_for(distances.max())
    fit = embed_exactly(as_kernel(distances, unit), count, unit)
    warn_of_empty_axes(fit.vectors)
    placed = fit.placement.place(as_kernel(new_distances, unit))
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearfold.errors import NearfoldWarning, argument
from nearfold.linalg.deviations import add_up
from nearfold.linalg.eigen import orient, top_eigenpairs
from nearfold.linalg.moments import power_of_two
from nearfold.runtime import Array, block_rows, iter_blocks, map_blocks, require_memory

_EPSILON = float(np.finfo(np.float64).eps)
_BLOCK_BYTES = 2**22


class Placement(NamedTuple):
    """Places rows, with the fit held fixed, from their kernel with the fitted rows or landmarks."""

    centre: Array  # (n_columns,): the mean kernel row of the training data
    axes: Array  # (n_columns, count): each column sums to 0

    def place(self, kernel_rows: Array) -> Array:
        """Coordinates, of shape (n_rows, count). `kernel_rows` is left as it is."""
        deviations = kernel_rows - self.centre
        # A distant row has a large mean, which the axes would cancel only to rounding.
        deviations -= deviations.mean(axis=1, keepdims=True)
        return np.asarray(deviations @ self.axes)


class Axes(NamedTuple):
    """A fit. An axis without a positive eigenvalue has length 0, and is 0 for every row."""

    lengths: Array  # (count,): square roots of the eigenvalues, falling
    vectors: Array  # (n_rows, count): unit columns, each with its largest entry positive
    placement: Placement

    @property
    def coordinates(self) -> Array:
        return np.asarray(self.vectors * self.lengths)

    @property
    def eigenvalues(self) -> Array:
        with np.errstate(over="ignore"):
            return self.lengths**2


def unit_for(peak: float) -> float:
    """1, or else a power of two near `peak`, in which fourth powers stay within float64."""
    return 1.0 if peak == 0 or 1e-30 < peak < 1e30 else power_of_two(peak)


def as_kernel(distances: Array, unit: float = 1.0, out: Array | None = None) -> Array:
    """`-(distances / unit)**2 / 2` in float64. `out` may be `distances` itself."""
    if unit != 1:
        distances = out = np.divide(distances, unit, out=out, dtype=np.float64)
    kernel: Array = np.square(distances, out=out, dtype=np.float64)
    kernel *= -0.5
    return kernel


def double_center(kernel: Array) -> Array:
    """Bring a symmetric matrix's row and column means to 0, in place. Returns the old means."""
    size = block_rows(8 * len(kernel), _BLOCK_BYTES)
    means = np.concatenate(map_blocks(lambda rows: kernel[rows].mean(axis=1), len(kernel), size))
    excess = means - means.mean()

    def center(rows: slice) -> None:
        kernel[rows] -= means[rows, None]
        kernel[rows] -= excess

    map_blocks(center, len(kernel), size)
    return means


def embed_exactly(kernel: Array, count: int, unit: float = 1.0) -> Axes:
    """The `count` leading axes of a symmetric float64 kernel, which is centred in place.

    Leading is by value, as eigenvalues may be negative. `unit` multiplies the coordinates.
    """
    means = double_center(kernel)
    return positive_axes(*top_eigenpairs(kernel, min(count, len(kernel))), means, count, unit)


def positive_axes(
    values: Array, vectors: Array, means: Array, count: int, unit: float = 1.0
) -> Axes:
    """Make `count` axes from the leading eigenpairs of a centred kernel that had these means."""
    kept = int(np.sum(values[:count] > rounding_level(values, means)))
    roots, vectors = np.sqrt(values[:kept]), vectors[:, :kept]
    axes = (vectors - vectors.mean(axis=0)) / roots * unit
    placement = Placement(means, padded(axes, count))
    return Axes(padded(roots * unit, count), padded(vectors, count), placement)


def rounding_level(values: Array, means: Array) -> float:
    """The size of eigenvalue that rounding alone can give a centred kernel."""
    return float(8 * _EPSILON * len(means) * np.abs(means).max() + 1e-12 * np.abs(values).max())


def without_rounding(values: Array, means: Array, stored_as: Any) -> Array:
    """Eigenvalues, with 0 for those that rounding explains, that of the kernel's type included."""
    size = len(means) * np.abs(means).max() + np.abs(values).max()
    level = max(rounding_level(values, means), 2 * float(np.finfo(stored_as).eps) * size)
    return np.where(np.abs(values) > level, values, 0.0)


def embed_by_landmarks(
    among_landmarks: Array,
    kernel_rows: Callable[[slice], Array],
    n_rows: int,
    count: int,
    unit: float = 1.0,
    n_jobs: int | None = None,
) -> Axes:
    """Nyström's approximation: the principal axes of all rows, within the span of the landmarks.

    `among_landmarks` is their symmetric kernel, and is overwritten. `kernel_rows(rows)` gives
    the kernel of a slice of the rows with the landmarks, of shape (rows, landmarks); it is called
    twice for each block, on threads.
    """
    means = double_center(among_landmarks)
    values, vectors = top_eigenpairs(among_landmarks, len(means))
    # Axes no longer than the most negative one describe what no Euclidean space can hold, and
    # dividing by their lengths would magnify it.
    trusted = int(np.sum(values > max(-values[-1], 1e-10 * values[0])))
    width = max(count, min(2 * count + 8, trusted))
    span = positive_axes(values, vectors, means, width).placement
    return embed_in_span(span, np.ones(width), kernel_rows, n_rows, count, unit, n_jobs)


def embed_in_span(
    span: Placement,
    signs: Array,
    kernel_rows: Callable[[slice], Array],
    n_rows: int,
    count: int,
    unit: float,
    n_jobs: int | None,
) -> Axes:
    """The leading axes of the kernel `(F * signs) @ F.T`, where `span` places the rows at F."""
    require_memory(
        32 * n_rows * count, f"Keeping {count:,} axes of {n_rows:,} rows", "Ask for fewer."
    )
    size = block_rows(8 * len(span.centre), _BLOCK_BYTES)
    width, n_columns = span.axes.shape[1], len(span.centre)

    def moments(rows: slice) -> Array:
        block = kernel_rows(rows)
        scores = span.place(block)
        sums = (block - span.centre).sum(axis=0)
        return np.concatenate([sums, (scores.T @ scores).ravel()])

    totals = add_up(iter_blocks(moments, n_rows, size, n_jobs, "Finding axes"))
    shift, scatter = totals[:n_columns] / n_rows, totals[n_columns:].reshape(width, width)
    centre = span.centre + shift
    mean = span.place(centre[None])[0]
    rotation = _leading_mixtures(scatter - n_rows * np.outer(mean, mean), signs, count)
    placement = Placement(centre, padded(span.axes @ rotation, count))

    def place(rows: slice) -> Array:
        return placement.place(kernel_rows(rows))

    scores = np.concatenate(map_blocks(place, n_rows, size, n_jobs, "Placing rows"))
    return from_scores(scores, placement, unit)


def from_scores(scores: Array, placement: Placement, unit: float = 1.0) -> Axes:
    """The embedding with these orthogonal coordinates, in `unit`, and the usual signs."""
    lengths = np.linalg.norm(scores, axis=0)
    vectors = orient(scores / np.where(lengths > 0, lengths, 1))
    signs = np.sign(np.einsum("ij,ij->j", vectors, scores))
    return Axes(lengths * unit, vectors, placement._replace(axes=placement.axes * signs * unit))


def warn_of_empty_axes(vectors: Array) -> None:
    """Warn the caller of `fit` if any column of an embedding is all 0."""
    count, kept = vectors.shape[1], int(np.count_nonzero(vectors.any(axis=0)))
    if kept < count:
        remedy = f"Pass {argument('n_components', kept)} to leave them out."
        warnings.warn(
            f"Only {kept} of the {count} axes asked for have a positive eigenvalue, so the "
            f"others are 0. {remedy if kept else 'Check that the rows differ.'}",
            NearfoldWarning,
            stacklevel=3,
        )


def _leading_mixtures(scatter: Array, signs: Array, count: int) -> Array:
    """Columns that take F, which has this scatter, to coordinates on up to `count` axes."""
    if np.all(signs > 0):
        return top_eigenpairs(scatter, count)[1]
    squares, directions = np.linalg.eigh(scatter)
    root = directions * np.sqrt(squares.clip(0))
    values, vectors = top_eigenpairs((root.T * signs) @ root, count)
    kept = values > 1e-12 * squares[-1]
    return np.asarray(signs[:, None] * root @ vectors[:, kept] / np.sqrt(values[kept]))


def padded(values: Array, count: int) -> Array:
    """With zeros after, to `count` columns."""
    result = np.zeros((*values.shape[:-1], count))
    result[..., : values.shape[-1]] = values
    return result
