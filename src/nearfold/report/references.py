"""How several references were made into one, in plain lines."""

from collections.abc import Iterator
from itertools import groupby

from nearfold.errors import argument_name
from nearfold.labelling import Merger

_RELATIONS = {
    "same": "the same as",
    "finer": "part of",
    "coarser": "divided among",
    "new": "added as",
    "given": "as given,",
}


def describe_merger(merger: Merger, n_shared: int) -> Iterator[str]:
    for at, source in enumerate(merger.sources):
        values = "" if merger.scales is None else f" of {merger.scales[at]}"
        through = f", {merger.n_orthologs[at]:,} matched through the gene map"
        yield (
            f"From {source}: {merger.n_rows[at]:,} rows{values}, and {merger.n_features[at]:,} "
            f"features{through * bool(merger.n_orthologs[at])}."
        )
    yield f"Features that all the references have, which alone are used: {n_shared:,}."
    if merger.classes is None:
        return
    lines = merger.classes.frame().itertuples(index=False)
    for source, its_lines in groupby(lines, lambda line: line.reference):
        yield f"Classes of {source} ({argument_name('class_map')} corrects them):"
        for name, parts in groupby(its_lines, lambda line: line.name):
            first, *rest = parts
            labels = ", ".join(f"'{line.label}' ({line.rows:,})" for line in (first, *rest))
            yield f"  '{name}' of {source}: {_RELATIONS[str(first.relation)]} {labels}."
    if merger.n_dealt:
        yield f"Dealt among all folds, as only one group has their class: {merger.n_dealt:,} rows."
