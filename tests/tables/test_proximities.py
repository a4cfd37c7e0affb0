"""Matrices of pairs, as people save them."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from nearfold.errors import InputError
from nearfold.tables import ReadOptions, distances_of_similarities, read_data

NAMES = ["Oslo", "New York", "São Paulo", "Rome", "Lima"]
D = squareform(pdist(np.random.default_rng(0).normal(size=(5, 3)))).round(2)
PARTS = {
    "square": lambda i, j: True,
    "square, no diagonal": lambda i, j: i != j,
    "lower": lambda i, j: j <= i,
    "lower, no diagonal": lambda i, j: j < i,
    "upper": lambda i, j: j >= i,
    "upper, no diagonal": lambda i, j: j > i,
}


@pytest.fixture
def read(tmp_path):
    def read(text, holds="distances", label=None, **options):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        return read_data(tmp_path / "m.csv", holds, label, ReadOptions(**options))

    return read


def written(part="square", names=NAMES, sides="both", corner=("",), mark=",", blanks="padded"):
    rows = [[str(D[i, j]) if PARTS[part](i, j) else "" for j in range(5)] for i in range(5)]
    if blanks == "dropped":
        rows = [[cell for cell in row if cell] for row in rows]
    if sides in ("both", "rows"):
        rows = [[name, *row] for name, row in zip(names, rows, strict=True)]
    if sides in ("both", "columns"):
        rows.insert(0, [*corner, *names] if sides == "both" else names)
    return "".join(mark.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("sides", ["both", "rows", "columns", "none"])
@pytest.mark.parametrize("blanks", ["padded", "dropped"])
@pytest.mark.parametrize("part", PARTS)
def test_any_part_with_any_names(read, part, blanks, sides):
    if (part, blanks) == ("square, no diagonal", "dropped"):
        blanks = "padded"
    table = read(written(part, sides=sides, blanks=blanks))
    np.testing.assert_array_equal(table.values, D)
    assert list(table.ids) == ([1, 2, 3, 4, 5] if sides == "none" else NAMES)


@pytest.mark.parametrize("names", [NAMES, ["434", "445", "465", "472", "490"], list("01234")])
@pytest.mark.parametrize("corner", [(), ("",), ("city",)])
@pytest.mark.parametrize("part", PARTS)
def test_any_corner_and_numbers_as_names(read, part, corner, names):
    table = read(written(part, names, corner=corner, mark="\t"))
    np.testing.assert_array_equal(table.values, D)
    assert list(table.ids) == names


@pytest.mark.parametrize(
    "text",
    [
        "  a b\nb 3\nc 4 5\n",  # As R prints a dist.
        ",b,c\na,3,4\nb,,5\n",
        ",a,b,c\nb,3\nc,4,5\n",
        ",a,b\na\nb,3\nc,4,5\n",
        "3\na\nb 3\nc 4 5\n",  # PHYLIP.
        "3\na 0 3 4\nb 3 0 5\nc 4 5 0\n",
        ",c,a,b\na,4,0,3\nb,5,3,0\nc,0,4,5\n",
        ",A, B ,C\na,-,3,4\nb,3,-,5\nc,4,5,-\n",
        ",a,b,c\na,0,0,0\nb,3,0,0\nc,4,5,0\n",
        ",a,b,c\na,0,NA,4\nb,3,0,NA\nc,NA,5,0\n",
        "\ufeffsep=;\r\nRoads, in km;;;\r\n\r\n;a;b;c;\r\n"
        "a;0;3,0;4,0;\r\nb;3,0;0;5,0;\r\n;;;\r\nc;4;5;0;",
        "c,b,a,\n4,3,0,a\n5,0,3,b\n0,5,4,c\n",
        "c,b,a,city\n,,0,a\n,0,3,b\n0,5,4,c\n",
        ",,a,b,c\n,a,0,3,4\n,b,3,0,5\n,c,4,5,0\n",
    ],
)
def test_other_ways_to_write_a_triangle(read, text):
    table = read(text)
    np.testing.assert_array_equal(table.values, squareform([3, 4, 5]))
    assert list(table.ids) == list("abc")


def test_names_that_r_has_mangled_agree(read):
    assert list(read('"",X1,New.York\n1,0,2\nNew York,2,0\n').ids) == ["1", "New York"]


def test_pandas_without_its_index(read):
    np.testing.assert_array_equal(read(pd.DataFrame(D).to_csv(index=False)).values, D)


def test_a_blank_pair_is_missing_and_a_zero_is_not(read):
    values = read(",a,b,c\na,0,,0\nb,,0,5\nc,0,5,0\n").values
    np.testing.assert_array_equal(values, squareform([np.nan, 0, 5]))


@pytest.mark.parametrize(
    "text",
    ["n,kind,a,b,c\na,x,0\nb,y,3,0\nc,x,4,5,0\n", "kind,,a,b,c\nx,a,0\ny,b,3,0\nx,c,4,5,0\n"],
)
def test_a_column_of_labels_is_set_aside(read, text):
    table = read(text, label="Kind")
    np.testing.assert_array_equal(table.values, squareform([3, 4, 5]))
    assert list(table.column("kind")) == list("xyx")


def test_inner_products_give_back_their_distances(read):
    points = np.random.default_rng(1).normal(size=(5, 3))
    table = read(pd.DataFrame(points @ points.T, NAMES, NAMES).to_csv(), "similarities")
    np.testing.assert_allclose(distances_of_similarities(table), squareform(pdist(points)))


def test_similarities_with_no_diagonal_get_one(read):
    table = read("a\nb,.5\nc,-.2,.1\n", "similarities")
    np.testing.assert_array_equal(table.values, squareform([0.5, -0.2, 0.1]) + np.eye(3))
    assert "took 1 where its diagonal is empty" in table.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no matrix"),
        (",a,b,c\na,0,3,4\nb,3,0,5\nc,4,6,0\n", "'b' and 'c' has 5 one way and 6 the other"),
        (",a,b,d\na,0,3,4\nb,3,0,5\nc,4,5,0\n", "Only a row: 'c'. Only a column: 'd'"),
        (",a,b,c\na,0,3,4\nb,3,0,five\nc,4,5,0\n", "row 3, column 'c': 'five' is not a number"),
        (",a,b,c\na,0,3,4\nb,3,0,inf\nc,4,5,0\n", "row 3, column 'c': the value is infinite"),
        (",a,b,c\na,0,3,4\nb,3,0,5,6\nc,4,5,0\n", "row 3: 4 values"),
        (",a,b,c\na,1,.3,.4\nb,.3,1,.5\nc,.4,.5,1\n", "use --similarities"),
        (",a,b,c\na,0\nb,-3,0\nc,4,5,0\n", "negative distance -3"),
        (",a,b,c\na,0\nb,3,0\nc,,,0\n", "no value between 'c' and any other"),
        (",a,b\na,0,3\nb,3,0\nMean,1.5,1.5\n", "Only a row: 'Mean'"),
        (",a,b,Sum\na,0,3,3\nb,3,0,3\n", "Only a column: 'Sum'"),
        (",a,b,c\na\nb,3\nc,4,5\nTotal,7,5,0\n", "Only a row: 'Total'"),
        ("```\n,a,b\na,0,3\nb,3,0\n```\n", "Only a row: '```'"),
        (",a,b\n,km,km\na,0,3\nb,3,0\n", "row 2 has no name"),
        ("a,b,c\n0,3,4\n3,0,5\n", "A matrix of pairs needs"),
        ("x,y\n1,2\n3,4\n5,6\n7,8\n", "table of features"),
    ],
)
def test_what_is_not_a_matrix_of_distances_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_distances_given_as_similarities_are_refused(read):
    with pytest.raises(InputError, match="Use --distances"):
        read(written(), "similarities")
