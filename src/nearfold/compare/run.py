"""Every method on one table."""

import pandas as pd

from nearfold.compare.findings import diagnose, recommend
from nearfold.compare.material import Plan, gather
from nearfold.compare.result import Comparison
from nearfold.compare.trial import VOTERS, Bench
from nearfold.errors import InputError
from nearfold.reference.methods import METHODS
from nearfold.reference.request import methods_that
from nearfold.reference.summary import counted
from nearfold.runtime import progress
from nearfold.tables import Table

_SCORES = ["accuracy", "trustworthiness", "continuity", "neighbors_kept", "stress", "seconds"]


def compare_methods(table: Table, plan: Plan) -> Comparison:
    material = gather(table, plan)
    bench = Bench(material.job, material.splits, plan.dims)
    has_classes = plan.label is not None
    names = [name for name, method in METHODS.items() if has_classes or not method.needs_classes]
    trials = {}
    with progress("Comparing methods", len(names)) as advance:
        for name in names:
            trials[name] = bench.attempt(name)
            advance(1)
    maps = {name: trial.map for name, trial in trials.items() if trial.map is not None}
    if not maps:
        raise InputError(
            f"No method can embed {table.source}. {names[0]}: {trials[names[0]].row['note']}"
        )

    columns = ["method", "dims", *(_SCORES if has_classes else _SCORES[1:]), "note"]
    results = pd.DataFrame([trial.row for trial in trials.values()], columns=columns)
    results = results.astype({"dims": "Int64"}).round(4)
    worked = results[results["method"].isin(list(maps))]
    plain_accuracy = bench.plain_accuracy() if has_classes else None
    return Comparison(
        source=table.source,
        table=results,
        rows=material.rows,
        ids=table.ids[material.rows],
        label=plan.label,
        labels=material.labels,
        maps=maps,
        summary=[*material.summary, *_describe(bench, plan)],
        diagnostics=diagnose(material.broad, worked),
        recommendation=recommend(worked, plain_accuracy, material.job.classes),
    )


def _describe(bench: Bench, plan: Plan) -> list[str]:
    width = bench.original.shape[1]
    is_reduced = bench.original is not bench.whole.job.values
    among = f", among {counted(width, 'principal component')}" if is_reduced else ""
    structure = (
        f"Structure: of each row's {counted(bench.n_neighbors, 'nearest neighbour')}, and of all "
        f"distances (stress){among}."
    )
    if plan.label is None:
        learners = methods_that(lambda method: method.needs_classes)
        return [structure, f"Give --label COLUMN to score accuracy, and to try {learners}."]
    groups = "" if plan.group is None else f" that keep each {plan.group!r} whole"
    return [
        structure,
        f"Accuracy: of a vote of {VOTERS} on {plan.label!r}, in {len(bench.folds)} folds{groups}, "
        "the space fitted inside each.",
    ]
