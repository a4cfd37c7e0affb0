"""Labels across platforms, beside the field's tools. NEARFOLD_DATA names the data folder."""

import warnings

import numpy as np
import pandas as pd

from benchmarks import studies
from benchmarks.harness import OURS, Case, Verdict
from benchmarks.studies import FOLDER, read
from benchmarks.suites.labelling import by_nearfold, scores
from benchmarks.suites.trust import bounded, calibration_figures, case, fitted, types


def hard_pairs(small):
    listed = studies.pairs("hard")
    names = ["hippocampus"] if small else listed
    return ({name: tuple(map(read, listed[name])) for name in names},)


def shared_logs(reference, query):
    """What the peers are given: log-normalised values of the shared genes, and those genes."""
    from scipy import sparse
    from sklearn.preprocessing import normalize

    places = [pd.Series(range(x.n_vars), x.var_names.str.upper()) for x in (reference, query)]
    places = [each[~each.index.duplicated()] for each in places]
    genes = places[0].index.intersection(places[1].index)

    def logs(cells, place):
        values = sparse.csr_matrix(cells.X, dtype=np.float32)[:, place[genes].to_numpy()]
        is_done = cells.uns.get("X_is", "").startswith(("log", "transformed"))
        return values if is_done else (normalize(values, "l1") * 1e4).log1p()

    return *map(logs, (reference, query), places), list(genes)


def by_svm(reference, query):
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    known, new, _ = shared_logs(reference, query)
    return LinearSVC(random_state=0).fit(normalize(known), types(reference)).predict(normalize(new))


def by_singler(reference, query):
    from singler import annotate_single

    known, new, genes = shared_logs(reference, query)
    known, new = (each.T.toarray().astype(float) for each in (known, new))
    names = {"test_features": genes, "ref_features": genes}
    return annotate_single(new, known, list(types(reference)), num_threads=2, **names)["best"]


def by_celltypist(reference, query):
    import sys

    import anndata
    import celltypist
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    class OneAgainstRest(LogisticRegression):
        """CellTypist asks for this with an argument that scikit-learn no longer has."""

        def fit(self, X, y):
            self.classes_ = np.unique(y)
            fits = [LogisticRegression(**self.get_params()).fit(X, y == x) for x in self.classes_]
            self.coef_ = np.vstack([fit.coef_ for fit in fits])
            self.intercept_ = np.concatenate([fit.intercept_ for fit in fits])
            return self

    sys.modules["celltypist.train"].LogisticRegression = lambda multi_class, **x: OneAgainstRest(
        **x
    )
    known, new, genes = shared_logs(reference, query)
    # It refuses anything but log1p of counts per 10,000.
    known, new = ((normalize(x.expm1(), "l1") * 1e4).log1p() for x in (known, new))
    model = celltypist.train(known, types(reference), genes, check_expression=False)
    cells = anndata.AnnData(new, var=pd.DataFrame(index=genes))
    return celltypist.annotate(cells, model).predicted_labels["predicted_labels"]


def contender(transfer, is_for_genes=False):
    def work(pairs):
        warnings.simplefilter("ignore")
        kept = {name: x for name, x in pairs.items() if not is_for_genes or x[0].n_vars > 10}
        return scores(kept, transfer)["accuracy"]

    return work


def against_the_best(runs):
    table = pd.DataFrame({name: run.answer for name, run in runs.items()})
    behind = table.drop(columns=OURS).max(axis=1) - table[OURS]
    table.loc["mean"] = table.mean()
    text = f"at most {behind.max():.3f} behind the best peer, on {behind.idxmax()} (target 0.03)"
    return Verdict(f"{text}\n{table.to_string(float_format='%.3f')}", behind.max() <= 0.03)


def mean_accuracy(runs):
    mean = runs[OURS].answer.mean()
    return Verdict(f"mean accuracy {mean:.4f} (target 0.86)", mean >= 0.86)


def known_types(pairs):
    table = {}
    for name, (reference, query) in pairs.items():
        result = fitted(reference).predict(query)
        table[name] = calibration_figures(result, types(query))
        table[name]["label"] = np.mean(result["label"].to_numpy() == types(query))
    return pd.DataFrame(table).T


def each_type_left_out(pairs):
    from sklearn.metrics import roc_auc_score

    warnings.simplefilter("ignore")
    rows = []
    for name, (reference, query) in pairs.items():
        for kind in studies.types_to_leave_out(reference, query):
            result = fitted(reference[types(reference) != kind].copy()).predict(query)
            is_new = types(query) == kind
            not_ok = np.mean(result["status"][is_new] != "ok")
            rows.append((name, roc_auc_score(is_new, result["novelty"]), not_ok))
    return (
        pd.DataFrame(rows, columns=["pair", "AUROC", "not ok"]).groupby("pair", sort=False).mean()
    )


def novel_queries(cases):
    """By reference: its queries, those with 80% of their cells novel, and the least such share."""
    warnings.simplefilter("ignore")
    table = {}
    for ours, theirs in pd.DataFrame(cases).groupby(0)[1]:
        reference = fitted(read(ours))
        results = (reference.predict(studies.sample(read(name), 1_000)) for name in theirs)
        novel = np.array([np.mean(each["status"] == "novel") for each in results])
        table[ours] = {"queries": len(novel), "mostly novel": np.sum(novel >= 0.8)}
        table[ours]["least novel"] = novel.min()
    return pd.DataFrame(table).T


def same_tissues(small):
    cases = [x for x in studies.crossings() if studies.is_foreign(*map(read, x)) is False]
    return (cases[: 1 if small else None],)


def cells(*arguments):
    return case(*arguments, prefix="cells")


HARD = [
    Case(
        "cells-accuracy",
        "Accuracy over the hard pairs, default options",
        hard_pairs,
        {
            OURS: contender(by_nearfold),
            "LinearSVC": contender(by_svm),
            "SingleR": contender(by_singler, is_for_genes=True),
            "CellTypist": contender(by_celltypist, is_for_genes=True),
        },
        lambda ours, theirs: Verdict("scored on the same cells", bool(theirs.notna().all())),
        [mean_accuracy, against_the_best],
    ),
    cells(
        "known",
        "Cells of known types, over the hard pairs",
        hard_pairs,
        known_types,
        bounded("mean", "novel", most=0.04),
        bounded("max", "novel", most=0.1),
        bounded("mean", "ECE", most=0.06),
    ),
    cells(
        "left-out",
        "Each type with 20 query cells left out of the reference in turn",
        hard_pairs,
        each_type_left_out,
        bounded("mean", "AUROC", least=0.87),
        bounded("mean", "not ok", least=0.7),
    ),
    cells(
        "other-tissue",
        "Queries from another tissue",
        lambda small: (list(studies.other_tissues())[: 1 if small else None],),
        novel_queries,
        bounded("min", "least novel", least=0.8),
    ),
    cells(
        "same-tissue",
        "Queries from any study, if the reference has the lineages of half their cells",
        same_tissues,
        novel_queries,
        bounded("sum", "mostly novel", most=0),
    ),
]
CASES = HARD if FOLDER else []
