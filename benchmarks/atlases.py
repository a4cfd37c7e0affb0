"""Large files of cells, made by resampling and thinning real counts. They are kept between runs."""

import os
from functools import cache
from pathlib import Path
from tempfile import gettempdir

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

FILES = Path(gettempdir(), "nearfold-benchmarks")
FOLDER = os.environ.get("NEARFOLD_DATA")
LABEL, LEVELS, N_GENES = "cell_type", ("class", "subclass", "cell_type"), 20_000
# At each level, how many marker genes a made-up type has, and the mean count of each.
MARKERS, MARKER_COUNT = (40, 20, 12), 1.0


def kept(name, write):
    path = FILES / name
    if not path.exists():
        FILES.mkdir(exist_ok=True)
        write(draft := path.with_stem("draft"))
        draft.replace(path)
    return path


@cache
def sorted_pbmcs(is_held_out):
    """Zheng's ten sorted populations, with empty genes added. A fifth of the cells is held out."""
    data = anndata.read_h5ad(Path(FOLDER, "cells", "pbmc_zheng_sorted.h5ad"))
    data = data[(np.arange(len(data)) % 5 == 0) == is_held_out].copy()
    counts = sparse.csr_matrix((data.X.data, data.X.indices, data.X.indptr), (len(data), N_GENES))
    names = [*data.var_names, *(f"EMPTY{at}" for at in range(data.n_vars, N_GENES))]
    return counts, data.obs["original_label"].array, pd.DataFrame(index=names)


def thinned(counts, rng):
    """Each cell keeps from 60% to all of its reads."""
    chances = np.repeat(rng.uniform(0.6, 1, counts.shape[0]), np.diff(counts.indptr))
    counts.data = rng.binomial(counts.data.astype(np.int32), chances).astype(np.float32)
    counts.eliminate_zeros()
    return counts


def written(path, blocks, obs, var):
    obs.index = [f"cell{at}" for at in range(len(obs))]
    anndata.AnnData(sparse.vstack(list(blocks), "csr"), obs, var).write_h5ad(path)


def pbmcs(n_cells, is_held_out=False):
    def write(path):
        (counts, types, var), rng = sorted_pbmcs(is_held_out), np.random.default_rng(n_cells)
        drawn = rng.integers(len(types), size=n_cells)
        blocks = (
            thinned(counts[rows], rng) for rows in np.array_split(drawn, 1 + n_cells // 10**4)
        )
        written(path, blocks, pd.DataFrame({LABEL: types[drawn]}), var)

    return kept(f"pbmcs-{n_cells}-{is_held_out}.h5ad", write)


def taxonomy(n_cells, sizes, is_held_out=False):
    """Made-up types in three levels of these sizes: real cells, with each level's markers added."""

    def write(path):
        (counts, _, var), rng = sorted_pbmcs(is_held_out), np.random.default_rng(n_cells + 1)
        genes, leaves = np.random.default_rng(0), rng.permutation(n_cells) % sizes[-1]
        nodes = [leaves * size // sizes[-1] for size in sizes]
        markers = [
            genes.integers(N_GENES, size=shape) for shape in zip(sizes, MARKERS, strict=True)
        ]

        def block(rows):
            own = np.hstack([each[at[rows]] for each, at in zip(markers, nodes, strict=True)])
            parts = rng.poisson(MARKER_COUNT, own.size), own.ravel(), np.arange(len(rows) + 1)
            added = sparse.csr_matrix((*parts[:2], parts[2] * own.shape[1]), (len(rows), N_GENES))
            added.sum_duplicates()
            return thinned(counts[rng.integers(counts.shape[0], size=len(rows))] + added, rng)

        obs = {
            level: pd.Categorical.from_codes(codes, [f"{level} {at}" for at in range(size)])
            for level, codes, size in zip(LEVELS, nodes, sizes, strict=True)
        }
        blocks = map(block, np.array_split(np.arange(n_cells), 1 + n_cells // 10**4))
        written(path, blocks, pd.DataFrame(obs), var)

    return kept(f"taxonomy-{n_cells}-{'-'.join(map(str, sizes))}-{is_held_out}.h5ad", write)
