"""The signs that tell a query from another tissue from one that is only from another platform.

Either may be far from the reference. But a platform changes a gene alike in all cells, so the
query's cells still differ from each other in the genes by which the reference's classes do.
"""

import numpy as np

from nearfold.labelling.cells.groups import Groups
from nearfold.labelling.cells.sketch import Moments
from nearfold.linalg import reciprocal
from nearfold.runtime import Array, Matrix

TISSUE_SIGNS = ("correlation", "resemblance", "confirmation", "variety")


def tissue_signs(groups: Groups, cells: Matrix, halves: list[tuple[Array, Array]]) -> Array:
    """Each of `halves` marks half of the genes, and has the classes that those give the cells."""
    confirmed = [_confirmation(groups, cells, ~is_used, classes) for is_used, classes in halves]
    return np.array([*_correlations(groups), np.mean(confirmed), variety_of(groups)])


def _correlations(groups: Groups) -> tuple[float, float]:
    """Of each class's cells with its profile: as they are, and apart from the average profile."""
    sketch, (present, codes) = groups.sketch, np.unique(groups.classes, return_inverse=True)
    members = (codes == np.arange(len(present))[:, None]) * groups.sizes
    sizes, weights = members.sum(axis=1), sketch.gene_weights**4
    # Roots again, so that which genes are there counts for more than how abundant a few are.
    ours, theirs = (
        np.sign(each) * np.sqrt(np.abs(each))
        for each in (members @ groups.means / sizes[:, None], groups.profiles)
    )

    def without(common: Array, *rows: Array) -> list[Array]:
        pull = common * weights / (common**2 @ weights or 1)
        return [each - np.outer(each @ pull, common) for each in rows]

    def mean_cosine(ours: Array, theirs: Array) -> float:
        lengths = np.sqrt(ours**2 @ weights * (theirs**2 @ weights))
        cosines = (ours * theirs) @ weights * reciprocal(lengths)
        return float(np.average(cosines, weights=np.sqrt(sizes)))

    ours, theirs = without(np.ones(len(weights)), ours, theirs)
    average, theirs = np.sqrt(sketch.sizes) @ theirs, theirs[present]
    return mean_cosine(ours, theirs), mean_cosine(*without(average, ours, theirs))


def _confirmation(groups: Groups, cells: Matrix, is_witness: Array, classes: Array) -> float:
    """How surely the classes' cells exceed the rest in markers that had no part in classing them.

    It is 0 for a query of one class, which has no rest.
    """
    present, codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    kept, shares = np.flatnonzero(is_witness[groups.genes]), sizes / len(classes)
    means = Moments.by_class(cells, codes, len(sizes)).sums[:, groups.genes[kept]] / sizes[:, None]
    profiles, scales = groups.profiles[np.ix_(present, kept)], reciprocal(1 - shares)[:, None]
    leads, expected = ((each - shares @ each) * scales for each in (means, profiles))
    specificity = expected * reciprocal(np.abs(profiles) + np.abs(profiles - expected))
    terms = leads * expected.clip(0) * (specificity * groups.sketch.gene_weights[kept]) ** 2
    # As if each gene's term could as well have had the other sign.
    scores = terms.sum(axis=1) * reciprocal(np.sqrt(np.einsum("cg,cg->c", terms, terms)))
    return float(np.average(np.arcsinh(scores), weights=np.sqrt(sizes)) * (1 - shares @ shares))


def variety_of(groups: Groups) -> float:
    """The logarithm of the share of the query's variance that lies between its groups."""
    shares, n_cells = groups.sizes / groups.sizes.sum(), groups.sizes.sum()
    between = float(np.sum(shares @ (groups.means - shares @ groups.means) ** 2))
    within = float(np.sum(shares @ groups.variances))
    by_chance = within * (len(shares) - 1) / max(1, n_cells - len(shares))
    return float(np.log(max(between - by_chance, 0) / (between + within or 1) + 0.01))
