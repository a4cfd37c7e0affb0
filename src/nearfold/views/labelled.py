"""A labelled query beside its reference: the rows to draw, their maps, colours and names."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearfold.labelling import ClassHead, Labelled, LabelModel
from nearfold.prepare import Excerpt
from nearfold.runtime import Array
from nearfold.views.colorings import Coloring
from nearfold.views.maps import Map, space_map, umap_map
from nearfold.views.names import name_places
from nearfold.views.palette import SCALE, Legend, legends_of
from nearfold.views.thinning import thin
from nearfold.views.votes import Votes
from nearfold.views.words import short

_MOST_REFERENCE_ROWS = 6_000
# Up to this many classes lie apart on two straight axes. UMAP needs some rows to find a shape in.
_FEW_CLASSES, _FEWEST_FOR_UMAP = 3, 50
# The query is drawn over the reference, and darker.
_WEIGHT_OF_QUERY = 4.0


@dataclass(frozen=True)
class LabelView:
    """`groups` names the group of each of the `drawn` rows that is novel and in one, or is "".

    `own_map` has the user's coordinates: for all of the reference's rows, or for those drawn.
    """

    labelled: Labelled
    drawn: Excerpt
    groups: Array
    own_map: Map | None = None
    _maps: dict[str, Map] = field(default_factory=dict)

    @property
    def model(self) -> LabelModel:
        return self.labelled.query.model

    @cached_property
    def votes(self) -> Votes:
        return Votes.of(self.model, self.drawn.values)

    @cached_property
    def backdrop(self) -> Array:
        """The reference's rows that are drawn."""
        return thin(self._kinds, _MOST_REFERENCE_ROWS)

    @cached_property
    def shown(self) -> Array:
        """Those, and then the voters that appear only with a row that they voted on."""
        return np.append(self.backdrop, np.setdiff1d(self.votes.voters, self.backdrop))

    @cached_property
    def legends(self) -> list[Legend]:
        """For each level of classes, coarse to fine. Numbers have none."""
        head = self.model.head
        return legends_of(head, self.model.answer_columns) if isinstance(head, ClassHead) else []

    def map_kinds(self) -> list[str]:
        """The maps worth seeing, the best first."""
        model, (n_rows, width) = self.model, self.model.positions.shape
        own = [self.own_map.kind] if self.own_map else []
        if model.chosen.space == "none" and not self.legends:
            return [*own, "pca"]
        is_many = self.legends and len(self.legends[-1].looks) > _FEW_CLASSES
        return [
            *own,
            "umap" if is_many and width > 2 and n_rows >= _FEWEST_FOR_UMAP else "space",
            "pca",
        ]

    def map(self, kind: str) -> Map:
        """Its reference's rows are those `shown`."""
        if kind not in self._maps:
            with self.model.threads():
                self._maps[kind] = self._map(kind)
        return self._maps[kind]

    def answers(self, legend: Legend | None) -> tuple[Coloring, Coloring]:
        """Of the reference's rows that are shown and of the query's, at a level or as numbers."""
        known, best = self.model.head.answers, self.drawn.facts["best"]
        if legend is None:
            whole = Coloring.by_number(self.model.provenance.column or "", known)
            return whole.take(self.shown), whole._replace(values=best)
        whole = Coloring(short(legend.name), legend.places, legend.looks)
        return whole.take(known[self.shown]), whole.take(best)

    def confidence(self) -> Coloring:
        return Coloring("Confidence", self.drawn.facts["confidence"], ends=(0, 1))

    def novelty(self) -> Coloring:
        """The darkest rows are those to doubt. It has no upper limit, so its scale is cut short."""
        values = self.drawn.facts["novelty"]
        top = min(values.max(), 2 * self.labelled.query.trust.novel_above or np.inf)
        return Coloring("Novelty", values, ends=(0, top), scale=SCALE[::-1])

    def names(self, map: Map, legend: Legend) -> list[tuple[str, int, float, float]]:
        """Text, code and place: of each class, and then of each novel group, whose code is -1."""
        known, new = (each.values for each in self.answers(legend))
        behind = map.reference[: len(self.backdrop)]
        # Novel rows are drawn as crosses, which hide no class.
        is_known = self.drawn.facts["status"] < 2
        points = np.vstack([behind, map.query[is_known]])
        codes = np.append(known[: len(behind)], new[is_known])
        weights = np.where(np.arange(len(codes)) < len(behind), 1, _WEIGHT_OF_QUERY)
        places = name_places(points, codes, weights) if len(codes) else []
        names = [(legend.looks[code]["name"], code, x, y) for code, x, y in places]
        # On any other map a group's rows may be scattered among the classes.
        for group in np.unique(self.groups[self.groups != ""]) if map.kind == "umap" else ():
            x, y = map.query[self.groups == group].T
            names.append((group, -1, float(x.mean()), float(y.max())))
        return names

    @property
    def _kinds(self) -> Array:
        head = self.model.head
        return np.zeros(len(head.answers)) if head.codes is None else head.codes

    def _map(self, kind: str) -> Map:
        model, shown, values = self.model, self.shown, self.drawn.values
        if kind == "pca":
            return Map(kind, "PCA", *model.principal_view(shown, values)).flat()
        if (own := self.own_map) and kind == own.kind:
            if kind == "query":
                return own
            return own._replace(
                reference=own.reference[shown], query=self.votes.mean(own.reference)
            )
        known, new = model.positions[shown], model.transform(values)
        if kind == "space":
            return space_map(known, new, len(self.backdrop))
        return umap_map(known, new, self._kinds[self.backdrop], self.groups, model.chosen.metric)
