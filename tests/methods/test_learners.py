import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import ITML, LMNN, KNeighborsClassifier, NearestNeighbors
from nearfold import NeighborhoodComponentsAnalysis as NCA
from nearfold.methods.routines import standard

R = np.random.default_rng
LEARNERS = [
    NCA(random_state=0),
    NCA(batch_size=16, random_state=0),
    LMNN(random_state=0),
    ITML(n_pairs=200, random_state=0),
]
every_learner = pytest.mark.parametrize("learner", LEARNERS, ids=str)


def one_telling_feature():
    y = np.arange(80) % 2
    X = R(0).normal(size=(80, 5))
    X[:, 0] = y + 0.1 * X[:, 0]
    X[:, 1:] *= 3
    return X, y


def leave_one_out(placed, y):
    return KNeighborsClassifier(1).fit(placed, y).score(None, y)


@parametrize_with_checks([NCA(max_iter=5), LMNN(max_iter=2), ITML(n_pairs=30)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@every_learner
@pytest.mark.parametrize("units", [1000, 1e-150, 1e170, np.array([1e-6, 1, 7, 1e9, 0.3])])
def test_the_features_units_do_not_matter(learner, units):
    X, y = one_telling_feature()
    plain, scaled = clone(learner).fit(X, y), clone(learner).fit(X * units, y)
    assert leave_one_out(X, y) == 0.6
    assert leave_one_out(plain.transform(X), y) == 1
    np.testing.assert_allclose(scaled.components_ * units, plain.components_, atol=1e-9)


@every_learner
def test_offsets_constant_features_and_tiny_classes(learner):
    X, y = one_telling_feature()
    X, y = np.c_[X + 1e8, np.full(80, 0.1)], np.r_[y[:77], 2, 3, 3]
    model = clone(learner).fit(X, y)
    assert not model.components_[:, -1].any()
    assert leave_one_out(model.transform(X[:77]), y[:77]) > 0.95


@every_learner
def test_a_feature_that_varies_by_rounding_alone_is_constant(learner):
    X, y = one_telling_feature()
    totals = R(0).dirichlet(np.ones(7), 80).sum(axis=1)
    assert np.ptp(totals) > 0
    model = clone(learner).fit(np.c_[X, totals], y)
    assert not model.components_[:, -1].any()
    assert leave_one_out(model.transform(np.c_[X, totals]), y) == 1


@every_learner
@pytest.mark.parametrize("y", [[0] * 6, range(6), [0, 0, 0, 1, 1, 1]])
@pytest.mark.parametrize("X", [np.ones((6, 3)), R(0).normal(size=(6, 9)), np.eye(2)[[0, 1] * 3]])
def test_degenerate_data_gives_a_finite_map(learner, X, y):
    assert np.isfinite(clone(learner).fit(X, list(y)).components_).all()


@every_learner
@pytest.mark.parametrize(("filled_bytes", "tolerance"), [(0, 0.02), (10**6, 1e-12)])
def test_sparse_rows_learn_as_dense_ones_do(learner, filled_bytes, tolerance, monkeypatch):
    monkeypatch.setattr(standard, "_FILLED_BYTES", filled_bytes)
    X, y = one_telling_feature()
    X[abs(X) < 0.4] = 0
    dense, thin = (clone(learner).fit(rows, y).transform(rows) for rows in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin, dense, atol=tolerance * abs(dense).max())


@pytest.mark.parametrize("kind", [NCA, LMNN])
@pytest.mark.parametrize("init", ["auto", "pca", "lda", "identity", "random"])
def test_a_metric_of_low_rank_serves_the_engine(kind, init):
    X, y = load_wine(return_X_y=True)
    model = kind(n_components=2, init=init, random_state=0).fit(X, y)
    assert leave_one_out(model.transform(X), y) > 0.93
    params = {"VI": model.get_mahalanobis_matrix()}
    distances, rows = (
        NearestNeighbors(metric="mahalanobis", metric_params=params).fit(X).kneighbors()
    )
    np.testing.assert_array_equal(rows, NearestNeighbors().fit(model.transform(X)).kneighbors()[1])
    np.testing.assert_allclose(
        model.pair_distance(np.stack([X, X[rows[:, 0]]], 1)), distances[:, 0]
    )


def test_nca_holds_no_matrix_of_rows_by_rows():
    X, y = R(0).normal(size=(6000, 5)), np.arange(6000) % 2
    NCA(max_iter=1).fit(X[:50], y[:50])
    tracemalloc.start()
    NCA(max_iter=1, batch_size=None).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 2


def test_nca_calls_back_with_the_raw_map_and_can_resume():
    X, y = load_wine(return_X_y=True)
    seen = []
    model = NCA(max_iter=3, callback=lambda flat, n: seen.append((n, flat))).fit(X, y)
    assert [n for n, _ in seen] == [1, 2, 3]
    np.testing.assert_allclose(seen[-1][1], model.components_.ravel())

    resumed = model.set_params(warm_start=True, max_iter=200).fit(X, y).components_
    direct = NCA(max_iter=200).fit(X, y).components_
    np.testing.assert_allclose(resumed * X.std(axis=0), direct * X.std(axis=0), atol=0.02)
    with pytest.raises(ValueError, match="does not match"):
        model.fit(X[:, 1:], y)


def test_a_verbose_nca_reports_the_expected_count_of_rows_classed_rightly(capsys):
    X, y = one_telling_feature()
    model = NCA(1, init="pca", verbose=1, random_state=0).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    odds = np.exp(-np.square(model.transform(X) - model.transform(X).T)) - np.eye(80)
    expected = np.sum(odds * (y[:, None] == y) / odds.sum(axis=1))
    assert lines[0].startswith("Finding principal components")
    assert int(lines[-2].split()[1]) == model.n_iter_
    assert float(lines[-2].split()[2]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("y", [[0] * 6, range(6)])
def test_an_identity_stays_where_there_is_nothing_to_learn(y):
    X = R(0).normal(size=(6, 3))
    np.testing.assert_array_equal(NCA(init="identity").fit_transform(X, list(y)), X)


def test_a_warm_start_keeps_the_last_fits_dimensions():
    X, y = one_telling_feature()
    model = NCA(2, warm_start=True, random_state=0).fit(X, y)
    assert model.set_params(n_components=None).fit(X, y).components_.shape == (2, 5)


@pytest.mark.parametrize("kind", [NCA, LMNN])
def test_a_great_penalty_keeps_the_start(kind):
    X, y = one_telling_feature()
    start = R(1).normal(size=(2, 5))
    np.testing.assert_allclose(
        kind(init=start, penalty=1e9).fit(X, y).components_, start, atol=1e-4
    )


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_itml_converges_by_default(load):
    assert ITML(random_state=0).fit(*load(return_X_y=True)).n_iter_ < 200


def test_pairs_may_come_as_any_collection():
    X = one_telling_feature()[0]
    listed = ITML(random_state=0).fit(X, must_link=[(0, 2)], cannot_link=[(0, 1), (2, 3)])
    other = ITML(random_state=0).fit(
        X, must_link={(0, 2)}, cannot_link=zip([0, 2], [1, 3], strict=True)
    )
    np.testing.assert_array_equal(other.components_, listed.components_)


def test_pairs_help_clustering():
    X, y = load_wine(return_X_y=True)
    X = np.c_[X, R(0).normal(size=(178, 20))]
    pairs = np.array([R(seed).choice(178, 2, replace=False) for seed in range(200)])
    same = y[pairs[:, 0]] == y[pairs[:, 1]]
    placed = ITML(random_state=0).fit_transform(X, must_link=pairs[same], cannot_link=pairs[~same])

    def agreement(rows):
        return adjusted_rand_score(y, KMeans(3, n_init=10, random_state=0).fit_predict(rows))

    assert agreement(placed) > max(agreement(X), agreement(scale(X)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Pass y, or pairs"),
        ({"y": [0, 1, 0], "must_link": [(0, 1)]}, "not both"),
        ({"must_link": []}, "both empty"),
        ({"must_link": [(0, 3)]}, "row 3"),
        ({"must_link": [(0, -1)]}, "row -1"),
        ({"must_link": [0, 1]}, "pairs of whole row numbers"),
        ({"must_link": [(0, 1)], "cannot_link": [(1, 0)]}, "in must_link too"),
        ({"cannot_link": [(2, 2)]}, "the same row"),
    ],
)
def test_bad_pairs_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        ITML().fit(np.eye(3), **arguments)


def test_itml_keeps_the_principal_axes_of_its_metric():
    X, y = load_wine(return_X_y=True)
    whole = ITML(random_state=0).fit_transform(X, y)
    left, sizes, _ = np.linalg.svd(whole - whole.mean(axis=0), full_matrices=False)
    found = ITML(2, random_state=0).fit_transform(X, y)
    np.testing.assert_allclose(abs(found - found.mean(axis=0)), abs(left * sizes)[:, :2], atol=1e-8)
    with pytest.raises(ValueError, match="is 14, and there are 13 features"):
        ITML(14).fit(X, y)
