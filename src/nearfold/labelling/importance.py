"""Which of a table's features the answers depend on."""

import numpy as np
from scipy import sparse

from nearfold.labelling.heads import Head
from nearfold.labelling.voters import Voters
from nearfold.prepare import Steps, place
from nearfold.runtime import Array, Matrix, progress

MOST_SHUFFLED = 1_000
# So many shuffled rows are answered in all, between these numbers for a feature, by so many voters.
_ROWS_IN_ALL, _FEWEST_ROWS, _MOST_ROWS, _MOST_VOTERS = 20_000, 50, 1_000, 32
# A feature decides the answer if it leaves no more than this part of the error of guessing. That
# is judged on a sample, if it has at least so many rows that could have gone wrong.
_LEFT_OVER, _ROWS_SORTED, _FEWEST_CHANCES = 0.01, 5_000, 20


def losses_when_shuffled(
    voters: Voters, steps: Steps, rows: Array, head: Head, sources: Array
) -> Array:
    """By feature, the rise in the score of held-out `rows`, whose answers `head` has."""
    count = int(np.clip(_ROWS_IN_ALL // (sources.max() + 1), _FEWEST_ROWS, _MOST_ROWS))
    rule = voters.rule._replace(k=min(voters.rule.k, _MOST_VOTERS))
    # The rows are in a shuffled order already, and few are used several times over.
    asked = np.arange(count) % len(rows)
    lenders = (asked + 1 + np.arange(count) // len(rows)) % len(rows)

    def score(values: Array) -> float:
        return float(head.scores(next(voters.outcomes(place(steps, values), [rule])), asked).mean())

    plain, rises = score(rows[asked]), np.zeros(sources.max() + 1)
    with progress("Ranking the features", len(rises)) as advance:
        for feature in np.unique(sources):
            rises[feature] = score(np.where(sources == feature, rows[lenders], rows[asked])) - plain
            advance(1)
    return rises.clip(0)


def decisive(values: Matrix, head: Head) -> Array:
    """The features in whose order each row's answer is like the next one's (Chatterjee 2021)."""
    if sparse.issparse(values) or not 1 < values.shape[1] <= MOST_SHUFFLED:
        return np.empty(0, np.intp)
    answers, found = head.answers[:_ROWS_SORTED], []
    for at, column in enumerate(values[:_ROWS_SORTED].T):
        order = np.argsort(column, kind="stable")[: np.count_nonzero(column == column)]
        if 2 * len(order) > len(answers) and _is_foretold(answers[order], head.codes is None):
            found.append(at)
    return np.array(found, np.intp)


def _is_foretold(answers: Array, is_number: bool) -> bool:
    _, codes, sizes = np.unique(answers, return_inverse=True, return_counts=True)
    if is_number:
        # By rank, so that a logarithm of the answer is seen as plainly as the answer.
        ranks, chances = (np.cumsum(sizes) - sizes)[codes], len(codes) - int(sizes.max())
        missed, guessing = np.sum(np.diff(ranks) ** 2.0), 2 * len(ranks) * ranks.var()
    else:
        chances = len(codes) - max(int(sizes.max()), len(sizes))
        missed = np.float64(np.count_nonzero(np.diff(codes)) - len(sizes) + 1)
        guessing = len(codes) - sizes @ sizes / len(codes)
    return bool(missed <= _LEFT_OVER * guessing and chances >= _FEWEST_CHANCES)
