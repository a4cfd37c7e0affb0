"""Cells by genes, from an AnnData or an .h5ad file, with only the matrix that is asked for."""

import math
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, Matrix, require_memory
from nearfold.tables.files import reading_as
from nearfold.tables.infer import ExpectedColumns, choose_features
from nearfold.tables.names import (
    are_ensembl_ids,
    feature_key,
    find_column,
    listing,
    numbered,
    tidy_all,
)
from nearfold.tables.numbers import Notation
from nearfold.tables.read.frames import as_floats, refuse_infinity
from nearfold.tables.sizes import CHUNK_VALUES, TOO_LARGE, rows_in_chunk
from nearfold.tables.table import Table

_KIND = "an .h5ad file"
_SYMBOLS = re.compile(
    r"(gene|hgnc|mgi)?symbols?|(gene|feature|externalgene|geneshort)names?|genes?|names?"
)
_IDS = re.compile(r"(gene|feature)?ids?|accession")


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


def _choose_matrix(use: str | None, offered: Collection[str], source: str) -> str:
    if (found := find_matrix(use, offered)) is None:
        others = f" {argument('use')} can name {listing(list(offered))}." if offered else ""
        raise InputError(f"{source} has no matrix {use or 'X'!r}.{others}")
    return found


def is_anndata(source: object) -> bool:
    return hasattr(type(source), "obs_names")


def matrices_in(source: Any) -> list[str]:
    """The names of the matrices of an AnnData or an .h5ad file, without reading any."""
    if is_anndata(source):
        names = ["X"] + ["raw"] * (source.raw is not None)
        return names + [
            f"{part}/{key}"
            for part in ("layers", "obsm")
            for key in getattr(source, part)
            if key is not None
        ]
    with _open(source) as file:
        names = ["X"] * ("X" in file and file["X"].attrs.get("encoding-type") != "null")
        names += ["raw"] * ("raw.X" in file or "X" in _members(file.get("raw")))
        return names + [
            f"{part}/{key}" for part in ("layers", "obsm") for key in _members(file.get(part))
        ]


def _members(element: Any) -> list[str]:
    """Before anndata 0.7, an array of records stood in for a group."""
    return list((element.dtype.names if hasattr(element, "dtype") else element) or ())


def cells_of_anndata(data: Any, source: str, use: str | None) -> Cells:
    offered = matrices_in(data) if use else ["X"]
    name = _choose_matrix(use, offered, source)
    part, _, key = name.partition("/")
    owner = data.raw if name == "raw" else data
    matrix = getattr(data, part)[key] if key else owner.X
    if matrix is None:
        _choose_matrix(use, [other for other in matrices_in(data) if other != name], source)
    if hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    stored = {key: np.asarray(at) for key, at in data.obsm.items() if not sparse.issparse(at)}
    var = None if part == "obsm" else owner.var
    return Cells(source, matrix, data.obs, var, _maps(stored, slice(None)), _notes(name, source))


def h5ad_cells(path: Path, use: str | None, is_whole: bool) -> Iterator[Cells]:
    """All the rows at once or, where the layout allows it, some at a time."""
    from anndata.io import read_elem, sparse_dataset

    source = str(path)
    with _open(path) as file:
        if hasattr(file["obs"], "dtype"):
            yield cells_of_anndata(read_old_layout(path), source, use)
            return
        name = _choose_matrix(use, matrices_in(path), source)
        element, var = file["raw/X" if name == "raw" else name], None
        # Its warnings are about older layouts, which do no harm here.
        with warnings.catch_warnings(action="ignore"):
            obs = read_elem(file["obs"])
            if not name.startswith("obsm/"):
                var = read_elem(file["raw/var" if name == "raw" else "var"])
            if hasattr(element, "dtype"):
                matrix, ends = element, np.arange(len(obs) + 1) * math.prod(element.shape[1:])
            elif element.attrs.get("encoding-type") == "dataframe":
                matrix, ends = read_elem(element).to_numpy(), np.zeros(len(obs) + 1)
            else:
                matrix, ends = sparse_dataset(element), element["indptr"][:].astype(np.int64)
        if matrix.shape[0] != len(obs):
            raise ValueError(f"its names do not fit its matrix, {matrix.shape}.")
        is_sparse = hasattr(matrix, "to_memory")
        is_whole = is_whole or not len(obs) or (is_sparse and matrix.format == "csc")
        for rows in [slice(None)] if is_whole else _chunks(ends):
            n_values = ends[-1] if is_whole else ends[rows.stop] - ends[rows.start]
            require_memory(n_values * (matrix.dtype.itemsize + 4 * is_sparse), source, TOO_LARGE)
            values = matrix.to_memory() if is_sparse and is_whole else matrix[rows]
            if is_sparse:
                # Compiled code trusts these indices.
                values.check_format()
                values.sum_duplicates()
            maps, notes = _maps(file.get("obsm", {}), rows), _notes(name, source)
            yield Cells(source, values, obs.iloc[rows], var, maps, notes, rows.start or 0)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    # HDF5 and anndata are slow to import, and of no use to those who bring tables.
    import h5py

    with reading_as(_KIND, path), h5py.File(path, "r") as file:
        yield file


def read_old_layout(path: Path) -> Any:
    """A file from before anndata 0.8, which can only be read whole."""
    import anndata

    require_memory(4 * path.stat().st_size, str(path), "Save it again with a newer anndata.")
    # Its warnings are about the layout and repeated names, which do no harm here.
    with warnings.catch_warnings(action="ignore"):
        return anndata.read_h5ad(path)


def _chunks(ends: Array) -> Iterator[slice]:
    """`ends` counts the values above each row. Fuller rows make shorter chunks."""
    start = 0
    while start < len(ends) - 1:
        stop = int(np.searchsorted(ends, ends[start] + CHUNK_VALUES, side="right")) - 1
        yield slice(start, start := min(max(stop, start + 1), start + rows_in_chunk(1)))


def _maps(obsm: Mapping[str, Any], rows: slice) -> dict[str, Array]:
    return {
        f"obsm/{key}": points[rows, :2].astype(np.float64)
        for key, points in obsm.items()
        if getattr(points, "ndim", 0) == 2 and points.shape[1] > 1 and points.dtype.kind in "iuf"
    }


def _notes(matrix: str, source: str) -> tuple[str, ...]:
    return () if matrix == "X" else (f"{source}: used {matrix} in place of X.",)


def table_of_cells(cells: Cells, expected: ExpectedColumns) -> Table:
    """The matrix holds the features, and all of `obs` is annotations."""
    source, values = cells.source, as_floats(cells.matrix, cells.source)
    if values.shape != (len(cells.obs), values.shape[1] if cells.var is None else len(cells.var)):
        raise InputError(f"{source} is damaged: its names do not fit its matrix, {values.shape}.")
    genes = () if cells.var is None else tidy_all(tuple(cells.var.index.tolist()))
    # AnnData numbers the genes of a bare matrix, and such numbers match nothing by name.
    is_named = any(name != str(at) for at, name in enumerate(genes))
    genes = genes or tuple(numbered(values.shape[1]))
    aliases = _other_names(cells.var, genes) if is_named else None
    notation = Notation(rows=cells.start + np.arange(1, len(cells.obs) + 1))

    obs = cells.obs.reset_index(drop=True)
    names = [str(name) for name in obs.columns]
    expected = expected.among(names)
    for name in expected.columns:
        if (at := find_column(name, names, source)) is not None:
            names[at] = name
    if names != obs.columns.tolist():
        obs.columns = names
    ids = np.asarray(obs[expected.options.id] if expected.options.id in names else cells.obs.index)

    chosen, notes = choose_features(genes, aliases, expected, source)
    kept = range(len(genes)) if chosen is None else chosen
    for name in expected.options.ignore:
        if name not in names and (at := find_column(name, genes, source)) is not None:
            obs[name] = sparse.csr_matrix(values[:, [at]]).toarray().ravel()
            kept = [other for other in kept if other != at]
    if len(kept) < len(genes):
        values, genes = as_floats(values[:, kept], source), tuple(genes[at] for at in kept)
        aliases = aliases and tuple(aliases[at] for at in kept)
    refuse_infinity(values, genes, source, notation)
    return Table(
        source,
        values,
        genes if is_named else None,
        ids,
        obs,
        holds_cells=cells.var is not None,
        notes=(*cells.notes, *notes),
        notation=notation,
        feature_aliases=aliases,
        is_embedding=cells.var is None,
        maps=cells.maps,
        index=cells.obs.index,
    )


def _other_names(var: pd.DataFrame, genes: tuple[str, ...]) -> tuple[str, ...] | None:
    """The column of `var` that names the genes in the way that its index does not."""
    keys = {name: feature_key(str(name)) for name in var.columns}
    if are_ensembl_ids(genes):
        found = [name for name, key in keys.items() if _SYMBOLS.fullmatch(key)]
    else:
        texts = [name for name, cells in var.items() if cells.dtype.kind == "O"]
        found = [name for name in texts if are_ensembl_ids(var[name].to_numpy())]
        found += [n for n, key in keys.items() if _IDS.fullmatch(key) or _SYMBOLS.fullmatch(key)]
    candidates = (tidy_all(tuple(var[name].to_numpy(object).tolist())) for name in found)
    return next((names for names in candidates if names != genes), None)
