"""The command line at atlas scale. Generated files are kept in the system's temporary folder."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.atlases import FILES, FOLDER, LABEL, kept
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.processes import NEARFOLD, peak_of, peak_under

N_TYPES, SVM, TENTH = 20, "LinearSVC", "a tenth as many"


def counts(n_cells, n_genes, seed):
    """Cells of uneven depth and of 20 types of uneven size. About 5% of the counts are not 0."""
    genes = np.random.default_rng(0)
    is_marker = genes.random((N_TYPES, n_genes)) < 0.03
    rates = genes.lognormal(0, 1.5, n_genes) * np.where(is_marker, 4, 1)
    shares = np.cumsum(rates / rates.sum(axis=1, keepdims=True), axis=1)
    # For each type, genes repeated in proportion to their rates: a read is a draw from these.
    urns = np.array([np.searchsorted(row, genes.random(2**19) * row[-1]) for row in shares])
    sizes, rng, blocks = 1 / np.arange(1, N_TYPES + 1), np.random.default_rng(seed), []
    types = rng.choice(N_TYPES, n_cells, p=sizes / sizes.sum())
    for block in np.array_split(types, 1 + n_cells * n_genes // 10**8):
        depths = 1 + rng.poisson(0.06 * n_genes * rng.lognormal(0, 0.4, len(block)))
        reads = urns[np.repeat(block, depths), rng.integers(2**19, size=depths.sum())]
        parts = np.ones(len(reads), np.float32), reads, np.r_[0, np.cumsum(depths)]
        blocks.append(sparse.csr_matrix(parts, (len(block), n_genes)))
        blocks[-1].sum_duplicates()
    return sparse.vstack(blocks, "csr"), types


def cells(n_cells, n_genes, seed):
    def write(path):
        import anndata

        values, types = counts(n_cells, n_genes, seed)
        kinds = pd.Categorical.from_codes(types, [f"type{at}" for at in range(N_TYPES)])
        obs = pd.DataFrame({LABEL: kinds}, [f"cell{at}" for at in range(n_cells)])
        var = pd.DataFrame(index=[f"GENE{at}" for at in range(n_genes)])
        anndata.AnnData(values, obs, var).write_h5ad(path)

    return kept(f"cells-{n_cells}-{n_genes}-{seed}.h5ad", write)


def label(reference, query, *flags):
    FILES.mkdir(exist_ok=True)
    output = FILES / "labels.parquet"
    peak = peak_of(*NEARFOLD, "label", reference, query, "--label", LABEL, "-o", output, *flags)
    return {"peak": peak, "labels": pd.read_parquet(output, columns=["best_label"])["best_label"]}


def alike(least):
    """Agreement on the rows that both labelled."""

    def judge(ours, theirs):
        count = min(len(ours["labels"]), len(theirs["labels"]))
        same = np.mean(np.array(ours["labels"][:count]) == np.array(theirs["labels"][:count]))
        return Verdict(f"{same:.2%} of {count:,} labels agree", same >= least)

    return judge


def atlas(small):
    """The file, the peer's prepared rows, their types, and the bytes of the counts."""
    import anndata
    from sklearn.preprocessing import normalize

    path = cells(1_000, 2_000, 1) if small else cells(100_000, 20_000, 1)
    data = anndata.read_h5ad(path)
    size = data.X.data.nbytes + data.X.indices.nbytes + data.X.indptr.nbytes
    prepared = normalize(data.X, "l1", copy=False)
    np.log1p(1e4 * prepared.data, out=prepared.data)
    return path, normalize(prepared, copy=False), data.obs[LABEL].to_numpy(str), size


def fit_by_nearfold(path, prepared, types, size):
    """The whole process: starting, reading, preparing, fitting, cross-validating and saving."""
    peak = peak_of(*NEARFOLD, "fit", path, "--label", LABEL, "-o", FILES / "model.nearfold")
    return {"peak": peak / size, "cells": (len(types), prepared.shape[1])}


def fit_by_svm(path, prepared, types, size):
    """The fit alone."""
    from sklearn.svm import LinearSVC

    return LinearSVC(C=1, random_state=0).fit(prepared, types)


def as_accurate(ours, svm):
    import anndata
    from sklearn.preprocessing import normalize

    query = cells(2_000, ours["cells"][1], 2)
    data = anndata.read_h5ad(query)
    theirs = svm.score(normalize((normalize(data.X, "l1") * 1e4).log1p()), data.obs[LABEL])
    mine = np.mean(
        label(FILES / "model.nearfold", query)["labels"] == data.obs[LABEL].to_numpy(str)
    )
    return Verdict(f"accuracy on new cells {theirs:.3f}, ours {mine:.3f}", mine >= theirs - 0.01)


def queries(small):
    """A reference, a query and its first tenth."""
    n_cells, n_genes = (2_000, 500) if small else (1_000_000, 5_000)
    query = cells(n_cells, n_genes, 2)

    def write_tenth(path):
        import anndata

        anndata.read_h5ad(query, backed="r")[: n_cells // 10].to_memory().write_h5ad(path)

    return cells(n_cells // 100 + 200, n_genes, 1), query, kept(f"tenth-{query.name}", write_tenth)


def in_proportion(runs):
    ratio = runs[OURS].seconds / runs[TENTH].seconds
    return Verdict(f"{ratio:.1f}x the time for a tenth as many (target 12x)", ratio <= 12)


INGEST = """
import sys
import scanpy as sc

reference, query = map(sc.read_h5ad, sys.argv[1:3])
shared = reference.var_names.intersection(query.var_names)
reference, query = reference[:, shared].copy(), query[:, shared].copy()
for data in (reference, query):
    sc.pp.normalize_total(data, target_sum=1e4)
    sc.pp.log1p(data)
sc.pp.pca(reference)
sc.pp.neighbors(reference)
sc.tl.ingest(query, reference, obs="cell_type", embedding_method="pca")
query.obs[["cell_type"]].to_parquet(sys.argv[3])
"""


def by_ingest(reference, query):
    peak_of(sys.executable, "-c", INGEST, reference, query, FILES / "ingest.parquet")
    return {"labels": pd.read_parquet(FILES / "ingest.parquet")[LABEL]}


CASES = [
    Case(
        name="scale-fit",
        title="`nearfold fit` on 100,000 cells x 20,000 genes, whole process, default flags",
        data=atlas,
        contenders={OURS: fit_by_nearfold, SVM: fit_by_svm},
        agreement=as_accurate,
        targets=[faster(2), peak_under(4, 1, "x the data")],
    ),
    Case(
        name="scale-stream",
        title="`nearfold label` on 1,000,000 cells x 5,000 genes from 10,200, each cell alone",
        data=queries,
        contenders={
            OURS: lambda reference, query, tenth: label(reference, query, "--no-adapt"),
            TENTH: lambda reference, query, tenth: label(reference, tenth, "--no-adapt"),
        },
        agreement=alike(1),
        targets=[peak_under(2, 1e9, " GB"), in_proportion],
    ),
]
PANCREAS = Case(
    name="scale-pancreas",
    title="`nearfold label` on the pancreas pair, whole process",
    data=lambda small: tuple(
        Path(FOLDER, "cells", f"pancreas_{study}.h5ad") for study in ("baron", "segerstolpe")
    ),
    contenders={OURS: label, "scanpy ingest": by_ingest},
    agreement=alike(0.8),
    targets=[faster(3)],
)
CASES += [PANCREAS] if FOLDER else []
