"""A graph laid out: a start from its smoothest functions, and then a balance of forces."""

from functools import cache, partial

import numpy as np
from scipy.optimize import curve_fit
from scipy.sparse.csgraph import connected_components

from nearfold.kernels import RUN, WHOLE_WEIGHT, Springs, move_rows
from nearfold.linalg import reciprocal
from nearfold.runtime import Array, Matrix, frozen, map_blocks, progress, serial_blas, thread_count

# Fewer rows than this do not pay for a thread in each epoch; more would keep Ctrl-C waiting.
_LEAST_BLOCK, _MOST_BLOCK = 32 * RUN, 512 * RUN
# Each round of smoothing shrinks the rough functions by the cosh of this, beside the smoothest.
_DAMPING, _ROUNDS = 6, 2
_MOST_REPELLING = 24


@cache
def curve_for(min_dist: float, spread: float) -> tuple[float, float]:
    """a and b, so that 1 / (1 + a d^2b) is near 1 up to `min_dist`, and then falls by `spread`."""
    gaps = np.linspace(0, 3, 300)
    wanted = np.exp(-np.maximum(gaps - min_dist / spread, 0))
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), gaps, wanted)[0]
    return float(a / spread ** (2 * b)), float(b)


def smoothed(graph: Matrix, rough: Array, degree: int) -> Array:
    """`rough` filtered towards the Laplacian's eigenvectors, by Chebyshev polynomials.

    Each piece of the graph gets eigenvectors of its own, round the mean that it had.
    """
    pieces = connected_components(graph, connection="strong")[1]
    sizes, degrees = np.bincount(pieces), graph @ np.ones(len(pieces), np.float32)
    # Twice the random walk, with the eigenvalues to be damped stretched over -1 to 1.
    margin = (_DAMPING / degree) ** 2 / 4
    scales, axes = 2 * (1 + margin) * reciprocal(degrees).astype(np.float32), rough.T

    def filtered(at: slice) -> Array:
        def step(values: Array) -> Array:
            return np.asarray(scales * (graph @ values) + 2 * margin * values)

        before = axes[at.start].astype(np.float32)
        now = step(before) / 2
        for _ in range(degree - 1):
            before, now = now, step(now) - before
        return now

    for _ in range(_ROUNDS):
        axes = _orthonormal(axes, pieces, degrees)
        axes = np.array(map_blocks(filtered, len(axes), 1))
    centres = np.column_stack([np.bincount(pieces, axis) / sizes for axis in rough.T])
    radii = np.sqrt(sizes / len(pieces) * rough.var(axis=0).mean())
    return np.asarray(centres[pieces] + _orthonormal(axes, pieces, degrees).T * radii[pieces, None])


def _orthonormal(axes: Array, pieces: Array, weights: Array) -> Array:
    """Within each piece: of mean 0 and variance 1, and uncorrelated."""
    shares = weights * reciprocal(np.bincount(pieces, weights))[pieces]
    done = [np.ones(len(pieces))]
    for axis in axes:
        for earlier in done:
            axis = axis - earlier * np.bincount(pieces, shares * earlier * axis)[pieces]
        done.append(axis * reciprocal(np.sqrt(np.bincount(pieces, shares * axis**2)))[pieces])
    return np.array(done[1:])


def springs_of(graph: Matrix, a: float, b: float, n_negatives: float, strength: float) -> Springs:
    """A row is repelled as by `n_negatives` rows for each edge that pulls it."""
    heaviest = graph.data.max(initial=0) or 1
    degrees = graph @ np.ones(graph.shape[0], graph.dtype) / heaviest
    weights = graph.data * (WHOLE_WEIGHT / heaviest)
    count = int(np.clip(np.ceil(n_negatives * degrees.mean()), 1, _MOST_REPELLING))
    return Springs(
        frozen(graph.indptr, np.intp),
        frozen((np.arange(len(degrees)) % RUN).astype(np.uint8).repeat(np.diff(graph.indptr))),
        frozen(graph.indices, np.uint32),
        frozen(np.rint(weights, out=weights), np.uint16),
        float(a),
        float(b),
        frozen(degrees * (strength * n_negatives / count), np.float32),
        count,
    )


def relaxed(springs: Springs, start: Array, steps: Array, keys: Array) -> Array:
    """Where the rows come to from `start`. Each epoch has a step's length and a random key."""
    n_rows, n_axes = start.shape
    again = np.arange(n_rows + RUN) % n_rows
    old = np.ascontiguousarray(start[again].T, np.float32)
    new, history = old.copy(), np.zeros((n_axes + 1, n_rows), np.float32)
    size = int(np.clip(-(-n_rows // (RUN * thread_count())) * RUN, _LEAST_BLOCK, _MOST_BLOCK))

    def move(epoch: int, old: Array, new: Array, rows: slice) -> None:
        when = epoch, int(keys[epoch]), float(steps[epoch])
        move_rows(springs, *when, rows.start, rows.stop, old, new, history)

    with serial_blas(), progress("Laying out the map", len(steps)) as advance:
        for epoch in range(len(steps)):
            map_blocks(partial(move, epoch, old, new), n_rows, size)
            new[:, n_rows:] = new[:, again[n_rows:]]
            old, new = new, old
            advance(1)
    return np.ascontiguousarray(old[:, :n_rows].T)
