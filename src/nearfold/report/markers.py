"""The features that set each class apart from the rest."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nearfold.reference.examples import Examples
from nearfold.reference.matrices import squares
from nearfold.reference.scaling import Scaling
from nearfold.report import charts
from nearfold.report.page import Chart, short
from nearfold.report.palette import BLUE, RED
from nearfold.report.thinning import thin
from nearfold.runtime import Array, dense

_MOST_ROWS, _LISTED, _MOST_COLUMNS, _DARKEST = 10_000, 5, 42, 5.0
# In standard deviations. Cohen calls this much a small effect.
_LEAST_EFFECT = 0.2
# Added to variances, so that a feature that is nearly constant on both sides does not lead.
_STEADYING = 0.1


class Markers:
    """Ranks features by the gap between a class's mean and the other rows', over their spread."""

    def __init__(
        self, examples: Examples, classes: Array, features: Sequence[str], is_expression: bool
    ) -> None:
        sample = examples.take(thin(examples.answers, _MOST_ROWS))
        scaling = Scaling(sample.values, standardize=True)
        values = scaling.transform(sample.values)
        self.features = [short(features[at], 40) for at in scaling.kept]
        members = sparse.csr_matrix(sample.answers == classes[:, None], dtype=np.float64)
        sizes = members.sum(axis=1).A
        inside, outside = [], []
        for power in (values, squares(values)):
            sums, total = dense(members @ power), np.asarray(power.sum(axis=0, dtype=np.float64))
            inside.append(sums / np.maximum(sizes, 1))
            outside.append((total - sums) / np.maximum(len(sample) - sizes, 1))
        variance = sum(second - first**2 for first, second in (inside, outside)) / 2
        self.effects = (inside[0] - outside[0]) / np.sqrt(np.maximum(variance, 0) + _STEADYING)
        # Cell types are known by the genes that they express, not by those that they lack.
        strengths = self.effects if is_expression else np.abs(self.effects)
        self.leaders = [
            [int(at) for at in np.argsort(-row, kind="stable")[:_LISTED] if row[at] > _LEAST_EFFECT]
            for row in strengths
        ]

    def in_words(self, row: int) -> str:
        return ", ".join(
            self.features[at] + " (low)" * bool(self.effects[row, at] < 0)
            for at in self.leaders[row]
        )

    def chart(self, names: list[str]) -> Chart | None:
        for each in range(_LISTED, 0, -1):
            columns = list(dict.fromkeys(at for leaders in self.leaders for at in leaders[:each]))
            if len(columns) <= _MOST_COLUMNS:
                break
        if not columns:
            return None
        features, effects = [self.features[at] for at in columns], self.effects[:, columns]
        hover = [
            [f"{feature} in {name}: {gap:+.1f}" for feature, gap in zip(features, row, strict=True)]
            for name, row in zip(names, effects, strict=True)
        ]
        limit = min(_DARKEST, np.abs(effects).max())
        key = {"thickness": 9, "outlinewidth": 0, "lenmode": "pixels", "len": 120, "nticks": 5}
        cells = charts.heatmap(effects, hover, (RED, "#f7f8fa", BLUE), zmin=-limit, zmax=limit)
        left, below = (6 * max(len(short(x, 22)) for x in words) for words in (names, features))
        return Chart(
            "markers",
            "The features that mark each class",
            "How far a class's mean lies above (blue) or below (orange) that of the other "
            "reference rows, in standard deviations.",
            [cells | {"showscale": True, "colorbar": key}],
            {
                "xaxis": charts.named_axis(features, tickangle=-50),
                "yaxis": charts.named_axis(names, downward=True),
            },
            height=max(180, 40 + below + 23 * len(names)),
            width=100 + left + 20 * len(columns),
        )
