"""What was done and found, in plain lines."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nearfold.catalogue import METHODS
from nearfold.errors import argument_name
from nearfold.labelling import (
    ClassHead,
    Labelled,
    LabelModel,
    NumberAgreement,
    NumberHead,
    TableModel,
)
from nearfold.neighbors import lone_values
from nearfold.prepare import SCALED, Expression, Match, Projection
from nearfold.report.classes import (
    describe_class_agreement,
    describe_depths,
    describe_level_errors,
    describe_levels,
    describe_recalls,
)
from nearfold.report.references import describe_merger
from nearfold.runtime import Array
from nearfold.tables import listing

_FEATURES_NAMED = 5
_PREPARATIONS = {
    "none": "none, the values as they are",
    "standardize": "standardize, by the reference's means and standard deviations",
    "enrich": "enrich, which standardises, and adds columns for gaps and for the cycles of dates",
    "range": "range, with each feature's differences from 0 to 1, and averaged",
    "expression": "expression",
}
_VIEWS = {
    "logs": "brought to log1p(counts per 10,000)",
    "roots": "brought to cube roots of counts, at unit length",
    "unit logs": "brought to log1p(counts per 10,000), at unit length",
    "scaled": "left as they are",
}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def describe_choice(option: str, value: object, given: object) -> str:
    how = "automatic" if given in (None, "auto") else "as given"
    return f"{option if option == 'k' else option.capitalize()}: {value} ({how})."


def describe_match(match: Match, ours: str, theirs: str) -> Iterator[str]:
    """How a query's features, in the source `theirs`, met a model's."""
    for source, names in ((theirs, match.lost), (ours, match.spare)):
        if names:
            yield f"Not used, as {source} lacks them ({len(names):,}): {listing(names, 6)}."
    for pairs, how in (
        (match.respelled, "Names matched though spelled differently"),
        (match.aliased, "Genes matched through their other identifier"),
        (match.orthologs, "Genes matched through the gene map"),
    ):
        if pairs:
            yield f"{how}: {len(pairs):,}, such as {pairs[0][1]!r} as {pairs[0][0]!r}."
    if match.orthologs == []:
        yield f"The gene map pairs no gene of {theirs} with one of {ours}, so only names were used."
    if match.repeated:
        how = "a repeated name" + " or one ortholog" * bool(match.orthologs)
        yield f"Summed under {how} in {theirs}: {listing(match.repeated, 6)}."


def describe_values(
    projection: Projection, source: str, scale: str | None, n_missing: int, filling: str
) -> Iterator[str]:
    """`scale` is the words of the table's `Scale`, if it holds cells."""
    if isinstance(kind := projection.preparation, Expression):
        view = "scaled" if scale == SCALED.words else kind.view
        yield f"Values in {source}: {scale}, {_VIEWS[view]}."
        filling = "zeros"
    if n_missing:
        yield f"Filled with {filling}: {counted(n_missing, 'missing value')} in {source}."


def describe_unseen(unseen: Counter[tuple[str, str]], ours: str, theirs: str) -> Iterator[str]:
    if unseen:
        examples = listing([f"{name}={text}" for name, text in sorted(unseen)], 6)
        yield (
            f"Values in {theirs} of a category that {ours} lacks: {unseen.total():,} "
            f"({examples}). They count as unlike all others."
        )


def describe_weights(shares: Array, titles: list[str]) -> Iterator[str]:
    heaviest = np.argsort(-shares, kind="stable")[:_FEATURES_NAMED]
    if listed := ", ".join(f"{titles[at]!r} {shares[at]:.1%}" for at in heaviest if shares[at] > 0):
        yield f"Features weighed most, in standardised units: {listed}."


def describe_model(model: LabelModel, notes: tuple[str, ...] = ()) -> list[str]:
    """The summary of a fit. `notes` are what the reader decided of the reference."""
    found = *_error(model, model), *describe_leaks(model)
    return [*_rows(model), *notes, *_own_values(model), *_choices(model), *found]


def describe_leaks(model: LabelModel) -> Iterator[str]:
    if (
        isinstance(model, TableModel)
        and model.head.option
        and len(found := model.deciding_features)
    ):
        names = list(model.projection.features.titles[found])
        yield (
            f"Enough by itself to give {model.provenance.column!r}: {listing(names, 6)}. If such a "
            f"column is known only once the answer is, it is a leak: use {argument_name('ignore')}."
        )


def describe_labelled(labelled: Labelled) -> list[str]:
    """The summary of a query's answers."""
    query, tally, whole, reference_notes, notes = labelled
    model, features, oddities = query.model, whole.projection.features, tally.oddities
    scale, filling = query.scale.words if query.scale else None, "the values of like reference rows"
    lines = [
        *_rows(whole),
        f"Query: {query.source}, {counted(tally.n_rows, 'row')}.",
        f"Shared features: {len(query.match.shared):,} of the reference's {features.count:,}.",
        *["The features have no names, and are matched by position."] * (features.names is None),
        *describe_match(query.match, features.source, query.source),
        *reference_notes,
        *_own_values(whole),
        *notes,
        *describe_unseen(oddities.unseen, features.source, query.source),
        *describe_values(model.projection, query.source, scale, oddities.n_missing, filling),
        *_choices(model),
        *_error(model, whole),
        *describe_leaks(whole),
        *_outcome(labelled),
        *describe_agreement(labelled),
    ]
    # One file may be both the reference and the query.
    return list(dict.fromkeys(lines))


def describe_agreement(labelled: Labelled) -> Iterator[str]:
    """With the answers that the query came with."""
    found, source = labelled.tally.agreement, labelled.query.source
    subject = f"Agreement with {labelled.whole.provenance.column!r} in {source}"
    yield from describe_class_agreement(labelled)
    if isinstance(found, NumberAgreement) and found.n_unreadable:
        yield f"{subject}: not measured, as it holds more than numbers."
    elif isinstance(found, NumberAgreement) and (count := found.n_known):
        yield (
            f"{subject}: RMSE {np.sqrt(found.squared_error / count):.4g}, and "
            f"{found.n_within / count:.1%} of {count:,} within their intervals."
        )


def _rows(model: LabelModel) -> Iterator[str]:
    head, facts, features = model.head, model.provenance, model.projection.features
    kind = (
        counted(len(head.classes), "class", "classes") if isinstance(head, ClassHead) else "numbers"
    )
    answers = f"{kind} in {facts.column!r}" if head.option else "no answers"
    rows = counted(len(facts.ids) + facts.n_unsampled, "row")
    yield f"Reference: {features.source}, {rows}, {answers}."
    if facts.n_unsampled:
        yield f"Voters: a sample of {len(facts.ids):,}. {argument_name('voters')} sets how many."
    if model.coarsest is not model:
        count = model.coarsest.head.question.n_columns
        yield f"Branches: {count:,}. A cell is voted on within the likeliest of them."
    yield from describe_levels(model)
    if facts.merger is not None:
        yield from describe_merger(facts.merger, features.count)
    if facts.n_left_out:
        rows = f"Left out: {counted(facts.n_left_out, 'row')} with no {facts.column!r}"
        if facts.left_out_as is not None:
            written = listing(list(facts.left_out_as), 6)
            rows += f", or with {written} ({argument_name('unlabelled')} sets what counts as none)"
        yield f"{rows}."
    if facts.n_copies:
        yield f"Copies of another row, and held out with it: {counted(facts.n_copies, 'row')}."


def _own_values(model: LabelModel) -> Iterator[str]:
    facts, source = model.provenance, model.projection.features.source
    filling = "the reference's means"
    return describe_values(model.projection, source, facts.scale, facts.n_missing, filling)


def _choices(model: LabelModel) -> Iterator[str]:
    """A line for each choice, under the name of the option that would set it."""
    chosen = model.chosen
    choices = {
        "prepare": _PREPARATIONS[chosen.prepare],
        "space": chosen.space,
        "dims": chosen.dims,
        "penalty": chosen.penalty and f"{chosen.penalty:g}",
    }
    if model.head.option:
        choices |= {"k": chosen.k, "weights": chosen.weights}
    if isinstance(model.head, ClassHead):
        choices["balance"] = "on" if chosen.balance else "off"
    for name, value in choices.items():
        if value is not None:
            yield describe_choice(name, value, getattr(model.given, name))
    yield f"Metric: {chosen.metric}."
    if chosen.approximate:
        recall = model.voters.index.recall(model.voters.rule.k)
        yield f"Search: approximate; it found {recall:.1%} of the true neighbours in a sample."
    method = METHODS.get(chosen.space)
    if isinstance(model, TableModel) and method and method.learns_metric:
        yield from describe_weights(model.column_weights, model.projection.titles())


def _error(model: LabelModel, whole: LabelModel) -> Iterator[str]:
    held_out, head, group = model.held_out, model.head, model.provenance.group
    if not head.option:
        return
    if held_out is None:
        reason = (
            "the reference has one row" if len(head.answers) == 1 else "no class spans two folds"
        )
        yield f"Cross-validated error: not measured. Nothing could be held out, as {reason}."
        return
    # A sample of cells is even, so its figures are not those of the reference's own mix.
    is_sample = model.provenance.n_unsampled > 0
    how = f"{len(held_out.rows):,} {'voters' if is_sample else 'reference rows'} held out, "
    how += counted(held_out.n_folds, "fold")
    how += "" if group is None else f" that keep each {group!r} whole"
    how += ", the space refitted in each"
    if group is None and held_out.n_voters < len(head.answers) / 2 - 1:
        how += f" to {held_out.n_voters:,} rows, so the whole reference should do a little better"
    if held_out is whole.held_out and model.projection.features is not whole.projection.features:
        how += ", on all the reference's features"
    if isinstance(head, NumberHead):
        yield (
            f"Cross-validated RMSE: {np.sqrt(held_out.loss):.4g}, against "
            f"{head.answers.std():.4g} for always predicting the mean ({how})."
        )
        if model.chosen.weights == "kriging" and (is_lone := lone_values(head.answers)).any():
            values = listing([f"{value:.6g}" for value in head.answers[is_lone]], 6)
            yield f"Answers with no say in the vote, as they lie far from all others: {values}."
    else:
        truth = head.answers[held_out.rows]
        guessing = 1 - np.bincount(truth).max() / len(truth)
        yield f"Cross-validated error rate: {held_out.loss:.1%} ({how})."
        among = " of the voters" * is_sample
        yield f"Always guessing the commonest class{among}: {guessing:.1%} wrong."
        yield from describe_recalls(model)
        yield from describe_level_errors(model)
    if held_out.n_unanswerable:
        rows = counted(held_out.n_unanswerable, "row")
        yield f"Not counted in that: {rows} of a class that the other folds lack."


def _outcome(labelled: Labelled) -> Iterator[str]:
    tally, trust, head = labelled.tally, labelled.query.trust, labelled.query.model.head
    n_ok, n_ambiguous, n_novel = tally.statuses
    if labelled.query.plain is not None:
        n_changed, n_rows = labelled.query.count_changed()
        among = " in a sample" * (n_rows < tally.n_rows)
        yield f"Adapted to the query: {n_changed:,} of {n_rows:,} best labels changed{among}."
    ambiguous = f"{n_ambiguous:,} ambiguous (confidence below {trust.ambiguous_below:g}), "
    if isinstance(head, NumberHead):
        ambiguous, wider = "", ", or more for a row with gaps" * bool(tally.oddities.n_missing)
        size, wider = (
            head.usual_reach(trust.coverage),
            wider if head.scale is None else " as a rule, and sized for each row",
        )
        yield (
            f"Interval: the prediction, give or take {size:.4g}{wider}, for a coverage of "
            f"{100 * trust.coverage:g}%."
        )
    novel = f"{n_novel:,} novel (novelty above {trust.novel_above:g})"
    yield f"Status: {n_ok:,} ok, {ambiguous}{novel}."
    yield from describe_depths(labelled)
