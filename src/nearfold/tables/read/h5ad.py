"""The parts of an .h5ad file or a Zarr store, as anndata of any age and SeuratDisk write them."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearfold.runtime import require_memory
from nearfold.tables.files import reading_as


def is_zarr(path: Path) -> bool:
    marks = (path / name for name in ("zarr.json", ".zgroup"))
    return path.suffix.lower() == ".zarr" or any(map(os.path.isfile, marks))


@contextmanager
def open_anndata(path: Path) -> Iterator[Any]:
    # HDF5, Zarr and anndata are slow to import, and of no use to those who bring tables.
    if is_zarr(path):
        import zarr

        with reading_as("an AnnData in Zarr", path):
            yield zarr.open_group(str(path), mode="r")
        return
    import h5py

    with reading_as("an .h5ad file", path), h5py.File(path, "r") as file:
        yield file


def is_old_layout(file: Any) -> bool:
    """Before anndata 0.7, an array of records stood in for a group."""
    return hasattr(file["obs"], "dtype")


def members(element: Any) -> list[str]:
    return list((element.dtype.names if hasattr(element, "dtype") else element) or ())


def read_old_layout(path: Path) -> Any:
    """Such a file can only be read whole."""
    import anndata

    require_memory(4 * path.stat().st_size, str(path), "Save it again with a newer anndata.")
    # Its warnings are about the layout and repeated names, which do no harm here.
    with warnings.catch_warnings(action="ignore"):
        return anndata.read_h5ad(path)


def is_old_frame(group: Any) -> bool:
    version = np.ravel(group.attrs.get("encoding-version", "0.1.0")).astype(str)[0]
    return version == "0.1.0" or "column-order" not in group.attrs or "__categories" in group


def read_frame(group: Any) -> pd.DataFrame:
    """SeuratDisk may omit the order of the columns, and the link from codes to their names."""
    from anndata.io import read_elem

    # Its warnings are about older layouts, which do no harm here.
    with warnings.catch_warnings(action="ignore"):
        if not is_old_frame(group):
            frame: pd.DataFrame = read_elem(group)
            return frame
        index = np.ravel(group.attrs.get("_index", "_index")).astype(str)[0]
        names = [*np.ravel(group.attrs.get("column-order", [])).astype(str).tolist(), *group]
        columns = {name: read_elem(group[name]) for name in dict.fromkeys(names) if name in group}
    for name, levels in columns.pop("__categories", {}).items():
        if name in columns and columns[name].dtype.kind in "iuf":
            # R's missing code is the lowest integer.
            codes = np.fmax(columns[name].astype(float), -1).astype(int)
            is_ordered = bool(group["__categories"][name].attrs.get("ordered", False))
            columns[name] = pd.Categorical.from_codes(codes, levels, is_ordered)
    labels = columns.pop(index, None)
    rows = None if labels is None else pd.Index(labels, name=None if index == "_index" else index)
    return pd.DataFrame(columns, rows)


def frame_reader(group: Any) -> Callable[[slice], pd.DataFrame]:
    """What reads some rows of a frame. anndata reads all of one, and an atlas's takes gigabytes."""
    if is_old_frame(group):
        return read_frame(group).iloc.__getitem__  # type: ignore[no-any-return]
    index = group.attrs["_index"]
    names = _column_reader(group[index])
    columns = {name: _column_reader(group[name]) for name in group.attrs["column-order"]}

    def read(rows: slice) -> pd.DataFrame:
        labels = pd.Index(names(rows), name=None if index == "_index" else index)
        return pd.DataFrame({name: column(rows) for name, column in columns.items()}, labels)

    return read


def _column_reader(element: Any) -> Callable[[slice], Any]:
    from anndata.io import read_elem

    if hasattr(element, "dtype"):
        is_text = element.dtype.kind in "OSUT"
        cells = element.asstr() if is_text and hasattr(element, "asstr") else element
        return lambda rows: cells[rows].astype(object) if is_text else cells[rows]
    if "codes" in element:
        kind = pd.CategoricalDtype(read_elem(element["categories"]), bool(element.attrs["ordered"]))
        codes = element["codes"]
        return lambda rows: pd.Categorical.from_codes(codes[rows], dtype=kind)
    values, mask = _column_reader(element["values"]), element["mask"]
    return lambda rows: pd.Series(pd.array(values(rows))).mask(mask[rows]).array


def stored_matrix(element: Any) -> Any:
    """What can be sliced by rows, with nothing read yet."""
    from anndata.io import sparse_dataset

    if hasattr(element, "dtype"):
        return element
    if "indptr" not in element:
        return read_frame(element).to_numpy()
    with warnings.catch_warnings(action="ignore"):
        return sparse_dataset(element)
