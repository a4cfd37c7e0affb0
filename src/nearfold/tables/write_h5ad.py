"""A copy of the query as .h5ad, with the result in `obs` and `obsm`."""

import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.runtime import Array
from nearfold.tables.genes import are_ensembl_ids
from nearfold.tables.h5ad import read_old_layout
from nearfold.tables.hdf5_out import Run, writing_hdf5
from nearfold.tables.sheet import numbered
from nearfold.tables.sizes import rows_in_chunk
from nearfold.tables.table import Table

_PREFIX, _COORDINATES = "nearfold_", "X_nearfold"
_TILE_VALUES = 2**13


def write_h5ad(frames: Iterable[pd.DataFrame], file: IO[bytes], query: Iterable[Table]) -> None:
    tables = iter(query)
    first = next(tables)
    is_copied = first.h5ad is not None and _copy(first, file)
    with writing_hdf5(file, "r+" if is_copied else "w") as (out, run):
        if first.h5ad is None:
            _write_query(out, run, first, tables)
        elif not is_copied:
            from anndata.io import write_elem

            run(write_elem, out, "/", read_old_layout(first.h5ad))
        del first, tables
        obs = run(lambda: _Frame(out["obs"]))
        for at, frame in enumerate(frames):
            run(_add_result, out, obs, frame, at == 0)
        run(obs.finish)


def _copy(table: Table, file: IO[bytes]) -> bool:
    """Copy the bytes of the table's file, unless its layout is too old to add to."""
    assert table.h5ad is not None
    with h5py.File(table.h5ad, "r") as original:
        if original["obs"].attrs.get("encoding-version", "0.1.0") == "0.1.0":
            return False
    with table.h5ad.open("rb") as content:
        shutil.copyfileobj(content, file, 2**22)
    return True


def _add_result(out: h5py.File, obs: "_Frame", frame: pd.DataFrame, is_first: bool) -> None:
    obsm = _mark(out.require_group("obsm"), "dict")
    axes = [name for name in frame.columns if re.fullmatch(r"dim\d+", str(name))]
    # An earlier result of the same kind would be taken for part of this one.
    if is_first and not axes:
        obs.drop([name for name in obs.names if name.startswith(_PREFIX)])
    elif is_first and _COORDINATES in obsm:
        del obsm[_COORDINATES]
    if axes:
        _append(obsm, _COORDINATES, frame[axes].to_numpy(dtype=np.float64))
    obs.append(frame.drop(columns=["id", *axes], errors="ignore").add_prefix(_PREFIX))


def _write_query(out: h5py.File, run: Run, first: Table, rest: Iterator[Table]) -> None:
    """Categorical features go to `obs`, since X holds numbers."""
    run(_mark, out, "anndata")
    names = np.array(first.feature_names or numbered(first.values.shape[1]), dtype=object)
    numeric = [at for at in range(len(names)) if at not in first.categories]
    var, obs = run(_Frame.create, out, "var"), run(_Frame.create, out, "obs")
    kind = "gene_symbols" if are_ensembl_ids(first.feature_names or ()) else "gene_ids"
    aliases = {kind: first.feature_aliases} if first.feature_aliases else {}
    run(var.append, pd.DataFrame(aliases, index=range(len(names))).iloc[numeric], names[numeric])
    for table in chain([first], rest):
        columns = table.annotations.copy()
        for at, categories in table.categories.items():
            codes = np.nan_to_num(table.values[:, at], nan=-1).astype(int)
            columns[names[at]] = pd.Categorical.from_codes(codes, categories)
        run(obs.append, columns, table.ids)
        step = rows_in_chunk(table.values.size / len(table.ids))
        for start in range(0, len(table.ids), step):
            values = table.values[start : start + step]
            run(_append_rows, out, values[:, numeric] if table.categories else values)
    run(var.finish)
    run(obs.finish)


def _append_rows(out: h5py.File, values: Any) -> None:
    if not sparse.issparse(values):
        _append(out, "X", values)
        return
    group = _mark(out.require_group("X"), "csr_matrix")
    n_rows, n_entries = (group.attrs["shape"][0], len(group["data"])) if len(group) else (0, 0)
    _append(group, "indptr", values.indptr[min(1, n_rows) :].astype(np.int64) + n_entries)
    _append(group, "indices", values.indices)
    _append(group, "data", values.data)
    group.attrs["shape"] = (n_rows + values.shape[0], values.shape[1])


class _Frame:
    """A data frame in the file, which takes new columns some rows at a time."""

    def __init__(self, group: h5py.Group) -> None:
        self._group, self.names = group, [str(name) for name in group.attrs["column-order"]]
        # For each column begun: the code of each text so far, or None if it holds numbers.
        self._codes: dict[str, dict[str, int] | None] = {}

    @classmethod
    def create(cls, out: h5py.File, name: str) -> "_Frame":
        group = _mark(out.create_group(name), "dataframe")
        group.attrs.update({"_index": "_index", "column-order": []})
        return cls(group)

    def drop(self, names: list[str]) -> None:
        for name in names:
            del self._group[name]
            self.names.remove(name)

    def append(self, frame: pd.DataFrame, index: Array | None = None) -> None:
        if index is not None:
            texts = ["" if name is None else str(name) for name in index]
            _append(self._group, "_index", np.array(texts, dtype=object))
        for label, cells in frame.items():
            # HDF5 takes a slash for a folder, and "." for the group itself.
            name = re.sub(r"/|^\.$|^(?=_index$)", "_", str(label))
            is_numeric = cells.dtype.kind in "biuf"
            if name not in self._codes:
                self.drop([name] * (name in self.names))
                self.names.append(name)
                self._codes[name] = None if is_numeric else {}
            elif self._codes[name] is None and not is_numeric:
                # Whole numbers and booleans come as objects from a chunk in which one is missing.
                self._codes[name] = {}
                self._append_texts(name, _removed(self._group, name))
            if self._codes[name] is None:
                is_full = isinstance(cells.dtype, np.dtype)
                numbers = cells.to_numpy() if is_full else cells.to_numpy(float, na_value=np.nan)
                _append(self._group, name, numbers)
            else:
                self._append_texts(name, cells)

    def _append_texts(self, name: str, cells: pd.Series | Array) -> None:
        known, (codes, texts) = self._codes[name], pd.factorize(cells)
        assert known is not None
        places = [*(known.setdefault(str(text), len(known)) for text in texts), -1]
        _append(self._group.require_group(name), "codes", np.array(places, np.int32)[codes])

    def finish(self) -> None:
        for name, known in self._codes.items():
            if known is not None:
                group = _mark(self._group[name], "categorical")
                group.attrs["ordered"] = False
                _append(group, "categories", np.array(list(known), dtype=object))
        self._group.attrs["column-order"] = np.array(self.names, dtype=h5py.string_dtype())


def _append(group: h5py.Group, name: str, values: Array) -> None:
    if name in group and values.dtype.kind == "f" and group[name].dtype.kind in "biu":
        # HDF5 would write NaN as some whole number.
        values = np.concatenate([_removed(group, name), values])
    if name not in group:
        is_text, rest = values.dtype == object, values.shape[1:]
        tile = (max(1, _TILE_VALUES // max((1, *rest))), *(max(1, size) for size in rest))
        dataset = group.create_dataset(
            name,
            (0, *rest),
            h5py.string_dtype() if is_text else values.dtype,
            maxshape=(None,) * values.ndim,
            chunks=tile,
        )
        _mark(dataset, "string-array" if is_text else "array")
    dataset = group[name]
    dataset.resize(len(dataset) + len(values), axis=0)
    if values.size:
        dataset[-len(values) :] = values


def _removed(group: h5py.Group, name: str) -> Array:
    values: Array = group[name][:]
    del group[name]
    return values


def _mark(element: Any, kind: str) -> Any:
    """Say what an element is, as anndata's format requires."""
    version = "0.1.0" if kind in ("anndata", "dict", "csr_matrix") else "0.2.0"
    element.attrs.update({"encoding-type": kind, "encoding-version": version})
    return element
