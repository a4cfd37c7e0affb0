"""The costs that locally linear embeddings minimise, each a sum over patches of nearby rows.

A patch is a centre and its members: a row and its neighbours, or the rows around a bridge. Bridges
add patches of their own, as their ends are often outliers on which no other row depends.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from nearfold.errors import argument
from nearfold.kernels import dense_grams, rebuilding_weights, sparse_grams
from nearfold.linalg import Cost
from nearfold.runtime import Array, Matrix, block_rows, dense, frozen, iter_blocks, require_memory
from nearfold.search import Bridges

Result = TypeVar("Result")

# Eigenvalues of a patch below this share of its trace are rounding error.
_NOISE = 1e-14


def weight_matrix(centres: Matrix, points: Matrix, members: Array, reg: float) -> Matrix:
    """The weights that rebuild each centre from its members, with a column for each point."""
    blocks = _each_block(lambda grams, _: rebuilding_weights(grams, reg), centres, points, members)
    return _as_matrix(np.concatenate(list(blocks)), members, points.shape[0])


def links(neighbors: Array, directed: bool) -> Matrix:
    """The neighbour graph, in the pieces that a cost would leave free to move apart.

    Weights are `directed`: they tie a row to its neighbours, but not them to it. A set of rows with
    no neighbour outside it is then a piece, along with the rows that reach it first.
    """
    graph = _as_matrix(np.ones(neighbors.shape), neighbors, len(neighbors))
    if not directed:
        return graph
    count, sets = csgraph.connected_components(graph, connection="strong")
    is_open = np.zeros(count, bool)
    is_open[sets[(sets[neighbors] != sets[:, None]).any(axis=1)]] = True
    if is_open.sum() == count - 1:
        return graph
    *_, reached = csgraph.dijkstra(
        graph.T, indices=np.flatnonzero(~is_open[sets]), min_only=True, return_predecessors=True
    )
    pieces = sets[reached]
    graph.data[(pieces[neighbors] != pieces[:, None]).ravel()] = 0
    graph.eliminate_zeros()
    return graph


def standard_cost(points: Matrix, neighbors: Array, bridges: Bridges, reg: float) -> Cost:
    """The squared error of rebuilding each row from its neighbours (Roweis and Saul)."""
    identity = sparse.eye_array(len(neighbors), format="csr")
    root = identity - weight_matrix(points, points, neighbors, reg)
    if not len(bridges.rows):
        return Cost(root, root=True)
    ends, members = _across(bridges, neighbors)
    across = identity[ends] - weight_matrix(points[ends], points, members, reg)
    return Cost((root.T @ root + across.T @ across).tocsr())


def modified_cost(
    points: Matrix, neighbors: Array, bridges: Bridges, reg: float, n_axes: int
) -> Cost:
    """The same error under every set of weights that is nearly as good (Zhang and Wang)."""

    def thickness(grams: Array, _: slice) -> Array:
        return _thicknesses(np.linalg.eigvalsh(grams))[:, n_axes - 1]

    typical = np.median(np.concatenate(list(_each_block(thickness, points, points, neighbors))))

    def local_costs(grams: Array) -> Array:
        values, vectors = np.linalg.eigh(grams)
        ratios = _thicknesses(values)[:, :-1]
        # The margin keeps rounding from deciding for the median patch itself.
        counts = np.maximum(1, np.sum(ratios <= typical * (1 - 1e-9), axis=1))
        flat = vectors * (np.arange(grams.shape[1]) < counts[:, None])[:, None, :]
        return _multiple_weight_costs(flat, counts, rebuilding_weights(grams, reg))

    total = _summed(local_costs, points, points, neighbors, np.arange(len(neighbors)))
    if len(bridges.rows):
        ends, members = _across(bridges, neighbors)
        total += _summed(local_costs, points[ends], points, members, ends)
    return Cost(total)


def tangent_cost(points: Matrix, neighbors: Array, bridges: Bridges, n_axes: int) -> Cost:
    """What no linear function of each patch's tangent coordinates explains (Zhang and Zha)."""

    def local_costs(grams: Array) -> Array:
        size = grams.shape[1]
        centring = np.eye(size) - 1 / size
        values, vectors = np.linalg.eigh(centring @ grams @ centring)
        real = values[:, -n_axes:] > _NOISE * np.einsum("pii->p", grams)[:, None]
        tangents = centring @ vectors[:, :, -n_axes:] * real[:, None, :]
        return np.asarray(centring - tangents @ tangents.swapaxes(1, 2))

    total = _summed(local_costs, points, points, neighbors)
    # A patch leaves out its centre, so a row that is nobody's neighbour would be free to fly off.
    own = np.column_stack([np.arange(len(neighbors)), neighbors])
    pieces = csgraph.connected_components(total, directed=False)[1]
    loose = own[pieces != pieces[neighbors[:, 0]]]
    for members in (loose, np.hstack([own[bridges.rows], own[bridges.partners]])):
        if len(members):
            total += _summed(local_costs, points[members[:, 0]], points, members)
    return Cost(total)


def _across(bridges: Bridges, neighbors: Array) -> tuple[Array, Array]:
    """A second patch for each end of a bridge: its neighbours, and the other end."""
    ends = np.concatenate([bridges.rows, bridges.partners])
    others = np.concatenate([bridges.partners, bridges.rows])
    return ends, np.column_stack([neighbors[ends], others])


def _thicknesses(values: Array) -> Array:
    """From rising eigenvalues: in column j, the variance beyond j + 1 axes over that along them."""
    real = np.where(values > _NOISE * values.sum(axis=1, keepdims=True), values, 0)
    along = np.cumsum(real[:, ::-1], axis=1)
    return np.asarray((along[:, -1:] - along) / np.where(along > 0, along, 1))


def _multiple_weight_costs(flat: Array, counts: Array, weights: Array) -> Array:
    """Costs over each centre and its members, given `counts` orthonormal `flat` directions.

    The paper reflects those directions until each sums to the same `share`, and tops each up to a
    sum of 1 with `weights`. Only the total of the reflected directions enters the cost.
    """
    sums = flat.sum(axis=1)
    share = np.linalg.norm(sums, axis=1) / np.sqrt(counts)
    # Where every direction sums to 0 already, there is nothing to reflect.
    mixture = np.where(share[:, None] > 0, sums, 1) / np.where(share > 0, share, 1)[:, None]
    total = np.pad(np.einsum("pij,pj->pi", flat, mixture), ((0, 0), (1, 0)))
    common = np.column_stack([-np.ones(len(flat)), (1 - share)[:, None] * weights])
    cross = (total + counts[:, None] / 2 * common)[:, :, None] * common[:, None, :]
    costs = cross + cross.swapaxes(1, 2)
    costs[:, 1:, 1:] += flat @ flat.swapaxes(1, 2)
    return np.asarray(costs)


def _summed(
    local_costs: Callable[[Array], Array],
    centres: Matrix,
    points: Matrix,
    members: Array,
    centre_rows: Array | None = None,
) -> Matrix:
    """Add up each patch's cost over its members, led by its centre if `centre_rows` are given."""
    n_rows = points.shape[0]
    patches = members if centre_rows is None else np.column_stack([centre_rows, members])

    def block_cost(grams: Array, block: slice) -> Matrix:
        rows, size = patches[block], patches.shape[1]
        lines = _as_matrix(local_costs(grams), np.repeat(rows, size, axis=0), n_rows)
        return _as_matrix(np.ones(rows.size), rows.reshape(-1, 1), n_rows).T.tocsr() @ lines

    total = sparse.csr_array((n_rows, n_rows))
    for part in _each_block(block_cost, centres, points, members):
        require_memory(
            16 * (total.nnz + part.nnz),
            f"Aligning {len(patches):,} patches of {patches.shape[1]} rows",
            f"Use fewer neighbours, or {argument('method', 'standard')}.",
        )
        total += part
    return total


def _each_block(
    work: Callable[[Array, slice], Result], centres: Matrix, points: Matrix, members: Array
) -> Iterator[Result]:
    """Yield `work(grams, block)` for the patches' Gram matrices, a block at a time, on threads."""
    size, width = members.shape[1], points.shape[1]
    stored = points.size / points.shape[0]

    def run(block: slice) -> Result:
        rows, own = members[block], centres[block].astype(np.float64)
        if not sparse.issparse(points):
            grams = dense_grams(frozen(dense(own)), frozen(points), frozen(rows, np.intp))
            return work(grams, block)
        repeated = sparse.csr_array(own)[np.repeat(np.arange(len(rows)), size)]
        gaps = points[rows.ravel()] / 2 - repeated / 2
        starts, columns = frozen(gaps.indptr, np.intp), frozen(gaps.indices, np.intp)
        return work(sparse_grams(starts, columns, gaps.data, size, width), block)

    block_size = block_rows(32 * size * (size + stored))
    return iter_blocks(run, len(members), block_size, title="Fitting patches")


def _as_matrix(values: Array, columns: Array, width: int) -> Matrix:
    # Products are limited by reading the matrix, so short indices make them quicker.
    kind = np.int32 if max(columns.size, width) < 2**31 else np.int64
    starts = np.arange(len(columns) + 1, dtype=kind) * columns.shape[1]
    entries = values.ravel(), columns.astype(kind).ravel(), starts
    return sparse.csr_array(entries, (len(columns), width))
