"""A query in chunks is the query."""

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet
from scipy import sparse

from nearfold import InputError
from nearfold.tables import RowSource, read_query, read_table, sizes, write_table
from nearfold.tables.read import delimited

REFERENCE = read_table(pd.DataFrame({"x": [0.5, 1], "y": [3, 1], "colour": ["red", "blue"]}))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 25)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_RANGE", (90, 90))


def contents(tables):
    parts = []
    for table in tables:
        frame = pd.DataFrame(sparse.csr_matrix(table.values).toarray(), columns=table.feature_names)
        for at, names in table.categories.items():
            frame.isetitem(at, [names[int(code)] for code in table.values[:, at]])
        frame["place"] = [table.notation.place("", row, "") for row in range(len(frame))]
        parts.append(frame.join(table.annotations.astype(object)).assign(ids=table.ids))
    whole = pd.concat(parts).astype(object)
    return list(whole.columns), whole.where(whole.notna(), None).to_numpy().tolist()


def random_frame(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=200), "y": random.integers(3, size=200)})
    # No decimal mark shows in the first chunk.
    frame.loc[:99, "x"] = np.nan
    frame["colour"] = np.sort(random.choice(["red", "dark, blue", 'say "x"'], 200))
    frame["label"] = random.choice(["007", "two\nlines", "NA", None], 200)
    return [frame, frame.set_axis(range(50, 250)), frame.rename("r{}".format)][seed % 3]


def assert_equal_to_whole(path):
    chunks, whole = RowSource(path, REFERENCE, "label"), read_query(path, REFERENCE, "label")
    assert not chunks.is_whole
    assert max(len(table.ids) for table in chunks) < len(whole.ids) / 2
    assert contents(chunks) == contents([whole]) == contents(chunks)
    assert chunks.first.notes == whole.notes
    return chunks, whole


@pytest.mark.parametrize("seed", range(12))
def test_text(save, seed):
    frame = random_frame(seed)
    sep, decimal = [",.", ";,", "\t.", ",,"][seed % 4]
    end = ["\n", "\r\n", "\r", "\n\n", "\r\n\r\n"][seed % 5]
    text = frame.to_csv(
        sep=sep, decimal=decimal, lineterminator=end, index=seed % 3 > 0, quoting=int(seed % 5 == 2)
    )
    _, whole = assert_equal_to_whole(save(f"Title{end}{text}"))
    assert_array_equal(whole.values[:, :2], frame[["x", "y"]])
    assert whole.notation.rows[-1] == 202 * end.count(end[0]) - (seed % 5 > 2)


@pytest.mark.parametrize("seed", range(3))
def test_parquet(tmp_path, seed):
    random_frame(seed).to_parquet(tmp_path / "q.parquet", row_group_size=70)
    assert_equal_to_whole(tmp_path / "q.parquet")


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_h5ad(tmp_path, kind):
    frame = random_frame(2)
    values = kind(frame[["x", "y"]].fillna(0).to_numpy())
    cells = anndata.AnnData(values, frame[["label"]], pd.DataFrame(index=["x", "y"]))
    cells.write_h5ad(tmp_path / "q.h5ad")
    assert_equal_to_whole(tmp_path / "q.h5ad")


def test_a_small_file_is_one_chunk(save):
    chunks = RowSource(save("x,y\n1,2\n"), REFERENCE, None)
    assert chunks.is_whole
    assert [table.values.tolist() for table in chunks] == [[[1, 2]]]


@pytest.mark.parametrize(
    ("last", "message"),
    [("z,1,oops", "row 302, column 'y'"), ("z,1", "row 302: the"), ("Total,300,600", "totals")],
)
def test_errors_count_rows_from_the_top(save, last, message):
    path = save("name,x,y\n" + "".join(f"r{at},1,2\n" for at in range(300)) + last)
    with pytest.raises(InputError, match=message):
        list(RowSource(path, REFERENCE, None))


def test_chunks_of_a_table_become_one_h5ad(save, tmp_path):
    frame = random_frame(2)
    chunks = RowSource(save(frame.to_csv()), REFERENCE, "label")
    results = (pd.DataFrame({"id": table.ids, "label": table.ids}) for table in chunks)
    write_table(results, tmp_path / "r.h5ad", chunks)
    cells = anndata.read_h5ad(tmp_path / "r.h5ad")
    assert_array_equal(cells.X, frame[["x", "y"]])
    assert list(cells.obs_names) == list(cells.obs["nearfold_label"]) == list(frame.index)
    assert list(cells.obs["colour"]) == list(frame["colour"])


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (np.delete(np.arange(201), 150), None),
        (np.tile(np.arange(100), 2), None),
        (np.arange(200), np.arange(1, 201)),
    ],
    ids=["a row dropped", "two frames joined", "only numbered"],
)
def test_row_names_that_begin_as_a_mere_numbering(tmp_path, index, ids):
    random_frame(0).set_axis(index).to_parquet(tmp_path / "q.parquet", index=True)
    chunks, _ = assert_equal_to_whole(tmp_path / "q.parquet")
    assert_array_equal(np.concatenate([each.ids for each in chunks]), index if ids is None else ids)


@pytest.mark.parametrize("gap", [3, 190])
@pytest.mark.parametrize("kind", [int, bool])
def test_a_column_with_a_gap_in_one_chunk_is_written_whole(tmp_path, gap, kind):
    labels = [None if row == gap else kind(row % 3) for row in range(200)]
    parquet.write_table(pa.table({"x": np.ones(200), "label": labels}), tmp_path / "q.parquet")
    chunks = RowSource(tmp_path / "q.parquet", REFERENCE, "label")
    write_table((pd.DataFrame({"id": each.ids}) for each in chunks), tmp_path / "o.h5ad", chunks)
    written = anndata.read_h5ad(tmp_path / "o.h5ad").obs["label"]
    assert np.flatnonzero(written.isna()).tolist() == [gap]
    assert written.dropna().tolist() == [str(label) for label in labels if label is not None]


def test_a_gap_after_whole_numbers_stays_a_gap(tmp_path):
    frames = [pd.DataFrame({"n": [1, 2]}), pd.DataFrame({"n": [np.nan]}), pd.DataFrame({"n": [4]})]
    write_table(frames, tmp_path / "o.h5ad", read_table(np.eye(4)))
    assert_array_equal(anndata.read_h5ad(tmp_path / "o.h5ad").obs["nearfold_n"], [1, 2, np.nan, 4])


@pytest.mark.filterwarnings("error")
def test_a_decimal_mark_that_shows_late_holds_from_the_first_row(save):
    chunks, whole = assert_equal_to_whole(save("x;y\n" + "1.234;2.345\n" * 300 + "1,5;1.234\n"))
    assert chunks.first.values[0].tolist() == [1234, 2345]
    assert whole.values[-1].tolist() == [1.5, 1234]


@pytest.mark.parametrize("early", ["", "7"])
def test_notes_that_begin_late_are_kept(save, tmp_path, early):
    path = save("x,y,note\n" + f"0.5,2,{early}\n" * 300 + "0.5,2,checked\n")
    chunks, whole = assert_equal_to_whole(path)
    assert whole.feature_names == ("x", "y")
    write_table((pd.DataFrame({"id": each.ids}) for each in chunks), tmp_path / "o.h5ad", chunks)
    notes = anndata.read_h5ad(tmp_path / "o.h5ad").obs["note"]
    assert notes.dropna().tolist() == [early] * 300 * bool(early) + ["checked"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [7, 60])
def test_the_size_of_a_chunk_changes_nothing(save, tmp_path, monkeypatch, seed, size):
    frame = random_frame(seed)
    frame.to_parquet(tmp_path / "q.parquet")
    for path in save(frame.to_csv()), tmp_path / "q.parquet":
        monkeypatch.setattr(sizes, "_CHUNK_ROWS", size)
        joined = read_query(path, REFERENCE, "label")
        monkeypatch.setattr(sizes, "_CHUNK_ROWS", 1000)
        single = read_query(path, REFERENCE, "label")
        assert contents([joined]) == contents([single])
        assert joined.categories == single.categories
    pd.testing.assert_index_equal(joined.index, frame.index, exact=True)
