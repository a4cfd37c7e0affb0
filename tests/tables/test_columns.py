"""No column vanishes on a guess, and none that the user left out is used."""

import datetime as dt
import gzip
import zipfile

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pairs import read_pair

from nearfold import InputError, Reference, load
from nearfold.tables import ReadOptions, read_data, read_query, read_table, sizes, write_table
from nearfold.tables.read import delimited

X = np.random.default_rng(0).normal(size=30).round(3)
SAVERS = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}


def read(source, label=None, **options):
    return read_data(source, "features", label, ReadOptions.of(**options))


@pytest.fixture
def csv(save):
    def csv(name="t.csv", **columns):
        return save(pd.DataFrame(columns).to_csv(index=False), name)

    return csv


@pytest.fixture(params=[*SAVERS, "frame"])
def stored(request, tmp_path):
    def stored(frame):
        if request.param == "frame":
            return frame
        getattr(frame, SAVERS[request.param])(path := tmp_path / f"t.{request.param}", index=False)
        return path

    return stored


@pytest.mark.parametrize(("name", "n_rows"), [("dose", 6), ("strength", 6), ("year", 30)])
def test_a_first_column_that_runs_up_by_one_may_be_a_feature(csv, name, n_rows):
    assert read(csv(**{name: range(1, n_rows + 1)}, x=X[:n_rows])).feature_names == (name, "x")


def test_a_long_counter_of_unknown_meaning_is_named(csv):
    path = csv(plot=range(1, 31), x=X)
    with pytest.raises(InputError, match=r"column 'plot' runs up by one.*--id plot.*--features"):
        read(path)
    assert read(path, id="plot").feature_names == ("x",)
    assert read(path, features="plot,x").feature_names == ("plot", "x")


@pytest.mark.parametrize("columns", [{"ID": [1.5, 2, 1.5]}, {"OD": [9, 7, 9], "ID": [3, 5, 4]}])
def test_an_inner_diameter_is_a_feature(stored, columns):
    assert read(stored(pd.DataFrame(columns).assign(x=X[:3]))).feature_names == (*columns, "x")


def test_an_id_of_fractions_that_never_repeat_is_unclear(csv):
    with pytest.raises(InputError, match="column 'ID' holds fractions that never repeat"):
        read(csv(x=1.5, ID=X))
    assert read(csv(x=1.5, sample_id=X)).feature_names == ("x",)


def test_padding_is_no_part_of_a_category(save):
    assert read(save("x,c\n1,red\0\n5,red\n2,blue\n")).categories == {1: ("blue", "red")}


def test_times_are_the_same_days_in_every_container(stored):
    frame = pd.DataFrame(
        {
            "sold": pd.to_datetime(["1970-01-03 06:00", None, "2024-02-01 00:00"]),
            "born": [dt.date(1969, 12, 31), dt.date(1970, 2, 1), None],
            "at": [dt.time(6), dt.time(18), None],
            "wait": pd.to_timedelta(["36h", "3h", None]),
        }
    )
    expected = [[2.25, -1, 0.25, 1.5], [np.nan, 31, 0.75, 0.125], [19754, *[np.nan] * 3]]
    source = stored(frame)
    if str(source).endswith(".xlsx"):
        # pandas would store a duration as a bare number.
        book = openpyxl.Workbook()
        for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy()]:
            book.active.append(list(row))
        book.save(source)
    for table in read(source), read_query(source, read(frame), None):
        assert_array_equal(table.values, expected)


@pytest.mark.parametrize(
    "style",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%Y/%m/%d", "%Y年%m月%d日", "%d %b %Y"),
        *("%B %d, %Y", "%d-%b-%y", "%Y-%m-%dT02:00:00+02:00", "%m/%d/%Y 12:00 AM", "%a, %d %b %Y"),
    ],
)
def test_dates_in_any_style(csv, style):
    days = pd.to_datetime(["2024-02-01", "2024-03-25", "1999-11-12"])
    table = read(csv(sold=days.strftime(style), x=X[:3]))
    assert_array_equal(table.values[:, 0], [19754, 19807, 10907])


@pytest.mark.parametrize(
    "cells",
    [("1:30", "36:00:00"), ("90 min", "1.5 days"), ("PT1H30M", "P1DT12H"), ("1h 30m", "36h")],
)
def test_durations_in_any_style(csv, cells):
    assert_allclose(read(csv(wait=cells, x=X[:2])).values[:, 0], [1.5 / 24, 1.5])


def test_the_order_of_day_and_month_is_never_guessed(csv, monkeypatch):
    reference = read(csv(sold=["2024-01-05", "2024-03-01"]))
    with pytest.raises(InputError, match="whether '01/02/2024' has the day or the month first"):
        read_query(csv(sold=["01/02/2024"]), reference, None)
    for last in "02/13/2024", "soon", "45000":
        with pytest.raises(InputError, match="row 4, column 'sold'"):
            read_query(csv(sold=["13/02/2024", "01/02/2024", last]), reference, None)
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 25)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_RANGE", (90, 90))
    path = csv(sold=["01/02/2024"] * 200 + ["13/02/2024"])
    assert read_query(path, reference, None).values[0, 0] == 19754


def test_a_date_of_sale_decides_the_price(tmp_path):
    days = np.random.default_rng(0).permutation(300)
    frame = pd.DataFrame({"sold": pd.to_datetime(days, unit="D"), "price": 2.0 * days})
    Reference().fit(frame, target="price").save(tmp_path / "m.nearfold")
    result = load(tmp_path / "m.nearfold").predict({"sold": "1970-04-11"})
    assert abs(result["prediction"].item() - 200) < 5


def test_a_list_is_a_feature_for_each_place(stored):
    frame = pd.DataFrame({"v": [None, [1.5, 2], [3, -4e-9]], "x": X[:3]})
    table = read(source := stored(frame))
    assert table.feature_names == ("v[1]", "v[2]", "x")
    assert_array_equal(table.values[:, :2], [[np.nan, np.nan], [1.5, 2], [3, -4e-9]])
    assert_array_equal(read_query(source, table, None).values, table.values)
    assert read(source, features="v").feature_names == ("v[1]", "v[2]")
    source = stored(frame.assign(v=[[1.0], [1.0], [2.0, 3]]))
    with pytest.raises(InputError, match=r"column 'v'.*one length.*--ignore v"):
        read(source)
    assert read(source, ignore="v").feature_names == ("x",)


def test_a_record_is_a_feature_for_each_field(tmp_path):
    pd.DataFrame({"p": [{"x": 1.5, "y": 2}, {"x": 3, "y": 1}]}).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").feature_names == ("p.x", "p.y")


@pytest.mark.parametrize("cells", [("1. Yes", "2. No"), ("1 Yes", "2 No"), ("1) a", "2) b")])
def test_numbered_answers_are_categories(csv, cells):
    assert read(csv(x=X, insured=cells * 15)).categories == {1: cells}


def test_a_code_is_one_category_with_or_without_its_point(csv):
    paths = csv(code=[1, 2], y=list("ab")), csv("q.csv", code=[2.0, 1.0])
    for table in read_pair(*paths, "y", ReadOptions(categorical=("code",))):
        assert table.categories == {0: ("1", "2")}


def test_a_column_that_is_blank_in_the_reference_is_left_out(stored, csv):
    reference = read(stored(pd.DataFrame({"x": X, "note": None})))
    assert "'note' is empty, so it is left out" in reference.notes[0]
    assert read_query(csv(x=[1], note=["late"]), reference, None).feature_names == ("x",)


def test_a_merged_range_has_its_value_throughout(tmp_path):
    book = openpyxl.Workbook()
    for row in ["Survey"], ["x", "y", "z"], [1.5, 2, 3], [None, 4, None], [None, 5, 6]:
        book.active.append(row)
    for cells in "A1:C1", "A3:A5", "B4:C4":
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    table = read(tmp_path / "t.xlsx")
    assert table.feature_names == tuple("xyz")
    assert_array_equal(table.values, [[1.5, 2, 3], [1.5, 4, 4], [1.5, 5, 6]])


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_are_refused(tmp_path, engine):
    frame = pd.DataFrame({"x": [1.5, 2], "twice": ["=2*B2", "=2*B3"]})
    frame.to_excel(tmp_path / "t.xlsx", index=False, engine=engine, startcol=1)
    with pytest.raises(InputError, match="cell C2: its formula was never calculated"):
        read(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", ignore="twice").feature_names == ("x",)


def test_a_calculated_formula_gives_its_result(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as writer:
        pd.DataFrame({"x": [1.5, 0], "twice": None}).to_excel(writer, index=False)
        for row, value in (2, 3), (3, 0):
            writer.sheets["Sheet1"].write_formula(f"B{row}", f"=2*A{row}", None, value)
    assert_array_equal(read(tmp_path / "t.xlsx").values, [[1.5, 3], [0, 0]])


GENE_TABLES = {
    "htseq": "gene\ts1\ts2\nA\t1\t2\nB\t3\t5\n__no_feature\t900\t70\n__ambiguous\t8\t9\n",
    "star": "gene\ts1\ts2\nN_unmapped\t90\t7\nN_noFeature\t8\t9\nA\t1\t2\nB\t3\t5\n",
    "featurecounts": '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "a.gtf"\n'
    "Geneid\tChr\tStart\tEnd\tStrand\tLength\ts1\ts2\n"
    "A\t1;1\t11;50\t20;90\t+;+\t51\t1\t2\nB\t2\t7\t99\t-\t93\t3\t5\n",
    "otus": "# Constructed from biom file\n#OTU ID\ts1\ts2\ttaxonomy\n"
    "A\t1.0\t2.0\tk__Bacteria; p__Firmicutes\nB\t3.0\t5.0\tk__Archaea\n",
    "remarks": "gene,s1,about,s2\nA,1,a kinase,2\nB,3,,5\n",
    "geo": '!Series_title\t"A study, of 2"\n\n'
    + '!Sample_title\t"one"\t"two"\n' * 50_000
    + '!series_matrix_table_begin\n"ID_REF"\t"s1"\t"s2"\n"A"\t1\t2\n"B"\t3\t5\n'
    "!series_matrix_table_end\n",
}


@pytest.mark.parametrize("name", GENE_TABLES)
def test_annotation_rows_and_columns_are_no_genes_or_samples(save, name):
    table = read(save(GENE_TABLES[name]), transpose=True)
    assert (table.feature_names, list(table.ids)) == (("A", "B"), ["s1", "s2"])
    assert_array_equal(table.values, [[1, 3], [2, 5]])
    named = {"htseq": "'__no_feature'", "featurecounts": "'Length'", "otus": "'taxonomy'"}
    assert named.get(name, "") in " ".join(table.notes)


def test_ignore_names_a_column_of_a_transposed_table(save):
    path = save("gene,score,s1,s2,taxonomy\nA,7,1,2,x\nB,8,3,5,y\n")
    assert list(read(path, transpose=True, ignore="score,taxonomy").ids) == ["s1", "s2"]


@pytest.mark.parametrize(
    "rows", ["c\td\tc\td\n\t\tmeta\tclass\n", "continuous\t1 2\tcontinuous\tdiscrete\n\t\ti\tc\n"]
)
def test_rows_of_types_and_roles_are_no_data(save, rows):
    table = read(save("x\tcode\tw\ty\n" + rows + "1.5\t1\t7\ta\n2\t2\t3\tb\n"), "y")
    assert (table.feature_names, table.categories) == (("x", "code"), {1: ("1", "2")})
    assert list(table.column("y")) == ["a", "b"]


def test_letters_that_could_be_types_are_data(save):
    assert len(read(save("cap,stem,y\nc,d,s\nc,c,t\nd,c,s\n"), "y").ids) == 3


@pytest.mark.parametrize("index", [["kind"], ["name", "kind"]])
def test_a_label_may_be_stored_as_the_index(tmp_path, index):
    frame = pd.DataFrame({"name": list("pqr"), "x": X[:3], "kind": list("aba")})
    frame.set_index(index).to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet", "kind")
    assert (list(table.column("kind")), list(table.ids)) == (list("aba"), list("pqr"))


@pytest.mark.parametrize("options", [{"features": ["x"]}, {"ignore": ["email", "user_id", "w"]}])
def test_what_is_left_out_is_in_a_copy_and_nowhere_else(stored, tmp_path, options):
    people = {"email": [f"secret{at}@a.b" for at in range(30)], "w": X + 1}
    people["user_id"] = [f"secret{at}" for at in range(30)]
    source = stored(pd.DataFrame({**people, "x": X, "y": X > 0}))
    table = read(source, "y", **options)
    assert (list(table.annotations), list(table.ids)) == (["y"], list(range(1, 31)))
    Reference().fit(source, "y", **options).save(tmp_path / "m.nearfold")
    with zipfile.ZipFile(tmp_path / "m.nearfold") as model:
        held = b"".join(map(model.read, model.namelist()))
    assert b"secret" not in held
    assert str(tmp_path).encode() not in held
    write_table(pd.DataFrame({"label": table.ids}), tmp_path / "o.h5ad", table)
    obs = anndata.read_h5ad(tmp_path / "o.h5ad").obs
    assert list(obs["email"]) == people["email"]
    assert_allclose(obs["w"].to_numpy(), X + 1)


def test_an_id_that_is_left_out_still_joins_the_labels(csv):
    labels = csv("labels.csv", id=list("qp"), y=list("ba"))
    table = read(csv(id=list("pq"), x=[1.5, 2]), "y", features="x", labels=labels)
    assert (list(table.column("y")), list(table.ids)) == (list("ab"), [1, 2])


def test_addresses_are_no_ids(csv):
    assert read(csv(email=[f"p{at}@a.b" for at in range(30)], x=X)).ids[0] == 1


@pytest.fixture
def patients():
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(40, 4)), 10, 0) + random.normal(0, 0.05, (400, 4))
    frame = pd.DataFrame(values).add_prefix("x").assign(patient_id=np.repeat(np.arange(40), 10))
    return frame.assign(y=np.repeat(random.choice(list("ab"), 40), 10))


def test_an_id_that_repeats_is_the_group(patients):
    found, told = (Reference().fit(patients, "y", group=group) for group in (None, "patient_id"))
    assert "'patient_id' is named as an id and repeats" in found.summary()
    assert "keep each 'patient_id' whole" in found.summary()
    pd.testing.assert_frame_equal(found.predict(patients), told.predict(patients))
    assert list(found.predict(patients[::10])["id"]) == list(range(40))


@pytest.mark.parametrize(
    "options",
    [
        {"group": "none"},
        {"ignore": "patient_id"},
        {"categorical": "patient_id"},
        {"features": "x0,patient_id"},
    ],
)
def test_unless_told_otherwise(patients, options):
    assert Reference().fit(patients, "y", **options).model.provenance.group is None


def test_an_id_of_the_classes_is_no_group(patients):
    frame = patients.assign(y=patients["patient_id"].astype(str))
    assert Reference().fit(frame, "y").model.provenance.group is None


def test_an_id_of_a_few_stores_is_a_category(csv):
    table = read(csv(store_id=[1, 2, 3] * 10, x=X))
    assert (table.categories, table.group) == ({0: ("1", "2", "3")}, None)


def test_ids_that_repeat_only_in_a_later_chunk_are_none(csv, monkeypatch):
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 25)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_RANGE", (90, 90))
    path = csv(id=[f"r{at % 200}" for at in range(201)], x=1.5)
    assert list(read_query(path, read({"x": X}), None).ids) == list(range(1, 202))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"1," * 999_999 + b"1\n", "1,000,000 columns, and a table may have 500,000"),
        (lambda: b"x,y\n1," + b"a" * 25_000_000, "row of over 20,000,000 characters"),
    ],
)
def test_sizes_past_a_limit_are_refused(tmp_path, make, message):
    (tmp_path / "t.csv").write_bytes(make())
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")


def test_a_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    part = gzip.compress((b"0," * 99 + b"0\n") * 50_000)
    (tmp_path / "t.csv.gz").write_bytes(part * 300)
    with pytest.raises(InputError, match=r"unpacks to about .* GB.*250 times"):
        read(tmp_path / "t.csv.gz")


def test_a_long_cell_is_read(csv):
    assert len(read(csv(x=X[:3], note=["a b, " * 200_000, "c", "d"]), ignore="note").ids) == 3


def mixed_column(values, tmp_path):
    """As a frame and as a file, beginning with each of the values."""
    for start in range(4):
        frame = pd.DataFrame(
            {"x": np.linspace(0.1, 9, 60), "part": np.resize(values, 70)[start:][:60]}
        )
        frame.to_csv(path := tmp_path / "t.csv", index=False)
        yield from (frame, path)


@pytest.mark.parametrize(
    "values",
    [["1151", "AM4", "737-7H4", "SP3"], ["1", "2-3", "4-6", "7+"], ["<=20", "20-40", ">40"]],
)
def test_names_and_bands_are_categories_though_some_are_numbers(values, tmp_path):
    for source in mixed_column(values, tmp_path):
        table = read_table(source)
        assert sorted(table.categories[1]) == sorted(values)


@pytest.mark.parametrize(
    "values",
    [
        ["0", "0.02", "T", "0.1"],
        ["none", "some", "lots", "3", "2", "5"],
        ["950", "1.2k", "3.4M", "7B"],
        ["USD 12", "USD 9", "USD 30", "5"],
        ["<0.1", "<0.5", ">90", "3"],
        ["ND", "BLQ", "LOD", *["0.5", "1.5"] * 5],
        [f"{unit} {at}" for at in range(9) for unit in ("USD", "EUR", "GBP")] + [*"123456789"],
    ],
)
def test_measurements_with_words_among_them_are_refused(values, tmp_path):
    for source in mixed_column(values, tmp_path):
        with pytest.raises(InputError, match=r"column 'part'.*is not a number"):
            read_table(source)


def test_gaps_have_no_say_in_whether_names_are_categories(tmp_path):
    for source in mixed_column(["AM4", "SP3", "LGA", "1151", "1200", "NA"], tmp_path):
        assert len(read_table(source).categories[1]) == 5
