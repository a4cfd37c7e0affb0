"""Counts as 10x Genomics' Cell Ranger writes them: a folder, or one .h5 file."""

import gzip
import re
import warnings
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
_GENES = "Gene Expression"


def read_10x_folder(path: Path, options: ReadOptions) -> Cells:
    """`path` is the folder, or the matrix in it."""
    matrix = _only_matrix(path) if path.is_dir() else path
    barcodes, genes = (
        _lines_beside(matrix, names, options) for names in (["barcodes"], ["features", "genes"])
    )
    with reading_as("a Matrix Market file", matrix):
        from scipy import io

        require_memory(32 * io.mminfo(matrix)[2], str(path), "Use fewer cells, or more memory.")
        opener = gzip.open if matrix.suffix == ".gz" else open
        with opener(matrix, "rb") as file, warnings.catch_warnings():
            # Either sparse type serves, and SciPy before 1.15 has no argument to choose one.
            warnings.filterwarnings("ignore", "The default value for `spmatrix`")
            counts = sparse.csr_matrix(io.mmread(file).T)
    if counts.shape != (len(barcodes), len(genes)):
        raise InputError(
            f"{matrix} holds {counts.shape[1]:,} genes by {counts.shape[0]:,} cells, but the files "
            f"beside it name {len(genes):,} and {len(barcodes):,}. Use the three files of one run."
        )
    fields = pd.DataFrame(genes).to_numpy().T
    kinds = fields[2] if len(fields) > 2 else None
    names = np.array([line[0] for line in barcodes], dtype=object)
    return _cells(path, counts, names, fields[0], fields[min(1, len(fields) - 1)], kinds)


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


def _lines_beside(matrix: Path, names: list[str], options: ReadOptions) -> list[list[str]]:
    prefix = MATRIX_NAME.sub(r"\1", matrix.name)
    endings = [f"{name}.tsv{packed}" for name in names for packed in ("", ".gz")]
    for file in (matrix.with_name(start + end) for start in (prefix, "") for end in endings):
        if file.exists():
            return [line.split("\t") for line in read_text(file, options).splitlines() if line]
    raise InputError(f"{matrix} needs {prefix}{endings[0]} beside it, as Cell Ranger writes it.")


def read_10x_h5(path: Path, genome: str | None) -> Cells:
    import h5py

    with reading_as("a 10x .h5 file", path), h5py.File(path, "r") as file:
        is_new = "matrix/features" in file
        if is_new:
            group = file["matrix"]
            ids, symbols, kinds, genomes = (
                _texts(group["features"][name]) for name in ("id", "name", "feature_type", "genome")
            )
            if genome is not None:
                chosen = _choose_genome(genome, sorted(set(genomes) - {""}), path)
                kinds = np.where(genomes == chosen, kinds, "of another genome")
        else:
            # Before version 3, each genome had a matrix of its own.
            group = file[
                _choose_genome(genome, [key for key in file if f"{key}/genes" in file], path)
            ]
            ids, symbols, kinds = _texts(group["genes"]), _texts(group["gene_names"]), None
        barcodes = _texts(group["barcodes"])
        require_memory(12 * len(group["data"]), str(path), "Use fewer cells, or more memory.")
        parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        counts = sparse.csr_matrix(parts, shape=(len(barcodes), len(ids)))
        # Compiled code trusts these indices.
        counts.check_format()
        counts.sum_duplicates()
    return _cells(path, counts, barcodes, ids, symbols, kinds)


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


def _cells(
    path: Path, counts: Matrix, barcodes: Array, ids: Array, symbols: Array, kinds: Array | None
) -> Cells:
    """Antibodies, guides and peaks are counted on other scales, and would swamp the genes."""
    var, notes = pd.DataFrame({"gene_ids": ids}, index=symbols), []
    if kinds is not None and 0 < (is_gene := kinds == _GENES).sum() < len(kinds):
        counts, var = counts[:, is_gene], var[is_gene]
        others = listing(sorted(set(map(str, kinds[~is_gene]))))
        notes.append(f"{path}: left out {(~is_gene).sum():,} features that are {others}.")
    if (
        counts.nnz
        and counts.dtype.kind in "iuf"
        and 0 <= counts.data.min() <= counts.data.max() < 2**24
    ):
        is_whole = not (counts.data % 1).any()
        counts = counts.astype(np.float32, copy=False) if is_whole else counts
    return Cells(str(path), counts, pd.DataFrame(index=barcodes), var, notes=tuple(notes))
