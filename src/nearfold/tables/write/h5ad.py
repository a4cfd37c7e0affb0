"""A copy of the query as .h5ad, with the result in `obs` and `obsm`."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.tables.names import are_ensembl_ids, numbered
from nearfold.tables.read import read_old_layout
from nearfold.tables.table import Table
from nearfold.tables.write.destination import drafting

_PREFIX, _COORDINATES = "nearfold_", "X_nearfold"


def write_h5ad(frames: Iterable[pd.DataFrame], path: Path, query: Iterable[Table]) -> None:
    import h5py
    from anndata.io import write_elem

    result = _gathered([_columns(frame) for frame in frames])
    axes = [result.pop(name) for name in list(result) if re.fullmatch(r"dim\d+", name)]
    result.pop("id", None)
    tables = iter(query)
    first = next(tables)
    with drafting(path) as draft, _as_os_error():
        is_copied = first.h5ad is not None and _copy(first.h5ad, draft)
        # With no buffers, a full disk shows in the call that meets it, and not on closing.
        with h5py.File(draft, "r+" if is_copied else "w", rdcc_nbytes=0) as out:
            if first.h5ad is None:
                _write_query(out, first, tables)
            elif not is_copied:
                write_elem(out, "/", read_old_layout(first.h5ad))
            obs = out["obs"]
            names = list(map(str, obs.attrs["column-order"]))
            if axes:
                if "obsm" not in out:
                    write_elem(out, "obsm", {})
                write_elem(out["obsm"], _COORDINATES, np.column_stack(axes).astype(np.float64))
            else:
                # An earlier result of the same kind would be taken for part of this one.
                for name in [name for name in names if name.startswith(_PREFIX)]:
                    del obs[name]
                    names.remove(name)
            for name, cells in result.items():
                write_elem(obs, _PREFIX + name, cells)
            names = list(dict.fromkeys([*names, *(_PREFIX + name for name in result)]))
            obs.attrs["column-order"] = np.array(names, dtype=h5py.string_dtype())


@contextmanager
def _as_os_error() -> Iterator[None]:
    """HDF5 reports some failures to write only in words."""
    try:
        yield
    except RuntimeError as error:
        if found := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(found[1]), str(error)) from None
        raise


def _copy(original: Path, draft: Path) -> bool:
    """Copy a file's bytes, unless its layout is too old to add to."""
    import h5py

    with h5py.File(original, "r") as file:
        if file["obs"].attrs.get("encoding-version", "0.1.0") == "0.1.0":
            return False
    shutil.copyfile(original, draft)
    return True


def _write_query(out: Any, first: Table, rest: Iterator[Table]) -> None:
    """Categorical features go to `obs`, since X holds numbers."""
    from anndata.io import sparse_dataset, write_elem

    names = np.array(first.feature_names or numbered(first.values.shape[1]), dtype=object)
    numeric = [at for at in range(len(names)) if at not in first.categories]
    parts, ids = [], []
    for table in chain([first], rest):
        texts = {names[at]: table.texts(at) for at in table.categories}
        parts.append(_columns(table.annotations) | _columns(pd.DataFrame(texts)))
        ids += ["" if name is None else str(name) for name in table.ids]
        values = table.values[:, numeric] if table.categories else table.values
        if "X" not in out:
            is_last = sparse.issparse(values) or not numeric
            growing = {} if is_last else {"maxshape": (None, len(numeric))}
            write_elem(out, "X", values, dataset_kwargs=growing)
        elif sparse.issparse(values):
            sparse_dataset(out["X"]).append(values)
        elif numeric:
            out["X"].resize(len(ids), axis=0)
            out["X"][-len(values) :] = values
        else:
            write_elem(out, "X", np.empty((len(ids), 0)))
    var = pd.DataFrame(index=pd.Index(names, dtype=object))
    if first.feature_aliases:
        kind = "gene_symbols" if are_ensembl_ids(names) else "gene_ids"
        var[kind] = pd.Series(first.feature_aliases, var.index, object)
    write_elem(out, "var", var.iloc[numeric])
    write_elem(out, "obs", pd.DataFrame(_gathered(parts), pd.Index(ids, dtype=object)))
    out.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})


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
