"""Each kind of source, and the roles of its columns."""

import zipfile

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pairs import read_pair
from scipy import sparse

from nearfold import InputError, NearfoldWarning
from nearfold.runtime import memory
from nearfold.tables import ReadOptions, read_table

X = [0.5, 2.5, 1.5, 9.0, 4.0]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", [9, 3, 70, 1, 5], "has no name"),
        ("Unnamed: 0", [9, 3, 70, 1, 5], "has no name"),
        ("ID", [9, 3, 70, 1, 5], "is named as an id"),
        ("sample_id", [9, 3, 70, 1, 5], "is named as an id"),
        ("PassengerId", [9, 3, 70, 1, 5], "is named as an id"),
        ("번호", [1, 2, 3, 4, 5], "counts the rows"),
        ("Index", [9, 3, 70, 1, 5], "is named as an id"),
        ("n", [101, 102, 103, 104, 105], "counts the rows"),
        ("town", list("abcde"), "names each row"),
    ],
)
def test_an_identifier_gives_the_ids_and_says_so(save, name, cells, reason):
    frame = pd.DataFrame({name: cells, "x": X})
    sources = [(save(frame.to_csv(index=False)), list(map(str, cells)))]
    for source, ids in sources + [(frame, cells)] * (reason != "counts the rows"):
        table = read_table(source)
        assert table.feature_names == ("x",)
        assert list(table.ids) == ids
        assert table.notes[0].endswith(f"{reason}, so it gives the ids.")


def test_a_header_one_field_short_leaves_row_names(save):
    table = read_table(save("a\tb\n7\t1\t2\n9\t3\t4\n"))
    assert list(table.ids) == ["7", "9"]
    assert_array_equal(table.values, [[1, 2], [3, 4]])


def test_further_identifiers_are_left_out_and_lookalikes_are_not():
    columns = {"": range(5), "acid": X, "ID1": X, "id": list("abcde"), "row": range(1, 6)}
    table = read_table(pd.DataFrame(columns | {"grade": [1, 2, 3, 4, 4]}))
    assert table.feature_names == ("acid", "ID1", "grade")
    assert list(table.ids) == list("abcde")
    assert sum("left out" in note for note in table.notes) == 2


def test_a_counter_is_known_after_sorting_but_kept_as_the_only_feature(save):
    order = np.random.default_rng(0).permutation(30)
    frame = pd.DataFrame({"n": order, "x": order**2})
    assert read_table(save(frame.to_csv(index=False))).feature_names == ("x",)
    assert read_table(save(frame[["n"]].to_csv(index=False))).feature_names == ("n",)


def test_a_counter_in_a_frame_is_a_feature_and_is_mentioned():
    table = read_table(pd.DataFrame({"day": range(5), "x": X}))
    assert table.feature_names == ("day", "x")
    assert "--id" in table.notes[0]


def test_id_and_ignore(save):
    options = ReadOptions(id="Code", ignore=("note", "absent"))
    table = read_table(save("x,code,NOTE\n1,007,a\n2,008,b\n"), options=options)
    assert (table.feature_names, list(table.ids), table.notes) == (("x",), ["007", "008"], ())


def test_a_frame_keeps_its_dtypes_and_is_not_changed():
    frame = pd.DataFrame(
        {"a": pd.array([1, None]), "b": ["2.5", None], "c": [True, False], " Kind": [7, 8]},
        index=[10, 30],
    )
    before = frame.copy()
    table = read_table(frame, annotations=["kind", "absent"])
    assert_array_equal(table.values, [[1, 2.5, 1], [np.nan, np.nan, 0]])
    pd.testing.assert_frame_equal(table.annotations, pd.DataFrame({"kind": [7, 8]}))
    assert list(table.ids) == [10, 30]
    pd.testing.assert_frame_equal(frame, before)
    assert read_table(table) is table


def test_a_frame_of_a_bare_array_has_no_names():
    table = read_table(pd.DataFrame(np.eye(2, dtype=np.float32)))
    assert (table.feature_names, list(table.ids)) == (None, [1, 2])
    assert table.values.dtype == np.float32


def test_a_missing_column_is_named_with_a_near_match():
    table = read_table(pd.DataFrame({"x": X, "weight": X}), name="the reference")
    message = "the reference has no column 'wieght'. Did you mean 'weight'.*'x', 'weight'"
    with pytest.raises(InputError, match=message):
        table.column("wieght")


@pytest.mark.parametrize("kind", [np.array, np.ndarray.tolist, sparse.coo_array, sparse.csc_matrix])
def test_matrices(kind):
    numbers = np.array([[0, 2**24 + 1], [3, 0]])
    values = read_table(kind(numbers)).values
    assert_array_equal(values.toarray() if sparse.issparse(values) else values, numbers)
    with pytest.raises(InputError, match="the data, row 3, column '2': the value is infinite"):
        read_table(kind(np.array([[1, 0], [0, 0], [0, np.inf]])))


@pytest.mark.parametrize("source", [[1, 2], [["a"]], [[1], [2, 3]], np.zeros((0, 2)), [[1j]], None])
def test_what_is_not_a_table_is_refused(source):
    with pytest.raises(InputError, match="the data"):
        read_table(source)


def test_cells_from_memory_and_from_a_file(tmp_path):
    counts = np.array([[1, 0, 2], [0, 3, 4]], dtype=np.float32)
    obs = pd.DataFrame({"Cell_Type": pd.Categorical(["T", "B"])}, index=["c1", "c2"])
    cells = anndata.AnnData(sparse.csc_matrix(counts), obs, pd.DataFrame(index=["A", "B", "C"]))
    cells.write_h5ad(tmp_path / "c.h5ad")
    for source in cells, tmp_path / "c.h5ad", anndata.read_h5ad(tmp_path / "c.h5ad", backed="r"):
        table = read_table(source, annotations=["cell_type"], options=ReadOptions(ignore=("b",)))
        assert table.holds_cells
        assert table.values.format == "csr"
        assert_array_equal(table.values.toarray(), counts[:, [0, 2]])
        assert (table.feature_names, list(table.ids)) == (("A", "C"), ["c1", "c2"])
        assert list(table.annotations["cell_type"]) == ["T", "B"]
    assert list(cells.obs) == ["Cell_Type"]


def test_unreadable_paths(save, tmp_path):
    for path, message in [
        (tmp_path / "absent.csv", "does not exist"),
        (tmp_path, "is a folder"),
        (save("a,b", "t.h5ad"), "not an .h5ad file"),
        (save("a,b", "t.xlsx"), "not an Excel workbook"),
        (save("a,b", "t.parquet"), "not a Parquet file"),
        (save("a,b", "t.npy"), "not an .npy file"),
        (save("a,b", "t.h5"), "not a 10x .h5 file"),
        (save("a,b", "t.zip"), "damaged"),
        (save("a,b", "t.rds"), "Save the table as CSV"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path)


def test_a_query_is_read_in_the_light_of_its_reference(save):
    reference = save("age,x,label\n30,1,a\n20,2,b\n")
    rows = "".join(f"{age},0,checked\n" for age in range(20, 26))
    _, query = read_pair(reference, save("age,x,remarks\n" + rows, "q.csv"), "label", ReadOptions())
    assert query.feature_names == ("age", "x")
    assert "'remarks' holds text" in query.notes[0]


@pytest.mark.parametrize("query", ["7,5\n", "1,7,5\n"])
def test_a_query_without_a_header_may_lack_the_label(save, query):
    _, table = read_pair(save("1,9,3\n2,8,4\n"), save(query, "q.csv"), "1", ReadOptions())
    assert_array_equal(table.values, [[7, 5]])


def test_a_column_to_ignore_must_be_in_one_of_the_files(save):
    path = save("x,weight,label\n1,2,a\n")
    with pytest.raises(InputError, match="no column 'wieght'"):
        read_pair(path, path, "label", ReadOptions(ignore=("wieght",)))


@pytest.mark.parametrize("other", ["T CELL", "Tcell", "T cell.", "Ｔ cell"])
def test_labels_that_look_alike_are_kept_apart_with_a_warning(save, other):
    with pytest.warns(NearfoldWarning, match=f"classes: 'T cell', '{other}'. If"):
        table = read_table(save(f"x,y\n1,T cell\n2,{other}\n3,B\n"), annotations=["y"])
    assert list(table.column("y")) == ["T cell", other, "B"]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.h5ad", "t.npy"])
def test_what_cannot_fit_is_refused_with_the_remedy(tmp_path, monkeypatch, name):
    path, frame = tmp_path / name, pd.DataFrame(np.ones((200, 9)), columns=list("abcdefghi"))
    savers = {
        ".parquet": frame.to_parquet,
        ".h5ad": anndata.AnnData(frame.to_numpy()).write_h5ad,
        ".npy": lambda path: np.save(path, frame),
    }
    savers.get(path.suffix, frame.to_csv)(path)
    monkeypatch.setattr(memory, "BLOCK_BYTES", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 10_000)
    with pytest.raises(MemoryError, match=f"{name} needs .* Use fewer rows"):
        read_table(path)


def test_a_workbook_is_judged_by_its_unpacked_size(tmp_path, monkeypatch):
    path = tmp_path / "t.xlsx"
    pd.DataFrame({"x": [1, 2]}).to_excel(path, engine="xlsxwriter")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet2.xml", "<c><v>0</v></c>" * 100_000)
    monkeypatch.setattr(memory, "BLOCK_BYTES", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 100 * path.stat().st_size)
    with pytest.raises(MemoryError, match="Save it as CSV"):
        read_table(path)
