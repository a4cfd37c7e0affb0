import numpy as np
from scipy import sparse

from nearfold.reference import validation
from nearfold.reference.examples import Examples, folds, in_canonical_order, sample
from nearfold.reference.matrices import column_ranges
from nearfold.reference.options import Recipe
from nearfold.reference.selection import first_near_best


def uneven():
    answers = np.repeat([0, 1, 2], [900, 98, 2])
    values = np.random.default_rng(0).normal(size=(1000, 3))
    return in_canonical_order(Examples(values, answers, np.array(list("abc"))))


def test_folds_hold_each_row_out_once_and_spread_the_classes():
    examples = uneven()
    splits = list(folds(examples, 5, seed=0))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(1000))
    assert all(sorted([*train, *test]) == list(range(1000)) for train, test in splits)
    counts = [np.bincount(examples.answers[test], minlength=3) for _, test in splits]
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_sample_keeps_proportions_and_every_class():
    assert list(np.bincount(sample(uneven(), 101).answers)) == [90, 10, 1]


def test_a_near_tie_goes_to_the_earlier_candidate_and_a_clear_gain_does_not():
    wrong = np.zeros((3, 200))
    wrong[0, :21], wrong[1, 30:50], wrong[2, :5] = 1, 1, 1
    assert first_near_best(wrong[:2]) == 0
    assert first_near_best(wrong) == 2


def test_a_large_reference_of_cells_fits_each_fold_to_a_sample(monkeypatch):
    monkeypatch.setattr(validation, "_ROWS_FITTED", 100)
    monkeypatch.setattr(validation, "_ENTRIES_FITTED", 1)
    examples = Examples(np.ones((1000, 2)), np.repeat([0, 1, 2], [700, 295, 5]), np.arange(3))
    cells = Recipe("expression", "ridge", 1.0, "euclidean", True, None)
    for train, test in validation.enough_folds(examples, cells):
        assert np.abs(np.bincount(examples.answers[train]) - [70, 29.5, 0.5]).max() <= 1
        assert not set(train) & set(test)
    table = Recipe("none", "none", None, "euclidean", True, None)
    assert len(validation.enough_folds(examples, table)[0][0]) == 800


def test_sparse_column_ranges_count_zeros_and_skip_gaps():
    values = np.array([[1, -2, 0, np.nan, 0], [3, 0, 0, 4, np.nan], [2, -1, 0, 5, 6]])
    lowest, highest = column_ranges(sparse.csr_matrix(values))
    assert (list(lowest), list(highest)) == ([1, -2, 0, 4, 0], [3, 0, 0, 5, 6])
