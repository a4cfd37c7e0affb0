"""What was done, in plain lines."""

import numpy as np

from nearfold.reference.expression import SCALED, looks_like_counts
from nearfold.reference.features import repeated_names
from nearfold.reference.fitted import Fitted
from nearfold.reference.learned import describe_metric
from nearfold.reference.library import Library, Meeting, Side
from nearfold.reference.matrices import stored
from nearfold.reference.model import Model
from nearfold.reference.options import Options, Recipe
from nearfold.reference.spaces import SPACES
from nearfold.reference.validation import FOLDS, losses, most_fitted
from nearfold.tables import listing

# More than the pixels of a small image, which are also whole numbers and mostly 0.
_MANY_FEATURES = 1_000
_PREPARATIONS = {
    "none": "none, the values as they are",
    "standardize": "standardize, by the reference's means and standard deviations",
    "expression": "expression",
}


def describe(library: Library, meeting: Meeting, n_rows: int = 0, n_missing: int = 0) -> list[str]:
    """The summary's lines. The counts are of the query, unless the reference meets itself."""
    reference, query, fitted = meeting.reference, meeting.query, meeting.fitted
    has_query, filling = query is not reference, "the reference's means"
    shared, width = len(meeting.match.reference), library.table.values.shape[1]
    lines = [
        *_describe_rows(library),
        *([f"Query: {query.table.source}, {counted(n_rows, 'row')}."] if has_query else ()),
        f"Shared features: {shared:,} of the reference's {width:,}.",
        *meeting.match.notes,
        *describe_values(reference, filling),
        *(describe_values(query, filling, n_missing) if has_query else ()),
        *_describe_choices(fitted.recipe, library.options, fitted.examples.has_classes),
        *_describe_search(fitted.model),
        *describe_metric(fitted.model, reference.table, reference.columns),
        _describe_error(fitted, library.group),
    ]
    # One file may be both the reference and the query.
    return list(dict.fromkeys(lines))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _describe_rows(library: Library) -> list[str]:
    examples, column = library.examples, library.column
    classes = counted(examples.count_classes(), "class", "classes")
    answers = f"{classes if examples.has_classes else 'numbers'} in {column!r}"
    lines = [f"Reference: {library.table.source}, {counted(len(examples), 'row')}, {answers}."]
    if library.n_left_out:
        lines.append(f"Left out: {counted(library.n_left_out, 'row')} with no {column!r}.")
    return lines


def describe_values(side: Side, filling: str, n_missing: int | None = None) -> list[str]:
    """Give `n_missing` where `side` has only some of the rows."""
    source, lines = side.table.source, list(side.table.notes)
    if side.scale == SCALED:
        lines.append(f"Values in {source}: {SCALED.words}, left as they are.")
    elif side.scale is not None:
        lines.append(
            f"Values in {source}: {side.scale.words}, brought to log1p(counts per 10,000)."
        )
    if repeated := repeated_names(side.table, side.columns):
        lines.append(f"Summed under a repeated name in {source}: {listing(repeated, 6)}.")
    if side.scale is None and _looks_like_cells(side):
        lines.append(f"If {source} holds counts of genes, use --prepare expression.")
    if missing := side.count_missing() if n_missing is None else n_missing:
        filled = counted(missing, "missing value")
        lines.append(f"Filled with {filling}: {filled} in {source}.")
    return lines


def _looks_like_cells(side: Side) -> bool:
    n_rows, width = side.values.shape
    if width < _MANY_FEATURES or side.table.holds_cells:
        return False
    return 2 * np.count_nonzero(stored(side.values)) < n_rows * width and looks_like_counts(
        side.values
    )


def describe_choice(option: str, value: object, given: object) -> str:
    how = "automatic" if given in (None, "auto") else "as given"
    return f"{option if option == 'k' else option.capitalize()}: {value} ({how})."


def _describe_choices(recipe: Recipe, options: Options, has_classes: bool) -> list[str]:
    """A line for each choice, under the name of the option that would set it."""
    choices: dict[str, object] = {"prepare": _PREPARATIONS[recipe.prepare], "space": recipe.space}
    if option := SPACES[recipe.space].option:
        choices[option] = f"{recipe.setting:g}"
    choices |= {"k": recipe.rule.k, "weights": recipe.rule.weights}
    if has_classes:
        choices["balance"] = "on" if recipe.balance else "off"
    lines = [
        describe_choice(name, value, getattr(options, name)) for name, value in choices.items()
    ]
    return [*lines, f"Metric: {recipe.metric}."]


def _describe_search(model: Model) -> list[str]:
    if model.recipe.recall is None:
        return []
    recall = model.index.recall(model.recipe.rule.k)
    return [f"Search: approximate; it found {recall:.1%} of the true neighbours in a sample."]


def _describe_error(fitted: Fitted, group: str | None) -> str:
    held_out, examples = fitted.held_out(), fitted.examples
    if held_out is None:
        return "Cross-validated error: not measured, as the reference has one row."
    mean_loss = losses(held_out, examples.has_classes).mean()
    n_units = len(examples) if examples.groups is None else examples.groups.max() + 1
    whole = "" if group is None else f" that keep each {group!r} whole"
    how = (
        f"{len(held_out.answers):,} reference rows held out, "
        f"{min(FOLDS, n_units)} folds{whole}, the space refitted in each"
    )
    if (most := most_fitted(examples, fitted.recipe)) < len(examples) * (1 - 1 / FOLDS):
        how += f" to {most:,} rows, so the whole reference should do a little better"
    if examples.has_classes:
        return f"Cross-validated error rate: {mean_loss:.1%} ({how})."
    return (
        f"Cross-validated RMSE: {np.sqrt(mean_loss):.4g}, against {examples.answers.std():.4g} "
        f"for always predicting the mean ({how})."
    )
