"""Settle the choices that the user left open."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from nearfold.catalogue import METHODS, SPACES, USUAL_PCS, WIDEST_FOR_KRIGING, Choices, given_in
from nearfold.errors import InputError, argument, argument_name
from nearfold.labelling.examples import FOLDS, Examples
from nearfold.labelling.heads import Head
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import K_VALUES, Trial, trial_of
from nearfold.neighbors import KRIGED_NEIGHBORS, Rule
from nearfold.prepare import Rows, check_metric, place, preparations_for
from nearfold.runtime import Array, progress

# The spaces that are quick enough to be tried unasked, simplest first.
_AUTOMATIC = ("none", "lda", "ridge", "pca", "nca")
_K_FOR_CELLS = 15
_EUCLIDEAN = ("euclidean", "l2")
# The kriging metric is the default given this many rows, this many to a class, and so few classes.
_ROWS_FOR_KRIGING, _ROWS_OF_A_CLASS, _MOST_CLASSES = 140, 5, 200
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
    if not has_classes and _needs_classes(given.space):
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
    allowed = preparations_for(given.metric)
    if allowed and (given.prepare not in ("auto", *allowed) or not spaces):
        raise InputError(
            f"{argument('metric', given.metric)} needs the values as they are. Use it with "
            f"{argument('space', 'none')}, and without {argument_name('prepare')}, {dims} or "
            f"{penalty}."
        )
    if given.weights == "kriging" and given.metric not in _EUCLIDEAN:
        raise InputError(
            f"{argument('weights', 'kriging')} needs Euclidean distances. Drop it, or "
            f"{argument_name('metric')}."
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
        k=given.k or min(KRIGED_NEIGHBORS if is_kriged(given) else _K_FOR_CELLS, rows.n_rows),
        weights="kriging" if is_kriged(given) else given.weights.replace("auto", "distance"),
        balance=rows.classes is not None if given.balance is None else given.balance,
    )


def choose(
    examples: Examples,
    prepared: Callable[[Examples, str], Examples],
    given: Choices,
    is_grouped: bool,
) -> Choices:
    """The kriging metric if it suits, or else the first candidate about as good as the best.

    `prepared(examples, name)` gives them under the preparation of that name.
    """
    one = prepared(examples.sample(1), "none").rows
    width, n_rows = one.width, len(examples)
    learned = _learned_choices(examples, one, given)
    # It learns by leaving rows out, so only folds can tell whether it carries to another group.
    if learned and (not is_grouped or is_kriged(given)):
        return learned
    size = int(np.clip(_MOST_ENTRIES // width, _FEWEST_ROWS, _MOST_ROWS))
    is_quick = given.space in ("auto", *_AUTOMATIC)
    sample = examples.sample(size if is_quick else min(size, _ROWS_IF_SLOW))
    rules, given = rules_for(given, n_rows), replace(given, balance=bool(given.balance))
    candidates = list(_candidates(prepared(sample, "none").rows, given))
    candidates += [learned] if learned else []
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
    if is_quick and len(rules) > 1 and winner.weights != "kriging" and len(examples) >= 2 * size:
        # The best k grows with the rows, so more of them vote, in a space fitted to the sample.
        voters, asked = next(examples.folds(1))
        voters, asked = voters[: _VOTERS_A_ROW * size], asked[: min(size, n_asked)]
        known, held = (prepared(examples.take(rows), winner.prepare) for rows in (voters, asked))
        steps = fit_space(known.sample(size), winner)
        trial = Trial(voters, asked, place(steps, known.values), place(steps, held.values))
        return best_of([(winner, [trial])], examples.head, rules)[1]
    return winner


def is_kriged(given: Choices) -> bool:
    """Whether kriging weights were asked for, by name or with their space."""
    is_open = given.weights == "auto" and given.k is None and given.metric in _EUCLIDEAN
    return given.weights == "kriging" or (is_open and given.space == "kriging")


def _learned_choices(examples: Examples, one: Rows, given: Choices) -> Choices | None:
    """The kriging metric with its weights, if the table suits them. `one` is a prepared row."""
    named = given_in(given).keys() - {"balance", "approximate", "recall", "voters", "n_jobs"}
    n_rows, n_classes = len(examples), examples.rows.n_classes
    if (
        named - ({"k", "weights"} if is_kriged(given) else set())
        or n_rows < max(_ROWS_FOR_KRIGING, _ROWS_OF_A_CLASS * n_classes)
        or not (n_classes == 0 or 1 < n_classes <= _MOST_CLASSES)
        or sparse.issparse(one.values)
        or one.width > WIDEST_FOR_KRIGING
    ):
        return None
    chosen = replace(given, space="kriging", prepare="enrich", balance=bool(given.balance))
    return _with_rule(chosen, rules_for(replace(chosen, weights="kriging"), n_rows)[0])


def best_of(
    candidates: Sequence[tuple[Choices, Iterable[Trial]]], head: Head, rules: list[Rule]
) -> tuple[int, Choices]:
    """Of candidates with their trials on the same rows: the winner, with its best rule."""
    finalists, their_losses = [], []
    with progress("Comparing spaces", len(candidates)) as advance:
        for candidate, trials in candidates:
            own = (
                rules_for(candidate, len(head.answers)) if candidate.weights == "kriging" else rules
            )
            totals, counts = np.zeros((len(own), len(head.answers))), np.zeros(len(head.answers))
            for trial in trials:
                # Balance moves a decision, and has no say in what the probabilities should be.
                voters = trial.among(head, replace(_with_rule(candidate, own[0]), balance=False))
                outcomes = voters.outcomes(trial.placed, own)
                totals[:, trial.asked] += [head.scores(votes, trial.asked) for votes in outcomes]
                counts[trial.asked] += 1
            by_rule = totals[:, counts > 0] / counts[counts > 0]
            best = first_near_best(by_rule)
            finalists.append(_with_rule(candidate, own[best]))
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
    if is_kriged(given):
        usual = int(np.clip(np.sqrt(n_rows), KRIGED_NEIGHBORS, 2 * KRIGED_NEIGHBORS))
        return [Rule(min(given.k or usual, n_rows), "kriging")]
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
        and (not preparations_for(given.metric) or name == "none")
        and (given.dims is None or name in METHODS)
        and (given.penalty is None or name == "ridge")
        and (has_classes or not _needs_classes(name))
    ]


def _needs_classes(space: str) -> bool:
    return space in METHODS and METHODS[space].needs_classes and not METHODS[space].takes_numbers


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
    if space in ("none", "kriging") or given.dims or given.penalty:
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
    if given.space == "pca" or preparations_for(given.metric):
        return [*preparations_for(given.metric), "none"][:1]
    if space == "kriging":
        return ["enrich"]
    if space == "ridge" or (space in METHODS and METHODS[space].needs_classes):
        return ["standardize"]
    # Features in one unit, such as pixels, often do better as they are.
    return ["standardize", "none"]
