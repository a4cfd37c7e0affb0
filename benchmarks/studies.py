"""The public pairs of cell studies, and the trials that are made of them."""

import os
import re
from functools import cache
from itertools import permutations, product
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
# One file for each sample and platform.
_CROSSED = (
    *(file for files in _TISSUES for file in files),
    *("breast_cells", "breast_nuclei", "cell_lines_celseq2", "human_lymphoid"),
    *("ifnb_kang_stimulated", "islet_baron_human", "mop_fine_query", "mouse_lung_lymphocytes"),
    *("pbmc_10x_3pv1", "preoptic_merfish", "preoptic_scrna"),
)
# A model-made mapping of the studies' labels to lineages. The first pattern that matches holds.
_LINEAGES = {
    "T": r"^T($|[ _1-3])|CD[48] .*T$|Lymphocytes|Cd8\+|T-cells|Cytotox",
    "NK": "^NK|ILC",
    "B": "^B($|[ _])",
    "monocyte": "Mono|^[Mm]acrophage|DC$",
    "microglia": "^Micro",
    "neutrophil": "^N[1-6]$",
    "platelet or red": "^M[kK]$|Platelet|Eryth",
    "stem": "CD34|HSC",
    "endothelial": "^[Ee]ndo",
    "stromal": "VSMC|Pericytes|Mural|stellate|Fibroblast",
    "islet": "alpha|beta|delta|gamma",
    "ductal": "ductal",
    "epithelial": "Epithelial",
    "cell line": "^H(19|22|CC)",
    "astrocyte": "^Astro",
    "oligodendrocyte": r"^Oligo|OL\d|^OD |COP|OPC|Polydendro",
    "ependymal": "Ependymal",
    "neuron": "",
}
_KIN = (
    {"T", "NK", "B", "stem"},
    {"monocyte", "microglia", "neutrophil", "stem"},
    {"epithelial", "ductal", "cell line"},
    {"astrocyte", "ependymal"},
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
            if _shared_genes(*files) >= fewest_genes:
                yield files


def crossings(fewest_genes=100):
    """Every reference and query that share enough genes, whatever their tissues."""
    return [files for files in permutations(_CROSSED, 2) if _shared_genes(*files) >= fewest_genes]


def is_foreign(reference, query):
    """False if the reference has the lineages of half the query's cells; None if it is unclear.

    True if at most a fifth are even of a kindred lineage.
    """
    known = set(map(_lineage, set(reference.obs[LABEL])))
    kindred = known.union(*(kin for kin in _KIN if kin & known))
    lineages = query.obs[LABEL].map(_lineage)
    if lineages.isin(known).mean() >= 0.5:
        return False
    return True if lineages.isin(kindred).mean() <= 0.2 else None


def by_lineage(cells):
    """With coarser labels, so that a class is a mix of types."""
    cells = cells.copy()
    cells.obs[LABEL] = cells.obs[LABEL].map(_lineage)
    return cells


@cache
def _lineage(label):
    return next(name for name, pattern in _LINEAGES.items() if re.search(pattern, label))


def _shared_genes(*files):
    return len(set.intersection(*(set(read(file).var_names.str.upper()) for file in files)))


def sample(cells, most):
    return cells[np.sort(np.random.default_rng(0).permutation(len(cells))[:most])].copy()
