"""What throughput hides: hard data for the exact scan, and searches too small to fill it."""

from functools import cache, partial

import numpy as np
from sklearn import datasets, neighbors

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.repeats import repeated
from benchmarks.suites.search import normal

PLAIN, PEER = "nearfold, plain data", "scikit-learn"
plain = normal(100_000, 50, 10_000)


def duplicated(originals):
    """Half the rows, and half the queries, become copies of a share of the other rows."""

    def change(rows, rng):
        kept, replaced = np.array_split(rng.permutation(len(rows)), 2)
        rows[replaced] = rows[rng.choice(kept[: max(1, int(originals * len(kept)))], len(replaced))]

    return change


def small_integers(rows, rng):
    rows[:] = rng.integers(3, size=rows.shape)


def far_outlier(rows, rng):
    rows[77] = 1e12


def sorted_rows(rows, rng):
    """Along a feature that matters more than the others, so that the order does too."""
    rows[:, 0] *= 10
    rows[:] = rows[np.argsort(rows[:, 0])]


def changed(change):
    def data(small):
        points, queries = plain(small)
        rows, rng = np.vstack([points, queries]), np.random.default_rng(1)
        change(rows, rng)
        asked = rng.permutation(len(rows)) < len(queries)
        return (rows[~asked], rows[asked]), (points, queries)

    return data


def search(library, k, rows, plain_rows):
    model = library.NearestNeighbors(n_neighbors=k, n_jobs=-1)
    return model.fit(rows[0]).kneighbors(rows[1])[0][:, :: k // 15]


def on_plain_data(rows, plain_rows):
    search(nearfold, 15, plain_rows, None)


def same_values(mine, theirs):
    """Distances, since tied rows may differ. scikit-learn's shortcut blurs those near 0."""
    share = np.isclose(mine, theirs, rtol=1e-4, atol=1e-4).mean()
    return Verdict(f"{share:.4%} of values agree", share > 0.999)


def within_three_times(runs):
    ratio = runs[OURS].seconds / runs[PLAIN].seconds
    return Verdict(f"{ratio:.2f} of its time on plain data (target 3)", ratio <= 3)


def hard_case(name, title, change, k=15):
    return Case(
        f"hard-{name}",
        f"100,000 x 50, 10,000 queries: {title}",
        changed(change),
        {
            OURS: partial(search, nearfold, k),
            PLAIN: on_plain_data,
            PEER: partial(search, neighbors, k),
        },
        same_values,
        [within_three_times, faster(1, PEER)],
    )


def small_case(name, title, data, work):
    """`work(library, *data)` is too brief to time once."""
    contenders = {OURS: partial(repeated(work), nearfold), PEER: partial(repeated(work), neighbors)}
    return Case(f"small-{name}", f"{title}, 100 times", data, contenders, same_values, [faster(1)])


def iris(small):
    """With a little noise: the libraries break ties differently."""
    X, y = datasets.load_iris(return_X_y=True)
    return X + np.random.default_rng(0).normal(0, 1e-3, X.shape), y


ON_150_ROWS = {
    "kneighbors": lambda library, X, y: library.NearestNeighbors().fit(X).kneighbors(X)[0],
    "radius": lambda library, X, y: np.sort(
        np.concatenate(library.NearestNeighbors().fit(X).radius_neighbors(X)[0])
    ),
    "classifier": lambda library, X, y: library.KNeighborsClassifier().fit(X, y).predict(X),
    "regressor": lambda library, X, y: library.KNeighborsRegressor().fit(X, y).predict(X),
    "transformer": lambda library, X, y: library.KNeighborsTransformer().fit_transform(X).data,
}


@cache
def one_query(small):
    return normal(100_000, 50, 1, np.float64)(False)


def fit_and_query(library, points, query):
    return library.NearestNeighbors().fit(points).kneighbors(query)[0]


@cache
def fitted(library):
    return library.NearestNeighbors().fit(one_query(False)[0])


CASES = [
    hard_case("duplicates", "half are copies", duplicated(1)),
    hard_case("copies-100", "half are copies of 100 rows", duplicated(100 / 55_000)),
    hard_case("copies-1", "half are copies of one row", duplicated(0)),
    hard_case("integers", "values of 0, 1 and 2", small_integers),
    hard_case("outlier", "one row at 1e12", far_outlier),
    hard_case("sorted", "sorted rows", sorted_rows),
    hard_case("k500", "500 neighbours", lambda rows, rng: None, k=500),
    *(small_case(name, "Fit and query 150 rows", iris, work) for name, work in ON_150_ROWS.items()),
    small_case("fit-query", "Fit 100,000 x 50 and query one row", one_query, fit_and_query),
    small_case(
        "query",
        "Query one row against 100,000 x 50",
        one_query,
        lambda library, points, query: fitted(library).kneighbors(query)[0],
    ),
]
