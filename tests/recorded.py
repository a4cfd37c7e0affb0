"""What the folders of model files share: their rows, and writing and checking their answers."""

from contextlib import chdir
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import nearfold as nf


def cells(rows):
    """Counts of 60 genes in cells of three types."""
    random = np.random.RandomState(1)
    kinds = np.arange(68) % 3
    counts = random.poisson(random.gamma(0.5, 6, (3, 60))[kinds]).astype(np.float32)
    obs = pd.DataFrame({"kind": np.array(["T", "B", "NK"])[kinds]}).rename("cell{}".format)
    var = pd.DataFrame(index=[f"G{at}" for at in range(60)])
    maps = {"X_umap": random.normal(size=(68, 2))}
    return anndata.AnnData(sparse.csr_matrix(counts), obs, var, obsm=maps)[rows].copy()


def plants(rows):
    """Three kinds of plant, with a category, gaps, and a column for each sort of answer."""
    random, at = np.random.RandomState(2), np.arange(68)
    table = pd.DataFrame(random.normal(size=(68, 3)) + 6 * (at[:, None] % 3), columns=list("abc"))
    table["soil"] = np.array(["clay", "sand", "loam", "sand", "clay"], object)[at % 5]
    table.loc[[3, 11, 40], "soil"], table.loc[[4, 20], "b"] = None, np.nan
    kind = np.array(["fern", "NA", "moss"], object)[at % 3]
    answers = {"kind": kind, "draft": np.where(at % 7, kind, "tbd"), "number": at % 3 - 1}
    table = table.assign(**answers, worth=table["a"] + table["c"], plot=at // 10)
    return table.rename("plant{}".format)[rows]


def fit(name, cases):
    """A `Reference`. Each of `cases` has its arguments, and those of `fit`."""
    choices, arguments = cases[name]
    if "cells" in name:
        return nf.Reference(**choices).fit(cells(slice(60)), **arguments)
    used = {"a", "b", "c", "soil", *(arguments.get(key) for key in ("label", "target", "group"))}
    table = plants(slice(60))
    return nf.Reference(**choices).fit(table[[name for name in table if name in used]], **arguments)


def query_for(name):
    return (cells if "cells" in name else plants)(slice(60, None))


def write_missing(folder, names, write, answer):
    """`write(name, path)` saves a model, in an empty folder. A file that exists is left alone."""
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name in names:
            if not (path := folder / f"{name}.nearfold").exists():
                write(name, path)
                answer(name, nf.load(path)).to_csv(path.with_suffix(".csv"), index=False)


def assert_recorded(folder, name, answer, tolerance=1e-5):
    found = answer(name, nf.load(folder / f"{name}.nearfold"))
    expected = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
    assert list(found) == list(expected)
    for column, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[column], values, atol=tolerance * values.abs().max())
        else:
            assert list(found[column]) == list(values)
