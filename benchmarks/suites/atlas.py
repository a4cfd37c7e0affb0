"""Atlases as references, and large queries. The cells need `NEARFOLD_DATA`."""

from functools import cache
from multiprocessing.util import Finalize

import anndata
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import nearfold
from benchmarks.atlases import FILES, FOLDER, LABEL, LEVELS, kept, pbmcs, taxonomy
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.processes import NEARFOLD, peak_of, peak_under

TENTH, EVERY, PRODUCT = "a tenth as many", "every cell votes", "read, normalise, multiply"
FEW, ONE, PLAIN = "10 types", "one worker", "5 nearest, unweighted"
MANY_TYPES, FEW_TYPES = (25, 250, 5_000), (2, 5, 10)
BY_LEVELS = [word for level in LEVELS for word in ("--label", level)]


def fitted(reference, *flags):
    """The whole process, from starting to saving."""
    model = FILES / f"{'-'.join([reference.stem, *flags[2:]])}.nearfold"
    return {"peak": peak_of(*NEARFOLD, "fit", reference, *flags, "-o", model), "model": model}


@cache
def loaded(reference, *flags):
    return nearfold.load(fitted(reference, *flags)["model"])


def accuracy(labels, query):
    return float(np.mean(np.array(labels, str) == anndata.read_h5ad(query, "r").obs[LABEL].array))


def as_accurate_on(query, slack):
    """For two fits, on cells that neither has seen."""

    def judge(*fits):
        models = (nearfold.load(fit["model"]) for fit in fits)
        ours, theirs = (accuracy(x.predict(query())["best_label"], query()) for x in models)
        return Verdict(
            f"accuracy on new cells {theirs:.4f}, ours {ours:.4f}", ours >= theirs - slack
        )

    return judge


def little_more_memory(runs):
    ratio = runs[OURS].answer["peak"] / runs[TENTH].answer["peak"]
    return Verdict(f"{ratio:.2f}x the memory for a tenth as many (target 1.5x)", ratio <= 1.5)


def logarithms(path):
    counts = anndata.read_h5ad(path).X
    normalize(counts, "l1", copy=False).data *= 1e4
    np.log1p(counts.data, out=counts.data)
    return counts


@cache
def svm_of(reference):
    from sklearn.svm import LinearSVC

    types = anndata.read_h5ad(reference, "r").obs[LABEL]
    svm = LinearSVC(C=0.01, random_state=0).fit(logarithms(reference), types)
    return svm.classes_, np.ascontiguousarray(svm.coef_.T, np.float32), svm.intercept_


def by_product(reference, query):
    classes, weights, offsets = svm_of(reference)
    return classes[(logarithms(query) @ weights + offsets).argmax(axis=1)], query


def by_model(reference, query, flags=("--label", LABEL), **options):
    return loaded(reference, *flags).predict(query, **options)["best_label"], query


def labels_as_good(slack):
    def judge(ours, theirs):
        mine, other = accuracy(*ours), accuracy(*theirs)
        return Verdict(f"accuracy {other:.4f}, ours {mine:.4f}", mine >= other - slack)

    return judge


def same_labels(ours, theirs):
    same = np.mean(np.array(ours[0]) == np.array(theirs[0]))
    return Verdict(f"{same:.2%} of the labels agree", same == 1)


@cache
def scheduler(n_workers):
    """Started by the small run, so that the timed one finds it up."""
    from distributed import LocalCluster

    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(n_workers=n_workers, **local)
    # The contender's process runs no `atexit`, and a worker that is merely killed is restarted.
    Finalize(None, cluster.close, exitpriority=1)
    return cluster


def on_workers(n_workers):
    return lambda *files: by_model(*files, scheduler=scheduler(n_workers).scheduler_address)


def typed_queries(small):
    """Their number of cells. The files are made here, so that no timed run makes them."""
    n_cells = 20_000 if small else 100_000
    for sizes in (MANY_TYPES, FEW_TYPES):
        taxonomy(n_cells, sizes, True)
    return (n_cells,)


def of_types(sizes):
    return lambda n_cells: by_model(
        taxonomy(200_000, sizes), taxonomy(n_cells, sizes, True), BY_LEVELS
    )


def many_classes(small):
    def table(seed):
        types = np.arange(n_rows := 200 if small else 10_000) % (n_rows // 5)
        centres = np.random.default_rng(0).normal(0, 2, (n_rows // 5, 16))
        values = centres[types] + np.random.default_rng(seed).normal(size=(n_rows, 16))
        return pd.DataFrame(values).add_prefix("x").assign(**{LABEL: types})

    return tuple(kept(f"classes-{small}-{at}.parquet", table(at).to_parquet) for at in (1, 2))


def many_categories(small):
    def table(seed):
        rng, n_rows = np.random.default_rng(seed), 300 if small else 30_000
        shops, values = rng.permutation(n_rows) // 3, rng.normal(size=(n_rows, 5))
        is_high = np.random.default_rng(0).normal(size=n_rows)[shops] + values[:, 0] > 0
        columns = {"shop": [f"shop {at}" for at in shops], LABEL: is_high.astype(int)}
        return pd.DataFrame(values).add_prefix("x").assign(**columns)

    return tuple(kept(f"shops-{small}-{at}.parquet", table(at).to_parquet) for at in (1, 2))


def label_table(reference, query):
    output = FILES / "labels.parquet"
    peak = peak_of(*NEARFOLD, "label", reference, query, "--label", LABEL, "-o", output)
    is_right = pd.read_parquet(output)["best_label"] == pd.read_parquet(query)[LABEL]
    return {"peak": peak, "accuracy": is_right.mean()}


def plain_vote(*files):
    """By scikit-learn, on the numbers alone."""
    from sklearn.neighbors import KNeighborsClassifier

    known, new = map(pd.read_parquet, files)
    voter = KNeighborsClassifier().fit(known.filter(like="x"), known[LABEL])
    return voter.score(new.filter(like="x"), new[LABEL])


def table_case(name, title, data):
    def agreement(ours, theirs):
        text = f"accuracy {theirs:.3f}, ours {ours['accuracy']:.3f}"
        return Verdict(text, ours["accuracy"] >= theirs)

    contenders = {OURS: label_table, PLAIN: plain_vote}
    return Case(name, f"`nearfold label` on {title}", data, contenders, agreement, [peak_under(1)])


CASES = [
    table_case("atlas-classes", "10,000 x 16 with 2,000 classes", many_classes),
    table_case("atlas-categories", "30,000 rows with 10,000 categories", many_categories),
]
OF_CELLS = [
    Case(
        name="atlas-fit",
        title="`nearfold fit` on 1,000,000 cells x 20,000 genes",
        data=lambda small: (pbmcs(3_000 if small else 10**6), pbmcs(3_000 if small else 10**5)),
        contenders={
            OURS: lambda whole, tenth: fitted(whole, "--label", LABEL),
            TENTH: lambda whole, tenth: fitted(tenth, "--label", LABEL),
        },
        agreement=as_accurate_on(lambda: pbmcs(5_000, True), 0.005),
        targets=[peak_under(2), little_more_memory],
    ),
    Case(
        name="atlas-sample",
        title="`nearfold fit` on 100,000 cells, with a sample of voters and with all",
        data=lambda small: (pbmcs(3_000 if small else 10**5),),
        contenders={
            OURS: lambda cells: fitted(cells, "--label", LABEL),
            EVERY: lambda cells: fitted(cells, "--label", LABEL, "--voters", "100000"),
        },
        agreement=as_accurate_on(lambda: pbmcs(5_000, True), 0.005),
    ),
    Case(
        name="atlas-predict",
        title="`predict` from a file of 226,000 cells, by a model of 3,000",
        data=lambda small: (pbmcs(3_000), pbmcs(20_000 if small else 226_000, True)),
        contenders={OURS: by_model, PRODUCT: by_product},
        agreement=labels_as_good(0),
        targets=[faster(1 / 1.5)],
    ),
    Case(
        name="atlas-dask",
        title="`predict` from a file of 1,000,000 cells, on two single-threaded workers",
        data=lambda small: (pbmcs(3_000), pbmcs(100_000 if small else 10**6)),
        contenders={OURS: on_workers(2), ONE: on_workers(1)},
        agreement=same_labels,
        targets=[faster(1.8)],
    ),
    Case(
        name="atlas-types",
        title="`predict` from a file of 100,000 cells, by 200,000 of 5,000 types in three levels",
        data=typed_queries,
        contenders={OURS: of_types(MANY_TYPES), FEW: of_types(FEW_TYPES)},
        # Five hundred times as many types are harder to tell apart.
        agreement=labels_as_good(0.05),
        targets=[faster(1 / 5)],
    ),
    Case(
        name="atlas-types-fit",
        title="`nearfold fit` on 200,000 cells of 5,000 types in three levels",
        data=lambda small: (
            taxonomy(2_000, FEW_TYPES) if small else taxonomy(200_000, MANY_TYPES),
        ),
        contenders={OURS: lambda cells: fitted(cells, *BY_LEVELS)},
        agreement=None,
        targets=[peak_under(4)],
    ),
]
CASES += OF_CELLS if FOLDER else []
