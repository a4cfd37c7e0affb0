"""Sources in memory, and the arguments that say how to read them."""

import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform

from nearfold.errors import InputError, naming
from nearfold.tables import (
    ReadOptions,
    check_inputs,
    feature_key,
    open_pair,
    read_data,
    read_query,
)

COLUMNS = {
    "x": [0.5, None, 2.0],
    "colour": ["red", "blue", None],
    "zip": [10, 20, 10],
    "label": [7, 8, 7],
}
FRAME = pd.DataFrame(COLUMNS)
REFERENCE = read_data(FRAME, "features", "label", ReadOptions.of(categorical="zip"))
COUNTS = np.array([[1, 0, 2], [0, 3, 4], [5, 0, 0]], dtype=np.float32)


def read(source, label=None, holds="features", **arguments):
    with naming(flags=False):
        return read_data(source, holds, label, ReadOptions.of(**arguments))


def rows(table):
    frame = pd.DataFrame(table.values).astype(object)
    for at in table.categories:
        frame[at] = table.texts(at).astype(object)
    return np.where(frame.notna(), frame.to_numpy(object), None).tolist()


@pytest.fixture
def cells():
    obs = pd.DataFrame({"label": list("TBT")}, ["c1", "c2", "c3"])
    var = pd.DataFrame(index=list("ABC"))
    return anndata.AnnData(sparse.csr_matrix(COUNTS), obs, var, layers={"twice": 2 * COUNTS})


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        FRAME.to_dict("records"),
        pa.table(COLUMNS),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).with_columns(pl.col("colour").cast(pl.Categorical)).lazy(),
    ],
    ids=["dict", "records", "arrow", "polars", "lazy"],
)
def test_every_container_reads_as_the_frame(source):
    for table in read(source, "label", categorical=["zip"]), read_query(source, REFERENCE, "label"):
        assert table.feature_names == ("x", "colour", "zip")
        assert rows(table) == [[0.5, "red", "10"], [None, "blue", "20"], [2, None, "10"]]
        assert list(table.column("label")) == [7, 8, 7]
        assert table.index is None


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("kind", [dict, pd.Series, lambda row: [row], lambda r: pd.DataFrame([r])])
def test_one_row_takes_its_kinds_from_the_reference(kind, gap):
    for row, expected in [
        ({"x": gap, "colour": gap, "zip": 20.0}, [None, None, "20"]),
        ({"x": "1.5", "colour": "green", "zip": gap}, [1.5, "green", None]),
    ]:
        table = read_query(kind(row), REFERENCE, "label")
        assert (rows(table), list(table.categories)) == ([expected], [1, 2])
    for cell, message in ("big", "'big' is not a number"), (np.inf, "the value is infinite"):
        with pytest.raises(InputError, match=f"row 1, column 'x': {message}"):
            read_query(kind({"x": cell, "colour": gap, "zip": 1}), REFERENCE, "label")


def test_few_rows_read_as_they_do_among_many():
    few = FRAME.assign(x=pd.array([1, None, 3]), colour=FRAME["colour"].astype("category"))
    before, many = few.copy(), pd.concat([few] * 50)
    assert rows(read_query(few, REFERENCE, "label")) * 50 == rows(
        read_query(many, REFERENCE, "label")
    )
    pd.testing.assert_frame_equal(few, before)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.Index([5, 5, 0], name="n"),
        pd.date_range("2024", periods=3),
        pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]], names=["site", "visit"]),
    ],
)
def test_a_table_has_its_sources_index(tmp_path, index):
    frame = FRAME.set_axis(index).assign(id=list("pqr"))
    frame.to_parquet(tmp_path / "t.parquet")
    for source in frame, tmp_path / "t.parquet", pa.Table.from_pandas(frame):
        table = read_query(source, REFERENCE, "label")
        pd.testing.assert_index_equal(table.index, index)
        pd.testing.assert_index_equal(table.take(np.array([2, 0])).index, index[[2, 0]])
        assert list(table.ids) == list("pqr")
    assert list(read_query(frame.iloc[1], REFERENCE, "label").index) == [index[1]]


def test_what_has_no_index_gets_none(save, tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet", index=False)
    for source in COUNTS, str(save(FRAME.to_csv())), tmp_path / "t.parquet":
        assert read(source).index is None


def test_columns_may_be_called_by_numbers():
    frame = pd.DataFrame(COUNTS)
    assert_array_equal(read(frame, 0, ignore=2).values, COUNTS[:, [1]])
    reference = read(frame.set_axis([2, 0, 1], axis=1))
    assert read_query(frame, reference, None).feature_names == ("0", "1", "2")
    mixed = FRAME[["label", "x", "colour"]].set_axis(range(3), axis=1)
    assert rows(read_query(mixed[[1, 2]][:1], read(mixed, 0), 0)) == [[0.5, "red"]]


def test_views_and_backed_cells(tmp_path, cells):
    cells.raw = cells
    cells.write_h5ad(tmp_path / "c.h5ad")
    backed = anndata.read_h5ad(tmp_path / "c.h5ad", backed="r")
    for source, kept in (cells[1:], [1, 2]), (backed, [0, 1, 2]), (backed[[2, 0]], [2, 0]):
        for arguments, scale in ({}, 1), ({"layer": "twice"}, 2), ({"use": "raw"}, 1):
            table = read(source, "label", **arguments)
            assert_array_equal(sparse.csr_matrix(table.values).toarray(), scale * COUNTS[kept])
            assert table.index.equals(cells.obs_names[kept])
        assert source.is_view == (len(kept) == 2)


def test_cells_are_neither_copied_nor_changed(cells):
    assert np.shares_memory(read(cells).values.data, cells.X.data)
    unsorted = sparse.csr_matrix(([1.0, 2, 3], [1, 0, 0], [0, 3]), shape=(1, 2))
    assert read(unsorted).values.data.tolist() == [5, 1]
    assert unsorted.indices.tolist() == [1, 0, 0]


def test_a_layer_is_for_the_input_that_has_it(cells):
    known, new = open_pair(cells, cells.to_df(), "label", ReadOptions.of(layer="twice"))
    assert_array_equal(known.first.values, 2 * new.first.values)


def test_arguments_apply_to_frames_and_arrays(save):
    assert read(FRAME, features=["x", "zip"]).feature_names == ("x", "zip")
    assert read(FRAME, features=save("zip\n", "list.txt")).feature_names == ("zip",)
    assert list(read(FRAME, id="zip", ignore="colour,label").ids) == [10, 20, 10]
    assert read({"x": ["1,5", "2"]}, decimal=",").values.tolist() == [[1.5], [2]]
    turned = pd.DataFrame(COUNTS.T, list("ABC"), ["c1", "c2", "c3"])
    for source in turned, turned.reset_index(names="gene"):
        table = read(source, transpose=True)
        assert_array_equal(table.values, COUNTS)
        assert (table.feature_names, list(table.index)) == (tuple("ABC"), list(turned.columns))
    assert_array_equal(read(COUNTS, transpose=True, ignore=1).values, COUNTS.T[:, 1:])


@pytest.mark.parametrize("index", [[2, 0, 1], list("rpq")])
def test_labels_in_memory(index):
    frame = pd.DataFrame({"id": list("uvw"), "x": [0.5, 2, 1]}, index)
    series = pd.Series([7, 8, 9], index, name="other")
    for labels in (
        [7, 8, 9],
        series.to_numpy(),
        series,
        series.sort_index(),
        series.sort_index().to_frame("y"),
        pd.DataFrame({"id": list("wvu"), "y": [9, 8, 7]}),
        dict(zip("uvw", [7, 8, 9], strict=True)),
    ):
        assert list(read(frame, "y", labels=labels).column("y")) == [7, 8, 9]
    assert list(read(frame, "y", labels=series[1:]).column("y")) == [None, 8, 9]
    assert list(read(COUNTS, "y", labels=pd.Series(list("abc"))).column("y")) == list("abc")
    with pytest.raises(InputError, match="3 rows and the labels has 2"):
        read(frame, "y", labels=[7, 8])


def test_matrices_of_pairs_in_memory():
    square = squareform([3.0, 4, 5])
    frame = pd.DataFrame(square, list("abc"), list("abc"))
    for source in (
        square,
        square.tolist(),
        squareform(square),
        frame[list("cab")],
        frame.reset_index(),
    ):
        assert_array_equal(read(source, holds="distances").values, square)
    table = read(frame.assign(kind=list("xyx")), "kind", "distances")
    assert (list(table.index), list(table.column("kind"))) == (list("abc"), list("xyx"))
    upper = np.triu(square)
    assert_array_equal(read(upper, holds="distances").values, square)
    assert_array_equal(upper, np.triu(square))
    with pytest.raises(InputError, match="Only a row: 'c'"):
        read(frame.rename(columns={"c": "d"}), holds="distances")
    with pytest.raises(InputError, match=r"2 rows and 3 columns.*drop distances=True"):
        read(frame[:2], holds="distances")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layer": "counts"}, "layer= is for AnnData"),
        ({"sheet": 2}, "sheet= is for Excel"),
        ({"genome": "hg19"}, "genome= is for 10x"),
        ({"encoding": "gbk"}, "encoding= is for text"),
        ({"layer": "a", "use": "raw"}, "either layer= or use="),
        ({"decimal": ";"}, "decimal='.' or decimal=','"),
        ({"id": ["a"]}, "id= takes a name"),
        ({"transpose": "yes"}, "True or False"),
        ({"labels": 5}, "labels= takes"),
    ],
)
def test_arguments_that_cannot_apply_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        read(FRAME, "label", **arguments)


def test_other_refusals(cells):
    with pytest.raises(TypeError, match="'lyer'"):
        ReadOptions.of(lyer="counts")
    for source, arguments, message in [
        (cells, {"transpose": True}, "Drop transpose=True"),
        (cells, {"categorical": "A"}, "categorical= is for tables"),
        (cells.X, {"features": 1}, "is sparse"),
        ({"a": [1], "b": [1, 2]}, {}, "columns of one length"),
        ({"a": [1, "x"]}, {}, "pass ignore='a'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source, **arguments)


def test_flags_may_come_twice():
    options = ReadOptions.of_flags(layer=["counts", "X"], labels=["a.csv"], sheet=None, ignore=[])
    query = options.for_query()
    assert (options.use, query.use, query.labels) == ("layers/counts", "layers/X", None)
    assert options.files == (Path("a.csv"),)
    assert ReadOptions.of_flags() == ReadOptions.of(id=None, labels=None) == ReadOptions()
    with pytest.raises(InputError, match="given twice"):
        check_inputs([FRAME], options)
    with pytest.raises(InputError, match="Give --sheet once, or twice"):
        ReadOptions.of_flags(sheet=list("abc"))


def test_keys_ignore_separators_except_within_numbers():
    names = ["Petal_Width", " petal  width", "petal.width", "PETAL\u00a0WIDTH", "1_5", "1.5", "15"]
    assert list(map(feature_key, names)) == ["petalwidth"] * 4 + ["1.5", "1.5", "15"]


def test_reading_a_frame_loads_no_library_of_a_format():
    code = "import sys, nearfold.tables as t; t.read_table({'x': [1, 2]}); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"anndata", "h5py", "polars", "python_calamine", "xlsxwriter"} & {
        *run.stdout.split()
    }


def test_labels_that_are_merely_numbered_may_be_in_order(tmp_path):
    frame, labels = pd.DataFrame({"x": [0.5, 2, 1]}), pd.DataFrame({"y": list("abc")})
    labels.to_parquet(tmp_path / "y.parquet")
    for index, given in ([1, 2, 9], labels["y"]), ([2, 0, 1], tmp_path / "y.parquet"):
        assert list(read(frame.set_axis(index), "y", labels=given).column("y")) == list("abc")
