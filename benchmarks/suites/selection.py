"""Choosing k, and the cost of the estimators on small inputs."""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn.model_selection import GridSearchCV

from benchmarks.harness import OURS, Case, Verdict, faster

KS = list(range(1, 31))
MODULES = {OURS: "nearfold", "scikit-learn": "sklearn.neighbors"}


def classes(n_rows, n_columns, small):
    random = np.random.default_rng(0)
    y = random.integers(10, size=min(n_rows, 2000) if small else n_rows)
    centres = 0.5 * random.normal(size=(10, n_columns))
    return centres[y] + random.normal(size=(len(y), n_columns)), y


def our_search(X, y):
    from nearfold import KNeighborsClassifierCV

    return KNeighborsClassifierCV(KS, cv=5).fit(X, y).cv_results_["mean_test_score"]


def grid_search(X, y):
    from sklearn.neighbors import KNeighborsClassifier

    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": KS}, cv=5)
    return search.fit(X, y).cv_results_["mean_test_score"]


def same_scores(ours, theirs):
    # Larger k allows tied votes, which the peer gives to the first class and we to the nearer.
    gap = abs(ours - theirs)[len(KS) // 2 :].max()
    met = ours[0] == theirs[0] and gap < 0.01
    return Verdict(f"k=1 scores {theirs[0]:.5f} against {ours[0]:.5f}; k>15 within {gap:.4f}", met)


def fit_and_predict(module, X, y):
    classifier = import_module(module).KNeighborsClassifier
    return [classifier().fit(X, y).predict_proba(X) for _ in range(200)][-1]


def one_at_a_time(module, X, y):
    model = import_module(module).KNeighborsClassifier().fit(X, y)
    return np.vstack([model.predict_proba(X[row : row + 1]) for row in range(300)])


def same_probabilities(ours, theirs):
    gap = abs(ours - theirs).max()
    return Verdict(f"probabilities within {gap:.0e}", gap < 1e-12)


def overhead(name, title, shape, work):
    contenders = {who: partial(work, module) for who, module in MODULES.items()}
    return Case(name, title, partial(classes, *shape), contenders, same_probabilities, [faster(1)])


CASES = [
    Case(
        "choose-k",
        "k from 1 to 30, 20,000 x 50, five folds",
        partial(classes, 20_000, 50),
        {OURS: our_search, "GridSearchCV": grid_search},
        same_scores,
        [faster(30)],
    ),
    overhead("vote-small", "fit and predict 150 x 4, 200 times", (150, 4), fit_and_predict),
    overhead("vote-single", "300 single queries, 20,000 x 50", (20_000, 50), one_at_a_time),
    overhead("vote-single-tree", "300 single queries, 20,000 x 3", (20_000, 3), one_at_a_time),
]
