"""Counts as Cell Ranger writes them, in a folder or one .h5 file, and as Parse's pipeline does."""

import gzip
import os
import re
import warnings
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, Matrix, require_memory
from nearfold.tables.files import read_text, reading_as
from nearfold.tables.names import find_column, listing
from nearfold.tables.options import ReadOptions
from nearfold.tables.read.cells import Cells

# Archives put a sample's name before each file's.
MATRIX_NAME = re.compile(r"(.*?)(?:matrix)?\.mtx(?:\.gz)?")
# The files that may name a matrix's cells, and its genes. Parse's are the tables with a header.
_BESIDE = (("barcodes.tsv", "cell_metadata.csv"), ("features.tsv", "genes.tsv", "all_genes.csv"))


def read_counts(path: Path, options: ReadOptions) -> Cells:
    """Every feature of an .h5 file, of a folder, or of the matrix in one."""
    if path.suffix.lower() == ".h5" and not path.is_dir():
        return _read_h5(path, options.genome)
    matrix = _only_matrix(path) if path.is_dir() else path
    obs, var = (_table_beside(matrix, names, options) for names in _BESIDE)
    with reading_as("a Matrix Market file", matrix):
        from scipy import io

        *shape, n_values = io.mminfo(matrix)[:3]
        # Parse has its cells in rows.
        step = 1 if "gene_name" in var else -1
        n_cells, n_genes = shape[::step]
        if (n_cells, n_genes) != (len(obs), len(var)):
            raise InputError(
                f"{matrix} holds {n_genes:,} genes by {n_cells:,} cells, but the files beside it "
                f"name {len(var):,} and {len(obs):,}. Use the three files of one run."
            )
        require_memory(32 * n_values, str(path), "Use fewer cells, or more memory.")
        opener = gzip.open if matrix.suffix == ".gz" else open
        with opener(matrix, "rb") as file, warnings.catch_warnings():
            # Either sparse type serves, and SciPy before 1.15 has no argument to choose one.
            warnings.filterwarnings("ignore", "The default value for `spmatrix`")
            counts = io.mmread(file)
    obs = obs.set_index("bc_wells" if "bc_wells" in obs else obs.columns[0]).rename_axis(None)
    if "gene_name" in var:
        var = var.rename(columns={"gene_id": "gene_ids"})
        symbols = var.pop("gene_name")
    else:
        symbols = var.pop(1) if 1 in var else var[0]
        known = {0: "gene_ids", 2: "feature_types", 3: "chromosome", 4: "start", 5: "end"}
        var = var.rename(columns=known).rename(columns=str)
    var.index = pd.Index(symbols.fillna(var.iloc[:, 0]).to_numpy())
    counts = sparse.csr_matrix(counts if step == 1 else counts.T)
    return Cells(str(path), _compact(counts), obs.rename(columns=str), var)


def files_of(source: Path) -> list[Path]:
    """Every file that reading `source` may open."""
    # Unlike Path's, this test does not raise for a name that is too long.
    inside = list(source.iterdir()) if os.path.isdir(source) else [source]  # noqa: PTH112
    matrices = [file for file in inside if MATRIX_NAME.fullmatch(file.name)]
    beside = (file for matrix in matrices for names in _BESIDE for file in _beside(matrix, names))
    return [source, *matrices, *beside]


def _only_matrix(folder: Path) -> Path:
    found = sorted(file for file in folder.iterdir() if MATRIX_NAME.fullmatch(file.name))
    found = [file for file in found if not file.name.startswith("._")]
    if not found:
        raise InputError(
            f"{folder} is a folder with no matrix.mtx. Give a file, or the 10x folder that holds "
            "matrix.mtx, barcodes.tsv and features.tsv."
        )
    if len({file.name.removesuffix(".gz") for file in found}) > 1:
        names = listing([file.name for file in found], 6)
        raise InputError(f"{folder} holds several matrices: {names}. Give one of these files.")
    return found[0]


def _beside(matrix: Path, names: tuple[str, ...]) -> list[Path]:
    starts = (MATRIX_NAME.sub(r"\1", matrix.name), re.sub(r"(count_matrix|DGE).*", "", matrix.name))
    endings = [name + packed for name in names for packed in ("", ".gz")]
    return [matrix.with_name(start + end) for start in (*starts, "") for end in endings]


def _table_beside(matrix: Path, names: tuple[str, ...], options: ReadOptions) -> pd.DataFrame:
    files = _beside(matrix, names)
    if (file := next(filter(Path.exists, files), None)) is None:
        raise InputError(
            f"{matrix} needs {files[0].name} beside it, as Cell Ranger writes it, or Parse's "
            f"{names[-1]}."
        )
    text = read_text(file, options)
    if ".tsv" in file.suffixes:
        return pd.DataFrame([line.split("\t") for line in text.splitlines() if line])
    with reading_as("a CSV file", file):
        return pd.read_csv(StringIO(text), dtype=object, keep_default_na=False, na_values=[""])


def _read_h5(path: Path, genome: str | None) -> Cells:
    import h5py

    with reading_as("a 10x .h5 file", path), h5py.File(path, "r") as file:
        if "matrix/features" in file:
            group = file["matrix"]
            about, symbols = group["features"], _texts(group["features/name"])
            keys = {"gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
            fields = {name: _texts(about[key]) for name, key in keys.items() if key in about}
        else:
            # Before version 3, each genome had a matrix and cells of its own.
            genome = _choose_genome(genome, [key for key in file if f"{key}/genes" in file], path)
            group, symbols = file[genome], _texts(file[genome]["gene_names"])
            fields = {"gene_ids": _texts(group["genes"]), "genome": np.full(len(symbols), genome)}
        barcodes = _texts(group["barcodes"])
        require_memory(12 * len(group["data"]), str(path), "Use fewer cells, or more memory.")
        parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        counts = sparse.csr_matrix(parts, shape=(len(barcodes), len(symbols)))
        # Compiled code trusts these indices.
        counts.check_format()
        counts.sum_duplicates()
    obs, var = pd.DataFrame(index=barcodes), pd.DataFrame(fields, symbols)
    return Cells(str(path), _compact(counts), obs, var)


def _texts(dataset: Any) -> Array:
    return np.asarray(dataset.asstr("utf-8")[:])


def _choose_genome(name: str | None, genomes: list[str], path: Path) -> str:
    if not genomes:
        raise InputError(f"{path} is not a 10x .h5 file. If anndata wrote it, name it .h5ad.")
    at = None if name is None else find_column(name, genomes, str(path))
    if at is None and (name is not None or len(genomes) > 1):
        remedy = f"Choose one with {argument('genome')}."
        raise InputError(f"{path} holds the genomes {listing(genomes)}. {remedy}")
    return genomes[at or 0]


def _compact(counts: Matrix) -> Matrix:
    """In single precision, where that is exact."""
    data = counts.data
    is_small = len(data) and data.dtype.kind in "iuf" and 0 <= data.min() <= data.max() < 2**24
    return counts.astype(np.float32, copy=False) if is_small and not (data % 1).any() else counts
