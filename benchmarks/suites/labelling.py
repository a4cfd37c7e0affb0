"""Label transfer between studies, beside a linear SVM. NEARFOLD_DATA names the data folder."""

import numpy as np
import pandas as pd

from benchmarks import studies
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.studies import FOLDER, LABEL, read

SVM = "scikit-learn LinearSVC"


def cell_pairs(small):
    listed = list(studies.pairs("pairs").items())[-3 if small else 0 :]
    return ({name: tuple(map(read, files)) for name, files in listed},)


def scores(pairs, transfer):
    """Accuracy and macro-F1 for each pair, over the query cells of types that the reference has."""
    from sklearn.metrics import f1_score

    table = {}
    for name, (reference, query) in pairs.items():
        truth = query.obs[LABEL].to_numpy(dtype=str)
        known = np.isin(truth, reference.obs[LABEL].to_numpy(dtype=str))
        truth, found = truth[known], np.asarray(transfer(reference, query), dtype=str)[known]
        macro_f1 = f1_score(truth, found, labels=np.unique(truth), average="macro")
        table[name] = {"accuracy": np.mean(truth == found), "macro-F1": macro_f1}
    return pd.DataFrame(table).T


def by_nearfold(reference, query):
    from nearfold import Reference

    return Reference().fit(reference, label=LABEL).predict(query)["best_label"]


def by_svm(reference, query):
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    shared = reference.var_names.str.upper().intersection(query.var_names.str.upper())

    def prepare(cells):
        column_of = {gene.upper(): at for at, gene in enumerate(cells.var_names)}
        counts = cells.X[:, [column_of[gene] for gene in shared]]
        return normalize((normalize(counts, "l1") * 1e4).log1p())

    svm = LinearSVC(C=1, random_state=0).fit(prepare(reference), reference.obs[LABEL])
    return svm.predict(prepare(query))


def side_by_side(ours, theirs):
    """The labels differ by design, so agreement means only that the same pairs were scored."""
    table = pd.concat({OURS: ours, "LinearSVC": theirs}, axis=1)
    return Verdict("\n" + table.to_string(float_format="%.3f"), bool(table.notna().all(axis=None)))


def at_least_the_svm(measure):
    def judge(runs):
        ours, theirs = (runs[name].answer[measure].mean() for name in (OURS, SVM))
        return Verdict(f"mean {measure} {ours:.3f} (the SVM's is {theirs:.3f})", ours >= theirs)

    return judge


CELLS = Case(
    name="labelling-cells",
    title="Label transfer over the cell pairs, default options",
    data=cell_pairs,
    contenders={
        OURS: lambda pairs: scores(pairs, by_nearfold),
        SVM: lambda pairs: scores(pairs, by_svm),
    },
    agreement=side_by_side,
    targets=[at_least_the_svm("accuracy"), at_least_the_svm("macro-F1"), faster(1)],
)
CASES = [CELLS] if FOLDER else []
