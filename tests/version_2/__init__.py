"""Model files in format version 2, and their answers, which every later release must give.

Never write these files again. `python -m version_2`, in the folder of tests, adds any that a new
case lacks.
"""

import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from recorded import cells, fit, plants, query_for
from saved_models import SINCE_FORMAT_2, fitted
from simulated_cells import study

import nearfold as nf
from nearfold.labelling import fitting
from nearfold.labelling.cells import branching

FOLDER = Path(__file__).parent
# The arguments of `Reference` and of `fit`.
FITS = {
    "classes": ({"space": "lda"}, {"label": "draft", "group": "plot", "unlabelled": "tbd"}),
    "classes-curved": ({"space": "kpca", "dims": 3, "balance": True}, {"label": "number"}),
    "classes-kriged": ({"space": "kriging", "balance": True}, {"label": "number"}),
    "numbers": ({"space": "ridge"}, {"target": "worth"}),
    "numbers-gower": ({"metric": "gower"}, {"target": "worth"}),
    "no-answers": ({}, {}),
    "cells": ({}, {"label": "kind"}),
    "cells-pca": ({"space": "pca", "dims": 5}, {"label": "kind"}),
    "cells-sparse-table": ({"space": "none", "prepare": "standardize"}, {"label": "kind"}),
}
CASES = [
    *FITS,
    "sales",
    "cells-levels",
    "cells-several",
    "cells-branched",
    "embed",
    *SINCE_FORMAT_2,
]


def sales():
    """Enough rows for the default metric and intervals by row; dates, gaps and a skewed target."""
    random = np.random.RandomState(3)
    days, a, b, c = random.randint(800, size=168), *random.normal(3, 1, (3, 168))
    worth = np.exp(a + (days % 7 > 4) + random.normal(0, 0.2, 168))
    table = pd.DataFrame({"a": a, "b": np.where(b > 2, b, np.nan), "c": c, "worth": worth})
    return table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))


def write(name, path):
    if name == "embed":
        nf.embed(plants(slice(60))[["a", "b", "c", "soil"]], "isomap", k=25, save=path)
    elif name in SINCE_FORMAT_2:
        nf.save(fitted(name)[0], path)
    elif name == "sales":
        nf.Reference().fit(sales()[8:], target="worth").save(path)
    elif name == "cells-levels":
        data = cells(slice(60))
        data.obs["line"] = np.where(data.obs["kind"] == "B", "B", "T or NK")
        nf.Reference().fit(data, ["line", "kind"]).save(path)
    elif name == "cells-several":
        first, second = study([30, 30], 0)[:, :60], study([30, 30, 30], 1)[:, :60]
        second = second.copy()
        second.obs["kind"] += 10
        nf.Reference().fit([first.copy(), second], "kind").save(path)
    elif name == "cells-branched":
        with (
            patch.object(fitting, "MOST_UNBRANCHED", 2),
            patch.object(branching, "_MOST_LEAVES", 2),
        ):
            nf.Reference(voters=45).fit(cells(slice(60)), "kind").save(path)
    else:
        fit(name, FITS).save(path)


def answer(name, model):
    """All that the model says of eight rows: whole, lacking features, and with a gap if it may."""
    if name in SINCE_FORMAT_2:
        return pd.DataFrame(model.transform(fitted(name)[1])).add_prefix("dim")
    query = sales()[:8] if name == "sales" else query_for(name)
    query = study([3, 3, 2], 2) if name == "cells-several" else query
    if "cells" in name:
        queries = [query, query[:, ::2]]
    else:
        queries = [query, query.drop(columns="c"), query.assign(a=query["a"].mask(query["b"] > 3))]
    call = {"no-answers": "neighbors", "embed": "transform"}.get(name, "predict")
    with warnings.catch_warnings(action="ignore", category=nf.NearfoldWarning):
        found = pd.concat(map(getattr(model, call), queries), ignore_index=True)
    # A label is a number or "unassigned", and is read back as text if any is that.
    return found.assign(label=found["label"].map("<{}>".format)) if "label" in found else found
