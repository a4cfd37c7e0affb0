"""Model files in format version 1, and their answers, which every later release must give.

Never write these files again. `python -m version_1`, in the folder of tests, adds any that a new
case lacks.
"""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from saved_models import ESTIMATORS, FORMS, NEW, table
from scipy import sparse

FOLDER = Path(__file__).parent
REFERENCES = ["reference", "reference-numbers", "reference-cells"]
TABLES = ["embed-table", "embed-cells"]
CASES = [*ESTIMATORS, *REFERENCES, *TABLES]


def cells(rows):
    """Counts of 60 genes in cells of three types."""
    random = np.random.RandomState(1)
    kinds = np.arange(68) % 3
    counts = random.poisson(random.gamma(0.5, 6, (3, 60))[kinds]).astype(np.float32)
    obs = pd.DataFrame({"kind": np.array(["T", "B", "NK"])[kinds]}).rename("cell{}".format)
    var = pd.DataFrame(index=[f"G{at}" for at in range(60)])
    return anndata.AnnData(sparse.csr_matrix(counts), obs, var)[rows].copy()


def answer(name, model):
    """What the model says of eight rows, as a table."""
    if name in ESTIMATORS:
        new = FORMS[ESTIMATORS[name][1]](NEW)
        method = model.predict_proba if name == "lda-lsqr" else model.transform
        return pd.DataFrame(method(new)).add_prefix("dim")
    query = cells(slice(60, None)) if name.endswith("cells") else table(NEW, soil="sand")
    if name in TABLES:
        return model.transform(query)
    # Calibration may improve from one release to the next. The neighbours' answer may not change.
    return model.predict(query).filter(["id", "best_label", "prediction"])
