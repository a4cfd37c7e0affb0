"""A sketch of a reference's cells, from which a model for any of its genes can be derived.

A cell, as cube roots of its counts, is its class's mean, plus its scores on a few components, plus
noise. That noise is most of the cell, and only each gene's variance of it is kept.
"""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from nearfold.kernels import dense_columns, gene_moments
from nearfold.labelling.cells.ridge import SINGLES, CellRidge
from nearfold.linalg import reciprocal
from nearfold.prepare import csr_parts
from nearfold.runtime import (
    INTEGERS,
    Array,
    Frozen,
    Matrix,
    Quantity,
    floats,
    frozen,
    map_blocks,
    require,
)

HALVES = floats(np.float16)
# With more components than a third of the cells, the sketch would begin to hold the cells.
_COMPONENTS, _CELLS_PER_COMPONENT = 30, 3
# The part that all cells' profile has in each class's, for its likelihood.
_SMOOTHING = 0.1
# The components are found in a sample of the cells, on the genes that mark classes best.
_CELLS_SAMPLED, _GENES_SAMPLED, _SPARE_COMPONENTS = 4_000, 1_500, 10


class Moments(NamedTuple):
    """Sums over cells, so that a fold's are the whole reference's less those of its own cells."""

    # Classes by genes; and genes by components.
    sums: Array
    squares: Array
    products: Array

    @classmethod
    def of(cls, cells: Matrix, rows: Array, classes: Array, n_classes: int, scores: Array) -> Self:
        n_genes = cells.shape[1]
        sums, squares = np.zeros((2, n_classes, n_genes))
        moments = cls(sums, squares, np.zeros((n_genes, scores.shape[1]), np.float32))
        facts = frozen(rows, np.intp), frozen(classes, np.intp), frozen(scores, np.float32)
        gene_moments(*csr_parts(cells), *facts, *moments)
        return moments

    @classmethod
    def by_class(cls, cells: Matrix, classes: Array, n_classes: int) -> Self:
        """Of all the cells, on no components."""
        rows = np.arange(len(classes))
        return cls.of(cells, rows, classes, n_classes, np.empty((len(rows), 0)))

    def less(self, part: Self) -> Self:
        return type(self)(*(ours - theirs for ours, theirs in zip(self, part, strict=True)))


class CellSketch(Frozen):
    """The classes here are the head's strata. Some may have no cells."""

    classes: Annotated[Array, Quantity(INTEGERS, "rows", below="strata")]
    scores: Annotated[Array, Quantity(HALVES, "rows components")]
    means: Annotated[Array, Quantity(SINGLES, "strata features")]
    mean_squares: Annotated[Array, Quantity(SINGLES, "strata features")]
    loadings: Annotated[Array, Quantity(SINGLES, "components features")]
    noise: Annotated[Array, Quantity(SINGLES, "features")]

    def check(self) -> None:
        require((self.noise >= 0).all(), "a gene's variance is negative")

    @classmethod
    def fit(cls, cells: Matrix, classes: Array, n_classes: int) -> tuple[Self, Moments]:
        rows, scores = np.arange(len(classes)), np.empty((len(classes), 0))
        plain = cls.of(Moments.by_class(cells, classes, n_classes), classes, scores)
        scores = plain._component_scores(cells)
        moments = Moments.of(cells, rows, classes, n_classes, scores)
        return cls.of(moments, classes, scores), moments

    @classmethod
    def of(cls, moments: Moments, classes: Array, scores: Array) -> Self:
        """From the moments of the cells that have these classes and scores."""
        sizes, scores = np.bincount(classes, minlength=len(moments.sums)), scores.astype(np.float64)
        shares = reciprocal(sizes)[:, None]
        centres = (_indicators(classes, len(sizes)).T @ scores) * shares
        scores = scores - centres[classes]
        products = moments.products.T - centres.T @ moments.sums
        loadings = np.linalg.pinv(scores.T @ scores, 1e-6, hermitian=True) @ products
        means = moments.sums * shares
        left = (moments.squares - moments.sums * means).sum(axis=0)
        left -= np.einsum("cg,cg->g", loadings, products)
        parts = means, moments.squares * shares, loadings, np.maximum(left, 0) / len(classes)
        return cls(classes, scores.astype(np.float16), *(each.astype(np.float32) for each in parts))

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.classes, minlength=len(self.means))

    @cached_property
    def gene_weights(self) -> Array:
        """Weigh up the genes that mark classes: they carry over to other studies.

        A weight is the root of the share of the gene's variance that the classes explain, over the
        root of its spread so that a few abundant genes do not decide everything.
        """
        shares = np.sqrt(self.sizes) / np.sqrt(self.sizes).sum()
        level = shares @ self.means
        between = shares @ (self.means - level) ** 2
        variances = np.maximum(shares @ self.mean_squares - level**2, between)
        explained = between * reciprocal(variances)
        # Small classes explain some variance by chance, so shares near that level are shrunk.
        chance = np.sum(shares * (1 - shares) * reciprocal(self.sizes))
        explained *= explained * reciprocal(explained + chance)
        # Adding half a typical spread keeps a gene seen in a cell or two from being blown up.
        spreads = np.sqrt(variances)
        typical = variances.sum() / (spreads.sum() or 1.0)
        weights = np.sqrt(explained * reciprocal(spreads + typical / 2))
        return np.asarray(
            weights if np.count_nonzero(self.sizes) > 1 and weights.any() else weights**0
        )

    @cached_property
    def design(self) -> Array:
        """Cells by factors: `design @ factors` is each cell without its noise."""
        return np.hstack([_indicators(self.classes, len(self.means)).toarray(), self.scores])

    @cached_property
    def factors(self) -> Array:
        return np.vstack([self.means, self.loadings])

    def for_genes(self, genes: Array) -> Self:
        names = "means", "mean_squares", "loadings", "noise"
        return replace(
            self, **{name: np.take(getattr(self, name), genes, axis=-1) for name in names}
        )

    def for_cells(self, rows: Array) -> Self:
        """Without some classes altogether."""
        has_cells = np.isin(np.arange(len(self.means)), self.classes[rows])[:, None]
        moments = {name: getattr(self, name) * has_cells for name in ("means", "mean_squares")}
        return replace(self, classes=self.classes[rows], scores=self.scores[rows], **moments)

    def __add__(self, other: Self) -> Self:
        """The sketch of both sets of cells. How a class differs between them is a component."""
        ours = (self.sizes * reciprocal(self.sizes + other.sizes)).astype(np.float32)
        sides = [
            _indicators(sketch.classes, len(ours)).toarray() * part
            for sketch, part in ((self, 1 - ours), (other, -ours))
        ]
        own = linalg.block_diag(self.scores, other.scores)
        share = np.float32(len(self.classes) / len(own))
        return type(self)(
            np.concatenate([self.classes, other.classes]),
            np.hstack([own, np.vstack(sides)]).astype(np.float16),
            ours[:, None] * self.means + (1 - ours[:, None]) * other.means,
            ours[:, None] * self.mean_squares + (1 - ours[:, None]) * other.mean_squares,
            np.vstack([self.loadings, other.loadings, self.means - other.means]),
            share * self.noise + (1 - share) * other.noise,
        )

    def shrinkage(self, weights: Array) -> Array:
        """One over each cell's expected length, once its genes have these weights."""
        factors = self.factors * weights.astype(np.float32)
        smooth = np.einsum("rf,rf->r", self.design @ (factors @ factors.T), self.design)
        return reciprocal(np.sqrt(np.maximum(smooth, 0) + self.noise @ weights**2))

    def ridge(
        self, targets: Array, penalty: float, is_unit: bool, likelihood: float = 0
    ) -> CellRidge:
        """The regression of each class's row of `targets` on its cells, as expected over the noise.

        The cells' covariance is a diagonal plus a matrix of low rank, so Woodbury's identity
        leaves one small system to solve. The classes' `likelihood` can be given a weight beside it.
        """
        weights = self.gene_weights
        scales = self.shrinkage(weights)
        # Halfway to equal classes: rare ones are heard, and their noise is not taken for signal.
        importance = self.sizes[self.classes] ** -0.5
        importance /= importance.mean()
        design, answers = self.design * scales[:, None], targets[self.classes]
        centre, level = (importance @ each / len(scales) for each in (design, answers))
        design -= centre
        weighted, factors = design.T * importance, self.factors * weights
        diagonal = penalty + self.noise * weights**2 * (importance @ scales**2)
        pulled = factors / diagonal
        system = np.eye(len(factors)) + (weighted @ design) @ (factors @ pulled.T)
        axes = pulled.T @ np.linalg.solve(system, weighted @ (answers - level))
        pulls, offset = axes * weights[:, None], level - centre @ factors @ axes
        if likelihood and self.means.min() >= 0:
            pulls = (pulls + likelihood * self._log_profiles(pulls)) / (1 + likelihood)
            offset = (offset + likelihood / len(offset)) / (1 + likelihood)
        return CellRidge(weights, pulls.astype(np.float32), offset, is_unit)

    def _log_profiles(self, pulls: Array) -> Array:
        """Genes by classes: the multinomial log-likelihood, parting the classes as `pulls` do.

        It learns nothing of how genes go together, so it holds up on another platform.
        """
        present = np.flatnonzero(self.sizes)
        means = self.means[present]
        shares = means * reciprocal(means.sum(axis=1))[:, None].astype(np.float32)
        logs = np.log(shares + (_SMOOTHING * shares.mean(axis=0) + np.float32(1e-7))).T
        logs -= logs.mean(axis=1, keepdims=True)
        cells = (
            means * reciprocal(np.sqrt(self.mean_squares[present] @ self.gene_weights**2))[:, None]
        )
        theirs, ours = (
            np.einsum("cg,gc", cells - cells.mean(axis=0), x) for x in (pulls[:, present], logs)
        )
        profiles = np.zeros(pulls.shape)
        profiles[:, present] = logs * (theirs / ours if ours > 0 else 0)
        return profiles

    def _component_scores(self, cells: Matrix) -> Array:
        """Each cell's scores on the leading components of what the class means leave."""
        variances = np.maximum(self.sizes @ (self.mean_squares - self.means**2), 0)
        merit = variances * self.gene_weights**2
        genes = np.sort(np.argsort(-merit, kind="stable")[:_GENES_SAMPLED])
        weights, means = self.gene_weights[genes].astype(np.float32), self.means[:, genes]

        def residuals(rows: slice) -> Array:
            picked = columns_of(cells, np.arange(rows.start, rows.stop), genes)
            picked -= means[self.classes[rows]]
            picked *= weights
            return picked

        n_cells = len(self.classes)
        sample = residuals(slice(0, min(n_cells, _CELLS_SAMPLED)))
        freedom = min(n_cells - int(np.count_nonzero(self.sizes)), len(genes))
        count = min(_COMPONENTS, freedom // _CELLS_PER_COMPONENT)
        axes, spreads = leading_axes(sample, count)
        axes /= spreads
        blocks = map_blocks(
            lambda at: (residuals(at) if at.start else sample) @ axes, n_cells, _CELLS_SAMPLED
        )
        return np.vstack(blocks).clip(-1e4, 1e4).astype(np.float16)


def leading_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` axes that hold much of the variance of centred rows, and the spread on each.

    Any such axes will do, so one power iteration from a fixed start is enough.
    """
    start = np.random.RandomState(0).normal(size=(len(rows), count + _SPARE_COMPONENTS))
    basis = _orthonormal(rows.T @ start.astype(np.float32))
    basis = _orthonormal(rows.T @ _orthonormal(rows @ basis))
    _, sizes, turns = np.linalg.svd(rows @ basis, full_matrices=False)
    count = min(count, int(np.count_nonzero(sizes > 1e-3 * sizes[0])))
    return basis @ turns[:count].T, sizes[:count] / len(rows) ** 0.5


def columns_of(cells: Matrix, rows: Array, genes: Array) -> Array:
    """`cells[rows][:, genes]`, dense."""
    places = np.full(cells.shape[1], len(genes), np.int32)
    places[genes] = np.arange(len(genes))
    return dense_columns(*csr_parts(cells), frozen(rows, np.intp), frozen(places), len(genes))


def _indicators(classes: Array, n_classes: int) -> Matrix:
    places = np.arange(len(classes) + 1)
    return sparse.csr_matrix((np.ones(len(classes)), classes, places), (len(classes), n_classes))


def _orthonormal(columns: Array) -> Array:
    return np.asarray(np.linalg.qr(columns)[0])
