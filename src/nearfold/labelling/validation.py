"""Answers for reference rows from voters and spaces that have not seen them."""

from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

import numpy as np

from nearfold.catalogue import Choices, Trust
from nearfold.labelling.heads import Evidence, Head, joined
from nearfold.labelling.voters import Voters
from nearfold.neighbors import Kriging, Rule
from nearfold.prepare import Steps, place
from nearfold.runtime import DOUBLES, FLOATS, INTEGERS, Array, Frozen, Matrix, Quantity

# The usual value first.
K_VALUES = (5, 7, 3, 10, 15, 1, 20, 30, 50)
# This many held-out rows give an error rate to within a point. With many classes fewer must do.
_ENOUGH_ROWS, _MOST_ENTRIES, _FEWEST_ROWS = 10_000, 2_000_000, 500
# At least this share of held-out rows have a novelty of 1 or less.
_ORDINARY_SHARE = 0.98
# The strangest of a few rows understates the limit, which is doubled for this many.
_FEW_ROWS = 4
UNTESTED_LIMIT = 2.0


class Trial(NamedTuple):
    """One fold: which rows vote and which are asked about, and the positions of each."""

    voters: Array
    asked: Array
    known: Matrix
    placed: Matrix
    # The covariance to krige with, if there is one already.
    kriging: Kriging | None = None

    def among(self, head: Head, chosen: Choices) -> Voters:
        return Voters(self.known, head.take(self.voters), chosen, self.kriging)


class HeldOut(Frozen):
    """What the folds said of reference rows whose answer they could have given."""

    rows: Annotated[Array, Quantity(INTEGERS, "held", below="rows")]
    # A position among the classes, or a number; and for a class, the confidence in it.
    decided: Annotated[Array, Quantity(DOUBLES, "held")]
    confidence: Annotated[Array | None, Quantity(FLOATS, "held")]
    # The error rate, or the mean squared error.
    loss: float
    # Rows of a class that their fold lacked. They are novel there, and are not counted.
    n_unanswerable: int
    n_folds: int
    # The fewest rows that voted in a fold.
    n_voters: int


def splits(fold_of_row: Array, head: Head, is_grouped: bool) -> list[tuple[Array, Array]]:
    """Rows that vote and rows to hold out, for as many folds as it takes to measure the error."""
    if not fold_of_row.any() or not head.option:
        return []
    enough = int(np.clip(_MOST_ENTRIES / head.question.n_columns, _FEWEST_ROWS, _ENOUGH_ROWS))
    sizes = np.bincount(fold_of_row)
    # Groups differ in how well they carry over, so every fold has its say.
    count = len(sizes) if is_grouped else min(len(sizes), -(-enough // int(sizes[0])))
    most = enough // count if is_grouped else enough
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)[:most])
        for fold in range(count)
    ]


def trial_of(rows: Matrix, steps: Steps, voters: Array, asked: Array) -> Trial:
    known, placed = place(steps, rows[voters]), place(steps, rows[asked])
    return Trial(voters, asked, known, placed, kriging_of(steps))


def kriging_of(steps: Steps) -> Kriging | None:
    """The covariance that was learned with this space, if any was."""
    return getattr(steps[-1], "kriging_", None) if steps else None


def validate(trials: Iterable[Trial], head: Head, chosen: Choices) -> tuple[Head, HeldOut | None]:
    """The head calibrated on what the trials show, and the record of that."""
    parts, asked, n_voters, n_unanswerable = [], [], [], 0
    for trial in trials:
        is_fair = head.could_answer(trial.asked, trial.voters)
        n_unanswerable += int(np.count_nonzero(~is_fair))
        n_voters.append(len(trial.voters))
        if is_fair.any():
            parts.append(trial.among(head, chosen).evidence(trial.placed[np.flatnonzero(is_fair)]))
            asked.append(trial.asked[is_fair])
    if not parts:
        return head, None
    evidence: Evidence = joined(parts)
    rows = np.concatenate(asked)
    head = head.calibrated(evidence, rows)
    answers = head.answer(evidence, np.zeros(len(rows)), Trust())
    confidence = None if answers.confidence is None else answers.confidence.astype(np.float32)
    loss = float(head.losses(answers.best, rows).mean())
    counts = n_unanswerable, len(n_voters), min(n_voters)
    return head, HeldOut(rows, answers.best.astype(np.float64), confidence, loss, *counts)


def losses_by_k(
    trials: Iterable[Trial], head: Head, chosen: Choices
) -> Iterator[tuple[int, float]]:
    """The held-out loss under other numbers of neighbours, and under the one chosen."""
    counts = sorted({chosen.k or 1, *(k for k in K_VALUES if k < len(head.answers))})
    rules, losses = [Rule(k, chosen.weights) for k in counts], []
    for trial in trials:
        decided = trial.among(head, chosen).decisions(trial.placed, rules)
        losses.append(
            head.losses(decided, trial.asked)[:, head.could_answer(trial.asked, trial.voters)]
        )
    return zip(counts, np.hstack(losses).mean(axis=1).tolist(), strict=True)


def novelty_limit(strangeness: list[Array]) -> float:
    """What a row's strangeness is divided by, from that of held-out rows of known classes."""
    if not (count := sum(map(len, strangeness))):
        return UNTESTED_LIMIT
    limit = np.quantile(np.concatenate(strangeness), _ORDINARY_SHARE, method="higher")
    return max(1.0, float(limit) * (1 + _FEW_ROWS / count))
