"""The features that set each class apart from the rest."""

import numpy as np

from nearfold.labelling import ClassHead, LabelModel
from nearfold.report import charts
from nearfold.report.page import Chart
from nearfold.runtime import Array
from nearfold.views import BLUE, RED, short

_LISTED, _MOST_COLUMNS, _DARKEST = 5, 42, 5.0
# In standard deviations. Cohen calls this much a small effect.
_LEAST_EFFECT = 0.2
# This part of its whole variance is added, lest a feature nearly constant on both sides lead.
_STEADYING = 0.1


class Markers:
    """Ranks features by the gap between a class's mean and the other rows', over their spread."""

    def __init__(self, model: LabelModel, head: ClassHead, classes: Array) -> None:
        sizes, moments = np.bincount(model.coarsest.head.answers), model.class_moments()
        overall = [sizes / sizes.sum() @ each for each in moments]
        inside = [each.astype(np.float64) for each in model.moments_of(classes)]
        own = head.sizes[classes, None] / head.sizes.sum()
        outside = [
            (all - own * each) / (1 - own) for all, each in zip(overall, inside, strict=True)
        ]
        ours, theirs, whole = (second - first**2 for first, second in (inside, outside, overall))
        # What is left of a constant's variance is rounding.
        whole[whole <= 16 * np.finfo(moments[1].dtype).eps * overall[1]] = np.inf
        variance = np.maximum(ours + theirs, 0) / 2 + _STEADYING * whole
        self.effects, self.titles = (
            (inside[0] - outside[0]) / variance**0.5,
            model.projection.titles(),
        )
        # Cell types are known by the genes that they express, not by those that they lack.
        is_expression, self.leaders = model.projection.preparation.is_expression, []
        for row in self.effects if is_expression else np.abs(self.effects):
            strong = np.flatnonzero(row > _LEAST_EFFECT)
            self.leaders.append(strong[np.argsort(-row[strong], kind="stable")[:_LISTED]].tolist())

    def in_words(self, row: int) -> str:
        return ", ".join(
            short(self.titles[at], 40) + " (low)" * bool(self.effects[row, at] < 0)
            for at in self.leaders[row]
        )

    def chart(self, names: list[str]) -> Chart | None:
        for each in range(_LISTED, 0, -1):
            columns = list(dict.fromkeys(at for leaders in self.leaders for at in leaders[:each]))
            if len(columns) <= _MOST_COLUMNS:
                break
        if not columns:
            return None
        features, effects = [short(self.titles[at], 40) for at in columns], self.effects[:, columns]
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
