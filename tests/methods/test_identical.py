import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from nearfold.methods.routines.identical import RowLookup

FORMS = [np.asarray, np.float32, np.asfortranarray, sparse.csr_array]


def first_equal(queries, rows):
    equal = (queries[:, None] == rows).all(axis=2)
    return np.where(equal.any(axis=1), equal.argmax(axis=1), -1)


@pytest.mark.parametrize("query_form", FORMS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("varied", [slice(3), slice(-3, None)])
def test_finds_the_first_equal_row(varied, form, query_form):
    rows = np.zeros((70, 100))
    rows[:, varied] = np.random.default_rng(0).integers(-1, 2, (70, 3))
    X, queries = rows[:30], -rows[30:]
    lookup = RowLookup(form(X))
    first, copies = lookup.distinct()
    assert_array_equal(first, np.unique(first_equal(X, X)))
    assert_array_equal(X[first][copies], X)
    assert_array_equal(lookup.find(query_form(queries)), first_equal(queries, X))


def test_rows_that_differ_only_at_the_end_are_placed_as_new_once():
    X = np.random.default_rng(0).normal(size=(5, 100))
    queries = X[[3, 1, 1]]
    queries[1:, -1] = 9
    placed = RowLookup(X).place(queries, X[:, -1:], lambda new: new[:, -1:] * len(new))
    assert_array_equal(placed, queries[:, -1:])
