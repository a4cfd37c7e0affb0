"""Every format gives the table that the clean text gives."""

import gzip
import io
import sys
import zipfile

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pairs import read_pair
from scipy import io as scipy_io
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from nearfold import InputError
from nearfold.tables import ReadOptions, read_data, read_table

FRAME = pd.DataFrame(
    {"id": ["007", "1.10", "NA"], "x": [0.1, np.nan, 3], "y": [7, -2, 1e-9], "label": list("是b是")}
)
COUNTS = np.array([[1, 0, 2], [0, 3, 4]], dtype=np.float32)
ENSEMBL = [f"ENSG{number:011}" for number in (5, 3, 8)]


def dense(table):
    return table.values.toarray() if sparse.issparse(table.values) else table.values


def read(path, label=None, holds="features", **options):
    return read_data(path, holds, label, ReadOptions(**options))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", FRAME.to_csv(index=False))


def zstd(path):
    with pa.output_stream(path) as file:
        file.write(FRAME.to_csv(index=False).encode())


SAVERS = {
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "offset.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2),
    "t.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("id").to_parquet,
    "t.csv.zip": zipped,
    "t.csv.zst": zstd,
}


@pytest.mark.parametrize("name", [*SAVERS, "-"])
def test_tables(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FRAME.to_csv().encode())))
    path = (tmp_path / name).relative_to(tmp_path)
    SAVERS.get(name, str)(path)
    table = read(path, "label")
    assert table.feature_names == ("x", "y")
    assert_array_equal(table.values, FRAME[["x", "y"]])
    assert list(table.ids) == list(FRAME["id"])
    assert list(table.column("label")) == list(FRAME["label"])


def test_sheets_are_chosen_for_each_input(tmp_path):
    train, test = [["x", "label"], [1.5, 1], [2, 2], [7, 2]], [[], ["x"], [4], ["five"]]
    book = workbook(tmp_path / "b.xlsx", Cover=[["Survey", 2024]], Train=train, Test=test[:3])
    table = read(book, "label")
    assert list(table.column("label")) == ["1", "2", "2"]
    assert "'Train'" in table.notes[0]
    options = ReadOptions(sheet="train", query=ReadOptions(sheet="3"))
    assert read_pair(book, book, "label", options)[1].values == [[4]]
    other = workbook(tmp_path / "q.xlsx", Sheet1=test)
    with pytest.raises(InputError, match=r"q\.xlsx, row 4, column 'x': 'five'"):
        read_pair(book, other, "label", ReadOptions(sheet="Train"))
    with pytest.raises(InputError, match=r"no sheet 'Trial'.*'Cover', 'Train'"):
        read(book, sheet="Trial")


def test_parquet_keeps_whole_labels_beside_a_gap(tmp_path):
    pd.DataFrame({"x": [0.5, 1], "y": pd.array([7, None])}).to_parquet(tmp_path / "t.parquet")
    assert str(read(tmp_path / "t.parquet", "y").column("y")[0]) == "7"


def test_npy(tmp_path):
    path, labels, array = tmp_path / "x.npy", tmp_path / "y.npy", np.array([[5, 9, 1], [2, 4, 0]])
    np.save(path, np.asfortranarray(array.astype(">f8")))
    np.save(labels, np.array(["a", "b"]))
    table = read(path, "kind", labels=labels)
    assert_array_equal(table.values, array)
    assert list(table.column("kind")) == ["a", "b"]
    assert_array_equal(read(path, transpose=True).values, array.T)
    assert_array_equal(read(path, "3").values, array[:, :2])
    np.save(path, np.array([[{}]]))
    with pytest.raises(InputError, match="of numbers or text"):
        read(path)


@pytest.mark.parametrize("name", ["d.xlsx", "d.parquet", "d.npy", "condensed.npy"])
def test_distances(tmp_path, name):
    path, pairs = tmp_path / name, pdist(np.random.default_rng(0).normal(size=(4, 2))).round(9)
    frame = pd.DataFrame(squareform(pairs), list("abcd"), list("abcd"))
    if path.suffix == ".npy":
        np.save(path, frame.to_numpy() if name == "d.npy" else pairs)
    else:
        (frame.to_excel if path.suffix == ".xlsx" else frame.to_parquet)(path)
    (tmp_path / "labels.txt").write_text("p\nq\nr\ns\n")
    table = read(path, "kind", "distances", labels=tmp_path / "labels.txt")
    assert_array_equal(table.values, frame)
    assert list(table.column("kind")) == list("pqrs")


@pytest.fixture
def cells():
    obs = pd.DataFrame({"label": pd.Categorical(["T", None]), "n": pd.array([1, None])}, ["a", "b"])
    var = pd.DataFrame({"ensembl": ENSEMBL}, index=["A", "B", "C"])
    cells = anndata.AnnData(COUNTS - 1, obs, var, layers={"counts": sparse.csc_matrix(COUNTS)})
    cells.raw = anndata.AnnData(sparse.csr_matrix(2 * COUNTS), obs, var)
    cells.obsm["X_pca"] = COUNTS + 0.5
    cells.obsm["frame"] = pd.DataFrame(COUNTS, obs.index, ["p", "q", "r"])
    return cells[:, :2].copy()


@pytest.mark.parametrize(
    ("use", "values"),
    [
        (None, COUNTS[:, :2] - 1),
        ("layers/X", COUNTS[:, :2] - 1),
        ("layers/counts", COUNTS[:, :2]),
        ("raw", 2 * COUNTS),
        ("layers/raw", 2 * COUNTS),
        ("obsm/X_pca", COUNTS + 0.5),
        ("frame", COUNTS),
    ],
)
def test_each_matrix_of_an_anndata(tmp_path, cells, use, values):
    cells.write_h5ad(tmp_path / "c.h5ad", compression="gzip")
    for source in cells, tmp_path / "c.h5ad":
        table = read_table(source, options=ReadOptions(use=use))
        assert_array_equal(dense(table), values)
        assert table.is_embedding != table.holds_cells == (use not in ("obsm/X_pca", "frame"))
        assert table.is_embedding or list(table.feature_aliases) == ENSEMBL[: values.shape[1]]
        assert list(table.column("n").isna()) == list(table.column("label").isna()) == [False, True]
        assert_array_equal(table.take(np.array([1])).map("pca"), COUNTS[1:, :2] + 0.5)


def test_a_layer_is_for_the_inputs_that_have_it(tmp_path, cells):
    full, bare = tmp_path / "full.h5ad", tmp_path / "bare.h5ad"
    cells.write_h5ad(full)
    anndata.AnnData(cells.X, cells.obs, cells.var).write_h5ad(bare)
    layered, plain = read_pair(full, bare, "label", ReadOptions(use="layers/counts"))
    assert_array_equal(dense(layered), plain.values + 1)
    plain, layered = read_pair(bare, full, "label", ReadOptions(use="layers/counts"))
    assert_array_equal(dense(layered), plain.values + 1)
    with pytest.raises(InputError, match=r"no matrix 'layers/cuonts'.*'layers/counts'"):
        read_pair(full, bare, "label", ReadOptions(use="layers/cuonts"))
    with pytest.raises(InputError, match=r"bare\.h5ad has no matrix 'obsm/X_pca'"):
        read_pair(full, bare, "label", ReadOptions(use="obsm/X_pca"))
    with pytest.raises(InputError, match="--sheet is for Excel"):
        read(full, sheet="1")


def test_indices_out_of_range_are_damage(tmp_path, cells):
    cells.write_h5ad(tmp_path / "c.h5ad")
    with h5py.File(tmp_path / "c.h5ad", "r+") as file:
        file["raw/X/indices"][0] = 99
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "c.h5ad", use="raw")


def test_10x_keeps_the_genes(tmp_path):
    kinds = ["Gene Expression", "Antibody Capture", "Gene Expression"]
    lines = "".join("\t".join(fields) + "\n" for fields in zip(ENSEMBL, "ABC", kinds, strict=True))
    (tmp_path / "s1_features.tsv.gz").write_bytes(gzip.compress(lines.encode()))
    scipy_io.mmwrite(tmp_path / "s1_matrix.mtx", sparse.coo_matrix(COUNTS.T))
    with pytest.raises(InputError, match=r"needs s1_barcodes\.tsv"):
        read(tmp_path)
    (tmp_path / "s1_barcodes.tsv").write_text("AA-1\nAC-1\n")
    table = read(tmp_path)
    assert_array_equal(dense(table), COUNTS[:, ::2])
    assert (table.feature_names, list(table.ids)) == (("A", "C"), ["AA-1", "AC-1"])
    assert list(table.feature_aliases) == ENSEMBL[::2]


@pytest.mark.parametrize(("version", "shape"), [("v2", (12, 343)), ("v3", (1107, 507))])
def test_real_10x_files_agree(real_data, version, shape):
    folder, packed = (read(real_data / f"user_files/10x_{version}{end}") for end in ("_mtx", ".h5"))
    assert folder.values.shape == shape
    assert_array_equal(dense(folder), dense(packed))
    assert (folder.feature_names, list(folder.ids)) == (packed.feature_names, list(packed.ids))


def test_two_genomes_need_a_choice(real_data):
    path = real_data / "user_files/10x_v2_two_genomes.h5"
    with pytest.raises(InputError, match="--genome"):
        read(path)
    assert read(path, genome="hg19_chr21").values.shape == (12, 343)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("version", "use"), [("0.5", "X"), ("0.5", "raw"), ("0.7.8", None)])
def test_old_layouts(real_data, version, use):
    path = real_data / f"user_files/legacy_anndata_{version}.h5ad"
    table, expected = read(path, use=use), anndata.read_h5ad(path)
    assert_array_equal(
        dense(table), sparse.csr_matrix((expected.raw if use == "raw" else expected).X).toarray()
    )
    assert list(table.ids) == list(expected.obs_names)
    assert_array_equal(table.annotations.astype(str), expected.obs.astype(str))


def test_genes_in_rows_with_their_labels(real_data):
    counts, about = (
        real_data / f"user_files/genes_in_rows_{x}.csv.gz" for x in ("counts", "metadata")
    )
    options = ReadOptions(transpose=True, labels=about)
    table, _ = read_pair(counts, real_data / "user_files/10x_v3.h5", "cell_line_demuxlet", options)
    expected = pd.read_csv(counts).T
    assert_array_equal(table.values, expected)
    assert table.feature_names == tuple(expected.columns)
    assert table.holds_cells
    labels = pd.read_csv(about).loc[expected.index, "cell_line_demuxlet"]
    assert list(table.column("cell_line_demuxlet")) == list(labels)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("tables/watermelon3.csv", "utf-8"), ("user_files/watermelon3_gbk.csv", "gbk")],
)
def test_watermelons(real_data, name, encoding):
    table = read(real_data / name, "好瓜", encoding=encoding)
    assert (table.values.shape, list(table.categories)) == ((17, 8), list(range(6)))
    assert list(table.ids) == [str(number) for number in range(1, 18)]


def test_a_workbook_keeps_its_numbers_whatever_its_text_looks_like(tmp_path):
    rows = [["id", "x", "y"], [123456789012, 0.1 + 0.7, "1,5"], [7, 1.234, 1.234], [8, None, "NA"]]
    table = read(workbook(tmp_path / "b.xlsx", Sheet=rows))
    assert_array_equal(table.values, [[0.1 + 0.7, 1.5], [1.234, 1.234], [np.nan, np.nan]])
    assert list(table.ids) == ["123456789012", "7", "8"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_typed_files_may_be_transposed_and_hold_labels(tmp_path, name):
    def saved(frame, path):
        (frame.to_excel if path.suffix == ".xlsx" else frame.to_parquet)(path)
        return path

    counts = saved(pd.DataFrame(COUNTS.T, list("ABC"), ["c1", "c2"]), tmp_path / name)
    labels = saved(pd.DataFrame({"kind": ["B", "T"]}, ["c2", "c1"]), tmp_path / f"labels_{name}")
    table = read(counts, "kind", transpose=True, labels=labels)
    assert_array_equal(table.values, COUNTS)
    assert (table.feature_names, list(table.ids)) == (tuple("ABC"), ["c1", "c2"])
    assert list(table.column("kind")) == ["T", "B"]
