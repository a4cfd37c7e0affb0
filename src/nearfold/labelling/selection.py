"""Settle the choices that the user left open."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from nearfold.catalogue import METHODS, SPACES, USUAL_PCS, Choices, given_in
from nearfold.errors import InputError, argument, argument_name
from nearfold.labelling.examples import FOLDS, Examples
from nearfold.labelling.heads import Head
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import K_VALUES, Trial, trial_of
from nearfold.labelling.voters import Voters
from nearfold.neighbors import Rule, balancing_weights
from nearfold.prepare import DISCRETE, Rows, check_metric, place
from nearfold.runtime import Array, progress

# The spaces that are quick enough to be tried unasked, simplest first.
_AUTOMATIC = ("none", "lda", "ridge", "pca", "nca")
_K_FOR_CELLS = 15
# The dimensions of a curved space: enough to keep a few dozen classes apart.
_DIMS_FOR_TABLES, _DIMS_FOR_CELLS = 10, 30
# Fewer rows can neither teach a metric much nor show that it has gained.
_FEWEST_ROWS_FOR_METRICS = 200
# Candidates are compared on a sample, of fewer rows if they are wide or the space is slow.
_MOST_ROWS, _MOST_ENTRIES, _FEWEST_ROWS, _ROWS_IF_SLOW = 5_000, 2_000_000, 300, 1_000
# The winner's vote is chosen again, among up to this many rows for each in that sample.
_VOTERS_A_ROW = 8
# A small reference is dealt into folds several times, until about this many rows were held out.
_STEADY_ROWS, _MOST_DEALS = 1_000, 3
# A candidate within this many standard errors of the best is as good, and wins if it comes first.
_NEAR_TIE = 0.5


def check_choices(given: Choices, has_classes: bool) -> None:
    """Refuse what no data could make right."""
    given_in(given)
    check_metric(given.metric)
    if given.recall is not None and not given.approximate:
        approximate = argument("approximate", True)
        raise InputError(
            f"{argument_name('recall')} goes with {approximate}. Add that, or drop it."
        )
    if not has_classes and given.space in METHODS and METHODS[given.space].needs_classes:
        raise InputError(
            f"{argument('space', given.space)} needs classes. Use {argument('space', 'ridge')}, "
            f"which learns from numbers, or {argument('label')} if the answers are classes."
        )
    if not has_classes and given.balance:
        raise InputError(
            f"{argument('balance', True)} evens out classes, and there are none. Drop it."
        )
    spaces = _open_spaces(given, has_classes)
    dims, penalty = argument_name("dims"), argument_name("penalty")
    if given.metric in DISCRETE and (given.prepare == "standardize" or not spaces):
        raise InputError(
            f"{argument('metric', given.metric)} needs the values as they are. Use it with "
            f"{argument('space', 'none')}, and without {argument('prepare', 'standardize')}, "
            f"{dims} or {penalty}."
        )
    if not spaces:
        raise InputError(
            f"{dims} goes with any space but none and ridge, and {penalty} with ridge. "
            "Drop the option that does not apply, or change the space."
        )


def check_sizes(given: Choices, rows: Rows, source: str) -> None:
    """Refuse more neighbours or dimensions than these prepared rows have."""
    if (given.k or 0) > rows.n_rows:
        raise InputError(
            f"{argument_name('k')} is {given.k:,}, and {source} has {rows.n_rows:,} rows with "
            f"answers. Use a smaller {argument_name('k')}."
        )
    if given.dims is None:
        return
    spaces = _open_spaces(given, rows.classes is not None)
    if given.dims > (most := max(METHODS[name].most_dims(rows) for name in spaces)):
        classes = f" in {rows.n_classes:,} classes" if rows.n_classes else ""
        raise InputError(
            f"{argument_name('dims')} is {given.dims:,}, and with {rows.n_rows:,} rows{classes} "
            f"and {rows.width:,} usable features, {source} allows this space at most {most:,}. "
            f"Use a smaller {argument_name('dims')}."
        )


def fixed_choices(examples: Examples, given: Choices) -> Choices:
    """For cells, and where there are no answers to compare candidates by.

    What does best within one study is not what carries over to another, so none is tried.
    """
    rows, is_cells = examples.rows, examples.is_expression
    spaces = _open_spaces(given, rows.classes is not None)
    has_strata = np.ptp(examples.head.strata) > 0
    usual = ("ridge", "pca") if has_strata else ("pca",) if is_cells else ("none", "pca")
    space = next(name for name in (*usual, *spaces) if name in spaces)
    return replace(
        _settings(space, rows, given)[0],
        prepare="expression" if is_cells else _preparations(space, given)[0],
        k=given.k or min(_K_FOR_CELLS, rows.n_rows),
        weights="distance" if given.weights == "auto" else given.weights,
        balance=rows.classes is not None if given.balance is None else given.balance,
    )


def choose(
    examples: Examples, prepared: Callable[[Examples, str], Examples], given: Choices
) -> Choices:
    """The candidate that cross-validates best, or an earlier one that does about as well.

    `prepared(examples, name)` gives them under the preparation of that name.
    """
    width = prepared(examples.sample(1), "none").rows.width
    size = int(np.clip(_MOST_ENTRIES // width, _FEWEST_ROWS, _MOST_ROWS))
    is_quick = given.space in ("auto", *_AUTOMATIC)
    sample = examples.sample(size if is_quick else min(size, _ROWS_IF_SLOW))
    rules, given = rules_for(given, len(examples)), replace(given, balance=bool(given.balance))
    candidates = list(_candidates(prepared(sample, "none").rows, given))
    if len(candidates) == len(rules) == 1 or not np.ptp(sample.units) or sample.rows.n_classes == 1:
        return _with_rule(candidates[0], rules[0])
    deals = range(1, 1 + int(np.clip(_STEADY_ROWS // len(sample), 1, _MOST_DEALS)))
    # Each row that is asked about has a vote for every class, under every rule.
    n_asked = max(_FEWEST_ROWS, _MOST_ENTRIES // examples.head.question.n_columns)

    def trials(candidate: Choices) -> Iterator[Trial]:
        rows = prepared(sample, candidate.prepare)
        for voters, asked in (split for seed in deals for split in rows.folds(seed)):
            steps = fit_space(rows.take(voters), candidate)
            yield trial_of(rows.values, steps, voters, asked[: n_asked // FOLDS])

    winner = best_of([(each, trials(each)) for each in candidates], sample.head, rules)[1]
    if is_quick and len(rules) > 1 and len(examples) >= 2 * size:
        # The best k grows with the rows, so more of them vote, in a space fitted to the sample.
        voters, asked = next(examples.folds(1))
        voters, asked = voters[: _VOTERS_A_ROW * size], asked[: min(size, n_asked)]
        known, held = (prepared(examples.take(rows), winner.prepare) for rows in (voters, asked))
        steps = fit_space(known.sample(size), winner)
        trial = Trial(voters, asked, place(steps, known.values), place(steps, held.values))
        return best_of([(winner, [trial])], examples.head, rules)[1]
    return winner


def best_of(
    candidates: Sequence[tuple[Choices, Iterable[Trial]]], head: Head, rules: list[Rule]
) -> tuple[int, Choices]:
    """Of candidates with their trials on the same rows: the winner, with its best rule."""
    finalists, their_losses = [], []
    with progress("Comparing spaces", len(candidates)) as advance:
        for candidate, trials in candidates:
            totals, counts = np.zeros((len(rules), len(head.answers))), np.zeros(len(head.answers))
            for trial in trials:
                voters = Voters(
                    trial.known, head.take(trial.voters), _with_rule(candidate, rules[0])
                )
                totals[:, trial.asked] += head.losses(
                    voters.decisions(trial.placed, rules), trial.asked
                )
                counts[trial.asked] += 1
            weights = balancing_weights(head.answers[counts > 0]) if candidate.balance else 1
            by_rule = totals[:, counts > 0] / counts[counts > 0] * weights
            best = first_near_best(by_rule)
            finalists.append(_with_rule(candidate, rules[best]))
            their_losses.append(by_rule[best])
            advance(1)
    winner = first_near_best(np.array(their_losses))
    return winner, finalists[winner]


def first_near_best(row_losses: Array) -> int:
    """Of candidates by rows, the first whose excess over the best could well be chance."""
    excess = row_losses - row_losses[row_losses.mean(axis=1).argmin()]
    standard_errors = excess.std(axis=1) / np.sqrt(excess.shape[1])
    return int(np.argmax(excess.mean(axis=1) <= _NEAR_TIE * standard_errors))


def rules_for(given: Choices, n_rows: int) -> list[Rule]:
    counts = K_VALUES if given.k is None else [given.k]
    weights = ["distance", "uniform"] if given.weights == "auto" else [given.weights]
    return list(dict.fromkeys(Rule(min(k, n_rows), way) for way in weights for k in counts))


def _with_rule(candidate: Choices, rule: Rule) -> Choices:
    return replace(candidate, k=int(rule.k), weights=str(rule.weights))


def _open_spaces(given: Choices, has_classes: bool) -> list[str]:
    return [
        name
        for name in (_AUTOMATIC if given.space == "auto" else SPACES)
        if given.space in ("auto", name)
        and (given.metric not in DISCRETE or name == "none")
        and (given.dims is None or name in METHODS)
        and (given.penalty is None or name == "ridge")
        and (has_classes or name not in METHODS or not METHODS[name].needs_classes)
    ]


def _candidates(rows: Rows, given: Choices) -> Iterator[Choices]:
    spaces = _open_spaces(given, rows.classes is not None)
    if given.dims is not None and len(spaces) > 1:
        spaces = [name for name in spaces if given.dims <= METHODS[name].most_dims(rows)] or spaces
    if rows.n_rows < _FEWEST_ROWS_FOR_METRICS or rows.width == 1:
        spaces = [name for name in spaces if name != "nca"] or spaces
    for space in spaces:
        for prepare in _preparations(space, given):
            yield from (replace(each, prepare=prepare) for each in _settings(space, rows, given))


def _settings(space: str, rows: Rows, given: Choices) -> list[Choices]:
    """The space with each of its dimensions or penalties that is worth trying, the usual first."""
    given = replace(given, space=space)
    if space == "none" or given.dims or given.penalty:
        return [given]
    if space == "ridge":
        return [replace(given, penalty=penalty) for penalty in (1.0, 0.03)]
    method = METHODS[space]
    most = method.most_dims(rows)
    if space == "pca" and not rows.is_expression:
        halved = max(1, min(most, USUAL_PCS, rows.width // 2))
        counts = sorted({halved, max(1, halved // 2)}, reverse=True)
    elif method.is_linear:
        counts = [most if space == "lda" else min(USUAL_PCS, most)]
    else:
        counts = [
            min(_DIMS_FOR_CELLS if rows.is_expression else _DIMS_FOR_TABLES, rows.width, most)
        ]
    return [replace(given, dims=int(dims)) for dims in counts]


def _preparations(space: str, given: Choices) -> list[str]:
    if given.prepare != "auto":
        return [given.prepare]
    # Asked for by name, PCA means what it does elsewhere: the features as they are.
    if given.space == "pca" or given.metric in DISCRETE:
        return ["none"]
    if space == "ridge" or (space in METHODS and METHODS[space].needs_classes):
        return ["standardize"]
    # Features in one unit, such as pixels, often do better as they are.
    return ["standardize", "none"]
