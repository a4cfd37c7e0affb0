"""Nyström's approximation of a kernel's axes, corrected for what the landmarks cannot span."""

from collections.abc import Callable

import numpy as np

from nearfold.linalg.centering import Embedding, Placement, embed_in_span, landmark_span
from nearfold.linalg.triangle import Triangle
from nearfold.runtime.arrays import Array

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
) -> Embedding:
    """`kernel_rows(rows)` is the rows' kernel with the landmarks. `sample` is an even sample.

    An axis confined to the landmarks' span is too short, by several percent where the kernel is
    narrow. Its length is therefore taken from the whole kernel's Rayleigh quotient, of which only
    the part outside the span has to be estimated.
    """
    span = landmark_span(kernel_rows(landmarks), count, 2 * count + _SPARE_AXES)
    lengths, vectors, (centre, axes) = embed_in_span(span, kernel_rows, n_rows, count, 1.0, n_jobs)

    missed = _outside_span(among_sample, span.place(kernel_rows(sample)), vectors[sample], n_rows)
    restored = np.hypot(lengths, np.sqrt(missed.clip(0)))
    axes = axes * (restored / np.where(lengths > 0, lengths, 1))
    order = np.argsort(-restored, kind="stable")
    return Embedding(restored[order], vectors[:, order], Placement(centre, axes[:, order]))


def _outside_span(kernel: Triangle, inside: Array, vectors: Array, n_rows: int) -> Array:
    """`v @ (K - inside @ inside.T) @ v` over all rows, from the sample's entries of each."""
    size = kernel.size
    kernel.double_center()
    inside, vectors = inside - inside.mean(axis=0), vectors - vectors.mean(axis=0)
    total = np.sum(vectors * kernel.times(vectors), axis=0) - np.sum((inside.T @ vectors) ** 2, 0)
    # A sample holds a larger share of the diagonal than of the other entries.
    diagonal = (kernel.diagonal() - np.sum(inside**2, axis=1)) @ vectors**2
    return np.asarray(n_rows / size * (diagonal + (total - diagonal) * (n_rows - 1) / (size - 1)))
