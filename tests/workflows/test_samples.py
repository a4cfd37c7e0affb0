"""Several samples from Python, and their names."""

import numpy as np
import pandas as pd
import pytest

from nearfold import InputError, NearfoldWarning, Reference
from nearfold.workflows.sample_names import named_samples, short_names

KNOWN = pd.DataFrame({"x": np.arange(20.0), "kind": ["low"] * 10 + ["high"] * 10})
NEW = pd.DataFrame({"x": [1.0, 18.0]}, ["p", "q"])


@pytest.fixture(scope="module")
def reference():
    return Reference(space="none", k=3).fit(KNOWN, label="kind")


def test_each_sample_is_answered_as_it_is_alone_on_its_own_index(reference, tmp_path):
    NEW[::-1].to_csv(path := tmp_path / "q.csv", index=False)
    for samples, sources in (
        ([NEW, path], ["sample 1", str(path)]),
        ({"ill": NEW, 2: path}, ["ill", "2"]),
    ):
        found = reference.predict(samples, ambiguous_below=0.5)
        alone = [reference.predict(each, ambiguous_below=0.5) for each in (NEW, path)]
        expected = pd.concat(alone).assign(source=np.repeat(sources, 2))
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert list(reference.predict([NEW])["source"]) == ["sample 1"] * 2


def test_records_and_columns_are_still_one_table(reference):
    for table in NEW.to_dict("records"), NEW.to_dict("list"):
        found = reference.predict(table)
        assert (list(found["label"]), "source" in found) == (["low", "high"], False)
    assert named_samples({"colour": "red"}) is None
    assert named_samples({"ill": "absent.h5ad"}) == {"ill": "absent.h5ad"}


def test_errors_and_warnings_name_their_sample(reference):
    with pytest.raises(InputError, match=r"^In 'well': "):
        reference.predict({"ill": NEW, "well": NEW.add_prefix("other ")})
    with pytest.warns(NearfoldWarning, match=r"^In 'sample 2': ") as caught:
        reference.predict([NEW, NEW + 500])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("x/a.h5ad y/b.v2.csv.gz", "a b.v2"),
        ("/u/s1/outs/matrix.h5 /u/s2/outs/matrix.h5", "s1 s2"),
        ("/u/ill/1/m.h5 /u/ill/2/m.h5 /u/well/1/m.h5", "ill_1 ill_2 well_1"),
        ("x/a.csv y/A.csv z/b.csv", "x_a y_A b"),
        ("x/a.csv x/a.h5ad", "a_csv a_h5ad"),
        ("x/a.csv y/a.csv x_a.csv", "x_a_csv y_a x_a_csv_2"),
    ],
)
def test_short_names_differ_and_hold_only_the_folders_that_they_need(paths, names):
    assert short_names(named_samples(paths.split())) == names.split()
