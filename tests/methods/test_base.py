"""What every method has from its base."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import CLASSES, ESTIMATORS, FORMS, ROWS, fitted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from nearfold import (
    MDS,
    PCA,
    ClassicalMDS,
    Isomap,
    LinearDiscriminantAnalysis,
    LocallyLinearEmbedding,
)
from nearfold.errors import naming
from nearfold.methods import LinearMap
from nearfold.runtime import dense


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "lda-lsqr"])
def test_a_fit_tells_its_axes_and_its_rows_or_its_map(name):
    model, new = fitted(name)
    placed, record = model.transform(new), model.state()
    loaded = type(model).from_state(record["arguments"], record["quantities"])
    assert record["class"] == type(model).__name__
    assert_array_equal(loaded.transform(new), placed)
    for each in (model, loaded):
        assert each.n_axes() == placed.shape[1] == len(each.get_feature_names_out())
        if isinstance(each, LinearMap):
            centre, axes = each.linear_map()
            assert centre.dtype == axes.dtype == np.float64
            assert_allclose((dense(new) - centre) @ axes, placed, rtol=1e-6)
        if isinstance(each, LinearMap) or name == "kriging":
            assert each.training_rows() is None
        else:
            assert_array_equal(dense(each.training_rows()), dense(FORMS[ESTIMATORS[name][1]](ROWS)))


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if "-" not in name])
def test_without_a_fit_there_is_nothing_to_tell(name):
    refused = fitted(name)[0]
    with pytest.raises(ValueError, match="infinity"):
        refused.fit(np.full_like(ROWS, np.inf), CLASSES)
    for model in (clone(refused), refused):
        for method in ("n_axes", "training_rows", "state", "linear_map", "get_feature_names_out"):
            if hasattr(model, method):
                with pytest.raises(NotFittedError):
                    getattr(model, method)()


def test_a_fit_leaves_a_subclass_its_own_attributes():
    class Noting(PCA):
        def __init__(self, note=None):
            super().__init__(2)
            self.note = note

        def fit(self, X, y=None):
            self.note_ = self.note
            return super().fit(X)

    model = clone(Noting("kept")).fit(ROWS)
    assert (model.note_, model.n_axes()) == ("kept", 2)
    assert not dataclasses.is_dataclass(model)


@pytest.mark.parametrize(
    ("model", "in_python", "as_flags"),
    [
        (PCA(9), "n_components=9 must", "--dims 9 must"),
        (LinearDiscriminantAnalysis(n_components=3), "n_components cannot", "--dims cannot"),
        (Isomap(n_neighbors=60), "n_neighbors < ", "--k < "),
        (Isomap(radius=1), "n_neighbors and radius", "--k and --radius"),
        (
            MDS(3, n_landmarks=2),
            "n_landmarks=2 is .* n_components=3",
            "--landmarks 2 is .* --dims 3",
        ),
        (
            LocallyLinearEmbedding(method="hessian"),
            "n_components=2, n_neighbors ",
            "--dims 2, --k ",
        ),
    ],
)
def test_a_message_names_an_option_as_its_reader_types_it(model, in_python, as_flags):
    with pytest.raises(ValueError, match=in_python):
        model.fit(ROWS, CLASSES)
    aliases = {"n_components": "dims", "n_neighbors": "k", "n_landmarks": "landmarks"}
    with naming(flags=True, **aliases), pytest.raises(ValueError, match=as_flags):
        model.fit(ROWS, CLASSES)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (ClassicalMDS(), "dissimilarity_matrix_"),
        (ClassicalMDS(), "spectrum_"),
        (Isomap(), "dist_matrix_"),
        (Isomap(), "kernel_pca_"),
        (LinearDiscriminantAnalysis(store_covariance=True), "covariance_"),
        (LocallyLinearEmbedding(n_neighbors=10), "nbrs_"),
        (MDS(), "dissimilarity_matrix_"),
    ],
)
def test_showing_a_model_computes_nothing(model, name, monkeypatch):
    model.fit(np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2)
    reads = []
    monkeypatch.setattr(type(model), name, property(reads.append))
    assert type(model).__name__ in model._repr_html_()
    assert "n_features_in_" in dir(model)
    assert not reads
