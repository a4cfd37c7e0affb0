"""A copy of the query as .h5ad, with the result in `obs` and `obsm`."""

import math
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.runtime import Matrix, slices
from nearfold.tables.names import are_ensembl_ids, numbered
from nearfold.tables.numbers import parse_numbers
from nearfold.tables.read import (
    is_old_frame,
    is_old_layout,
    is_zarr,
    open_anndata,
    read_frame,
    read_old_layout,
)
from nearfold.tables.sizes import CHUNK_VALUES
from nearfold.tables.table import Table
from nearfold.tables.write.destination import drafting

_PREFIX, _COORDINATES = "nearfold_", "X_nearfold"
# The earliest format has no room for the names of more than 4,000 columns.
_VERSIONS = ("v108", "latest")
_CONTAINERS = ("dict", "raw", "csr_matrix", "csc_matrix")
_NUMBER = re.compile(r"(-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?)?")
_RESULT = re.compile(
    _PREFIX + r"((best_|cluster_)?label|confidence|runner_up|novelty|status|level"
    r"|prediction|lower|upper|p_.+)"
)


def write_h5ad(frames: Iterable[pd.DataFrame], path: Path, query: Iterable[Table]) -> None:
    from anndata.io import write_elem

    result = _gathered([_columns(frame.drop(columns="id", errors="ignore")) for frame in frames])
    tables = iter(query)
    first = next(tables)
    with drafting(path) as draft:
        if first.h5ad is None:
            _write_query(draft, first, tables)
        elif is_zarr(first.h5ad):
            with open_anndata(first.h5ad) as store:
                root = store
            with _plain_text():
                _within(draft, "w", _copy, root)
        elif _within(first.h5ad, "r", is_old_layout):
            with _plain_text():
                _within(draft, "w", write_elem, "/", read_old_layout(first.h5ad))
        else:
            shutil.copyfile(first.h5ad, draft)
        _within(draft, "a", _add_result, result)


def _within(path: Path, mode: str, step: Callable[..., Any], *arguments: Any) -> Any:
    """Do `step(file, *arguments)` on a thread, since h5py's finalisers would swallow Ctrl-C."""
    import h5py

    def run() -> Any:
        # With no cache, a full disk shows in the call that meets it, and not only on closing.
        with h5py.File(path, mode, rdcc_nbytes=0, libver=_VERSIONS) as file:
            return step(file, *arguments)

    try:
        with ThreadPoolExecutor(1) as thread:
            # Ctrl-C while the thread starts leaves it unawaited, so it starts with nothing to do.
            thread.submit(int).result()
            return thread.submit(run).result()
    except RuntimeError as error:
        # HDF5 reports some failures to write only in words.
        if found := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(found[1]), str(error)) from None
        raise


def _copy(out: Any, group: Any) -> None:
    """A Zarr group into HDF5, with its large arrays some rows at a time."""
    from anndata.io import read_elem, write_elem

    out.attrs.update(group.attrs)
    for key in group:
        element = group[key]
        if element.attrs.get("encoding-type") in _CONTAINERS:
            _copy(out.create_group(key), element)
        elif getattr(element, "ndim", 0) and element.dtype.kind in "biuf":
            copy = out.create_dataset(key, element.shape, element.dtype)
            copy.attrs.update(element.attrs)
            for rows in slices(len(copy), CHUNK_VALUES // max(1, math.prod(copy.shape[1:])) + 1):
                copy[rows] = element[rows]
        else:
            write_elem(out, key, read_elem(element))


def _plain_text() -> Any:
    """pandas 3 would give text a type of its own, which an older anndata cannot write or read."""
    return pd.option_context("future.infer_string", False)


def _is_ours(name: str, names: list[str]) -> bool:
    """A level has both its columns, which tells them from a user's `nearfold_label_curated`."""
    if level := re.fullmatch(_PREFIX + "(?:label|confidence)_(.+)", name):
        return all(f"{_PREFIX}{kind}_{level[1]}" in names for kind in ("label", "confidence"))
    return _RESULT.fullmatch(name) is not None


def _add_result(out: Any, result: dict[str, Any]) -> None:
    from anndata.io import write_elem
    from h5py import string_dtype

    axes = [name for name in result if re.fullmatch(r"dim\d+", name)]
    added = {_PREFIX + name: result[name] for name in result if name not in axes}
    if is_old_frame(out["obs"]):
        with _plain_text():
            write_elem(out, "obs", read_frame(out["obs"]))
    obs = out["obs"]
    names = list(map(str, obs.attrs["column-order"]))
    if axes:
        if "obsm" not in out:
            write_elem(out, "obsm", {})
        write_elem(out["obsm"], _COORDINATES, np.column_stack([result[name] for name in axes]))
    # An earlier result of the same kind would be taken for part of this one.
    for name in [name for name in names if _is_ours(name, names) and not axes]:
        del obs[name]
        names.remove(name)
    for name, cells in added.items():
        write_elem(obs, name, cells)
    obs.attrs["column-order"] = np.array(list(dict.fromkeys([*names, *added])), string_dtype())


def _write_query(draft: Path, first: Table, rest: Iterator[Table]) -> None:
    """Categorical features go to `obs`, since X holds numbers."""
    from anndata import AnnData
    from anndata.io import write_elem

    names = np.array(first.feature_names or numbered(first.values.shape[1]), dtype=object)
    numeric = [at for at in range(len(names)) if at not in first.categories]
    var = pd.DataFrame(index=pd.Index(names, dtype=object))
    if first.feature_aliases:
        kind = "gene_symbols" if are_ensembl_ids(names) else "gene_ids"
        var[kind] = pd.Series(first.feature_aliases, var.index, object)
    if first.read_counts is not None:
        cells = first.read_counts()
        first = replace(first, values=cells.matrix)
        var = pd.DataFrame(_columns(cells.var), cells.var.index.astype(object))
        numeric = list(range(len(var)))
    _within(draft, "w", write_elem, "/", AnnData())
    parts, ids = [], []
    for table in chain([first], rest):
        texts = {names[at]: table.texts(at) for at in table.categories}
        frames = (table.rest, table.annotations, pd.DataFrame(texts))
        parts.append({k: v for f in frames if f is not None for k, v in _columns(f).items()})
        ids += ["" if name is None else str(name) for name in table.ids]
        if numeric:
            _within(draft, "a", _add_rows, table.values[:, numeric] if texts else table.values)
    _within(draft, "a", write_elem, "var", var.iloc[numeric])
    obs = pd.DataFrame(_gathered(parts), pd.Index(ids, dtype=object))
    for name in obs.columns.intersection([] if first.rest is None else first.rest.columns):
        obs[name] = _typed(obs[name], first.notation.decimal)
    _within(draft, "a", write_elem, "obs", obs)


def _typed(cells: pd.Series, decimal: str | None) -> Any:
    """Text as numbers, unless that would lose something, as of 007 or a long code."""
    if cells.dtype.kind != "O" or not all(map(_NUMBER.fullmatch, cells.cat.categories)):
        return cells
    numbers, text_rows = parse_numbers(cells, decimal)
    return cells if len(text_rows) else numbers


def _add_rows(out: Any, values: Matrix) -> None:
    from anndata.io import sparse_dataset, write_elem

    if "X" not in out or out["X"].attrs["encoding-type"] == "null":
        growing = {} if sparse.issparse(values) else {"maxshape": (None, values.shape[1])}
        write_elem(out, "X", values, dataset_kwargs=growing)
    elif sparse.issparse(values):
        sparse_dataset(out["X"]).append(values)
    else:
        out["X"].resize(len(out["X"]) + len(values), axis=0)
        out["X"][-len(values) :] = values


def _columns(frame: pd.DataFrame) -> dict[str, Any]:
    """Each column as plain numbers or as categories of text, which any anndata can read."""
    columns = {}
    for label, cells in frame.items():
        # HDF5 takes a slash for a folder, and "." for the group itself.
        name = re.sub(r"/|^\.$|^(?=_index$)", "_", str(label))
        if cells.dtype.kind not in "biuf":
            columns[name] = _as_categories(cells)
        elif isinstance(cells.dtype, np.dtype):
            columns[name] = cells.to_numpy()
        else:
            columns[name] = cells.to_numpy(float, na_value=np.nan)
    return columns


def _as_categories(cells: Any) -> pd.Categorical:
    if isinstance(cells, pd.Categorical):
        return cells
    rows, distinct = pd.factorize(cells)
    codes, texts = pd.factorize(np.array(list(map(str, distinct)), dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[rows], pd.Index(texts, dtype=object))


def _gathered(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    """Whole numbers and booleans are text throughout if a gap made them so in one chunk."""
    whole = {}
    for name in chunks[0]:
        parts = [chunk[name] for chunk in chunks]
        if any(isinstance(part, pd.Categorical) for part in parts):
            whole[name] = pd.api.types.union_categoricals(list(map(_as_categories, parts)))
        else:
            whole[name] = np.concatenate(parts)
    return whole
