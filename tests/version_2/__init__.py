"""Model files in format version 2, and their answers, which every later release must give.

Never write these files again. `python -m version_2`, in the folder of tests, adds any that a new
case lacks.
"""

import warnings
from pathlib import Path

import pandas as pd
from recorded import query_for

import nearfold as nf

FOLDER = Path(__file__).parent
# The arguments of `Reference` and of `fit`.
FITS = {
    "classes": ({"space": "lda"}, {"label": "draft", "group": "plot", "unlabelled": "tbd"}),
    "classes-curved": ({"space": "kpca", "dims": 3, "balance": True}, {"label": "number"}),
    "numbers": ({"space": "ridge"}, {"target": "worth"}),
    "no-answers": ({}, {}),
    "cells": ({}, {"label": "kind"}),
    "cells-pca": ({"space": "pca", "dims": 5}, {"label": "kind"}),
    "cells-sparse-table": ({"space": "none", "prepare": "standardize"}, {"label": "kind"}),
}


def answer(name, model):
    """All that the model says of eight rows: whole, lacking features, and with a gap if it may."""
    query = query_for(name)
    if "cells" in name:
        queries = [query, query[:, ::2]]
    else:
        queries = [query, query.drop(columns="c"), query.assign(a=query["a"].mask(query["b"] > 3))]
    ask = model.neighbors if name == "no-answers" else model.predict
    with warnings.catch_warnings(action="ignore", category=nf.NearfoldWarning):
        found = pd.concat(map(ask, queries), ignore_index=True)
    # A label is a number or "unassigned", and is read back as text if any is that.
    return found.assign(label=found["label"].map("<{}>".format)) if "label" in found else found
