"""Python values to JSON and arrays, and back. The types named here are the only ones built."""

import math
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError
from nearfold.models.archive import ARRAY_KINDS
from nearfold.runtime import COUNT, INTEGERS, Array, Damage, Matrix, require, require_memory

# The key that marks a JSON object as standing for a value that JSON lacks.
_TYPE = "$"
# More than a few texts are stored as one, with this between them.
_FEW, _END = 100, "\0"
# A sparse matrix's width takes no room in the file, but each column does once it is in use.
_BYTES_PER_COLUMN = 200


def encode(value: Any, arrays: dict[str, Array], name: str) -> Any:
    """`value` as JSON, with its arrays added to `arrays`. A refusal calls it `name`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, name) for item in items]

    if isinstance(value, pd.Series | pd.Index | pd.DataFrame):
        value = value.to_numpy()
    if value is None or isinstance(value, str) or type(value) in (bool, int):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {_TYPE: "float", "value": str(value)}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in ARRAY_KINDS:
        file = f"{len(arrays)}.npy"
        arrays[file] = np.asarray(value)
        return {_TYPE: "array" if isinstance(value, np.ndarray) else "scalar", "value": file}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT" and value.ndim == 1:
        # An atlas's ids would be most of the manifest, and most of the time to read it.
        if len(value) > _FEW and all(isinstance(item, str) and _END not in item for item in value):
            text = _END.join(value).encode(errors="surrogatepass")
            return {_TYPE: "texts", "value": encode(np.frombuffer(text, np.uint8), arrays, name)}
        plain = (item.item() if isinstance(item, np.number | np.bool_) else item for item in value)
        return {_TYPE: "objects", "value": each(plain)}
    if value is pd.NA:
        return {_TYPE: "missing"}
    if sparse.issparse(value):
        rows = value.tocsr()
        parts = [rows.data[: rows.nnz], rows.indices[: rows.nnz], rows.indptr, int(rows.shape[1])]
        return {_TYPE: "csr", "value": each(parts)}
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {_TYPE: "tuple", "value": each(value)}
    if isinstance(value, date):
        kind = "timestamp" if isinstance(value, datetime) else "date"
        return {_TYPE: kind, "value": value.isoformat()}
    if isinstance(value, pd.Interval):
        return {_TYPE: "interval", "value": each([value.left, value.right, value.closed])}
    if isinstance(value, dict) and all(isinstance(key, str) and key != _TYPE for key in value):
        return {key: encode(item, arrays, name) for key, item in value.items()}
    what = "a callable" if callable(value) else f"an object of type {type(value).__name__}"
    raise InputError(f"{name} holds {what}, and a model file holds only numbers and text.")


def decode(node: Any, arrays: dict[str, Array]) -> Any:
    """The value that `encode` was given."""
    if isinstance(node, list):
        return [decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if _TYPE not in node:
        return {key: decode(item, arrays) for key, item in node.items()}
    match node[_TYPE], decode(node.get("value"), arrays):
        case "float", "inf" | "-inf" | "nan" as word:
            return float(word)
        case "array", str(file) if file in arrays:
            return arrays[file]
        case "scalar", str(file) if file in arrays and arrays[file].ndim == 0:
            return arrays[file][()]
        case "objects", list(items):
            return np.fromiter(items, object, len(items))
        case "texts", np.ndarray() as text:
            return np.array(text.tobytes().decode(errors="surrogatepass").split(_END), object)
        case "missing", None:
            return pd.NA
        case "csr", [data, columns, starts, width]:
            return _sparse_rows(data, columns, starts, width)
        case "tuple", list(items):
            return tuple(items)
        case "timestamp", str(text):
            return pd.Timestamp(text)
        case "date", str(text):
            return date.fromisoformat(text)
        case "interval", [left, right, str(closed)]:
            return pd.Interval(left, right, closed)
    raise Damage(f"it holds a value of type {node[_TYPE]!r} that cannot be read")


def _sparse_rows(data: Any, columns: Any, starts: Any, width: Any) -> Matrix:
    """Checked here, since compiled code follows these positions without looking."""
    require(
        isinstance(data, np.ndarray)
        and data.dtype in (np.float32, np.float64)
        and INTEGERS.test(columns)
        and INTEGERS.test(starts)
        and COUNT.test(width)
        and data.ndim == columns.ndim == starts.ndim == 1
        and len(starts) > 0
        and starts[0] == 0
        and starts[-1] == len(data) == len(columns)
        and (starts[:-1] <= starts[1:]).all()
        and (not len(columns) or (columns.min() >= 0 and columns.max() < width)),
        "the parts of a sparse matrix do not fit together",
    )
    require_memory(
        _BYTES_PER_COLUMN * width, f"A model of {width:,} features", "Use a larger machine."
    )
    return sparse.csr_matrix((data, columns, starts), shape=(len(starts) - 1, width))
