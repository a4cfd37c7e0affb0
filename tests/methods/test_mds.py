import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import isotonic_regression, minimize
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.isotonic import IsotonicRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import MDS, ClassicalMDS, InputError, NearfoldWarning

R = np.random.default_rng
both_kinds = pytest.mark.parametrize("metric_mds", [True, False])


def given(**options):
    return MDS(metric="precomputed", **options)


def naive_stress1(D, points, metric_mds=True, ties="secondary", weights=None):
    wanted, found = squareform(D, checks=False), pdist(points)
    w = np.ones(len(found)) if weights is None else squareform(weights, checks=False)
    if not metric_mds and ties == "secondary":
        wanted = IsotonicRegression().fit_transform(wanted, found, sample_weight=w) * (wanted > 0)
    elif not metric_mds:
        order = np.lexsort((found, wanted))
        wanted[order] = isotonic_regression(found[order], weights=w[order]).x
    return np.sqrt(w @ (wanted - found) ** 2 / (w @ found**2))


@parametrize_with_checks([MDS(), MDS(metric_mds=False), given()])
def test_estimator_checks(estimator, check):
    check(estimator)


@both_kinds
@pytest.mark.parametrize("weighted", [False, True])
def test_stress_is_the_naive_one_and_at_a_minimum(metric_mds, weighted):
    X = R(0).normal(size=(20, 4))[np.arange(24) % 20]
    D = squareform(pdist(X))
    W = squareform(R(1).uniform(0.1, 9, 276)) if weighted else None
    model = MDS(metric_mds=metric_mds, eps=1e-12).fit(X, weights=W)
    Y = model.embedding_
    assert_array_equal(Y[20:], Y[:4])
    assert_allclose(model.stress1_, naive_stress1(D, Y, metric_mds, weights=W), rtol=1e-9)

    def loss(flat):
        points = flat.reshape(20, 2)[np.arange(24) % 20]
        if metric_mds:
            return np.sum((1 if W is None else W) * (D - cdist(points, points)) ** 2) / 2
        return naive_stress1(D, points, False, weights=W)

    least = minimize(loss, Y[:20].ravel(), options={"maxiter": 2}).fun
    assert_allclose(model.stress_ if metric_mds else model.stress1_, least, rtol=1e-7)


@both_kinds
def test_many_blocks_at_any_thread_count(metric_mds):
    X = R(0).normal(size=(1100, 3))
    one, two = (MDS(metric_mds=metric_mds, max_iter=3, n_jobs=n).fit(X) for n in (1, 2))
    assert_allclose(one.embedding_, two.embedding_, atol=1e-9)
    assert_allclose(one.stress1_, naive_stress1(cdist(X, X), one.embedding_, metric_mds))


def test_first_iteration_is_guttmans_transform():
    D, start = squareform(pdist(R(0).normal(size=(9, 4)))), R(1).normal(size=(9, 3))
    theirs = manifold.smacof(D, init=start, n_init=1, max_iter=1)[0]
    assert_allclose(given(max_iter=1).fit_transform(D, init=start), theirs, atol=1e-12)


@pytest.mark.parametrize("name", ["eurodist", "UScitiesD", "ekman", "morse"])
def test_no_worse_than_isomds(real_data, name):
    D = pd.read_csv(real_data / "distances" / f"{name}.csv", index_col=0).to_numpy(float)
    theirs = pd.read_csv(real_data / "distances" / "isoMDS_stress.csv", index_col=0)
    # isoMDS leaves ties in the order of the rows, which lies between the two approaches.
    for ties, allowance in [("primary", 1.001), ("secondary", 1.1)]:
        model = given(metric_mds=False, ties=ties).fit(D)
        assert_allclose(model.stress1_, naive_stress1(D, model.embedding_, False, ties), atol=1e-9)
        assert 100 * model.stress1_ <= allowance * theirs.stress_percent_converged[name]


@pytest.mark.parametrize("ties", ["primary", "secondary"])
def test_ties_do_not_depend_on_row_order(ties):
    D, order = squareform(np.ceil(pdist(R(0).normal(size=(25, 3))))), R(1).permutation(25)
    model = given(metric_mds=False, ties=ties)
    shuffled = model.fit_transform(D[order][:, order])
    assert_allclose(pdist(shuffled), pdist(model.fit_transform(D)[order]), atol=1e-6)
    assert_allclose(model.stress1_, naive_stress1(D, model.embedding_, False, ties))


def test_a_missing_pair_is_recovered():
    D = squareform(pdist(R(0).normal(size=(10, 2))))
    D[0, 6] = D[6, 0] = np.nan
    weighed_out = given().fit(np.nan_to_num(D, nan=99), weights=~np.isnan(D))
    for model in (given().fit(D), weighed_out):
        assert model.stress_ < 1e-8
        assert_allclose(pdist(model.embedding_[[0, 6]]), 2.452294, atol=1e-5)
    model, wanted = given(metric_mds=False).fit(D), squareform(D, checks=False)
    assert model.stress_ < 1e-5
    assert spearmanr(wanted, pdist(model.embedding_), nan_policy="omit")[0] > 0.9995


def test_one_triangle_is_enough():
    D = squareform(pdist(R(0).normal(size=(10, 3))))
    lower = np.where(np.tri(10, k=-1), D, np.nan)
    assert_allclose(given().fit_transform(lower), given().fit_transform(D), atol=1e-9)


def test_near_pairs_alone_give_the_map():
    X = R(0).uniform(size=(300, 2))
    D = cdist(X, X)
    assert_allclose(pdist(given().fit_transform(np.where(D < 0.2, D, np.nan))), pdist(X), atol=1e-3)


def test_zero_means_identical():
    X = R(0).normal(size=(10, 2))
    X[1] = X[0]
    model = given(metric_mds=False).fit(cdist(X, X))
    assert model.stress_ < 1e-12
    assert_array_equal(model.embedding_[0], model.embedding_[1])


@both_kinds
def test_degenerate_data_and_starts(metric_mds):
    model = MDS(metric_mds=metric_mds)
    assert not model.fit_transform(np.ones((5, 3))).any()
    assert np.isfinite(model.transform([[1, 2, 3]])).all()
    assert pdist(model.fit_transform(np.eye(5, 6), init=np.zeros((5, 2)))).min() > 0.1


def test_transform_finds_the_centre():
    model = MDS().fit([[0.0, 0], [6, 0], [0, 8], [6, 8]])
    assert_allclose(cdist(model.transform([[3, 4]]), model.embedding_), 5)
    assert_allclose(np.linalg.norm(model.transform([[1e200, 0]]) / 1e200), 1)


@both_kinds
def test_transform_keeps_distances_and_skips_missing_ones(metric_mds):
    X, Q = R(0).normal(size=(40, 2)), R(1).normal(size=(9, 2)) * 2
    model = given(metric_mds=metric_mds).fit(cdist(X, X))
    assert_array_equal(model.transform(cdist(X, X)), model.embedding_)
    placed = model.transform(np.where(R(2).random((9, 40)) < 0.3, np.nan, cdist(Q, X)))
    scale = pdist(X).mean() / pdist(model.embedding_).mean()
    assert_allclose(cdist(placed, model.embedding_) * scale, cdist(Q, X), atol=1e-7)


@both_kinds
@pytest.mark.parametrize(("offset", "scale"), [(2.0**30, 1), (0, 1e-200), (0, 1e200), (0, 1e-20)])
def test_any_offset_and_scale(metric_mds, offset, scale):
    X = np.round(R(0).normal(size=(35, 3)) * 1024) / 1024
    plain, moved = (
        MDS(metric_mds=metric_mds).fit(rows[:30]).transform(rows)
        for rows in (X, X * scale + offset)
    )
    assert_allclose(moved / (scale if metric_mds else 1), plain, atol=1e-5)


@both_kinds
def test_landmarks_come_close(metric_mds):
    X = R(0).normal(size=(400, 4)) * [3, 2, 1, 1]
    exact, rough = (MDS(metric_mds=metric_mds, n_landmarks=n).fit(X) for n in ("auto", 100))
    assert (exact.n_landmarks_, rough.n_landmarks_) == (None, 100)
    assert naive_stress1(cdist(X, X), rough.embedding_, metric_mds) < 1.05 * exact.stress1_
    assert_allclose(rough.stress_, exact.stress_, rtol=0.2)


def test_large_inputs_take_landmarks_and_warn():
    X = R(0).normal(size=(5001, 2))
    with pytest.warns(NearfoldWarning, match="landmarks"):
        Y = MDS().fit_transform(X)
    assert_allclose(pdist(Y[::50]), pdist(X[::50]), atol=1e-9)


@both_kinds
def test_random_starts_find_a_flat_map(metric_mds):
    model = MDS(metric_mds=metric_mds, init="random", n_init=4, random_state=0)
    assert model.fit(R(0).normal(size=(30, 2))).stress1_ < 1e-4


@pytest.mark.parametrize(
    ("D", "weights", "message"),
    [
        (np.triu(1 - np.eye(4)), None, "symmetric"),
        (np.eye(4) - 1, None, "Negative"),
        (1 - np.eye(4), np.ones((3, 3)), "4 by 4"),
        (1 - np.eye(4), -np.ones((4, 4)), "not negative"),
        (1 - np.eye(4), np.kron(np.eye(2), np.ones((2, 2))), "2 of 4"),
    ],
)
def test_bad_input_names_the_cause(D, weights, message):
    with pytest.raises(InputError, match=message):
        given().fit(D, weights=weights)


def test_sparse_features_give_the_dense_answer():
    X = sparse.random(40, 12, density=0.4, format="csr", random_state=0)
    ours, dense = MDS().fit(X[:30]), MDS().fit(X[:30].toarray())
    assert_array_equal(ours.transform(X), dense.transform(X.toarray()))
    with pytest.raises(TypeError, match="dense data is required"):
        MDS(metric="precomputed").fit(X @ X.T)


def test_the_arguments_that_scikit_learn_retired_are_refused():
    with pytest.raises(TypeError, match="dissimilarity"):
        MDS(dissimilarity="precomputed")
    with pytest.raises(ValueError, match="'metric' parameter"):
        MDS(metric=False).fit(np.eye(4, 3))


@pytest.mark.parametrize("scaling", [MDS, ClassicalMDS])
@pytest.mark.parametrize("metric", ["jensenshannon", "russellrao"])
def test_a_metric_means_what_it_does_to_pdist(scaling, metric):
    X = np.random.default_rng(0).random((20, 30)).round()
    D = squareform(pdist(X, metric))
    model = scaling(metric=metric).fit(X)
    assert_allclose(model.dissimilarity_matrix_, D, atol=1e-12)
    assert_allclose(model.embedding_, scaling(metric="precomputed").fit_transform(D), atol=1e-6)
    with pytest.raises(ValueError, match="Choose from"):
        scaling(metric="nearness").fit(X)


def test_copies_weigh_in_the_classical_start():
    X = np.random.default_rng(0).normal(size=(20, 4))[np.r_[:20, [3] * 9]]
    assert_allclose(
        MDS().fit_transform(X), MDS().fit_transform(X, init=ClassicalMDS().fit_transform(X))
    )
