"""Settle the choices that the user left open."""

from dataclasses import replace

import numpy as np

from nearfold.neighbors import Rule, balancing_weights
from nearfold.reference.distance import DISCRETE
from nearfold.reference.examples import Examples, folds, sample
from nearfold.reference.model import Model
from nearfold.reference.options import Options, Recipe
from nearfold.reference.spaces import SPACES, Task
from nearfold.reference.validation import FOLDS, HeldOut, fit_fold, losses
from nearfold.runtime import Array, progress

# The usual value first.
K_VALUES = (5, 7, 3, 10, 15, 1, 20, 30, 50)
_K_FOR_EXPRESSION = 15
# Candidates are compared on a sample, of fewer rows if they are wide.
_MOST_ROWS, _MOST_ENTRIES, _FEWEST_ROWS = 5_000, 2_000_000, 300
_ROWS_FOR_SLOW_SPACES = 1_000
# The winner's vote is chosen again, among up to this many rows for each in that sample.
_VOTERS_A_ROW = 8
# A small reference is dealt into folds several times, until about this many rows were held out.
_STEADY_ROWS, _MOST_DEALS = 1_000, 3
# A candidate within this many standard errors of the best is as good, and wins if it comes first.
_NEAR_TIE = 0.5


def choose_recipe(examples: Examples, options: Options, is_expression: bool) -> Recipe:
    """The candidate that cross-validates best, or an earlier one that does about as well."""
    size = int(np.clip(_MOST_ENTRIES // examples.values.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    rules = _rules(len(examples), options, is_expression)
    recipes = _recipes(Task(examples, is_expression, options.n_jobs), options, rules[0])
    if len(recipes) == len(rules) == 1 or len(examples) < 2 or examples.count_classes() == 1:
        return recipes[0]

    is_quick = all(SPACES[recipe.space].is_quick for recipe in recipes)
    trial = sample(examples, size if is_quick else min(size, _ROWS_FOR_SLOW_SPACES))
    finalists, their_losses = [], []
    with progress("Comparing spaces", len(recipes)) as advance:
        for recipe in recipes:
            by_rule = _held_out_losses(trial, recipe, rules, options.n_jobs)
            best = first_near_best(by_rule)
            finalists.append(replace(recipe, rule=rules[best]))
            their_losses.append(by_rule[best])
            advance(1)
    winner = finalists[first_near_best(np.array(their_losses))]
    if is_quick and len(rules) > 1 and len(examples) >= 2 * size:
        return replace(winner, rule=_rule_at_scale(examples, winner, rules, size, options.n_jobs))
    return winner


def _rule_at_scale(
    examples: Examples, recipe: Recipe, rules: list[Rule], size: int, n_jobs: int | None
) -> Rule:
    """The best k grows with the rows, so more of them vote here, in a space fitted to a sample."""
    split = next(folds(examples, FOLDS, seed=1), None)
    if split is None:
        return recipe.rule
    voters = sample(examples.take(split[0]), _VOTERS_A_ROW * size)
    asked = sample(examples.take(split[1]), size)
    place = fit_fold(sample(voters, size), recipe, n_jobs).place
    placed = Examples(place(voters.values), voters.answers, voters.classes)
    model = fit_fold(placed, replace(recipe, prepare="none", space="none"), n_jobs)
    by_rule = _losses_by_rule(model, replace(asked, values=place(asked.values)), rules)
    weights = balancing_weights(asked.answers) if recipe.balance else 1
    return rules[first_near_best(by_rule * weights)]


def first_near_best(row_losses: Array) -> int:
    """Of candidates by rows, the first whose excess over the best could well be chance."""
    excess = row_losses - row_losses[row_losses.mean(axis=1).argmin()]
    standard_errors = excess.std(axis=1) / np.sqrt(excess.shape[1])
    return int(np.argmax(excess.mean(axis=1) <= _NEAR_TIE * standard_errors))


def _rules(n_rows: int, options: Options, is_expression: bool) -> list[Rule]:
    counts = [_K_FOR_EXPRESSION] if is_expression else list(K_VALUES)
    weights = ["distance"] if is_expression else ["distance", "uniform"]
    counts = counts if options.k is None else [options.k]
    weights = weights if options.weights == "auto" else [options.weights]
    rules = [Rule(min(k, n_rows), weighting) for weighting in weights for k in counts]
    return list(dict.fromkeys(rules))


def _recipes(task: Task, options: Options, rule: Rule) -> list[Recipe]:
    """The spaces and preparations to compare, simplest first."""
    has_classes = task.examples.has_classes
    spaces = options.spaces(has_classes)
    if options.space == "auto":
        spaces = [name for name in spaces if SPACES[name].worth_trying(task)]
    if options.dims is not None:
        spaces = [name for name in spaces if options.dims <= SPACES[name].most_dims(task.examples)]
    if task.is_expression:
        # What does best within one study is not what carries over to another, so none is tried.
        spaces = ["ridge" if "ridge" in spaces else spaces[-1]]
    balance = task.is_expression and has_classes if options.balance is None else options.balance
    given = options.dims or options.penalty
    return [
        Recipe(prepare, space, setting, options.metric, bool(balance), rule)
        for space in spaces
        for prepare in _preparations(space, options, task.is_expression)
        for setting in ([given] if given else SPACES[space].settings(task))
    ]


def _preparations(space: str, options: Options, is_expression: bool) -> list[str]:
    if is_expression:
        return ["expression"]
    if options.prepare != "auto":
        return [options.prepare]
    # Asked for by name, PCA means what it does elsewhere: the features as they are.
    if options.space == "pca" or options.metric in DISCRETE:
        return ["none"]
    if space in ("lda", "ridge", "nca", "lmnn"):
        return ["standardize"]
    # Features in one unit, such as pixels, often do better as they are.
    return ["standardize", "none"]


def _held_out_losses(
    examples: Examples, recipe: Recipe, rules: list[Rule], n_jobs: int | None
) -> Array:
    """Rules by rows: each row's mean loss when it was held out."""
    total = np.zeros((len(rules), len(examples)))
    deals = int(np.clip(_STEADY_ROWS // len(examples), 1, _MOST_DEALS))
    for seed in range(1, 1 + deals):
        for train, test in folds(examples, FOLDS, seed):
            model, held_out = fit_fold(examples.take(train), recipe, n_jobs), examples.take(test)
            total[:, test] += _losses_by_rule(model, held_out, rules) / deals
    return total * balancing_weights(examples.answers) if recipe.balance else total


def _losses_by_rule(model: Model, asked: Examples, rules: list[Rule]) -> Array:
    outcomes = (HeldOut(asked.answers, votes) for votes in model.vote_each(asked.values, rules))
    return np.array([losses(outcome, asked.has_classes) for outcome in outcomes])
