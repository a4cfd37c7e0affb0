"""Why each row got its answer: a line for each of its voters."""

import numpy as np
import pandas as pd

from nearfold.neighbors import cast_ballots, find_candidates
from nearfold.reference.attribution import Attribution
from nearfold.reference.intervals import Estimates
from nearfold.reference.library import Meeting, Side
from nearfold.reference.model import Model
from nearfold.reference.verdicts import Verdicts
from nearfold.runtime import Array, Matrix


class Explainer:
    """Explains the votes of `model`, which is the meeting's or one adapted from it."""

    def __init__(self, meeting: Meeting, model: Model) -> None:
        examples = meeting.fitted.examples
        self.names = meeting.reference.table.ids[np.asarray(examples.origins)]
        has_rivals = examples.count_classes() > 1
        self.attribute = Attribution(model, examples, meeting.feature_names) if has_rivals else None

    def __call__(self, query: Side, answers: Verdicts | Estimates) -> pd.DataFrame:
        """The query's rows in order, each with its voters, nearest first."""
        rows, voters, distances, shares = votes_cast(answers.model, query.values)
        ids, names = query.table.ids[rows], self.names[voters]
        theirs, weighing = answers.model.answers[voters], {"distance": distances, "share": shares}
        if isinstance(answers, Estimates):
            outcome = {"id": ids, "prediction": answers.predictions[rows]}
            return pd.DataFrame(outcome | {"voter": names, "voter_value": theirs} | weighing)

        classes, best, rivals = answers.classes, answers.best, answers.runners_up
        runner_up = features = None
        if self.attribute is not None and rivals is not None:
            runner_up = classes[rivals[rows]]
            features = self.attribute(query.values, best, rivals)[rows]
        return pd.DataFrame(
            {
                "id": ids,
                "best_label": classes[best[rows]],
                "runner_up": runner_up,
                "voter": names,
                "voter_label": classes[theirs],
                **weighing,
                "features": features,
            }
        )


def votes_cast(model: Model, values: Matrix) -> list[Array]:
    """For every vote that counts: the row voted on, the voter, its distance and its share."""
    rule, blocks = model.recipe.rule, []
    for voters in find_candidates(model.index, model.place(values), rule.k, model.n_jobs):
        weights = cast_ballots(voters, rule, model.row_weights).weights
        shares = (weights / weights.sum(axis=1)[:, None])[voters.lists]
        cast = np.nonzero(shares)
        rows, distances = voters.rows[voters.lists], voters.distances[voters.lists]
        blocks.append((voters.positions[cast[0]], rows[cast], distances[cast], shares[cast]))
    columns = [np.concatenate(column) for column in zip(*blocks, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]
