"""`Reference` among Python's own containers: indexes, annotating, coordinates and neighbours."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from simulated_cells import study
from sklearn.decomposition import PCA

from nearfold import InputError, Reference

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")

FEATURES = list("abc")
PLAIN = {"space": "none", "prepare": "none", "k": 3, "weights": "uniform"}
INDEXES = {
    "shuffled": pd.Index(np.random.default_rng(0).permutation(12)),
    "duplicate": pd.Index([5, 5, 1] * 4),
    "multi": pd.MultiIndex.from_product([["x", "y"], range(6, 0, -1)], names=["site", "visit"]),
    "dates": pd.date_range("2024-01-01", periods=12, name="day")[::-1],
}


def blobs(n_rows, seed, names=("ash", "beech", "cedar")):
    codes = np.arange(n_rows) % 3
    values = np.random.default_rng(seed).normal(size=(n_rows, 3)) + 20 * codes[:, None]
    return pd.DataFrame(values, columns=FEATURES).assign(y=np.array(names)[codes])


KNOWN, QUERY = blobs(60, 0), blobs(12, 1)


@pytest.fixture(scope="module")
def model():
    return Reference(**PLAIN).fit(KNOWN, label="y")


@pytest.mark.parametrize("name", INDEXES)
def test_every_result_is_on_the_querys_own_index(model, name):
    query = QUERY.set_axis(INDEXES[name])
    for call in (model.predict, model.predict_proba, model.transform):
        pd.testing.assert_index_equal(call(query).index, query.index)
    for result in (model.explain(query), model.neighbors(query, 3)):
        pd.testing.assert_index_equal(result.index, query.index.repeat(3))
    query["guess"] = model.predict(query)["best_label"]
    assert list(query["guess"]) == list(query["y"])
    assert list(model.annotate(query)["nearfold_best_label"]) == list(query["y"])


def test_an_id_column_does_not_displace_the_index(model):
    query = QUERY.assign(id=list("mnopqrstuvwx")).set_axis(INDEXES["shuffled"])
    result = model.predict(query)
    pd.testing.assert_series_equal(result["id"], query["id"])
    pd.testing.assert_index_equal(model.predict_proba(query).index, query.index)


@pytest.mark.parametrize("is_view", [False, True])
@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_cells_are_annotated_in_place_and_can_be_written(is_view, tmp_path):
    model, whole = Reference().fit(study([30] * 3, 0), label="kind"), study([8] * 4, 1)
    whole.obs["nearfold_label_curated"] = "mine"
    query = whole[::-1] if is_view else whole
    expected, placed = model.predict(query), model.transform(query)
    pd.testing.assert_index_equal(expected.index, query.obs_names)
    assert model.annotate(query) is query
    assert ("nearfold_label" in whole.obs) != is_view
    query.write_h5ad(tmp_path / "q.h5ad")
    read = anndata.read_h5ad(tmp_path / "q.h5ad")
    assert list(read.obs["nearfold_label"]) == list(expected["label"].astype(str))
    assert set(read.obs["nearfold_label_curated"]) == {"mine"}
    np.testing.assert_array_equal(read.obs["nearfold_confidence"], expected["confidence"])
    np.testing.assert_array_equal(read.obsm["X_nearfold"], placed)


def test_cells_annotated_by_one_class_can_be_written(tmp_path):
    query = Reference().fit(study([30], 0), label="kind").annotate(study([5], 1))
    query.write_h5ad(tmp_path / "q.h5ad")
    assert anndata.read_h5ad(tmp_path / "q.h5ad").obs["nearfold_runner_up"].isna().all()


def test_a_frame_can_be_annotated_twice(model):
    query = QUERY.copy()
    assert model.annotate(query) is query
    expected = QUERY.join(model.predict(QUERY).drop(columns="id").add_prefix("nearfold_"))
    pd.testing.assert_frame_equal(model.annotate(query), expected)
    with pytest.raises(InputError, match="Use predict"):
        model.annotate(QUERY.to_dict("list"))


@pytest.mark.parametrize("names", [("ash", "beech", "cedar"), (1, 2, 3)])
def test_a_polars_frame_is_annotated_as_a_new_one(names):
    polars = pytest.importorskip("polars")
    model = Reference(**PLAIN).fit(polars.from_pandas(blobs(60, 0, names)), label="y")
    query = polars.DataFrame({name: [0.0, 20, 1e4] for name in FEATURES})
    result = model.annotate(query)
    assert result["nearfold_label"].to_list() == [*map(str, names[:2]), "unassigned"]
    assert result["nearfold_best_label"].to_list() == list(names)
    assert query.columns == FEATURES


@pytest.mark.parametrize("form", ["list", "records", "polars"])
def test_other_containers_give_what_a_frame_gives(form):
    def convert(frame):
        is_polars = form == "polars"
        return (
            pytest.importorskip("polars").from_pandas(frame) if is_polars else frame.to_dict(form)
        )

    known, query = (t.assign(soil=["clay", "sand", None] * (len(t) // 3)) for t in (KNOWN, QUERY))
    expected = Reference(space="lda").fit(known, label="y").predict(query)
    model = Reference(space="lda").fit(convert(known), label="y")
    pd.testing.assert_frame_equal(model.predict(convert(query)), expected)
    one = model.predict(query.iloc[0].to_dict())
    assert one["confidence"].item() == pytest.approx(expected["confidence"][0])


def test_coordinates_are_those_of_the_space():
    placed = Reference(space="pca", dims=2).fit(KNOWN, label="y").transform(QUERY)
    assert list(placed) == ["dim1", "dim2"]
    expected = PCA(2).fit(KNOWN[FEATURES]).transform(QUERY[FEATURES])
    np.testing.assert_allclose(pdist(placed), pdist(expected))


@pytest.mark.parametrize("column", [{"label": "y"}, {"target": "z"}, {}])
def test_neighbors_are_the_nearest_rows(column):
    known = KNOWN.assign(z=KNOWN["a"] * 2).rename("tree{}".format)
    model = Reference(**PLAIN).fit(known, **column, features=FEATURES)
    found, distances = model.neighbors(QUERY, k=4), cdist(QUERY[FEATURES], known[FEATURES])
    nearest = distances.argsort()[:, :4].ravel()
    assert list(found["neighbor_row"]) == list(nearest)
    assert list(found["neighbor"]) == list(known.index[nearest])
    assert list(found["rank"]) == [1, 2, 3, 4] * 12
    np.testing.assert_allclose(found["distance"], np.sort(distances)[:, :4].ravel())
    assert found.shape[1] == 5 + len(column)
    for name in column.values():
        assert list(found.iloc[:, -1]) == list(known[name].iloc[nearest])


def test_a_reference_with_no_answers_standardises_and_only_finds_neighbours():
    known, query = KNOWN[FEATURES] * [1, 100, 1], QUERY[FEATURES] * [1, 100, 1]
    model = Reference().fit(known)
    distances = cdist(query, known, "seuclidean", V=known.var(ddof=0))
    np.testing.assert_allclose(
        model.neighbors(query)["distance"], np.sort(distances)[:, :10].ravel()
    )
    assert len(model.neighbors(query[["a", "c"]], 2)) == 24
    assert "no answers" in model.summary()
    for call in (model.predict, model.predict_proba, model.explain, model.annotate):
        with pytest.raises(InputError, match="serves only `neighbors` and `transform`"):
            call(query)
    for k in (0, 61, 1.5):
        with pytest.raises(InputError, match=r"^k\b"):
            model.neighbors(query, k)


def test_cells_with_no_answers_find_their_own_type():
    known, query = study([30] * 3, 0), study([10] * 3, 1)
    for genes in (slice(None), slice(0, None, 2)):
        found = Reference().fit(known).neighbors(query[:, genes], 1)["neighbor"]
        assert np.mean(known.obs["kind"][found].to_numpy() == query.obs["kind"]) > 0.9


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "features",
        "ignore",
        "categorical",
        "transpose",
        "labels",
        "sheet",
        "layer",
        "use",
        "encoding",
        "decimal",
    ],
)
def test_each_reading_argument_is_taken_for_the_reference_and_the_query(model, name, tmp_path):
    def disguised(table):
        """The table as only this argument can read it."""
        path, values = tmp_path / f"{len(table)}.csv", table[FEATURES]
        noisy = table.assign(extra=np.arange(len(table)) * 1e3 + 0.5)
        if name in ("id", "ignore", "features"):
            return noisy, FEATURES if name == "features" else "extra"
        if name == "categorical":
            return table.assign(code=7), "code"
        if name == "labels":
            return values, table[["y"]]
        if name == "transpose":
            return table.rename("r{}".format).T, True
        if name in ("layer", "use"):
            cells = anndata.AnnData(values.rename(str) * 0, table[["y"]].rename(str))
            cells.layers["real"] = values.to_numpy()
            return cells, "real" if name == "layer" else "layers/real"
        if name == "sheet":
            with pd.ExcelWriter(path := path.with_suffix(".xlsx")) as book:
                noisy[:3].to_excel(book, sheet_name="first", index=False)
                table.to_excel(book, sheet_name="second", index=False)
            return path, "second"
        value = {"encoding": "gbk", "decimal": ","}[name]
        table.assign(y="树" + table["y"]).to_csv(path, sep=";", index=False, **{name: value})
        return path, value

    (known, ours), (query, theirs) = disguised(KNOWN), disguised(QUERY)
    found = Reference(**PLAIN).fit(known, label="y", **{name: ours})
    for call, column in (("predict", "novelty"), ("neighbors", "distance"), ("explain", "share")):
        result = getattr(found, call)(query, **{name: theirs})
        np.testing.assert_allclose(result[column], getattr(model, call)(QUERY)[column])


def test_a_mistyped_argument_is_refused(model):
    for call in (model.predict, model.transform, Reference().fit):
        with pytest.raises(TypeError, match="'ignor'"):
            call(QUERY, ignor="a")


@pytest.mark.parametrize("pack", [list, tuple, lambda parts: dict(enumerate(parts))])
@pytest.mark.parametrize("part", [study([5, 5], 0), KNOWN])
def test_several_queries_are_refused_at_once_where_one_is_needed(model, pack, part):
    with pytest.raises(InputError, match=r"must be one table.*anndata\.concat"):
        model.neighbors(pack([part, part]))
