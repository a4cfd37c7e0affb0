import numpy as np
import pytest

from nearfold import MDS, ClassicalMDS, Isomap, LinearDiscriminantAnalysis, LocallyLinearEmbedding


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
