"""`KNeighborsTransformer` as the neighbour search of other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import neighbors
from sklearn.manifold import TSNE
from sklearn.neighbors._base import KNeighborsMixin
from sklearn.pipeline import make_pipeline

from nearfold import KNeighborsTransformer

X = np.random.default_rng(0).normal(size=(90, 8))


def test_tsne_draws_what_it_draws_from_scikit_learns_graph():
    def draw(transformer):
        tsne = TSNE(metric="precomputed", init="random", perplexity=5, max_iter=250, random_state=0)
        return make_pipeline(transformer(n_neighbors=16), tsne).fit_transform(X)

    expected = draw(neighbors.KNeighborsTransformer)
    assert_allclose(draw(KNeighborsTransformer), expected, atol=1e-3)


def test_scanpy_gets_the_graph_that_it_finds_itself():
    scanpy = pytest.importorskip("scanpy")
    ours, theirs = scanpy.AnnData(X), scanpy.AnnData(X)
    transformer = KNeighborsTransformer(n_neighbors=15)
    # The default method compiles UMAP, which takes longer than all the other tests here.
    scanpy.pp.neighbors(ours, transformer=transformer, method="gauss")
    scanpy.pp.neighbors(
        theirs, transformer=neighbors.KNeighborsTransformer(n_neighbors=15), method="gauss"
    )
    assert transformer.n_samples_fit_ == len(X)
    for name in ("distances", "connectivities"):
        assert_allclose(ours.obsp[name].toarray(), theirs.obsp[name].toarray(), atol=1e-6)


def test_libraries_recognise_a_neighbour_search():
    assert isinstance(KNeighborsTransformer(), KNeighborsMixin)
