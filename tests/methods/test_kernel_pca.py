import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import decomposition
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import PCA, InputError, KernelPCA, NearfoldWarning
from nearfold.methods import kernel_pca
from nearfold.runtime import memory

R = np.random.default_rng
X, Q = R(0).normal(size=(60, 4)) * [3, 2, 1, 0.5], R(1).normal(size=(9, 4))


def laplacian(a, b, width=1.0):
    return np.exp(-abs(a - b).sum() / width)


def assert_close(actual, expected, tolerance=1e-9):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@parametrize_with_checks(
    [
        KernelPCA(),
        KernelPCA(2, kernel="rbf", gamma="median", n_landmarks=12),
        KernelPCA(2, kernel="precomputed"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_takes_scikit_learns_arguments():
    assert KernelPCA().get_params() == {
        **decomposition.KernelPCA().get_params(),
        "n_landmarks": "auto",
    }


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "linear", "n_components": None},
        {"kernel": "cosine"},
        {"kernel": "rbf", "n_components": None},
        {"kernel": "rbf", "gamma": 1e-5},
        {"kernel": "poly", "degree": 2, "coef0": 3},
        {"kernel": "poly", "gamma": 1e-5, "coef0": 2},
        {"kernel": "sigmoid", "gamma": 0.01},
        {"kernel": "sigmoid", "gamma": 1e-5},
    ],
    ids=str,
)
def test_equals_scikit_learn(options, form):
    options = {"n_components": 3, **options}
    ours, theirs = KernelPCA(**options), decomposition.KernelPCA(**options)
    assert_close(ours.fit_transform(form(X)), theirs.fit_transform(X))
    assert_close(ours.eigenvalues_, theirs.eigenvalues_)
    assert_close(ours.eigenvectors_, theirs.eigenvectors_, 1e-7)
    assert_close(ours.transform(Q), theirs.transform(Q))
    assert_close(ours.transform(sparse.csr_array(Q)), theirs.transform(Q))


@pytest.mark.parametrize("kernel", ["linear", "cosine", "rbf", "poly", laplacian])
def test_inverse_equals_scikit_learns(kernel):
    options = {"kernel": kernel, "kernel_params": {"width": 5}, "fit_inverse_transform": True}
    ours, theirs = (kind(3, **options).fit(X) for kind in (KernelPCA, decomposition.KernelPCA))
    expected = theirs.inverse_transform(theirs.transform(Q))
    assert_close(ours.inverse_transform(ours.transform(Q)), expected, 1e-6)
    assert_close(ours.dual_coef_, theirs.dual_coef_, 1e-6)


def test_inverse_from_landmarks_is_near_the_exact_one():
    rows = make_moons(400, noise=0.05, random_state=0)[0]
    options = {"kernel": "rbf", "gamma": "median", "fit_inverse_transform": True, "alpha": 0.01}
    exact, rough = (KernelPCA(4, n_landmarks=m, **options).fit(rows) for m in (None, 100))
    scores = exact.transform(rows)
    assert rough.dual_coef_.shape == (100, 2)
    assert_close(rough.inverse_transform(scores), exact.inverse_transform(scores), 1e-3)
    assert_close(exact.inverse_transform(scores), rows, 0.1)


def test_many_rows_equal_scikit_learn():
    rows = R(0).normal(size=(1001, 6))
    theirs = decomposition.KernelPCA(4, kernel="rbf", eigen_solver="dense").fit_transform(rows)
    assert_close(KernelPCA(4, kernel="rbf").fit_transform(rows), theirs)


def test_linear_kernel_is_pca():
    assert_close(abs(KernelPCA(3).fit(X).transform(Q)), abs(PCA(3).fit(X).transform(Q)))


def test_rounding_makes_no_axis():
    flat = (X[:, :2] @ R(2).normal(size=(2, 6)) + 100).astype("f4")
    assert KernelPCA().fit_transform(flat).shape == (60, 2)


def test_two_moons_become_linearly_separable():
    rows, y = make_moons(300, noise=0.03, random_state=0)
    scores = KernelPCA(2, kernel="rbf", gamma=15).fit_transform(rows)
    line = SVC(kernel="linear", C=1e4)
    assert line.fit(rows, y).score(rows, y) < 0.92
    assert line.fit(scores, y).score(scores, y) == 1


def test_axes_without_a_positive_eigenvalue_are_zero():
    rows = R(0).normal(size=(8, 3))
    with pytest.warns(NearfoldWarning, match="Only 4 of the 7"):
        model = KernelPCA(7, kernel="sigmoid", gamma=2).fit(rows)
    assert_allclose(
        model.eigenvalues_, [5.476783, 1.807105, 0.557286, 0.094618, 0, 0, 0], atol=1e-6
    )
    assert not model.transform(rows + 0.1)[:, 4:].any()
    assert model.set_params(remove_zero_eig=True).fit_transform(rows).shape == (8, 4)


@pytest.mark.parametrize("n_landmarks", [None, 10])
@pytest.mark.parametrize("kernel", ["linear", "cosine", "rbf", "poly"])
def test_constant_data_gives_zeros(kernel, n_landmarks):
    with pytest.warns(NearfoldWarning, match="Only 0 of the 2"):
        model = KernelPCA(2, kernel=kernel, n_landmarks=n_landmarks).fit(np.full((30, 4), 0.1))
    assert not model.transform(Q).any()


@pytest.mark.parametrize("n_landmarks", [None, 30])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e200), (0, 1e-200)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_any_offset_and_scale(kernel, offset, scale, n_landmarks):
    model = KernelPCA(2, kernel=kernel, gamma="median", n_landmarks=n_landmarks)
    expected = model.fit(X + offset - offset).transform(Q + offset - offset)
    placed = model.fit(X * scale + offset).transform(Q * scale + offset)
    assert_close(placed / (scale if kernel == "linear" else 1), expected, 1e-6 if offset else 1e-9)


@pytest.mark.parametrize(
    ("kernel", "slope"), [("rbf", 2), ("poly", 3), ("sigmoid", 1 - np.tanh(1) ** 2)]
)
def test_kernels_of_tiny_rows_are_linear(kernel, slope):
    scores = KernelPCA(2, kernel=kernel, gamma=1).fit_transform(X * 1e-10)
    assert_close(scores * 1e10, KernelPCA(2).fit_transform(X) * slope**0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_distant_clusters_keep_their_inner_distances(form):
    rows = np.r_[X, X[:20] / 2 + 1e9]
    kernel = np.exp(-cdist(rows, rows, "sqeuclidean") / 4)
    expected = decomposition.KernelPCA(4, kernel="precomputed").fit_transform(kernel)
    assert_close(KernelPCA(4, kernel="rbf").fit_transform(form(rows)), expected)


def test_median_gamma_leaves_out_duplicates():
    gamma = KernelPCA(2, kernel="rbf", gamma="median").fit(np.tile(X, (3, 1))).gamma_
    assert gamma == pytest.approx(np.median(pdist(X)) ** -2)


@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_identical_rows_get_identical_coordinates(n_landmarks):
    model = KernelPCA(3, kernel="rbf", n_landmarks=n_landmarks)
    scores = model.fit_transform(np.r_[X, X[:7]])
    assert_array_equal(scores[60:], scores[:7])
    assert_array_equal(model.transform(np.r_[Q, X])[9:], scores[:60])
    assert_close(model.transform(X + 1e-12), scores[:60])


@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_precomputed_kernel_equals_its_features_and_is_not_changed(n_landmarks):
    kernel = rbf_kernel(X)
    kernel.flags.writeable = False
    model = KernelPCA(3, kernel="precomputed", copy_X=False, n_landmarks=n_landmarks).fit(kernel)
    expected = KernelPCA(3, kernel="rbf", n_landmarks=n_landmarks).fit(X).transform(Q)
    assert_close(model.transform(rbf_kernel(Q, X)), expected)


def test_landmarks_that_span_the_features_are_exact():
    exact, rough = (KernelPCA(3, kernel="poly", degree=2, n_landmarks=m).fit(X) for m in (None, 30))
    assert_close(rough.transform(Q), exact.transform(Q), 1e-7)


def test_landmarks_keep_the_eigenvalues_of_a_narrow_kernel(monkeypatch):
    monkeypatch.setattr(kernel_pca, "_SAMPLE_ROWS", 1200)
    rows = make_blobs(2400, 50, centers=4, random_state=0)[0]
    exact, rough = (KernelPCA(3, kernel="rbf", n_landmarks=m).fit(rows) for m in (None, 300))
    assert (exact.n_landmarks_, rough.n_landmarks_) == (None, 300)
    assert_allclose(rough.eigenvalues_, exact.eigenvalues_, rtol=0.01)


def test_too_many_rows_are_refused_or_approximated(monkeypatch):
    rows = R(0).normal(size=(10_001, 2))
    with pytest.warns(NearfoldWarning, match="1,000 landmarks"):
        assert KernelPCA(2, kernel="rbf").fit(rows).n_landmarks_ == 1000
    monkeypatch.setattr(memory, "free_memory", lambda: 10**8)
    with pytest.raises(MemoryError, match=r"400 MB.*n_landmarks='auto'"):
        KernelPCA(2, kernel="rbf", n_landmarks=None).fit(rows)
    assert KernelPCA(2).fit(rows).n_landmarks_ is None


@pytest.mark.parametrize(
    ("options", "data", "error", "message"),
    [
        ({"kernel": "poly", "degree": 2.5}, X, InputError, "undefined"),
        ({"kernel": "poly"}, X * 1e100, InputError, "infinite"),
        ({"kernel": "precomputed"}, X, InputError, "square"),
        ({"kernel": "rbf", "n_landmarks": 2}, X, InputError, "more landmarks"),
        ({"kernel": "precomputed", "fit_inverse_transform": True}, X, ValueError, "precomputed"),
        ({"fit_inverse_transform": True}, sparse.csr_array(X), NotImplementedError, "dense"),
    ],
)
def test_refusals(options, data, error, message):
    with pytest.raises(error, match=message):
        KernelPCA(2, **options).fit(data)


def test_inverse_must_be_asked_for():
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        KernelPCA(2).fit(X).inverse_transform(X[:, :2])


@pytest.mark.parametrize("n_components", [8, None])
def test_landmarks_serve_a_kernel_with_negative_eigenvalues(n_components):
    rows = R(0).normal(size=(800, 5))
    exact = KernelPCA(8, kernel="sigmoid").fit(rows)
    rough = KernelPCA(n_components, kernel="sigmoid", n_landmarks=300).fit(rows)
    assert_allclose(rough.eigenvalues_[:5], exact.eigenvalues_[:5], rtol=0.01)
    # The rest are drowned by negative eigenvalues, and must not be magnified.
    assert np.all(rough.eigenvalues_[5:8] <= exact.eigenvalues_[5:])


@pytest.mark.parametrize("offset", [0, 30])
def test_the_rounding_of_a_float32_kernel_makes_no_axis(offset):
    rows = np.random.default_rng(0).normal(size=(80, 4)) + offset
    model = KernelPCA(kernel="precomputed").fit((rows @ rows.T).astype(np.float32))
    assert_allclose(model.eigenvalues_, PCA().fit(rows).singular_values_ ** 2, rtol=1e-4)


def test_what_float32_cannot_hold_comes_back_in_float64():
    rows = np.random.default_rng(0).normal(0, 1e8, (30, 3)).astype(np.float32)
    narrow, wide = (KernelPCA(2, kernel="poly", degree=5) for _ in range(2))
    assert_allclose(narrow.fit_transform(rows), wide.fit_transform(rows.astype(float)))
    assert_allclose(narrow.transform(2 * rows), wide.transform(2 * rows))
    assert_allclose(narrow.eigenvalues_, wide.eigenvalues_)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_an_unsymmetric_kernel_is_averaged_with_a_warning(kind):
    kernel, noise = rbf_kernel(X, gamma=0.1), R(2).normal(0, 0.01, (60, 60))
    given = kind(kernel + noise - noise.T)
    with pytest.warns(NearfoldWarning, match="not symmetric"):
        model = KernelPCA(3, kernel="precomputed").fit(given)
    assert_close(model.transform(given), KernelPCA(3, kernel="precomputed").fit_transform(kernel))
