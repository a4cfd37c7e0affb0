"""One recipe fitted to one set of rows: scale, place in a space, index, vote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from nearfold.errors import InputError
from nearfold.neighbors import Classes, Rule, Targets, balancing_weights, vote_each
from nearfold.reference.distance import metric_parameters
from nearfold.reference.examples import Examples
from nearfold.reference.matrices import stack, stored
from nearfold.reference.options import Recipe
from nearfold.reference.scaling import Scaling
from nearfold.reference.spaces import SPACES, Task
from nearfold.runtime import Array, Matrix, block_rows
from nearfold.search import build_index


class Model:
    """Learns from `examples` alone, so that one fitted in a fold knows nothing of the rest."""

    def __init__(self, examples: Examples, recipe: Recipe, n_jobs: int | None) -> None:
        self.recipe, self.classes, self.n_jobs = recipe, examples.classes, n_jobs
        self.scaling = Scaling(examples.values, recipe.prepare == "standardize", examples.features)
        scaled = replace(examples, values=self.scaling.transform(examples.values))
        task = Task(scaled, recipe.prepare == "expression", n_jobs)
        self.project = SPACES[recipe.space].fit(task, recipe.setting)

        self.positions = self.project(scaled.values)
        try:
            parameters = metric_parameters(recipe.metric, self.positions)
            self.build_index = partial(build_index, metric=recipe.metric, metric_params=parameters)
            if recipe.recall is None:
                self.index = self.build_index(self.positions)
            else:
                self.index = self.build_index(
                    self.positions, algorithm="approximate", recall=recipe.recall
                )
        except ValueError as error:
            raise InputError(f"--metric {recipe.metric} cannot be used here: {error}") from None
        self.answers = answers = examples.answers
        self.question = (
            Targets(answers) if self.classes is None else Classes(answers, len(self.classes))
        )
        self.row_weights = balancing_weights(answers) if recipe.balance else None

    def place(self, values: Matrix) -> Matrix:
        """The rows' positions in the space, worked out in blocks to spare memory."""
        n_rows, width = values.shape
        size = block_rows(8 * (stored(values).size / n_rows if self.scaling.is_sparse else width))
        blocks = [
            self.project(self.scaling.transform(values[start : start + size]))
            for start in range(0, n_rows, size)
        ]
        return stack(blocks)

    def vote(self, values: Matrix) -> Array:
        """For each row, every class's share of the vote, or one column with the mean."""
        return next(self.vote_each(values, [self.recipe.rule]))

    def vote_each(self, values: Matrix, rules: Sequence[Rule]) -> Iterator[Array]:
        """The votes under several rules, from one search."""
        # A fold has fewer rows than the whole reference, which k was checked against.
        rules = [rule._replace(k=min(rule.k, len(self.index))) for rule in rules]
        return vote_each(
            self.index, self.place(values), self.question, rules, self.row_weights, self.n_jobs
        )
