"""Zarr, backed and lazy AnnData, CSC, folders of Parquet and Dask frames, a chunk at a time."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from nearfold import Reference
from nearfold.errors import InputError
from nearfold.tables import (
    RowSource,
    check_destination,
    concatenate,
    read_table,
    sizes,
    write_table,
)
from nearfold.tables.read import matrices, sheets

N_ROWS = 90
# anndata warns of its own coming changes to Zarr's format.
pytestmark = pytest.mark.filterwarnings("ignore:.*[Zz]arr")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 25)
    monkeypatch.setattr(matrices, "CHUNK_VALUES", 500)
    monkeypatch.setattr(sheets, "DECIDING_VALUES", 1)
    monkeypatch.chdir(tmp_path)


def cells(layout=sparse.csr_matrix):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame(
        {
            "kind": pd.Categorical(rng.choice(["B", "T", None], N_ROWS)),
            "depth": rng.random(N_ROWS),
            "batch": pd.array(rng.choice([1, 2, None], N_ROWS), "Int64"),
            "note": pd.Series([f"é{at}" for at in range(N_ROWS)], dtype=object).array,
        },
        pd.Index([f"cell{at}" for at in range(N_ROWS)], dtype=object),
    )
    var = pd.DataFrame(index=pd.Index([f"G{at}" for at in range(30)], dtype=object))
    counts = layout(rng.poisson(0.8, (N_ROWS, 30)).astype(np.float32))
    obsm = {"X_umap": rng.normal(size=(N_ROWS, 2))}
    return anndata.AnnData(
        counts, obs, var, uns={"about": "made up"}, obsm=obsm, layers={"twice": 2 * counts}
    )


def stored(data, home):
    if home == "memory":
        return data
    if home == "zarr":
        data.write_zarr("cells.zarr")
        return "cells.zarr"
    data.write_h5ad("cells.h5ad")
    if home == "dask":
        array = pytest.importorskip("dask.array")
        data.X = array.from_array(data.X, (40, -1), asarray=False)
        return data
    if home == "lazy":
        pytest.importorskip("xarray")
        if not hasattr(anndata.experimental, "read_lazy"):
            pytest.skip("This anndata reads nothing lazily.")
        return anndata.experimental.read_lazy("cells.h5ad")
    return anndata.read_h5ad("cells.h5ad", "r") if home == "backed" else "cells.h5ad"


def texts(column):
    return [None if pd.isna(cell) else str(cell) for cell in column.astype(object)]


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("home", ["memory", "h5ad", "zarr", "backed", "dask", "lazy"])
def test_cells_are_streamed_from_wherever_they_live(home, layout):
    source, truth = RowSource(stored(cells(layout), home), None, "kind"), cells()
    for _ in range(2):
        chunks = list(source)
        assert [len(chunk.ids) for chunk in chunks] == [25, 25, 25, 15]
        table = concatenate(chunks)
        assert_array_equal(sparse.csr_matrix(table.values).toarray(), truth.X.toarray())
        assert table.feature_names == tuple(truth.var_names)
        assert table.ids.tolist() == table.index.tolist() == truth.obs_names.tolist()
        assert_array_equal(table.map("umap"), truth.obsm["X_umap"])
        for name, column in truth.obs.items():
            assert texts(table.column(name)) == texts(column)


@pytest.mark.parametrize("home", ["h5ad", "zarr"])
def test_each_piece_of_a_file_can_be_read_alone(home):
    pieces = RowSource(stored(cells(), home), None, "kind").pieces()
    assert all(piece.is_here() for piece in pieces)
    assert_array_equal(pieces[2].read().values.toarray(), cells().X[50:75].toarray())
    assert not pieces[0]._replace(stamp=(0, 0)).is_here()


def test_a_copy_of_a_zarr_store_keeps_all_that_it_had(tmp_path):
    truth = cells()
    truth.raw = truth.copy()
    source = RowSource(stored(truth, "zarr"), None, "kind")
    frames = (pd.DataFrame({"id": chunk.ids, "label": "B"}) for chunk in source)
    write_table(frames, tmp_path / "out.h5ad", source)
    copy = anndata.read_h5ad("out.h5ad")
    for ours, theirs in (
        (copy.X, truth.X),
        (copy.raw.X, truth.X),
        (copy.layers["twice"], 2 * truth.X),
    ):
        assert_array_equal(ours.toarray(), theirs.toarray())
    assert list(copy.obs) == [*truth.obs, "nearfold_label"]
    assert texts(copy.obs["note"]) == texts(truth.obs["note"])
    assert copy.uns["about"] == "made up"
    assert_array_equal(copy.obsm["X_umap"], truth.obsm["X_umap"])


def test_a_folder_that_is_no_zarr_store_is_named(tmp_path):
    (tmp_path / "empty.zarr").mkdir()
    with pytest.raises(InputError, match=r"empty\.zarr is damaged, or is not an AnnData in Zarr"):
        read_table("empty.zarr")


def plots():
    rng = np.random.default_rng(1)
    columns = {"x": rng.normal(size=N_ROWS), "soil": rng.choice(["clay", "sand"], N_ROWS)}
    return pd.DataFrame(columns | {"kind": np.repeat(["a", "b", "c"], N_ROWS // 3)})


def assert_holds_plots(chunks):
    table, truth = concatenate(chunks), plots()
    assert table.feature_names == ("x", "soil")
    assert_array_equal(table.values[:, 0], truth["x"])
    assert list(table.texts(1)) == truth["soil"].tolist()
    assert table.column("kind").tolist() == truth["kind"].tolist()
    assert table.ids.tolist() == list(range(1, N_ROWS + 1))


@pytest.mark.parametrize("way", ["numbered", "shuffled columns", "hive"])
def test_a_folder_of_parquet_files_is_one_table(way, tmp_path):
    (folder := tmp_path / "plots").mkdir()
    if way == "hive":
        plots().to_parquet(folder, partition_cols=["kind"], row_group_size=7)
    for at in range(0 if way == "hive" else 13):
        part = plots().iloc[np.arange(7 * at, min(7 * at + 7, N_ROWS))]
        part = part.iloc[:, ::-1] if at % 2 and way != "numbered" else part
        part.to_parquet(folder / f"part.{at}.parquet")
    (folder / "_SUCCESS").touch()
    (folder / "README.txt").write_text("Plots of land.")
    source = RowSource(folder, None, "kind")
    assert [len(chunk.ids) for chunk in source] == [25, 25, 25, 15]
    assert_holds_plots(list(source))
    assert_holds_plots([piece.read() for piece in source.pieces()])
    assert_holds_plots([read_table(folder, annotations=["kind"])])


def test_the_names_of_folders_keep_their_zeros(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "kind": ["007", "7", "8"], "year": [2020, 5, 5]})
    frame.to_parquet(tmp_path, partition_cols=["kind", "year"])
    table = read_table(tmp_path, annotations=["kind", "year"])
    found = table.annotations.assign(x=table.values[:, 0]).sort_values("x")
    assert found.to_dict("list") == frame.to_dict("list")


def test_files_of_other_columns_are_named(tmp_path):
    (folder := tmp_path / "plots").mkdir()
    plots().to_parquet(folder / "a.parquet")
    plots().assign(label=1).to_parquet(folder / "b.parquet")
    with pytest.raises(InputError, match=r"only one of a\.parquet and b\.parquet has 'label'"):
        read_table(folder)


def test_no_part_of_a_folder_is_passed_over(tmp_path):
    (folder := tmp_path / "plots" / "b").mkdir(parents=True)
    paths = folder.parent / "a.parquet", folder / "part.parq", folder / "z000000_0"
    for path, rows in zip(paths, np.array_split(np.arange(len(plots())), 3), strict=True):
        plots().iloc[rows].to_parquet(path)
    assert_holds_plots([read_table(folder.parent, annotations=["kind"])])


def test_a_view_of_a_backed_file_is_not_annotated(tmp_path):
    data = anndata.AnnData(np.arange(12.0).reshape(6, 2), {"kind": list("aaabbb")})
    data.write_h5ad(path := tmp_path / "cells.h5ad")
    with pytest.raises(InputError, match="to_memory"):
        Reference(k=1).fit(data, "kind").annotate(anndata.read_h5ad(path, backed="r")[:3])


def test_no_output_joins_a_folder_that_is_read(tmp_path):
    (folder := tmp_path / "plots").mkdir()
    plots().to_parquet(folder / "a.parquet")
    store = tmp_path / stored(cells(), "zarr")
    for output in (folder / "a.parquet", folder / "new.parquet", store / "obs" / "new.csv"):
        with pytest.raises(InputError, match="would become part of"):
            check_destination(output, [folder, store])
    check_destination(folder / "new.csv", [folder, store])


def test_a_dask_frame_is_streamed_on_its_own_index():
    frames = pytest.importorskip("dask.dataframe")
    frame = frames.from_pandas(plots(), npartitions=7).reset_index(drop=True)
    chunks = list(RowSource(frame, None, "kind"))
    assert [len(chunk.ids) for chunk in chunks] == [25, 25, 25, 15]
    assert_holds_plots(chunks)
    assert concatenate(chunks).index.tolist() == frame.compute().index.tolist()
