"""Cells by genes, from an AnnData object or from the parts of a file, to a Table."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError
from nearfold.runtime import Array, Matrix
from nearfold.tables.chosen import choose_features
from nearfold.tables.genes import other_names
from nearfold.tables.matrices import as_floats, refuse_infinity
from nearfold.tables.names import find_column, listing, tidy
from nearfold.tables.numbers import Notation
from nearfold.tables.purpose import Purpose
from nearfold.tables.sheet import numbered
from nearfold.tables.table import Table


@dataclass(frozen=True)
class Cells:
    source: str
    matrix: Matrix
    # Both are indexed by name. An embedding has no `var`.
    obs: pd.DataFrame
    var: pd.DataFrame | None
    maps: dict[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # How many of the file's rows come before these.
    start: int = 0


def find_matrix(use: str | None, offered: Collection[str]) -> str | None:
    """Which of X, raw, layers/NAME and obsm/KEY `use` stands for. The prefix may be left off."""
    name = use or "X"
    bare = name.removeprefix("layers/").removeprefix(".").removesuffix("/X").removesuffix(".X")
    for spelling in (name, bare, f"layers/{name}", f"obsm/{name}"):
        if (at := find_column(spelling, list(offered), "The file")) is not None:
            return list(offered)[at]
    return None


def choose_matrix(use: str | None, offered: Collection[str], source: str) -> str:
    if (found := find_matrix(use, offered)) is None:
        others = f" --use can name {listing(list(offered))}." if offered else ""
        raise InputError(f"{source} has no matrix {use or 'X'!r}.{others}")
    return found


def notes_on_matrix(name: str, source: str) -> tuple[str, ...]:
    return () if name == "X" else (f"{source}: used {name} in place of X.",)


def cells_of_anndata(data: Any, source: str, use: str | None) -> Cells:
    offered = {f"layers/{name}": data.layers[name] for name in data.layers if name is not None}
    offered |= {f"obsm/{name}": data.obsm[name] for name in data.obsm}
    offered |= {name: part.X for name, part in (("X", data), ("raw", data.raw)) if part is not None}
    offered = {name: matrix for name, matrix in offered.items() if matrix is not None}
    name = choose_matrix(use, offered, source)
    maps = {
        key: np.array(np.asarray(points)[:, :2], dtype=np.float64)
        for key, points in offered.items()
        if key.startswith("obsm/") and not sparse.issparse(points) and is_map(np.asarray(points))
    }
    return Cells(
        source,
        offered[name][:] if data.isbacked else offered[name],
        data.obs,
        None if name.startswith("obsm/") else data.raw.var if name == "raw" else data.var,
        maps,
        notes_on_matrix(name, source),
    )


def is_map(points: Any) -> bool:
    return bool(points.ndim == 2 and points.shape[1] > 1 and points.dtype.kind in "iuf")


def table_of_cells(cells: Cells, purpose: Purpose) -> Table:
    """The matrix holds the features, and all of `obs` is annotations."""
    source, values = cells.source, as_floats(cells.matrix, cells.source)
    if values.shape != (len(cells.obs), values.shape[1] if cells.var is None else len(cells.var)):
        raise InputError(f"{source} is damaged: its names do not fit its matrix, {values.shape}.")
    genes = [] if cells.var is None else [tidy(name) for name in cells.var.index]
    # AnnData numbers the genes of a bare matrix, and such numbers match nothing by name.
    is_named = genes != [str(at) for at in range(len(genes))]
    genes = genes or numbered(values.shape[1])
    aliases = other_names(cells.var) if is_named else None
    notation = Notation(rows=cells.start + np.arange(1, len(cells.obs) + 1))

    obs = cells.obs.reset_index(drop=True)
    names = [str(name) for name in obs.columns]
    purpose = purpose.among(names)
    for name in purpose.columns:
        if (at := find_column(name, names, source)) is not None:
            names[at] = name
    obs.columns = names
    ids = np.asarray(obs[purpose.options.id] if purpose.options.id in names else cells.obs.index)

    chosen, notes = choose_features(genes, aliases, purpose, source)
    kept = list(range(len(genes))) if chosen is None else chosen
    for name in purpose.options.ignore:
        if name not in names and (at := find_column(name, genes, source)) is not None:
            obs[name] = sparse.csr_matrix(values[:, [at]]).toarray().ravel()
            kept = [other for other in kept if other != at]
    if len(kept) < len(genes):
        values, genes = as_floats(values[:, kept], source), [genes[at] for at in kept]
        aliases = aliases and [aliases[at] for at in kept]
    refuse_infinity(values, genes, source, notation)
    return Table(
        source,
        values,
        tuple(genes) if is_named else None,
        ids,
        obs,
        holds_cells=cells.var is not None,
        notes=(*cells.notes, *notes),
        notation=notation,
        feature_aliases=tuple(aliases) if aliases else None,
        is_embedding=cells.var is None,
        maps=cells.maps,
    )
