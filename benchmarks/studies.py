"""The public pairs of cell studies, and the trials that are made of them."""

import os
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = os.environ.get("NEARFOLD_DATA")
LABEL = "cell_type"
# A type is left out of the reference if the query has this many cells of it.
FEWEST_LEFT_OUT = 20

# Files that share cells, donors or a laboratory's labels count as one study.
_STUDIES = {
    "mop": "cortex", "starmap": "cortex", "islet": "pancreas", "pbmc3k": "pbmc", "human": "immune",
    "lymphoid": "immune", "lung": "immune", "mouse": "immune",
}  # fmt: skip
_TISSUES = (
    (
        *("pbmc_zheng_sorted", "pbmc3k", "ifnb_kang_control", "pbmc_10x_5p"),
        *("lymphoid_ref", "melanoma_t_ref", "lung_tumour_immune_ref"),
    ),
    ("oligo_regions_ref", "mop_broad", "hippocampus_ref", "starmap_visp"),
    ("pancreas_baron", "islet_baron_mouse", "pancreas_segerstolpe"),
    ("cell_lines_dropseq",),
)


@cache
def read(name):
    import anndata

    cells = anndata.read_h5ad(Path(FOLDER, "cells", name).with_suffix(".h5ad"))
    cells.obs[LABEL] = cells.obs[LABEL].astype(str)
    return cells


def pairs(listing):
    """By name, the file names of the reference and the query. `listing` is "pairs" or "hard"."""
    table = pd.read_csv(Path(FOLDER, "cells", f"{listing}.csv"))
    return {row.name: (row.reference, row.query) for row in table.itertuples()}


def study_of(file):
    first = file.removesuffix(".h5ad").split("_")[0]
    return _STUDIES.get(first, first)


def types_to_leave_out(reference, query):
    sizes = query.obs[LABEL].value_counts()
    return sorted({*sizes.index[sizes >= FEWEST_LEFT_OUT]} & {*reference.obs[LABEL]})


def other_tissues(fewest_genes=100):
    """Every reference and query from different tissues that share enough genes to be compared."""
    for ours, theirs in product(_TISSUES, repeat=2):
        for files in product(ours, theirs) if ours != theirs else ():
            genes = [set(read(file).var_names.str.upper()) for file in files]
            if len(genes[0] & genes[1]) >= fewest_genes:
                yield files


def sample(cells, most):
    return cells[np.sort(np.random.default_rng(0).permutation(len(cells))[:most])].copy()
