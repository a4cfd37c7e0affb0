"""Cells by genes, from an AnnData or its file, with only the matrix that is asked for."""

import hashlib
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.runtime import Array, Matrix, require_memory
from nearfold.tables.infer import ExpectedColumns
from nearfold.tables.names import find_column, listing
from nearfold.tables.numbers import Notation
from nearfold.tables.read.frames import as_floats, refuse_infinity
from nearfold.tables.read.genes import choose_genes, filtered_genes
from nearfold.tables.read.h5ad import (
    frame_reader,
    is_old_layout,
    members,
    open_anndata,
    read_frame,
    read_old_layout,
    stored_matrix,
)
from nearfold.tables.read.matrices import has_row_ends, is_sparse, loaded, row_ends, values_in_row
from nearfold.tables.sizes import CHUNK_VALUES, TOO_LARGE, rows_in_chunk
from nearfold.tables.table import Table

# Where counts or their logarithms are kept, the best first: `raw` has the most genes.
_UNSCALED = tuple(
    re.compile(name, re.IGNORECASE)
    for name in ("raw", "layers/.*(count|umi|raw).*", "layers/(.*(log|norm|cpm|tpm).*|data)")
)
_VALUES_ASKED, _FEWEST_GENES = 2**17, 20
# These are laid out afresh for each set of cells, from its own principal components.
_LAYOUT = re.compile(r"umap|tsne|diffmap|draw_graph|phate", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    source: str
    matrix: Matrix
    # Both are indexed by name. An embedding has no `var`.
    obs: pd.DataFrame
    var: pd.DataFrame | None
    maps: dict[str, Array] = field(default_factory=dict)
    # The matrix's name, and `Table.axes`.
    name: str = "X"
    axes: str = ""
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


def _choose_matrix(
    offered: Collection[str],
    get: Callable[[str], Any],
    var: pd.DataFrame,
    expected: ExpectedColumns,
    source: str,
) -> str:
    """Unless told, counts or logarithms stand in for an X that is scaled or has lost genes."""
    use, reference = expected.options.use, expected.reference
    if (found := find_matrix(use, offered)) is None:
        others = f" {argument('use')} can name {listing(list(offered))}." if offered else ""
        raise InputError(f"{source} has no matrix {use or 'X'!r}.{others}")
    spares = [name for kind in _UNSCALED for name in offered if kind.fullmatch(name)]
    if use or not spares or (reference is not None and reference.has_negatives()):
        return found
    if not (_first_values(get("X"))[0] < 0).any():
        spares = ["raw"] if "raw" in spares and filtered_genes(var) else []
    for name in spares:
        values, omits_zeros = _first_values(matrix := get(name))
        # Other measurements, such as a cytometer's, are neither whole nor often zero.
        is_counted = omits_zeros or not (values % 1).any() or np.mean(values == 0) > 0.05
        if is_counted and matrix.shape[1] >= _FEWEST_GENES and not (values < 0).any():
            return name
    return found


def _first_values(matrix: Any) -> tuple[Array, bool]:
    """Some entries of a matrix in memory or in a file, and whether it leaves out its zeros."""
    matrix = matrix.blocks[0, 0].compute() if hasattr(matrix, "blocks") else matrix
    if is_sparse(matrix):
        stored = matrix.tocsr().data if sparse.issparse(matrix) else matrix.group["data"]
        return np.asarray(stored[:_VALUES_ASKED], float), True
    return np.asarray(matrix[: 1 + _VALUES_ASKED // max(1, matrix.shape[1])], float), False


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
    with open_anndata(source) as file:
        names = ["X"] * ("X" in file and file["X"].attrs.get("encoding-type") != "null")
        names += ["raw"] * ("raw.X" in file or "X" in members(file.get("raw")))
        return names + [
            f"{part}/{key}" for part in ("layers", "obsm") for key in members(file.get(part))
        ]


def has_var_column(source: Any, name: str) -> bool:
    if is_anndata(source):
        names = list(map(str, source.var.columns))
    else:
        with open_anndata(source) as file:
            names = members(file.get("var"))
    return find_column(name, names, "var") is not None


@dataclass(frozen=True)
class CellStore:
    """An AnnData, in memory or on disk, with its matrix chosen and none of its rows read."""

    source: str
    matrix: Any
    obs: Callable[[slice], pd.DataFrame]
    var: pd.DataFrame | None
    obsm: Mapping[str, Any]
    name: str
    axes: str

    def spans(self) -> list[slice]:
        """The rows of each chunk. Fuller rows make shorter chunks."""
        ends, starts = self._ends(slice(0, self.matrix.shape[0])), [0]
        while starts[-1] < len(ends) - 1:
            start = starts[-1]
            stop = int(np.searchsorted(ends, ends[start] + CHUNK_VALUES, side="right")) - 1
            starts.append(min(max(stop, start + 1), start + rows_in_chunk(1)))
        return list(starmap(slice, pairwise(starts))) or [slice(0, 0)]

    def read(self, rows: slice, by_rows: Any = None) -> Cells:
        matrix = self.matrix if by_rows is None else by_rows
        is_whole = rows == slice(0, matrix.shape[0])
        if not (is_whole and _is_in_memory(matrix)):
            n_values = int(np.ptp(self._ends(rows)))
            require_memory(n_values * (matrix.dtype.itemsize + 4), self.source, TOO_LARGE)
            matrix = loaded(matrix, None if is_whole else rows)
        maps = _maps(self.obsm, rows)
        parts = self.obs(rows), self.var, maps, self.name, self.axes
        return Cells(self.source, matrix, *parts, rows.start)

    def _ends(self, rows: slice) -> Array:
        if has_row_ends(self.matrix):
            return row_ends(self.matrix, rows)
        return np.arange(rows.start, rows.stop + 1) * self._values_in_row

    @cached_property
    def _values_in_row(self) -> int:
        return values_in_row(self.matrix)


@contextmanager
def open_cells(data: Any, source: str, expected: ExpectedColumns) -> Iterator[CellStore]:
    """An AnnData that is in memory, backed or lazy; or the path of an .h5ad file or Zarr store."""
    if is_anndata(data):
        yield _store_of_object(data, source, expected)
        return
    with open_anndata(data) as file:
        if is_old_layout(file):
            yield _store_of_object(read_old_layout(data), source, expected)
        else:
            yield _store_of_file(file, matrices_in(data), source, expected)


def _store_of_object(data: Any, source: str, expected: ExpectedColumns) -> CellStore:
    def get(name: str) -> Any:
        part, _, key = name.partition("/")
        found = getattr(data, part)[key] if key else data.raw.X if name == "raw" else matrix
        return _frame(found).to_numpy() if hasattr(found, "columns") else found

    def obs(rows: slice) -> pd.DataFrame:
        return _frame(data.obs if rows == slice(0, len(data)) else data.obs.iloc[rows])

    matrix, genes = data.X, _frame(data.var)
    name = _choose_matrix(matrices_in(data)[matrix is None :], get, genes, expected, source)
    stored = {key: get(f"obsm/{key}") for key, at in data.obsm.items() if not sparse.issparse(at)}
    var = None if name.startswith("obsm/") else _frame(data.raw.var) if name == "raw" else genes
    axes = "" if var is not None else _axes(name, stored, data.varm)
    return CellStore(source, get(name), obs, var, stored, name, axes)


def _store_of_file(
    file: Any, offered: list[str], source: str, expected: ExpectedColumns
) -> CellStore:
    def get(name: str) -> Any:
        return stored_matrix(file["raw/X" if name == "raw" else name])

    genes, obsm, varm = read_frame(file["var"]), *(_elements(file, x) for x in ("obsm", "varm"))
    name = _choose_matrix(offered, get, genes, expected, source)
    matrix, genes = get(name), read_frame(file["raw/var"]) if name == "raw" else genes
    var = None if name.startswith("obsm/") else genes
    axes = "" if var is not None else _axes(name, obsm, varm)
    obs, n_rows = frame_reader(file["obs"]), matrix.shape[0]
    if len(obs(slice(max(0, n_rows - 1), n_rows + 1))) != min(1, n_rows):
        raise ValueError(f"its names do not fit its matrix, {matrix.shape}.")
    return CellStore(source, matrix, obs, var, obsm, name, axes)


def _elements(file: Any, part: str) -> dict[str, Any]:
    return {key: file[part][key] for key in members(file.get(part))}


def _frame(frame: Any) -> pd.DataFrame:
    """A lazy AnnData's frames are read when they are asked for."""
    return frame if isinstance(frame, pd.DataFrame) else frame.to_memory()


def _is_in_memory(matrix: Any) -> bool:
    return isinstance(matrix, np.ndarray) or sparse.issparse(matrix)


def _maps(obsm: Mapping[str, Any], rows: slice) -> dict[str, Array]:
    return {
        f"obsm/{key}": np.asarray(points[rows, :2], np.float64)
        for key, points in obsm.items()
        if getattr(points, "ndim", 0) == 2 and points.shape[1] > 1 and points.dtype.kind in "iuf"
        if not is_sparse(points)
    }


def _axes(name: str, obsm: Mapping[str, Any], varm: Mapping[str, Any]) -> str:
    """A digest of an embedding's loadings or, if it is a PCA of just these rows, of itself."""
    key = name.removeprefix("obsm/")
    bare = key.lower().removeprefix("x_")
    wanted = (bare, f"x_{bare}", f"{bare}_loadings", *["pcs"] * (bare == "pca"))
    stored = {other: varm[other] for other in varm if other.lower() in wanted}
    if _LAYOUT.search(key) and "PCs" in varm:
        stored = {"PCs": varm["PCs"]}
    found = list(_maps(stored, slice(None)).values())
    for points in () if found else _maps({key: obsm.get(key)}, slice(None)).values():
        # Part of a joint PCA, or rows projected into another's, are not centred and uncorrelated.
        x, y = (points / np.fmax(points.std(axis=0), 1e-300)).T
        if len(x) > 10 and np.abs([x.mean(), y.mean(), (x * y).mean()]).max() < 1e-4:
            found = [points]
    if not found:
        return ""
    # Genes may have been sorted since, or the unused ones dropped.
    entries = np.nan_to_num(found[0]).astype("<f4").ravel()
    return hashlib.sha256(np.sort(entries[entries != 0]).tobytes()).hexdigest()[:16]


def _check_axes(cells: Cells, reference: Table) -> None:
    remedy = (
        f"Drop {argument('use')} to compare the genes, or embed both sets of cells together and "
        "name that embedding."
    )
    pair = f"{cells.name} of {reference.source} and of {cells.source}"
    if cells.axes and reference.axes and cells.axes != reference.axes:
        raise InputError(f"{pair} were computed separately, so their axes differ. {remedy}")
    if cells.axes != reference.axes or (not cells.axes and _LAYOUT.search(cells.name)):
        doubt = f"Nothing shows that {pair} have the same axes. If not, the answers mean nothing."
        warnings.warn(f"{doubt} {remedy}", NearfoldWarning, stacklevel=2)


def table_of_cells(cells: Cells, expected: ExpectedColumns) -> Table:
    """The matrix holds the features, and all of `obs` is annotations."""
    source, values, var = cells.source, as_floats(cells.matrix, cells.source), cells.var
    if values.shape != (len(cells.obs), values.shape[1] if var is None else len(var)):
        raise InputError(f"{source} is damaged: its names do not fit its matrix, {values.shape}.")
    if var is None and expected.reference is not None and not cells.start:
        _check_axes(cells, expected.reference)
    if var is not None and cells.name == "raw":
        var = var.drop(columns="feature_is_filtered", errors="ignore")
    genes, aliases, kept, notes, is_named = choose_genes(var, values.shape[1], expected, source)
    if cells.name != "X":
        why = "" if expected.options.use else ", which is scaled or filtered"
        notes.insert(0, f"{source}: used {cells.name} in place of X{why}.")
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

    for name in expected.options.ignore:
        if name not in names and (at := find_column(name, genes, source)) is not None:
            obs[name] = sparse.csr_matrix(values[:, [at]]).toarray().ravel()
            kept = kept[kept != at]
    if len(kept) < len(genes):
        values, genes = as_floats(values[:, kept], source), tuple(np.array(genes, object)[kept])
        aliases = aliases and tuple(np.array(aliases, object)[kept])
    refuse_infinity(values, genes, source, notation)
    return Table(
        source,
        values,
        genes if is_named else None,
        ids,
        obs,
        holds_cells=cells.var is not None,
        notes=tuple(notes),
        notation=notation,
        feature_aliases=aliases if is_named else None,
        is_embedding=cells.var is None,
        axes=cells.axes,
        maps=cells.maps,
        index=cells.obs.index,
    )
