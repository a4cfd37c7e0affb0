"""Text files as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearfold import InputError, NearfoldWarning
from nearfold.tables import ReadOptions, read_table

CLEAN = "width,größe,label\n1.5,-1200.25,café au lait\n2,0.5,007\n3.25,4,NA\n"
VALUES = [[1.5, -1200.25], [2, 0.5], [3.25, 4]]
LABELS = ["café au lait", "007", "NA"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())

SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": " " + QUOTED.replace(",", "   ").replace("\n", " \n "),
    "quoted": QUOTED,
    "quoted decimal commas": QUOTED.replace(".", ","),
    "spaces after commas": QUOTED.replace(",", ", "),
    "spaces round cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title with commas": "Survey, north, spring\n" + CLEAN,
    "title with commas over semicolons": "Survey, north, spring\n" + EUROPEAN,
    "many titles": "# a\n# b\n# c\n# d\nYear:,2024,\n" + CLEAN,
    "group names": "Measures,,Outcome\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "final delimiter": CLEAN.replace("\n", ",\n"),
    "final delimiter below the header": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "label in capitals": CLEAN.replace("label", " LABEL "),
    "separate accents": CLEAN.replace("é", "e\u0301").replace("ö", "o\u0308"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "exponents": CLEAN.replace("1.5", "1.5E+00").replace("0.5", "+5e-1"),
    "minus sign": CLEAN.replace("-", "−"),
    "thousands commas": CLEAN.replace("-1200.25", '"-1,200.25"'),
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", column="label", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, annotations=[column], options=ReadOptions(**options))

    return read


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_reads_as_the_clean_file(read, way):
    table = read(SAVED_AS[way])
    assert table.feature_names == ("width", "größe")
    assert_array_equal(table.values, VALUES)
    assert list(table.column("label")) == LABELS
    assert list(table.ids) == [1, 2, 3]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_unless_cut_short(read, suffix, module):
    content = module.compress(CLEAN.encode())
    assert_array_equal(read(content, f"t.csv.{suffix}").values, VALUES)
    with pytest.raises(InputError, match="damaged"):
        read(content[:-12], f"t.csv.{suffix}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "gb18030"])
def test_other_encodings_need_the_flag(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert list(read(CLEAN.encode(encoding), encoding=encoding).column("label")) == LABELS


def test_an_unknown_encoding_is_named(read):
    with pytest.raises(InputError, match="--encoding klingon is unknown"):
        read(CLEAN, encoding="klingon")


def test_labels_and_ids_stay_as_typed(read):
    table = read("id;x;label\n007;1,5;1.10\n1.10;2,5;1.1\nNA;3,5;\n")
    assert list(table.ids) == ["007", "1.10", "NA"]
    assert list(table.column("label")) == ["1.10", "1.1", None]
    assert_array_equal(table.values, [[1.5], [2.5], [3.5]])


def test_missing_cells_and_truth_values(read):
    table = read("a,b,c\n,NA,TRUE\n?,#N/A,false\n1,NaN,\n#DIV/0!,2,#VALUE!\n")
    gap = np.nan
    assert_array_equal(table.values, [[gap, gap, 1], [gap, gap, 0], [1, gap, gap], [gap, 2, gap]])


@pytest.mark.parametrize("column", ["3", "label"])
def test_no_header(read, column):
    table = read(CLEAN.split("\n", 1)[1].replace("007", "b"), column=column)
    assert table.feature_names is None
    assert_array_equal(table.values, VALUES)
    assert list(table.column(column)) == ["café au lait", "b", "NA"]
    assert "no header" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("1,5;2,5\n3,5;4,5\n", None, [[1.5, 2.5], [3.5, 4.5]]),
        ("5,3,1\n", None, [[5, 3, 1]]),
        ("1,,\n2,3,4\n5,7,6\n", None, [[1, np.nan, np.nan], [2, 3, 4], [5, 7, 6]]),
        ("0,1\n1,0\n1,1\n0,0\n", None, [[0, 1], [1, 0], [1, 1], [0, 0]]),
        ("0,1,2\n.5,.2,.1\n.1,.2,.3\n", ("0", "1", "2"), [[0.5, 0.2, 0.1], [0.1, 0.2, 0.3]]),
        (",0,1\n0,7,8\n1,9,6\n", ("0", "1"), [[7, 8], [9, 6]]),
        ("400,410,label\n3,2,a\n", ("400", "410"), [[3, 2]]),
        ("1,2,3,4,5,6,7,8\n9,8,7,6,5,4,3,2\n", tuple("12345678"), [[9, 8, 7, 6, 5, 4, 3, 2]]),
        ("petal width\n1.5\n2\n", ("petal width",), [[1.5], [2]]),
        ("a b,c d\n1, 2\n3, 4\n", ("a b", "c d"), [[1, 2], [3, 4]]),
        ("a;b\n1,234;5\n2,500;6\n", ("a", "b"), [[1.234, 5], [2.5, 6]]),
        ("a,b,label\n1,2,x;y\n3,4,x;z\n", ("a", "b"), [[1, 2], [3, 4]]),
        ('a,b\n12%,"$1,200.5"\n50%,-$3\n', ("a", "b"), [[0.12, 1200.5], [0.5, -3]]),
        ("a;b\n12,5 %;1.200,5\u00a0€\n;-3 €\n", ("a", "b"), [[0.125, 1200.5], [np.nan, -3]]),
        ("长,宽,label\n1,2,是\n", ("长", "宽"), [[1, 2]]),
    ],
)
def test_headers_and_delimiters_are_told_from_data(read, text, names, values):
    table = read(text)
    assert table.feature_names == names
    assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv holds no table"),
        ("a,b,label\n", "t.csv has no rows"),
        ("label\nx\ny\n", "no features"),
        ("Title\n\na,b\n1,2\n\n \n3,four\n", r"t.csv, row 7, column 'b': 'four'.*--ignore.*--id"),
        ("a,b\n1,2\n3,-inf\n", "row 3, column 'b': the value is infinite"),
        ("a,b\n1,2\n3,1e999\n", "row 3, column 'b': the value is infinite"),
        ("a,b\ncm,kg\n1,2\n3,4\n", "row 2, column 'a': 'cm'"),
        ("a,b,label\ncm,kg,\n1,2,x\n3,4,y\n", "row 2, column 'a': 'cm'"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n", "row 4: the table has 3 columns, but '7,8' has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: the table has 2 columns"),
        ('a,label\n1,x\n2,"y\n3,z\n', "row 3: a double quote opens"),
        ("a\tb\n1,234\t5\n", "row 2, column 'a'.*decimals or thousands"),
        ("a;b\n1,5;2,5\n3,5;4.5\n", "row 3, column 'b': '4.5'"),
        ("a,b\n12%,1\n15,2\n", "row 2, column 'a': '12%'"),
        ("a,b\n$12,1\n€15,2\n", r"row 2, column 'a': '\$12'"),
        ("a,b\n12 cm,1\n15 cm,2\n", "row 2, column 'a': '12 cm'"),
        ("a,Label,LABEL\n1,x,y\n", "2 columns called 'label'"),
        ("a,,b\n1,2,3\n", "column 2 has no name"),
        ("a,b,lable\n1,2,x\n3,4,5\n", "no column 'label'. Did you mean 'lable'"),
        ("id,a,label\np,1,x\nq,2,y\nTotal,3,\n", "row 4.*totals"),
    ],
)
def test_unusable_files_get_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_decimal_mark_can_be_given(read):
    assert read("a\tb\n1,234\t5\n", decimal=".").values[0, 0] == 1234
    assert read("a\tb\n1,234\t5\n", decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1.234;5\n", decimal=",").values[0, 0] == 1234
    with pytest.warns(NearfoldWarning, match="--decimal"):
        assert read("a;b\n1.234;5\n").values[0, 0] == 1.234


def test_a_target_honours_the_decimal_mark(read):
    assert_array_equal(read("a;y\n1;2,5\n2;\n", column="y").numbers("Y "), [2.5, np.nan])
    with pytest.raises(InputError, match=r"t\.csv, row 3, column 'y': 'high' is not a number"):
        read("a;y\n1;2,5\n2;high\n", column="y").numbers("y")


@pytest.mark.parametrize("seed", range(60))
def test_random_tables_survive_random_dialects(read, seed):
    random = np.random.default_rng(seed)
    n_rows, width = random.integers(1, 90), random.integers(2, 7)
    values = random.normal(size=(n_rows, width)) * 10.0 ** random.integers(-8, 8, size=width)
    values[1:][random.random((n_rows - 1, width)) < 0.1] = np.nan
    words = ["a b", 'say "x"', "1,5", "x;y", "two\nlines", "1.10", "NA", "是", "#1", 'p, "q"']
    labels = list(random.choice(words, n_rows))
    delimiter, decimal = random.choice(list(",;\t")), random.choice(list(".,"))
    rows = [[str(v).replace(".", decimal).replace("nan", "") for v in row] for row in values]
    names = [f"size {at}, cm" for at in range(width)]
    at = random.integers(width + 1)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=seed % 2 * csv.QUOTE_ALL)
    writer.writerows([["A title"], []][: random.integers(3)])
    for row, label in zip([names, *rows], ["label", *labels], strict=True):
        writer.writerow([*row[:at], label, *row[at:]])

    table = read(text.getvalue())
    assert table.feature_names == tuple(names)
    assert_array_equal(table.values, values)
    assert list(table.column("label")) == labels


@pytest.mark.parametrize("seed", range(8))
def test_scrambled_text_is_refused_by_name_or_read_without_inventing_anything(read, seed):
    random = np.random.default_rng(seed)
    pieces = [*',,,;\t \n\n\r"1123.-', "a", "label", "id", "NA", "é"]
    refusals, n_read = [], 0
    for _ in range(120):
        text = "".join(random.choice(pieces, random.integers(40)))
        try:
            table = read(text)
        except InputError as error:
            refusals.append(str(error))
            continue
        n_read += 1
        assert 0 < len(table.values) == len(table.ids) == len(table.annotations)
        assert len(table.values) <= len(text.splitlines())
        # Every number has its digits in the text, and every word is there, apart from marks.
        bare = re.sub(r'[\s".,]', "", text)
        numbers = np.delete(table.values, list(table.categories), axis=1)
        for number in numbers[~np.isnan(numbers)]:
            assert re.sub(r"\D", "", str(number)).strip("0") in bare
        words = [*table.annotations.to_numpy().ravel(), *sum(table.categories.values(), ())]
        assert all(re.sub(r'[\s".,]', "", word) in bare for word in words if word)
        # What was understood reads the same from a clean file.
        clean = pd.DataFrame(numbers).add_prefix("x").assign(label="a").to_csv(index=False)
        if numbers.size:
            again = read(clean, features=tuple(f"x{at}" for at in range(numbers.shape[1])))
            assert_array_equal(again.values, numbers)
    assert n_read > 5
    assert all("t.csv" in message for message in refusals)


@pytest.mark.parametrize("name", ["csv.csv", "csv2.csv", "table.txt"])
def test_files_written_by_r(real_data, name):
    expected = pd.read_csv(real_data / "user_files/iris_write_csv.csv", index_col=0)
    table = read_table(real_data / f"user_files/iris_write_{name}", annotations=["species"])
    assert table.feature_names == tuple(expected.columns[:4])
    assert_array_equal(table.values, expected.iloc[:, :4])
    assert list(table.column("species")) == list(expected["Species"])
    assert list(table.ids) == [str(number) for number in expected.index]


@pytest.mark.parametrize("header", [[], [["", "kind"]], [["cell id", "kind"]]])
@pytest.mark.parametrize("kind", ["Cluster {}", "Layer 2,{}", "T cell {} naive"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_number_within_a_label_does_not_split_it(save, header, kind, delimiter):
    rows = [[f"cell{at}", kind.format(at % 3)] for at in range(8)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(header + rows[::-1])
    table = save("id,x\n" + "".join(f"cell{at},{at}.5\n" for at in range(8)))
    options = ReadOptions(labels=save(text.getvalue(), "labels.csv"))
    found = read_table(table, annotations=["kind"], name="the table", options=options)
    assert list(found.column("kind")) == [label for _, label in rows]
