"""The label page's maps, with their words."""

from typing import Any

import numpy as np

from nearfold.report.page import compact
from nearfold.views import LabelView, Map, percent, short


def map_fields(view: LabelView, map: Map) -> dict[str, Any]:
    """`names` has, for each level, where its classes and the novel groups are named."""
    axes = [compact(axis) for axis in np.vstack([map.reference, map.query]).T]
    name, n_known = short(map.name.removeprefix("obsm/").removeprefix("X_"), 20), len(map.reference)
    spread = " There is one axis, so the points are spread out at random heights."
    return {
        "name": {"query": "Query's ", "reference": "Own "}.get(map.kind, "") + name,
        "note": _note(view, map) + spread * map.is_spread,
        "reference": [axis[:n_known] for axis in axes],
        "query": [axis[n_known:] for axis in axes],
        "names": [view.names(map, legend) for legend in view.legends],
    }


def _note(view: LabelView, map: Map) -> str:
    model = view.model
    space = "features" if model.chosen.space == "none" else f"{model.chosen.space} space"
    sought = (
        f"Neighbours were sought in the {model.positions.shape[1]:,} dimensions of the {space}."
    )
    if map.kind == "query":
        return f"The query's own coordinates, {map.name}. The reference has no place on this map."
    if map.kind == "reference":
        return (
            f"The reference's own coordinates, {map.name}. Each query row is put at the mean of "
            "its neighbours, so even a novel one lies among them."
        )
    if map.kind == "umap":
        return (
            f"{sought} This is a UMAP of the reference there, with the query placed on it. "
            "Distances between clouds mean little."
            + " Each group of novel rows was moved to the nearest empty place."
            * any(view.groups)
        )
    if map.share is None:
        return f"The {space}, where neighbours were sought."
    if map.kind == "space":
        return f"{sought} These two hold {percent(map.share)} of the variance there."
    return (
        f"The reference's first two principal components, which hold {percent(map.share)} of its "
        "variance. A shift between the query and the reference shows here."
        + " The reference's cells are drawn without their noise, so they lie closer together."
        * model.projection.preparation.is_expression
    )
