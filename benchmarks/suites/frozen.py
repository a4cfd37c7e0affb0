"""What a fitted reference costs to keep and to ask. NEARFOLD_DATA names the data folder."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.studies import FOLDER, LABEL, read
from benchmarks.suites.labelling import cell_pairs, scores
from benchmarks.suites.trust import bounded, case, fitted

ATLAS, QUERY, PRICE = "pbmc_zheng_sorted", "pbmc3k", "Sale_Price"


def fastest(work, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def resampled(name, n_cells):
    """Cells drawn from a file, each with its counts thinned anew so that no two are alike."""
    random, source = np.random.default_rng(0), read(name)
    cells = source[random.integers(len(source), size=n_cells)].copy()
    cells.obs_names = [f"cell-{at}" for at in range(n_cells)]
    cells.X.data = random.binomial(cells.X.data.astype(int), 0.8).astype(np.float32)
    cells.X.eliminate_zeros()
    return cells


def table(name):
    return pd.read_csv(Path(FOLDER, "tables", name))


def references(small):
    """By name: the reference, the argument that names its answers, and one row to ask about."""
    atlas, ames = read(ATLAS), table("ames.csv.gz")
    found = {"3,774 cells": (atlas, {"label": LABEL}, atlas[:1].copy())}
    found["ames"] = ames, {"target": PRICE}, ames[:1]
    if not small:
        large, letter = resampled(ATLAS, 50_000), table("letter.csv")
        found["50,000 cells"] = large, {"label": LABEL}, atlas[:1].copy()
        found["50,000 cells, other genes"] = large, {"label": LABEL}, read(QUERY)[:1].copy()
        found["3,774 cells, other genes"] = atlas, {"label": LABEL}, read(QUERY)[:1].copy()
        found["letter"] = letter[:16_000], {"label": "label"}, letter[-1:]
    return (found,)


def loading(cases):
    import nearfold

    def measure(data, column, row, path):
        fitted(data, **column).save(path)
        fit = fastest(lambda: fitted(data, **column), 2)
        load = fastest(lambda: nearfold.load(path).predict(row))
        return {"fit": fit, "load and answer": load, "share": load / fit}

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.nearfold")
        return pd.DataFrame({name: measure(*each, path) for name, each in cases.items()}).T


def one_cell(atlas, query):
    reference, cell = fitted(atlas), query[:1].copy()
    reference.predict(cell)
    one, whole = (fastest(lambda rows=rows: reference.predict(rows)) for rows in (cell, query))
    alone = fastest(lambda: reference.predict(query, adapt=False))
    figures = {"one cell": one, "all": whole, "all, not adapted": alone, "share": one / alone}
    return pd.DataFrame(figures, index=[QUERY])


def growth(names):
    def size(cells):
        with tempfile.TemporaryDirectory() as folder:
            fitted(cells).save(path := Path(folder, "model.nearfold"))
            return path.stat().st_size

    sizes = {name: [size(resampled(name, count)) for count in (2_000, 10_000)] for name in names}
    figures = pd.DataFrame(sizes, index=["2,000 cells", "10,000 cells"]).T
    return figures.assign(**{"bytes a cell": figures.diff(axis=1).iloc[:, 1] / 8_000})


def half_the_genes(pairs):
    def from_sketch(reference, query):
        return fitted(reference).predict(query)["best_label"]

    def from_cells(reference, query):
        is_shared = reference.var_names.str.upper().isin(query.var_names.str.upper())
        return from_sketch(reference[:, is_shared].copy(), query)

    random = np.random.default_rng(0)
    pairs = {
        name: (reference, query[:, random.random(query.n_vars) < 0.5].copy())
        for name, (reference, query) in pairs.items()
    }
    sketch, cells = (scores(pairs, way)["accuracy"] for way in (from_sketch, from_cells))
    return pd.DataFrame({"sketch": sketch, "cells": cells, "loss": cells - sketch})


def extras(files):
    """Whole commands, taken in turn so that a slow spell of the machine falls on them all."""
    import anndata

    figures = {}
    for atlas, query in files:
        with tempfile.TemporaryDirectory() as folder:
            with anndata.settings.override(allow_write_nullable_strings=True):
                resampled(query, 5_000).write_h5ad(Path(folder, "query.h5ad"))
            command = [
                sys.executable,
                "-m",
                "nearfold",
                "label",
                Path(FOLDER, "cells", f"{atlas}.h5ad"),
            ]
            command += ["query.h5ad", "--label", LABEL, "-o", "labels.csv"]
            runs = [
                [*command, *more] for more in ([], ["--report", "r.html"], ["--explain", "e.csv"])
            ]
            settings = {"cwd": folder, "check": True, "capture_output": True}
            rounds = [
                [fastest(lambda x=x, how=settings: subprocess.run(x, **how), 1) for x in runs]
                for _ in range(4)
            ]
        plain, report, explain = np.min(rounds, axis=0)
        figures[atlas] = {"seconds": plain, "report": report / plain, "explain": explain / plain}
    return pd.DataFrame(figures).T


def ames_models(small):
    from lightgbm import LGBMRegressor

    ames = table("ames.csv.gz")
    ames = ames.astype(dict.fromkeys(ames.select_dtypes(exclude="number"), "category"))
    train, rows = ames[:-200], ames[-200:].drop(columns=PRICE)
    trees = LGBMRegressor(verbose=-1).fit(train.drop(columns=PRICE), train[PRICE])
    return fitted(train, target=PRICE), trees, [rows[at : at + 1] for at in range(len(rows))]


def alike(ours, theirs):
    correlation = np.corrcoef(ours, theirs)[0, 1]
    return Verdict(f"predictions correlate at {correlation:.3f}", correlation > 0.9)


def frozen(*arguments):
    return case(*arguments, prefix="frozen")


FROZEN = [
    frozen(
        "load",
        "Seconds to fit, and to load and answer one row",
        references,
        loading,
        bounded("max", "share", most=0.1),
    ),
    frozen(
        "one-cell",
        "Seconds for one cell after a first call, and for 2,638",
        lambda small: (read(ATLAS), read(QUERY)),
        one_cell,
        bounded("max", "share", most=0.2),
    ),
    Case(
        "frozen-one-row",
        "200 rows of ames, one at a time",
        ames_models,
        {
            OURS: lambda ours, _, rows: [ours.predict(x)["prediction"].iloc[0] for x in rows],
            "LightGBM": lambda _, trees, rows: [trees.predict(x)[0] for x in rows],
        },
        alike,
        [faster(1)],
    ),
    frozen(
        "growth",
        "Bytes in a model file of 6 and of 44 types",
        lambda small: ([] if small else [ATLAS, "mop_fine_ref"],),
        growth,
        bounded("max", "bytes a cell", most=400),
    ),
    frozen(
        "half-the-genes",
        "Accuracy from the sketch, and from fitting on the genes that are left",
        cell_pairs,
        half_the_genes,
        bounded("mean", "loss", most=0.01),
        bounded("max", "loss", most=0.01),
    ),
    frozen(
        "extras",
        "`nearfold label` on 5,000 cells, and its time with --report and with --explain",
        lambda small: ([] if small else [(ATLAS, QUERY), ("mop_fine_ref", "mop_fine_query")],),
        extras,
        bounded("max", "report", most=1.3),
        bounded("max", "explain", most=1.3),
    ),
]
CASES = FROZEN if FOLDER else []
