import numpy as np

from nearfold.labelling import ClassHead
from nearfold.labelling.examples import in_canonical_order
from nearfold.labelling.selection import first_near_best


def uneven():
    answers = np.repeat([0, 1, 2], [900, 98, 2])
    values = np.random.default_rng(0).normal(size=(1000, 3))
    return in_canonical_order(values.__getitem__, ClassHead(answers, np.array(list("abc"))), None)[
        0
    ]


def test_folds_hold_each_row_out_once_and_spread_the_classes():
    examples = uneven()
    splits = list(examples.folds())
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(1000))
    assert all(sorted([*train, *test]) == list(range(1000)) for train, test in splits)
    counts = [np.bincount(examples.head.answers[test], minlength=3) for _, test in splits]
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_sample_keeps_proportions_and_every_class():
    assert list(np.bincount(uneven().sample(101).head.answers)) == [90, 10, 1]


def test_a_near_tie_goes_to_the_earlier_candidate_and_a_clear_gain_does_not():
    wrong = np.zeros((3, 200))
    wrong[0, :21], wrong[1, 30:50], wrong[2, :5] = 1, 1, 1
    assert first_near_best(wrong[:2]) == 0
    assert first_near_best(wrong) == 2
