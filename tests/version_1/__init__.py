"""Model files in format version 1, and their answers, which every later release must give.

Never write these files again. `python -m version_1`, in the folder of tests and with the first
release on the path, adds any that a new case lacks.
"""

from pathlib import Path

import pandas as pd
from recorded import cells, query_for
from saved_models import ESTIMATORS, FORMS, NEW, SINCE_FORMAT_2, table

FOLDER = Path(__file__).parent
# The arguments of `Reference` and of `fit`. In that release a label of "NA" was a class.
FITS = {
    "reference-groups": ({"space": "lda"}, {"label": "kind", "group": "plot"}),
    "reference-unlabelled": ({"space": "ridge"}, {"label": "draft", "unlabelled": "tbd"}),
    "reference-integers": ({"space": "nca"}, {"label": "number"}),
    "reference-gaps": ({"space": "none", "metric": "manhattan"}, {"target": "worth"}),
    "reference-cells-sparse": ({"space": "none", "prepare": "standardize"}, {"label": "kind"}),
    "reference-cells-pca": ({"space": "pca", "dims": 5}, {"label": "kind"}),
}
REFERENCES = ["reference", "reference-numbers", "reference-cells", *FITS]
TABLES = ["embed-table", "embed-cells"]
CASES = [*(name for name in ESTIMATORS if name not in SINCE_FORMAT_2), *REFERENCES, *TABLES]


def answer(name, model):
    """What the model says of eight rows, as a table."""
    if name in ESTIMATORS:
        new = FORMS[ESTIMATORS[name][1]](NEW)
        method = model.predict_proba if name == "lda-lsqr" else model.transform
        return pd.DataFrame(method(new)).add_prefix("dim")
    query = cells(slice(60, None)) if name.endswith("cells") else table(NEW, soil="sand")
    query = query_for(name) if name in FITS else query
    if name in TABLES:
        return model.transform(query)
    # Calibration may improve from one release to the next. The neighbours' answer may not change.
    return model.predict(query).filter(["id", "best_label", "prediction"])
