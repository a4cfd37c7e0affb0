"""Cells of made-up types, from studies that differ in depth and in each gene's efficiency."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

N_GENES, N_MARKERS = 400, 15
BASE = np.random.default_rng(0).gamma(1, 0.5, N_GENES) + 0.05


def study(sizes, seed, strength=8.0, distortion=0.0, depth=1.0):
    """Type t has `sizes[t]` cells, and its own run of markers raised `strength` times."""
    rng = np.random.default_rng(seed)
    types = np.repeat(np.arange(len(sizes)), sizes)
    is_marker = np.arange(N_GENES) // N_MARKERS == types[:, None]
    rates = depth * BASE * np.where(is_marker, strength, 1) * rng.lognormal(0, distortion, N_GENES)
    return anndata.AnnData(
        sparse.csr_matrix(rng.poisson(rates), dtype=np.float32),
        obs=pd.DataFrame({"kind": types}, index=[f"cell{at}" for at in range(len(types))]),
        var=pd.DataFrame(index=[f"G{at}" for at in range(N_GENES)]),
    )
