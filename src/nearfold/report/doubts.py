"""Signs that a query's results should not be believed, each in a sentence or two."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from nearfold.errors import argument, argument_name
from nearfold.labelling import Labelled, NumberHead, TableModel
from nearfold.prepare import GUESSED, SCALED, contrast, looks_like_counts, looks_like_logs
from nearfold.tables import listing

# One technology may have half the contrast of another. Normalising twice leaves about a quarter.
_FLATTENED = 0.4
# A query of fewer genes than this is a thin slice of a wide reference, even if all are shared.
_FEW_GENES = 200
# In fewer rows than this, a column may be blank, or whole, by chance.
_ROWS_FOR_A_PATTERN = 5


def doubts_about(labelled: Labelled) -> list[str]:
    sources = labelled.whole.projection.features.source, labelled.query.source
    of_values = _of_table if labelled.query.scale is None else _of_cells
    return [*of_values(labelled, *sources), *_of_answers(labelled, *sources)]


def _of_table(labelled: Labelled, ours: str, theirs: str) -> Iterator[str]:
    model, match, tally = labelled.query.model, labelled.query.match, labelled.tally
    if match.lost:
        spare = listing(match.spare, 6)
        yield (
            f"{theirs} lacks {len(match.lost):,} of the {len(match.shared) + len(match.lost):,} "
            f"features of {ours}, so the results do not use {listing(match.lost, 6)}."
            + f" If they are among its {spare}, name them alike."
            * bool(spare)
        )
    counts: Counter[str] = Counter()
    for (name, _), count in tally.oddities.unseen.items():
        counts[name] += count
    if odd := sorted(name for name, count in counts.items() if 2 * count > tally.n_rows):
        yield (
            f"Columns of {theirs} with most values in categories that {ours} lacks: "
            f"{listing(odd, 6)}. Spell them alike in both."
        )
    n_present, n_far = tally.oddities.n_present, tally.oddities.n_far
    if n_present is not None and n_far is not None:
        is_blank = (n_present == 0) & (tally.n_rows >= _ROWS_FOR_A_PATTERN)
        for is_odd, finding in (
            (is_blank, "no values, so those of like reference rows stand in"),
            (
                2 * n_far > n_present,
                "most values far outside the reference's range, as if in other units",
            ),
        ):
            if is_odd.any():
                names = listing(list(model.projection.features.titles[is_odd]), 6)
                yield f"Columns of {theirs} with {finding}: {names}."
    if isinstance(model, TableModel) and tally.n_rows >= _ROWS_FOR_A_PATTERN:
        sides = (ours, model.values), (theirs, tally.excerpt.values)
        for (counted, whole), (logged, small) in (sides, sides[::-1]):
            if looks_like_logs(small) and looks_like_counts(whole):
                yield (
                    f"{counted} seems to hold counts, and {logged} logarithms. If these are "
                    f"expression data, use {argument('prepare', 'expression')}, which brings both "
                    "to one scale."
                )


def _of_cells(labelled: Labelled, ours: str, theirs: str) -> Iterator[str]:
    """Studies always differ in some genes, so only a great loss is worth a word."""
    match, scale, facts = labelled.query.match, labelled.query.scale, labelled.whole.provenance
    assert scale is not None
    widths = labelled.whole.projection.features.count, len(match.places)
    if len(match.shared) < max(min(widths) / 4, min(widths[0] / 4, _FEW_GENES)):
        yield (
            f"Only {len(match.shared):,} features are shared, of {widths[0]:,} in {ours} and "
            f"{widths[1]:,} in {theirs}. That may be too few to tell the classes apart. Check that "
            "both use one kind of names."
        )
    if scale == SCALED:
        yield (
            "Both tables hold scaled values. Unless they were scaled together, each is relative "
            "to its own cells and the results may be wrong: give counts instead."
        )
        return
    sides = (
        (ours, facts.scale, facts.log_base, facts.contrast or 0),
        (theirs, scale.words, scale.log_base, contrast(labelled.tally.excerpt.values)),
    )
    for (source, words, base, own), (other, its_words, its_base, its) in (sides, sides[::-1]):
        if words == GUESSED.words and its_base != np.e:
            yield (
                f"{other} holds {its_words}, and {source} logarithms whose base cannot be told. "
                "They were undone as natural logarithms: if they are not, give its counts."
            )
        # Normalising twice leaves the totals right, but flattens the contrast between genes.
        if base is not None and 0 < own < _FLATTENED * its and len(match.shared) > widths[0] / 4:
            yield (
                f"The values of {source} are much flatter than those of {other}, as if normalised "
                "twice, so the results may be wrong. Give its counts instead."
            )


def _of_answers(labelled: Labelled, ours: str, theirs: str) -> Iterator[str]:
    tally, head, coverage = labelled.tally, labelled.query.model.head, labelled.query.trust.coverage
    if count := tally.oddities.n_blank:
        yield (
            f"Rows of {theirs} with nothing in any shared feature: {count:,}, the first with id "
            f"{tally.oddities.blank_ids[0]}. Their results mean nothing."
        )
    if 2 * tally.statuses[-1] > tally.n_rows:
        yield (
            f"Most of {theirs} is novel: {tally.statuses[-1]:,} of {tally.n_rows:,} rows are like "
            f"nothing in {ours}. Check that the reference covers this kind of sample, and that "
            "both were measured alike."
        )
    if isinstance(head, NumberHead) and head.reach(coverage) == math.inf:
        needed = math.ceil((coverage - 1e-9) / (1 - coverage))
        yield (
            f"A {100 * coverage:g}% interval needs at least {needed:,} held-out rows, and {ours} "
            f"gives {0 if head.errors is None else len(head.errors):,}, so the intervals for "
            f"{theirs} are infinite. Use a smaller {argument_name('coverage')}, or a larger "
            "reference."
        )
