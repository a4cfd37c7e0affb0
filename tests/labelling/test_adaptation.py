import numpy as np
import pandas as pd
import pytest
from simulated_cells import study

from nearfold import NearfoldWarning, Reference
from nearfold.labelling.offset import find_offset

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.errors.NearfoldWarning")

CENTRES = np.array([[0, 0, 0], [5, 0, 0], [0, 7, 0]])


def blobs(sizes, seed, offset=0):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return CENTRES[kinds] + rng.normal(size=(len(kinds), 3)) + offset, kinds


def accuracy(model, query, truth, adapt):
    return np.mean(model.predict(query, adapt=adapt)["best_label"].to_numpy() == truth)


@pytest.mark.parametrize("offset", [[2, 0, 2], [40, -30, 9]])
@pytest.mark.parametrize("sizes", [[100, 100, 100], [150, 60, 90]])
def test_the_offset_is_found_whatever_the_mix_of_classes(offset, sizes):
    (known, classes), (query, truth) = blobs([200] * 3, 0), blobs(sizes, 1, offset)
    centres = pd.DataFrame(known).groupby(classes).mean().to_numpy()
    expected = (query - centres[truth]).mean(axis=0)
    np.testing.assert_allclose(find_offset(known, classes, query), expected, atol=0.08)


@pytest.mark.parametrize(
    ("sizes", "offset"), [([90, 90, 90], 0), ([200, 10, 0], 0), ([0, 90, 0], 0), ([90, 0, 0], 30)]
)
def test_no_offset_is_found_for_another_mix_or_for_a_lone_cloud(sizes, offset):
    assert find_offset(*blobs([200] * 3, 0), blobs(sizes, 1, offset)[0]) is None


@pytest.mark.parametrize("space", ["none", "lda"])
def test_a_shifted_table_gets_its_labels_back_and_is_no_longer_novel(space):
    rows, kinds = blobs([80] * 3, 0)
    model = Reference(space=space, k=5, weights="distance")
    model.fit(pd.DataFrame(rows, columns=list("xyz")).assign(kind=kinds), label="kind")
    rows, kinds = blobs([50, 70, 40], 1, [6, 0, 8])
    query = pd.DataFrame(rows, columns=list("xyz"))
    assert accuracy(model, query, kinds, False) < 0.7
    assert np.mean(model.predict(query, adapt=True)["label"] == kinds) > 0.93


@pytest.fixture(scope="module")
def model():
    return Reference().fit(study([50] * 4, 0, strength=2.5), label="kind")


def test_cells_of_a_distorted_study_gain_in_any_order(model):
    query = study([150] * 4, 1, strength=2.5, distortion=0.4)
    truth = query.obs["kind"].to_numpy()
    assert accuracy(model, query, truth, True) > accuracy(model, query, truth, False) + 0.01
    forwards, backwards = (model.predict(each, adapt=True) for each in (query, query[::-1].copy()))
    np.testing.assert_allclose(forwards["confidence"], backwards["confidence"][::-1], rtol=1e-6)


def test_a_query_of_one_cell_type_loses_nothing(model):
    query = study([0, 150], 2, strength=2.5, distortion=0.4)
    assert accuracy(model, query, 1, True) >= accuracy(model, query, 1, False)


def test_a_few_cells_are_left_as_they_are(model):
    query = study([2] * 4, 3, strength=2.5)
    pd.testing.assert_frame_equal(model.predict(query, adapt=True), model.predict(query))


def test_sparse_rows_with_no_space_cannot_be_moved_and_say_so():
    model = Reference(space="none").fit(study([20] * 2, 0), label="kind")
    with pytest.warns(NearfoldWarning, match="space='pca'"):
        model.predict(study([10] * 2, 1), adapt=True)


def test_a_shifted_table_with_categories_and_gaps_is_adapted_in_any_order():
    def table(rows, kinds):
        soil = np.where(np.arange(len(kinds)) % 2, "clay", "sand")
        return pd.DataFrame(rows, columns=list("xyz")).assign(soil=soil, kind=kinds)

    model = Reference(space="lda").fit(table(*blobs([80] * 3, 0)), label="kind")
    query = table(*blobs([50, 70, 40], 1, [6, 0, 8]))
    query.loc[:9, "z"] = np.nan
    result = model.predict(query, adapt=True)
    assert np.mean(result["label"] == query["kind"]) > 0.93
    pd.testing.assert_frame_equal(
        model.predict(query[::-1], adapt=True)[::-1].iloc[:, 1:], result.iloc[:, 1:]
    )
    assert accuracy(model, query, query["kind"], False) < 0.7
