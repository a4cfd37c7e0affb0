"""What would become of each class's rows, were it missing from the reference."""

import numpy as np

from nearfold.reference.calibration import Calibration, Witness
from nearfold.reference.examples import Examples, folds
from nearfold.reference.methods import METHODS
from nearfold.reference.validation import fit_fold
from nearfold.reference.verdicts import Verdicts
from nearfold.report import charts
from nearfold.report.page import Chart, percent
from nearfold.report.palette import GREY, ORANGE
from nearfold.report.thinning import thin
from nearfold.runtime import Array, progress

# One part in this many is held out, to calibrate each refitted model.
_PARTS = 4
_MOST_ENTRIES, _FEWEST_ROWS, _MOST_ROWS, _ROWS_IF_SLOW = 1_000_000, 3_000, 10_000, 1_200
_OUTCOMES = (("Novel", "#39434f"), ("Ambiguous", ORANGE), ("Passed as ok", GREY))


def noticing(
    examples: Examples, verdicts: Verdicts, classes: Array, names: list[str]
) -> Chart | None:
    """For `classes`, whose names these are, by the thresholds of `verdicts`."""
    trial, outcomes = _sample(examples, verdicts.model.recipe.space), {}
    with progress("Leaving out each class", len(classes)) as advance:
        for at, code in enumerate(classes):
            if outcome := _without(code, trial, verdicts):
                outcomes[at] = outcome
            advance(1)
    if not outcomes:
        return None
    shares = np.array([outcome[0] for outcome in outcomes.values()])
    hover = [
        f"Without {names[at]}: {percent(novel)} novel, {percent(ambiguous)} ambiguous,\n"
        f"{percent(ok)} passed as ok. Most like {verdicts.classes[likest]}."
        for at, ((novel, ambiguous, ok), likest) in outcomes.items()
    ]
    source = f"a sample of {len(trial):,} rows" if len(trial) < len(examples) else "the reference"
    return Chart(
        "noticing",
        "Would a missing class be noticed?",
        f"Each class in turn was taken out of {source}, and its rows were labelled from the rest. "
        "Those passed as ok got a wrong label, and no flag.",
        [
            charts.bars(lengths, hover, color, name=name)
            for (name, color), lengths in zip(_OUTCOMES, shares.T, strict=True)
        ],
        {
            "barmode": "stack",
            "bargap": 0.35,
            "showlegend": True,
            "legend": {"traceorder": "normal"},
            "xaxis": charts.axis("Rows of the missing class", tickformat=".0%", range=[0, 1.001]),
            "yaxis": charts.named_axis([names[at] for at in outcomes], downward=True),
        },
        height=max(290, 90 + 20 * len(outcomes)),
    )


def _sample(examples: Examples, space: str) -> Examples:
    """As many rows as can be fitted once for each class without a long wait."""
    most = int(np.clip(_MOST_ENTRIES // examples.values.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    is_slow = space in METHODS and (METHODS[space].learns_metric or not METHODS[space].is_linear)
    return examples.take(thin(examples.answers, _ROWS_IF_SLOW if is_slow else most))


def _without(code: int, trial: Examples, verdicts: Verdicts) -> tuple[Array, int] | None:
    """The shares of a class's rows that are novel, ambiguous and ok; and their commonest label."""
    is_missing = trial.answers == code
    rest = trial.take(np.flatnonzero(~is_missing))
    split = next(folds(rest, _PARTS, seed=0), None)
    if split is None or not is_missing.any():
        return None
    train, test = split
    fitting = rest.take(train)
    held_out = rest.take(test[np.isin(rest.answers[test], fitting.answers)])
    if not len(held_out):
        return None
    witness = Witness(fit_fold(fitting, verdicts.model.recipe, verdicts.model.n_jobs), fitting)
    calibration = Calibration(witness.evidence(held_out.values), held_out.answers)
    evidence = witness.evidence(trial.values[np.flatnonzero(is_missing)])
    probabilities = calibration.probabilities(evidence)
    is_novel = calibration.novelty(evidence) > verdicts.novel_above
    is_sure = probabilities.max(axis=1) >= verdicts.ambiguous_below
    shares = np.mean([is_novel, ~is_novel & ~is_sure, ~is_novel & is_sure], axis=1)
    return shares, int(np.bincount(probabilities.argmax(axis=1)).argmax())
