"""Categories, chosen features, transposed tables and labels in a second file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pairs import read_pair

from nearfold import InputError
from nearfold.tables import ReadOptions, read_data, read_table

UPRIGHT = "id,x,y,label\np,1.5,2,a\nq,3,4.5,b\nr,5,9,a\n"
TURNED = "id,p,q,r\nx,1.5,3,5\ny,2,4.5,9\nlabel,a,b,a\n"
VALUES = [[1.5, 2], [3, 4.5], [5, 9]]


@pytest.fixture
def read(save):
    def read(text, label=None, **options):
        return read_data(save(text), "features", label, ReadOptions(**options))

    return read


def texts(table, at):
    return [
        None if np.isnan(code) else table.categories[at][int(code)] for code in table.values[:, at]
    ]


def test_words_are_categories_and_gaps_are_missing(read):
    table = read("x,pain\n1,None\n2, low\n3,NA\n7,\n5,low\n")
    assert texts(table, 1) == ["None", "low", None, None, "low"]
    assert "'pain'" in table.notes[0]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("top", ["", "cap,stem,label\n", "Fungi\n\ncap,stem,label\n"])
def test_a_table_of_words_alone(read, delimiter, top):
    text = top + "dark red,long,yes\ndark red,short,no\npale,long,yes\n"
    table = read(text.replace(",", delimiter), "label" if top else "3")
    assert texts(table, 0) == ["dark red", "dark red", "pale"]


def test_numbers_among_words_need_the_flag(read):
    text = "x,doors\n1,2\n7,5more\n3,2\n"
    with pytest.raises(InputError, match=r"row 3, column 'doors'.*--categorical doors"):
        read(text)
    assert texts(read(text, categorical=("Doors",)), 1) == ["2", "5more", "2"]


def test_remarks_are_left_out_and_dates_are_not(read):
    rows = "".join(f"{at % 3},2024-01-0{1 + at % 2},note {at},ok\n" for at in range(6))
    table = read("x,day,remark,state\n" + rows)
    assert (table.feature_names, len(table.notes)) == (("x", "day"), 3)


def test_names_give_the_ids_from_any_column(read):
    assert list(read("x,sample\n" + "".join(f"1,{name}\n" for name in "pqrst")).ids) == list(
        "pqrst"
    )


def test_a_first_column_of_distinct_whole_numbers_is_mentioned(read):
    assert "--id" in read("tag,x\n5,1\n3,0\n8,1\n12,0\n9,1\n").notes[0]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        *((name, "1043 877 15") for name in ("Sample", "patient number", "SAMPLEID", "id_plot")),
        ("...1", "4 9 1"),
        ("name", "007 A12 1.10"),
        ("tag", "140 007 012"),
    ],
)
def test_ids_may_look_like_numbers(read, name, ids):
    table = read(f"{name},x\n" + "".join(f"{cell},2.5\n" for cell in ids.split()))
    assert (list(table.ids), table.feature_names) == (ids.split(), ("x",))


@pytest.mark.parametrize("text", ["obs,x\n1.5,1\n2.25,1\n", "x,cell number\n1,40\n1,75\n"])
def test_a_measurement_may_be_called_like_an_id(read, text):
    assert read(text).values.shape == (2, 2)


@pytest.mark.parametrize(("last", "kind"), [("Mean,2.5,4.33,", "means"), (",10,17.3,", "totals")])
def test_a_row_that_sums_up_the_others_is_refused(read, last, kind):
    with pytest.raises(InputError, match=f"row 6.* holds the {kind}"):
        read(f"id,x,y,label\np,1,2,a\nq,2,4.3,b\nr,4,5,a\ns,3,6,b\n{last}\n", "label")


def test_average_may_be_a_class(read):
    assert len(read("x,grade\n300,average\n301,good\n300,average\n", "grade").ids) == 3


@pytest.mark.parametrize(
    "text", ["# x y\n1.5 2\n3 4.5\n", "# x,y\n1.5,2\n3,4.5\n# end\n", "x\u200b,y\n1.5,2\n3,4.5\n"]
)
def test_comment_signs_and_invisible_marks_are_no_part_of_a_name(read, text):
    table = read(text)
    assert (table.feature_names, table.values.tolist()) == (("x", "y"), VALUES[:2])


def test_years_are_names_unless_the_rows_hold_them_too(read):
    assert read("country,2019,2020\nChad,1.5,2\nPeru,3,4.5\n").feature_names == ("2019", "2020")
    assert len(read("Chad,2019,2020\nPeru,1999,2004\nMali,2001,2002\n").ids) == 3


def test_a_query_has_a_header_of_numbers_if_they_name_the_features(save):
    reference = save("450,550,label\n1.5,2,a\n3,4.5,b\n")
    _, query = read_pair(reference, save("550,450\n2,1.5\n9,5\n", "q.csv"), "label", ReadOptions())
    assert (query.feature_names, len(query.ids)) == (("550", "450"), 2)


@pytest.mark.parametrize(("top", "label"), [("grade,x,label\n", "label"), ("", "3")])
def test_a_query_has_the_categories_of_its_reference(save, top, label):
    reference = save(top + "A,0.5,u\nB,1,v\nA,7,u\n")
    for cell in "C", "1":
        query = save(top.replace(",label", "") + f"{cell},0.5\n", "q.csv")
        assert texts(read_pair(reference, query, label, ReadOptions())[1], 0) == [cell]
    query = save(top.replace(",label", "") + "A,4\nA,big\n", "q.csv")
    with pytest.raises(InputError, match="'big' is not a number"):
        read_pair(reference, query, label, ReadOptions())


def test_a_matrix_may_have_remarks_and_respaced_names(save):
    path = save(",New York,Rome,note\nNewYork,0,7,far\nRome,7,0,\n")
    table = read_data(path, "distances", None, ReadOptions())
    assert_array_equal(table.values, [[0, 7], [7, 0]])
    assert "'note'" in table.notes[0]


def test_durations_are_features_and_one_list_of_words_is_not():
    columns = {"x": [0.5, 2], "tags": [["a"], ["a"]], "wait": pd.to_timedelta([1, 2], "D")}
    assert read_table(pd.DataFrame(columns)).feature_names == ("x", "wait")


def test_a_frame_declares_its_categories():
    table = read_table(pd.DataFrame({"x": [0.5, 2, 1], "zip": pd.Categorical([10, None, 9.0])}))
    assert texts(table, 1) == ["10", None, "9"]


def test_features_and_lists_of_names(read, save):
    text = 'a,"b,c",b,c,note\n1,2,3,4,x\n5,6,7,8,9\n'
    assert read(text, features=("C, a",)).feature_names == ("a", "c")
    assert read(text, features=("b,c",)).feature_names == ("b,c",)
    assert read(text, ignore=("b,c", "a,note")).feature_names == ("b", "c")
    table = read(text, features=(str(save("b\nz\n", "genes.txt")),))
    assert (table.feature_names, "'z'" in table.notes[0]) == (("b",), True)
    for flag in "features", "ignore":
        with pytest.raises(InputError, match="no column 'd'"):
            read(text, **{flag: ("note,d",)})


@pytest.mark.parametrize(
    "text",
    [
        TURNED,
        TURNED.replace("id", ""),
        TURNED.replace("id,", ""),
        "A title\n" + TURNED.replace(",", ";").replace(".", ","),
        ",p,q,r\nlabel,a,b,a\nx,1.5,3,5\ny,2,4.5,9\n",
        "label,a,b,a\nx,1.5,3,5\ny,2,4.5,9\nid,p,q,r\n",
    ],
)
def test_transposed(read, text):
    table = read(text, "label", transpose=True)
    assert (table.feature_names, list(table.ids)) == (("x", "y"), list("pqr"))
    assert_array_equal(table.values, VALUES)
    assert list(table.column("label")) == list("aba")


def test_genes_in_rows_may_have_two_names(read):
    table = read("gene_id,symbol,c1,c2\nE1,A,1,2\nE2,B,3,4\n", transpose=True)
    assert (table.feature_names, table.feature_aliases) == (("E1", "E2"), ("A", "B"))
    with pytest.raises(InputError, match="row 'E2', column 3: 'x'"):
        read("gene,c1,c2\nE1,1,2\nE2,3,x\n", transpose=True)


@pytest.mark.parametrize("texts", [(TURNED, TURNED), (TURNED, UPRIGHT), (UPRIGHT, TURNED)])
def test_transpose_finds_the_input_that_needs_it(save, texts):
    paths = save(texts[0]), save(texts[1], "q.csv")
    for table in read_pair(*paths, "label", ReadOptions(transpose=True)):
        assert_array_equal(table.values, VALUES)


def test_a_query_that_needs_transposing_is_told_so(save):
    with pytest.raises(InputError, match="Add --transpose"):
        read_pair(save(UPRIGHT), save(TURNED, "q.csv"), "label", ReadOptions())


@pytest.mark.parametrize(
    "labels",
    [
        "cell,label\nr,a\nzz,c\nq,b\np,a\n",
        "Label;n;barcode\na;1;r\nb;2;q\na;3;p\na;4;p\n",
        "label\np,a\nq,b\nr,a\n",
        "q\tb\np\ta\nr\ta\n",
        "label\na\nb\na\n",
        "a\nb\na\n",
    ],
)
def test_labels_are_joined_by_id(read, save, labels):
    table = read("id,x\np,1\nq,2\nr,5\n", "label", labels=save(labels, "labels.csv"))
    assert list(table.column("label")) == list("aba")


@pytest.mark.parametrize("labels", [",label\n1,b\n0,a\n2,c\n", "n,label\n2,b\n1,a\n3,c\n"])
def test_rows_without_ids_are_joined_by_number(read, save, labels):
    table = read("x\n1\n7\n5\n", "label", labels=save(labels, "labels.csv"))
    assert list(table.column("label")) == list("abc")


def test_joined_numbers_keep_their_notation_and_gaps_are_counted(read, save):
    table = read("id,x\nA-1,1.5\nB-1,2\n", "y", labels=save("id;y\nB.1;2,5\n", "labels.csv"))
    assert_array_equal(table.numbers("y"), [np.nan, 2.5])
    assert "lacks 1 of the 2" in table.notes[-1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("id,label\nu,a\nv,b\n", "none of the ids"),
        ("id,label\np,a\nq,b\np,c\n", "row 4: the id 'p'"),
        ("id,lable\np,a\nq,b\n", "Did you mean 'lable'"),
        ("label\na\nb\nc\n", "2 rows.* 3"),
    ],
)
def test_labels_that_cannot_be_joined(read, save, labels, message):
    with pytest.raises(InputError, match=message):
        read("id,x\np,1\nq,2\n", "label", labels=save(labels, "labels.csv"))
