"""Why each row got its answer: a line for each of its voters."""

import numpy as np
import pandas as pd

from nearfold.neighbors.candidates import find_candidates
from nearfold.neighbors.vote import cast_ballots
from nearfold.reference.attribution import favouring_features
from nearfold.reference.intervals import Estimates
from nearfold.reference.library import Meeting
from nearfold.reference.model import Model
from nearfold.reference.verdicts import Verdicts
from nearfold.runtime.arrays import Array, Matrix


def explain(meeting: Meeting, answers: Verdicts | Estimates) -> pd.DataFrame:
    """The query's rows in order, each with its voters, nearest first."""
    examples, reference, query = meeting.fitted.examples, meeting.reference, meeting.query
    rows, voters, distances, shares = votes_cast(answers.model, query.values)
    ids, theirs = query.table.ids[rows], examples.answers[voters]
    names = reference.table.ids[np.asarray(examples.origins)[voters]]
    weighing = {"distance": distances, "share": shares}
    if isinstance(answers, Estimates):
        outcome = {"id": ids, "prediction": answers.predictions[rows]}
        return pd.DataFrame(outcome | {"voter": names, "voter_value": theirs} | weighing)

    classes, best, rivals = answers.classes, answers.best, answers.runners_up
    runner_up = features = None
    if rivals is not None:
        shared = meeting.feature_names
        runner_up = classes[rivals[rows]]
        features = favouring_features(answers.model, examples, query.values, best, rivals, shared)
    return pd.DataFrame(
        {
            "id": ids,
            "best_label": classes[best[rows]],
            "runner_up": runner_up,
            "voter": names,
            "voter_label": classes[theirs],
            **weighing,
            "features": None if features is None else features[rows],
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
