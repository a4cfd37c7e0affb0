"""The largest eigenpairs of a symmetric operator, by block Lanczos with thick restarts.

Multiplying by a matrix is limited by reading it, so a block of vectors costs little more than one.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from nearfold.runtime import Array, require_memory

# Maps a (size, width) block of columns to their images.
Operator = Callable[[Array], Array]

WIDTH = 8
_TOLERANCE = 1e-13
_MAX_RESTARTS = 1000


def suits_lanczos(size: int, count: int) -> bool:
    """Whether so few pairs are wanted that iterating beats a whole decomposition."""
    return size >= 3 * _capacity(count, WIDTH)


def lanczos(apply: Operator, size: int, count: int, width: int = WIDTH) -> tuple[Array, Array]:
    """The `count` largest eigenvalues by value, falling, and their vectors as columns.

    They are accurate to rounding, and the same on every call.
    """
    if _capacity(count, width) + width > size:
        values, vectors = np.linalg.eigh(apply(np.eye(size)))
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    values, vectors = _iterate(apply, size, count, width)
    # A block finds at most `width` copies of an eigenvalue, so that many may hide others.
    runs = values[: max(0, count - width + 1)]
    margin = 1e-11 * np.abs(values).max()
    if np.any((runs - values[width - 1 :] <= margin) & (runs - values[-1] > margin)):
        return lanczos(apply, size, count, 2 * width)
    return values, vectors


def _capacity(count: int, width: int) -> int:
    return 4 * count + 30 * width


def _iterate(apply: Operator, size: int, count: int, width: int) -> tuple[Array, Array]:
    capacity = _capacity(count, width)
    require_memory(
        12 * capacity * size, f"Finding {count:,} axes of length {size:,}", "Ask for fewer."
    )
    random = np.random.default_rng(0)
    basis = np.empty((capacity, size))
    # The operator as the basis sees it. Only the lower triangle is kept.
    reduced = np.zeros((capacity, capacity))
    block = np.linalg.qr(random.standard_normal((size, width)))[0].T
    coupling = np.empty((width, 0))
    used, coupled, scale = 0, 0, 0.0

    for _ in range(_MAX_RESTARTS):
        while used + width <= capacity:
            new = slice(used, used + width)
            image = apply(block.T).T
            basis[new], reduced[new, :used], reduced[new, new] = block, coupling, image @ block.T
            used += width
            # But for rounding, the image lies along this block and those coupled to it.
            near = basis[coupled:used]
            rest = image - (image @ near.T) @ near
            scale = max(scale, scipy.linalg.norm(image.ravel()) / width**0.5)
            block, link = _extend(basis[:used], rest, 1e-14 * scale, random)
            coupling = np.zeros((width, used))
            coupling[:, new], coupled = link, new.start

            # A check costs a decomposition, so it gets rarer as the basis grows.
            due = used >= count and (used // width) % (1 + used // 128) == 0
            if due or used + width > capacity:
                values, rotation = np.linalg.eigh(reduced[:used, :used])
                values, rotation = values[::-1], rotation[:, ::-1]
                residuals = np.hypot.reduce(coupling @ rotation[:, :count])
                if np.all(residuals <= _TOLERANCE * np.maximum(abs(values[:count]), scale / 100)):
                    return values[:count], basis[:used].T @ rotation[:, :count]

        kept = count + (used - count) // 3
        basis[:kept] = rotation[:, :kept].T @ basis[:used]
        reduced[:] = 0
        reduced[:kept, :kept] = np.diag(values[:kept])
        coupling, used, coupled = coupling @ rotation[:, :kept], kept, 0
    raise np.linalg.LinAlgError(f"The {count} largest eigenvalues did not converge.")


def _extend(
    basis: Array, rest: Array, noise: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """Orthonormal rows for what `rest` adds to `basis`, and its coordinates along them."""
    directions, lengths, _ = np.linalg.svd(rest.T, full_matrices=False)
    block, spent = directions.T, lengths <= noise
    while True:
        # Where the basis already holds all that the operator reaches, explore afresh.
        block[spent] = (
            random.standard_normal((spent.sum(), len(directions))) / len(directions) ** 0.5
        )
        block = block - (block @ basis.T) @ basis
        squares, mixtures = np.linalg.eigh(block @ block.T)
        spent = squares < 1e-12
        block = (mixtures / np.sqrt(np.maximum(squares, 1e-12))).T @ block
        # Rows that lost most of their length keep a trace of the basis, so they go round again.
        if squares[0] > 0.25:
            return block, block @ rest.T
