"""The parts of an .h5ad file, as anndata of any age and SeuratDisk write them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearfold.runtime import require_memory
from nearfold.tables.files import reading_as


@contextmanager
def open_h5ad(path: Path) -> Iterator[Any]:
    # HDF5 and anndata are slow to import, and of no use to those who bring tables.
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


def stored_matrix(element: Any) -> Any:
    """What can be sliced by rows, with nothing read yet."""
    from anndata.io import sparse_dataset

    if hasattr(element, "dtype"):
        return element
    if "indptr" not in element:
        return read_frame(element).to_numpy()
    with warnings.catch_warnings(action="ignore"):
        return sparse_dataset(element)
