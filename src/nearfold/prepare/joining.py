"""Several references brought to the same features and, if they are cells, to the same levels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse

from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.linalg import reciprocal, row_sums, scale_rows, with_entries
from nearfold.prepare.expression import Expression
from nearfold.prepare.features import Features, Match
from nearfold.prepare.projection import start_projection
from nearfold.prepare.scales import SCALED, Scale, detect_scale
from nearfold.runtime import Array, Matrix
from nearfold.tables import Table, listing

# Sharing less than this part of the widest reference's genes is a loss, and under so many, ruin.
_GREAT_LOSS, _FEWEST_GENES = 0.25, 500
# Values on this scale are never taken for logarithms.
_TOTAL = 1e6
# Below this part of a typical level, a gene says little of the platform.
_LOW = 0.25
# A class's mean counts by half with this many cells.
_FEW_CELLS = 20


def on_shared_features(
    tables: Sequence[Table], prepare: str
) -> tuple[list[Table], list[Match], list[Scale]]:
    """Each with the first's features that all have; how it met those; and the scales of cells.

    Nothing stands in for a feature that a reference did not measure.
    """
    if len({table.axes for table in tables} - {""}) > 1:
        raise InputError(
            "The references' embeddings were computed separately, so their axes differ. Drop "
            f"{argument('use')} to compare the genes, or embed all the cells together."
        )
    started = [start_projection(table, prepare) for table in tables]
    projection = started[0][0]
    scales = _scales(tables, [scale for *_, scale in started])
    matches = [projection.features.match(table) for table in tables]
    shared = reduce(np.intersect1d, (match.shared for match in matches))
    _check_loss(tables, len(shared), bool(scales))
    features, narrowed = projection.features.take(shared), []
    for at, (table, match) in enumerate(zip(tables, matches, strict=True)):
        places = np.full(len(match.shared) + 1, -1)
        places[np.searchsorted(match.shared, shared)] = np.arange(len(shared))
        match = match._replace(shared=shared, places=places[match.places])
        if scales:
            kind = Expression.of(features, scales[at], "roots")
            table = replace(table, values=_per_total(kind.gather(table, match, scales[at], None)))
        else:
            table = _columns_of(table, features, match, sparse.issparse(tables[0].values))
        names = features.header.feature_names, features.header.feature_aliases
        table = replace(table, feature_names=names[0], feature_aliases=names[1], gene_map=None)
        narrowed.append(replace(table, maps={}, index=None, h5ad=None, joined={}))
    return narrowed, matches, scales


def at_levels_of(known: Matrix, classes: Array, later: Matrix, its_classes: Array) -> Matrix:
    """`later`, with each gene as high as in `known` over the classes that both have.

    Otherwise a class that only `later` has would be known by its platform as well as by its genes.
    Classes are codes, with -1 for none. Levels are those of the cube roots that the model sees.
    """
    count = max(classes.max(), its_classes.max()) + 1
    sizes = [np.bincount(each[each >= 0], minlength=count) for each in (classes, its_classes)]
    if not (least := np.minimum(*sizes)).any():
        return later
    weights, kind = least / (least + _FEW_CELLS), Expression("roots", np.empty(0))
    ours, theirs = (
        kind.transform(cells).T @ np.append(weights * reciprocal(1.0 * size), 0)[codes]
        for cells, codes, size in zip((known, later), (classes, its_classes), sizes, strict=True)
    )
    low = _LOW * (ours @ ours) / (ours.sum() or 1) + 1e-12
    gains = ((ours + low) / (theirs + low)) ** 3
    return _per_total(with_entries(later, later.data * gains.astype(np.float32)[later.indices]))


def _per_total(counts: Matrix) -> Matrix:
    return scale_rows(counts, (_TOTAL * reciprocal(row_sums(counts))).astype(np.float32))


def _scales(tables: Sequence[Table], found: list[Scale | None]) -> list[Scale]:
    """If one holds expression data they all must: a panel or a CSV may not show it by itself."""
    if not any(found):
        return []
    cells, scales = tables[[*map(bool, found)].index(True)].source, []
    for table, scale in zip(tables, found, strict=True):
        scales.append(scale or detect_scale([table]))
        if scales[-1] == SCALED or table.categories:
            raise InputError(
                f"{cells} holds expression data, and {table.source} has "
                f"{'text' if table.categories else 'negative values'}, so they have no common "
                f"scale. Give counts or log-normalised values for each ({argument('use', 'raw')} "
                f"and {argument('layer')} read them from an AnnData) or, if these are not "
                f"expression data, use {argument('prepare', 'standardize')}."
            )
    return scales


def _check_loss(tables: Sequence[Table], n_shared: int, are_cells: bool) -> None:
    narrow, *_, wide = sorted(tables, key=lambda table: table.values.shape[1])
    width = wide.values.shape[1]
    if n_shared >= width * (_GREAT_LOSS if are_cells else 1):
        return
    finding = (
        f"The model can use only the {n_shared:,} features that all the references have. "
        f"{wide.source} has {width:,}, and {narrow.source} has {narrow.values.shape[1]:,}."
    )
    if n_shared < (_FEWEST_GENES if are_cells else 1):
        raise InputError(
            f"{finding} Fit them apart or, to accept the loss, list the features to use with "
            f"{argument('features')}. Another species needs {argument('gene_map')}."
        )
    warnings.warn(finding, NearfoldWarning, stacklevel=5)


def _columns_of(table: Table, features: Features, match: Match, is_sparse: bool) -> Table:
    if twice := np.flatnonzero(np.bincount(match.places + 1)[1:] > 1).tolist():
        names = listing(list(features.titles[twice]), 6)
        raise InputError(f"{table.source} has several columns for {names}. Keep one of each.")
    columns = np.argsort(match.places)[-features.count :].tolist()
    values = table.values[:, columns]
    values = values.toarray() if sparse.issparse(values) and not is_sparse else values
    texts = {at: table.categories[old] for at, old in enumerate(columns) if old in table.categories}
    if unlike := texts.keys() ^ features.header.categories.keys():
        raise features.unlike(min(unlike), table.source)
    values = sparse.csr_matrix(values) if is_sparse else values
    return replace(table, values=values, categories=texts)
