"""Nyström's approximation of a kernel's axes, corrected for what the landmarks cannot span."""

from collections.abc import Callable

import numpy as np

from nearfold.linalg.centering import (
    Axes,
    Placement,
    double_center,
    embed_in_span,
    rounding_level,
)
from nearfold.linalg.triangle import Triangle
from nearfold.runtime import Array

# Axes of the landmarks to search among, beyond twice those wanted.
_SPARE_AXES = 128


def embed_by_nystrom(
    kernel_rows: Callable[[slice | Array], Array],
    n_rows: int,
    landmarks: Array,
    sample: Array,
    among_sample: Triangle,
    count: int,
    n_jobs: int | None = None,
) -> Axes:
    """`kernel_rows(rows)` is the rows' kernel with the landmarks. `sample` is an even sample.

    An axis confined to the landmarks' span is too short, by several percent where the kernel is
    narrow. Its length is therefore taken from the whole kernel's Rayleigh quotient, of which only
    the part outside the span has to be estimated.
    """
    span, signs = _span(kernel_rows(landmarks), 2 * count + _SPARE_AXES)
    fit = embed_in_span(span, signs, kernel_rows, n_rows, count, 1.0, n_jobs)
    lengths, vectors, (centre, axes) = fit

    inside = span.place(kernel_rows(sample))
    missed = _outside_span(among_sample, inside, signs, vectors[sample], n_rows)
    restored = np.sqrt((lengths**2 + missed).clip(0))
    vectors = vectors * (restored > 0)
    axes = axes * (restored / np.where(lengths > 0, lengths, 1))
    order = np.argsort(-restored, kind="stable")
    return Axes(restored[order], vectors[:, order], Placement(centre, axes[:, order]))


def _span(among_landmarks: Array, rank: int) -> tuple[Placement, Array]:
    """The landmarks' `rank` largest axes, and their eigenvalues' signs. Noise gives axes of 0."""
    means = double_center(among_landmarks)
    values, vectors = np.linalg.eigh(among_landmarks)
    noise = max(rounding_level(values, means), 1e-10 * np.abs(values).max())
    real = np.abs(values) > noise
    chosen = np.argsort(-np.abs(values))[: min(rank, max(1, real.sum()))]
    axes = (vectors - vectors.mean(axis=0)) / np.sqrt(np.where(real, np.abs(values), np.inf))
    return Placement(means, axes[:, chosen]), np.where(values < -noise, -1.0, 1.0)[chosen]


def _outside_span(
    kernel: Triangle, inside: Array, signs: Array, vectors: Array, n_rows: int
) -> Array:
    """`v @ (K - inside * signs @ inside.T) @ v` over all rows, estimated from the sample."""
    size = kernel.size
    kernel.double_center()
    inside, vectors = inside - inside.mean(axis=0), vectors - vectors.mean(axis=0)
    total = np.sum(vectors * kernel.times(vectors), axis=0) - signs @ (inside.T @ vectors) ** 2
    # A sample holds a larger share of the diagonal than of the other entries.
    diagonal = (kernel.diagonal() - inside**2 @ signs) @ vectors**2
    return np.asarray(n_rows / size * (diagonal + (total - diagonal) * (n_rows - 1) / (size - 1)))
