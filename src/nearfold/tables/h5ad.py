"""The rows of an .h5ad file, with only the matrix that is asked for."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.runtime import Matrix, require_memory
from nearfold.tables.cells import Cells, cells_of_anndata, choose_matrix, is_map, notes_on_matrix
from nearfold.tables.damage import reading_as
from nearfold.tables.hdf5 import read_compressed, read_dense, read_plain
from nearfold.tables.sizes import CHUNK_VALUES, TOO_LARGE, rows_in_chunk

_KIND = "an .h5ad file"


def h5ad_cells(path: Path, use: str | None, is_whole: bool) -> Iterator[Cells]:
    """All the rows at once or, where the layout allows it, some at a time."""
    source = str(path)
    with reading_as(_KIND, path), h5py.File(path, "r") as file:
        if _is_old_layout(file):
            yield cells_of_anndata(read_old_layout(path), source, use)
            return
        name = choose_matrix(use, _matrices(file), source)
        matrix, n_rows = file["raw/X" if name == "raw" else name], len(_index(file["obs"]))
        var = None
        if not name.startswith("obsm/"):
            var = _frame(file["raw/var" if name == "raw" else "var"], slice(None))
        stored = file.get("obsm", {}).items()
        maps = {
            f"obsm/{key}": at for key, at in stored if isinstance(at, h5py.Dataset) and is_map(at)
        }
        for rows in [slice(0, n_rows)] if is_whole else _chunks(matrix, n_rows):
            yield Cells(
                source,
                _matrix(matrix, rows, source),
                _frame(file["obs"], rows),
                var,
                {key: points[rows, :2].astype(np.float64) for key, points in maps.items()},
                notes_on_matrix(name, source),
                rows.start,
            )


def matrices_in(path: Path) -> list[str]:
    with reading_as(_KIND, path), h5py.File(path, "r") as file:
        return _matrices(file)


def _is_old_layout(file: h5py.File) -> bool:
    """Before anndata 0.7, `obs` was one array of records."""
    return isinstance(file["obs"], h5py.Dataset)


def read_old_layout(path: Path) -> Any:
    # Slow to import, and needed for nothing else.
    import anndata

    require_memory(4 * path.stat().st_size, str(path), "Save it again with a newer anndata.")
    # Its warnings are about the layout and repeated names, which do no harm here.
    with warnings.catch_warnings(action="ignore"):
        return anndata.read_h5ad(path)


def _matrices(file: h5py.File) -> list[str]:
    names = ["X"] * ("X" in file and _encoding(file["X"]) != "null")
    names += ["raw"] * (
        "raw.X" in file or (isinstance(file.get("raw"), h5py.Group) and "raw/X" in file)
    )
    for kind in ("layers", "obsm"):
        part = file.get(kind, ())
        names += [f"{kind}/{key}" for key in (part.dtype.names if hasattr(part, "dtype") else part)]
    return names


def _encoding(element: Any) -> str:
    return str(element.attrs.get("encoding-type", element.attrs.get("h5sparse_format", "")))


def _chunks(matrix: Any, n_rows: int) -> Iterator[slice]:
    """Of sparse rows, fewer where they are fuller than the average."""
    is_csr = _encoding(matrix).startswith("csr")
    if n_rows == 0 or not (is_csr or isinstance(matrix, h5py.Dataset)):
        yield slice(0, n_rows)
        return
    start = 0
    while start < n_rows:
        if is_csr:
            ends = matrix["indptr"][start : start + rows_in_chunk(1) + 1]
            count = max(1, int(np.searchsorted(ends - ends[0], CHUNK_VALUES, side="right")) - 1)
        else:
            count = rows_in_chunk(matrix.size / n_rows)
        yield slice(start, start := min(n_rows, start + count))


def _matrix(element: Any, rows: slice, source: str) -> Matrix:
    if isinstance(element, h5py.Dataset):
        return read_dense(element, rows, source)
    if _encoding(element) == "dataframe":
        return _frame(element, rows).to_numpy()
    n_rows, width = element.attrs.get("shape", element.attrs.get("h5sparse_shape"))
    if _encoding(element).startswith("csr"):
        return read_compressed(element, rows, width, source)
    by_gene = read_compressed(element, slice(0, width), n_rows, source)
    require_memory(by_gene.data.nbytes + by_gene.indices.nbytes, source, TOO_LARGE)
    return sparse.csr_matrix(by_gene.T)


def _index(group: h5py.Group) -> h5py.Dataset:
    element = group[group.attrs["_index"]]
    return (
        element
        if isinstance(element, h5py.Dataset)
        else element.get("values", element.get("codes"))
    )


def _frame(group: h5py.Group, rows: slice) -> pd.DataFrame:
    index = pd.Index(np.asarray(_column(group[group.attrs["_index"]], rows)), dtype=object)
    columns = {name: _column(group[name], rows) for name in group.attrs["column-order"]}
    return pd.DataFrame(columns, index=index)


def _column(element: Any, rows: slice) -> Any:
    if isinstance(element, h5py.Dataset):
        values = read_plain(element, rows)
        if "categories" not in element.attrs:
            return values
        # anndata 0.7 kept the categories elsewhere.
        categories = element.file[element.attrs["categories"]]
    elif "codes" in element:
        values, categories = element["codes"][rows], element["categories"]
    else:
        values, is_missing = read_plain(element["values"], rows), element["mask"][rows]
        return np.where(is_missing, np.array(None), values) if is_missing.any() else values
    return pd.Categorical.from_codes(values, _column(categories, slice(None)))
