"""Whether labels can be believed: figures of accuracy, not speed. NEARFOLD_DATA names the data."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import OURS, Case, Verdict
from benchmarks.studies import FOLDER, LABEL, read
from benchmarks.suites.labelling import by_nearfold, cell_pairs, scores

# A query of one type needs this many cells for a point of accuracy to mean anything.
FEWEST_OF_A_TYPE = 30


def fitted(data, **column):
    from nearfold import Reference

    return Reference().fit(data, **(column or {"label": LABEL}))


def types(data):
    return data.obs[LABEL].to_numpy(dtype=str)


def calibration_error(confidence, is_right, n_bins=15):
    """The mean gap between confidence and accuracy, in bins of equal width."""
    bins = np.minimum((np.asarray(confidence) * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, np.asarray(confidence) - is_right)).sum() / len(bins)


def adapting(pairs):
    def alone(reference, query):
        return fitted(reference).predict(query, adapt=False)["best_label"]

    plain, after = (scores(pairs, transfer)["accuracy"] for transfer in (alone, by_nearfold))
    return pd.DataFrame({"plain": plain, "adapted": after, "gain": after - plain})


def adapting_to_one_type(pairs):
    table = {}
    for name, (reference, query) in pairs.items():
        model = fitted(reference)
        for kind in np.intersect1d(types(reference), types(query)):
            alone = query[types(query) == kind].copy()
            if len(alone) >= FEWEST_OF_A_TYPE:
                plain, after = (
                    np.mean(model.predict(alone, adapt=adapt)["best_label"] == kind)
                    for adapt in (False, True)
                )
                table[f"{name}: {kind}"] = {"plain": plain, "loss": plain - after}
    return pd.DataFrame(table).T


def unknown_cases(small):
    cases = pd.read_csv(Path(FOLDER, "cells", "unknown.csv"))
    return (cases.head(1) if small else cases,)


def spotting(cases):
    from sklearn.metrics import roc_auc_score

    table = {}
    for case in cases.itertuples():
        reference, query = read(case.reference), read(case.query)
        scored = np.isin(types(query), types(reference))
        result = fitted(reference[types(reference) != case.left_out_type].copy()).predict(query)
        result, is_new = result[scored], types(query)[scored] == case.left_out_type
        table[case.name] = {
            "AUROC": roc_auc_score(is_new, result["novelty"]),
            "known called novel": np.mean(result["status"][~is_new] == "novel"),
            "left out not ok": np.mean(result["status"][is_new] != "ok"),
        }
    return pd.DataFrame(table).T


def wrong_tissue(reference, query):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = fitted(reference).predict(query)
    is_warned = any("novel" in str(warning.message) for warning in caught)
    figures = {"warned": float(is_warned), "not ok": np.mean(result["status"] != "ok")}
    return pd.DataFrame(figures, index=["pancreas to blood"])


def letter_split(small):
    rows = pd.read_csv(Path(FOLDER, "tables", "letter.csv"))
    return rows[: 300 if small else 16_000], rows[16_000:]


def calibration_on_letter(train, test):
    result = fitted(train, label="label").predict(test.drop(columns="label"))
    return pd.DataFrame({"letter": calibration_figures(result, test["label"].to_numpy())}).T


def calibration_across_studies(pairs):
    table = {}
    for name, (reference, query) in pairs.items():
        known = np.isin(types(query), types(reference))
        result = fitted(reference).predict(query)
        table[name] = calibration_figures(result[known], types(query)[known])
    return pd.DataFrame(table).T


def calibration_figures(result, truth):
    is_right = result["best_label"].to_numpy() == truth
    return {
        "accuracy": is_right.mean(),
        "confidence": result["confidence"].mean(),
        "novel": np.mean(result["status"] == "novel"),
        "ECE": calibration_error(result["confidence"], is_right),
    }


def lacking_genes(pairs):
    import nearfold

    def from_saved(reference, query):
        with tempfile.TemporaryDirectory() as folder:
            fitted(reference).save(Path(folder, "model.nearfold"))
            return nearfold.load(Path(folder, "model.nearfold")).predict(query)["best_label"]

    rng = np.random.default_rng(0)
    pairs = {
        name: (reference, query[:, rng.random(query.n_vars) >= 0.3].copy())
        for name, (reference, query) in pairs.items()
    }
    direct, saved = (scores(pairs, transfer)["accuracy"] for transfer in (by_nearfold, from_saved))
    return pd.DataFrame({"direct": direct, "saved": saved, "gap": (direct - saved).abs()})


def regression_tables(small):
    names = ["concrete"] if small else ["abalone", "concrete"]
    tables = {name: pd.read_csv(Path(FOLDER, "tables", f"{name}.csv")) for name in names}
    return tables, 1 if small else 10


def covering(tables, n_splits):
    from sklearn.model_selection import train_test_split

    def covered(rows, seed):
        train, test = train_test_split(rows, test_size=0.25, random_state=seed)
        result = fitted(train, target="target").predict(test.drop(columns="target"))
        truth = test["target"].to_numpy()
        return np.mean((result["lower"] <= truth) & (truth <= result["upper"]))

    shares = {
        name: np.mean([covered(rows, seed) for seed in range(n_splits)])
        for name, rows in tables.items()
    }
    return pd.DataFrame({"covered": shares})


def bounded(statistic, column, least=None, most=None):
    """The target that the "mean", "min" or "max" of a column of the figures is within a bound."""

    def judge(runs):
        value = runs[OURS].answer[column].agg(statistic, skipna=False)
        words, met = (
            (f"at least {least}", value >= least)
            if most is None
            else (f"at most {most}", value <= most)
        )
        return Verdict(f"{statistic} {column} {value:.4f} (target {words})", bool(met))

    return judge


def every_figure(runs):
    figures = runs[OURS].answer
    text = "every case gave its figures\n" + figures.to_string(float_format="%.3f")
    return Verdict(text, bool(figures.notna().all(axis=None)))


def case(name, title, data, work, *targets, prefix="trust"):
    """With no peer there is nothing to agree with: the figures are judged against the truth."""
    return Case(f"{prefix}-{name}", title, data, {OURS: work}, None, [every_figure, *targets])


TRUST = [
    case(
        "adapt",
        "Accuracy gained by adapting, over the cell pairs",
        cell_pairs,
        adapting,
        bounded("mean", "gain", least=0.005),
    ),
    case(
        "adapt-one-type",
        "Accuracy lost by adapting to a query of one type",
        cell_pairs,
        adapting_to_one_type,
        bounded("max", "loss", most=0.01),
    ),
    case(
        "novelty",
        "A type left out of the reference, default thresholds",
        unknown_cases,
        spotting,
        bounded("mean", "AUROC", least=0.95),
        bounded("mean", "known called novel", most=0.1),
        bounded("mean", "left out not ok", least=0.7),
    ),
    case(
        "wrong-tissue",
        "A pancreas reference and a blood query",
        lambda small: (read("pancreas_baron.h5ad"), read("pbmc3k.h5ad")),
        wrong_tissue,
        bounded("min", "warned", least=1),
        bounded("min", "not ok", least=0.8),
    ),
    case(
        "calibration-letter",
        "Expected calibration error on letter",
        letter_split,
        calibration_on_letter,
        bounded("max", "ECE", most=0.02),
    ),
    case(
        "calibration-cells",
        "Expected calibration error across studies",
        cell_pairs,
        calibration_across_studies,
        bounded("mean", "ECE", most=0.08),
    ),
    case(
        "saved",
        "A saved model, and a query that lacks 30% of its genes",
        cell_pairs,
        lacking_genes,
        bounded("max", "gap", most=0.01),
    ),
    case(
        "intervals",
        "Coverage of 90% intervals, mean of ten splits",
        regression_tables,
        covering,
        bounded("min", "covered", least=0.88),
        bounded("max", "covered", most=0.93),
    ),
]
CASES = TRUST if FOLDER else []
