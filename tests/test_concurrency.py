"""Every kind of model gives the same answer from threads, after a fork and in joblib's workers."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose

import nearfold

pytestmark = pytest.mark.filterwarnings("ignore:the query lacks")
random = np.random.default_rng(0)
y = np.arange(300) % 3
X, NEW = random.normal(size=(300, 4)) + y[:, None], random.normal(size=(1500, 4)) + 1
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(kind=y)
QUERY = pd.DataFrame(NEW, columns=list("abcd"))
PATIENCE = 120


def questions():
    """Models that are fitted and not yet used, so that callers race for what they make lazily."""
    embeddings = [
        nearfold.PCA(2),
        nearfold.LinearDiscriminantAnalysis(),
        nearfold.KernelPCA(2, kernel="rbf", random_state=0),
        nearfold.Isomap(n_neighbors=10, n_jobs=2),
        nearfold.LocallyLinearEmbedding(n_neighbors=10, random_state=0, n_jobs=2),
    ]
    reference = nearfold.Reference(k=5, space="pca", dims=2, n_jobs=2).fit(TABLE, label="kind")
    return [
        *(partial(model.fit(X, y).transform, NEW) for model in embeddings),
        partial(nearfold.KNeighborsClassifier(n_jobs=2).fit(X, y).predict_proba, NEW),
        partial(reference.predict_proba, QUERY),
        partial(reference.predict_proba, QUERY[list("abc")]),
    ]


def answers(asked=None):
    return np.hstack([np.asarray(question()) for question in asked or questions()])


@pytest.fixture(scope="module")
def expected():
    return answers()


@pytest.mark.parametrize("is_shared", [True, False])
def test_threads(expected, is_shared):
    asked, start = questions() if is_shared else None, threading.Barrier(4)

    def ask(_):
        start.wait(PATIENCE)
        return answers(asked)

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(ask, range(4)):
            assert_allclose(found, expected, atol=1e-6)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="No fork here.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_uses_its_parents_models_and_fits_its_own(expected):
    asked = questions()
    answers(asked)

    def check():
        assert_allclose(answers(asked), expected, atol=1e-6)
        assert_allclose(answers(), expected, atol=1e-6)

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0


def test_joblib_workers_use_models_whose_arrays_are_read_only_maps(expected):
    found = Parallel(n_jobs=2, max_nbytes=100, timeout=PATIENCE)(
        delayed(question)() for question in questions()
    )
    assert_allclose(np.hstack([np.asarray(part) for part in found]), expected, atol=1e-6)
