"""`Reference`: rows with known answers, ready to answer for new rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError

from nearfold.catalogue import Choices, Columns, Reading, Trust, options_of, sort_arguments
from nearfold.errors import InputError, argument
from nearfold.labelling import (
    ClassHead,
    Extras,
    LabelModel,
    Query,
    check_choices,
    check_columns,
)
from nearfold.linalg import shares_of, stack
from nearfold.models import PathLike, write_model
from nearfold.report import describe_labelled, describe_model
from nearfold.runtime import Matrix
from nearfold.tables import ReadOptions, RowSource, Table, check_inputs, open_reference
from nearfold.workflows.cluster import connected
from nearfold.workflows.inputs import refuse_several
from nearfold.workflows.label import Results
from nearfold.workflows.sample_names import named_samples
from nearfold.workflows.samples import predict_samples
from nearfold.workflows.several import fit_references, named_references

_NEIGHBORS = 10


class Reference(Choices):
    """Carry classes or numbers from known rows to new ones, by a vote of their neighbours.

    `fit` does all the work, and `summary` reports every choice left open here. Data may be a path,
    an AnnData, a pandas or polars frame, a dict or a list of dicts. Features are matched by name,
    and a query may lack some. Every method that reads also takes the reading arguments: `id`,
    `features`, `ignore`, `categorical`, `transpose`, `labels`, `sheet`, `layer`, `use`, `genome`,
    `gene_names`, `encoding`, `decimal`, and `gene_map`, two columns of orthologs for another
    species. Every result is on the query's own index.

    Parameters
    ----------
    space : str, default="auto"
        Where neighbours are sought: "none", "ridge", or any method of `nearfold.embed`. "auto" is
        "ridge" for expression data and "kriging" for a table. For a small table, or if the vote
        is named, it is whichever quick one cross-validates best.
    dims : int, optional
        Dimensions of the space, unless it is "none" or "ridge".
    penalty : float, optional
        How strongly the "ridge" space is regularised; 1 suits expression data.
    prepare : {"auto", "none", "standardize", "enrich", "range", "expression"}, default="auto"
        How the features are scaled. "auto" goes by the reference's values.
    k : int, optional
        How many neighbours vote.
    metric : str, default="euclidean"
        The distance in the space, or "gower" for mixed features as they are.
    weights : {"auto", "uniform", "distance", "kriging"}, default="auto"
        Equal votes, votes that fall with distance, or the weights of least expected error.
    balance : bool, optional
        Whether rare classes count as much as common ones. On by default for expression data.
    approximate : bool, default=False
        Whether to find only most of the true neighbours, which is faster on large data.
    recall : float, optional
        The share of them that an approximate search must find, 0.95 by default.
    voters : int, optional
        The most rows to keep as voters. By default that is all of them, except in a reference of
        over about 50,000 cells, or a table of over 134 million values.
    n_jobs : int, optional
        Threads to use; all that are allowed by default.
    """

    # Where the reference was read from, what the reader decided of it, and its voters' other
    # columns, which can serve as a report's map. None is saved.
    _sources: tuple[str, ...] = ()
    _notes: tuple[str, ...] = ()
    _spare: Table | None = None

    def fit(
        self,
        data: Any,
        label: str | Sequence[str] | None = None,
        *,
        target: str | None = None,
        group: str | None = None,
        unlabelled: str | Sequence[str] | None = None,
        class_map: Any = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Self:
        """Learn from the rows of `data` that have an answer.

        Parameters
        ----------
        data : path, AnnData, frame, dict or list of dicts
            Or several references, in a list or by name in a dict. They get the first one's names
            for their classes: see `class_table`.
        label : str or list of str, optional
            The column of classes, or one for each of their levels, coarse to fine. With neither
            this nor `target`, the reference serves only `neighbors` and `transform`.
        target : str, optional
            The column of numbers, in place of `label`.
        group : str, optional
            A column, such as the donor or batch, whose rows share a fold in cross-validation.
            By default it is an id that repeats, such as `patient_id`; "none" turns that off.
        unlabelled : str or list of str, optional
            Answers that mean "not known", as an empty one does. Their rows are left out. It
            replaces the usual list ("NA", "N/A", "NaN", "NULL", "?", "unknown", "unassigned",
            "unlabelled" and the like), so with `[]` every answer that is written counts.
        class_map : path, dict or frame, optional
            For several references: a later one's class, and the name to use for it.
        scheduler : str, optional
            The address of a Dask scheduler, whose workers then read and sum a large reference.
        """
        columns = Columns(label=label, target=target, group=group, unlabelled=unlabelled)
        check_columns(columns)
        check_choices(given := choices_of(self), label is not None)
        options = ReadOptions.of(**reading).grouped_by(group)
        with connected(scheduler) as mapper:
            sources = [
                open_reference(each, columns.answers, options, name).on(mapper)
                for name, each in named_references(data).items()
            ]
            model, samples = fit_references(sources, columns, given, options, class_map)
        tables = [sample.table for sample in samples]
        self._model = replace(model, provenance=replace(model.provenance, id_column=options.id))
        self._sources = tuple(table.source for table in tables)
        self._notes = tuple(note for table in tables for note in table.notes)
        self._spare = None
        if len(tables) == 1:
            rows = np.searchsorted(samples[0].origins, model.provenance.origins)
            self._spare = replace(tables[0], values=np.empty((len(tables[0].ids), 0))).take(rows)
        return self

    def class_table(self) -> pd.DataFrame:
        """What became of the classes of each reference after the first.

        Returns
        -------
        DataFrame
            The `reference`, the class's `name` there, the `label` that its rows have in the model,
            the `relation` ("same", "finer", "coarser", "new" or "given"), and how many `rows`.
            A coarser class has a line for each of the labels that it was divided among.
        """
        merger = self.model.provenance.merger
        if merger is None or merger.classes is None:
            raise InputError("class_table is for a list of references, fitted with label=.")
        return merger.classes.frame()

    def predict(self, query: Any, **options: Any) -> pd.DataFrame:
        """Answer for each row of `query`.

        Several samples, in a list or by name in a dict, are each answered on their own. They give
        one frame, with a last column `source`: the name, the path, or "sample 1" and so on.

        Parameters
        ----------
        adapt : bool, optional
            Learn from the query as a whole, to correct a shift and to tell a new type from a new
            platform. A row's answer then depends on the other rows. On by default for cells.
        novel_above : float, default=1
            A row is novel if its novelty is above this.
        ambiguous_below : float, default=0.7
            Any other row is ambiguous if its confidence is below this.
        clusters : str, optional
            The query's column of clusters. Adds `cluster_label`, the consensus of each.
        find_clusters : bool, default=False
            Adds `cluster`: the row's label or, if it is novel, its group in `Reference.clusters`.
        coverage : float, default=0.9
            For numbers: how often the interval should hold the truth.
        scheduler : str, optional
            The address of a Dask scheduler, whose workers then answer the query's chunks.

        Returns
        -------
        DataFrame
            `id`, `label`, `best_label`, `confidence`, `runner_up`, `novelty` and `status`; or,
            for numbers, `id`, `prediction`, `lower`, `upper`, `novelty` and `status`. Levels add
            `level`, the finest that is sure, and `label_NAME` and `confidence_NAME` for each.
        """
        if samples := named_samples(query):
            return predict_samples(self, samples, options)
        results = self._results(query, options, Extras())
        return _whole(results.tables(), results.source.first)

    def predict_proba(self, query: Any, **options: Any) -> pd.DataFrame:
        """Calibrated probabilities: a row for each of the query's, and a column for each class."""
        self.model.head.require(["predict_proba"])
        return pd.concat(self._results(query, options, Extras(probabilities=True)).probabilities())

    def explain(self, query: Any, **options: Any) -> pd.DataFrame:
        """Why each row of `query` got its answer: a line for each of its voters, nearest first.

        Returns
        -------
        DataFrame
            `id`, `best_label`, `runner_up`, `voter`, `voter_label`, `distance`, `share`, and the
            `features` that most favour the best label over the runner-up; or, for numbers, `id`,
            `prediction`, `voter`, `voter_value`, `distance` and `share`.
        """
        return pd.concat(self._results(query, options, Extras(explanation=True)).explanations())

    def clusters(self, query: Any, clusters: str | None = None, **options: Any) -> pd.DataFrame:
        """A row for each cluster in the query's column `clusters`. `options` are `predict`'s.

        With no column, the clusters are the labels given and groups of novel rows, `novel_1` and
        so on. `predict(query, find_clusters=True)` says which rows are in each.

        Returns
        -------
        DataFrame
            `cluster`, `size`, `label`, `label_share`, `runner_up`, `novel_share`, `partly_novel`,
            `markers`, and the `novel_markers` of a partly novel cluster's novel rows.
        """
        self.model.head.require(["clusters"])
        return self._results(query, options | {"clusters": clusters}, Extras()).clusters.table()

    def annotate(self, query: Any, **options: Any) -> Any:
        """Add each column of `predict` to `query`, as `nearfold_label` and so on, and return it.

        An AnnData gets them in `obs`, and its coordinates in `obsm["X_nearfold"]`. It is changed
        in place, as a pandas frame is. A polars frame cannot be, so a new one is returned.
        """
        is_cells = hasattr(query, "obsm")
        if not (is_cells or isinstance(query, pd.DataFrame) or hasattr(query, "with_columns")):
            raise InputError(
                "annotate adds columns only to an AnnData, or to a frame of pandas or polars. Use "
                "predict, which returns them."
            )
        if is_cells and query.is_view and query.isbacked:
            raise InputError(
                "annotate cannot add columns to a view of a backed AnnData. Give it "
                "`query.to_memory()`, or use predict, which returns them."
            )
        results = self._results(query, options, Extras())
        frame = _whole(results.tables(), results.source.first).drop(columns="id")
        columns = {f"nearfold_{name}": cells for name, cells in frame.items()}
        if hasattr(query, "with_columns"):
            import polars

            series = (polars.Series(name, x.tolist(), strict=False) for name, x in columns.items())
            return query.with_columns(*series)
        if not is_cells:
            for name, cells in columns.items():
                query[name] = cells.array
            return query
        with self.model.threads():
            query.obsm["X_nearfold"] = _placed(results.labelled.query, results.source)
        for name, cells in columns.items():
            # As categories of text, which scanpy plots and any .h5ad file can hold.
            # A label's type must not turn on whether any row is "unassigned".
            may_be_text = name in ("nearfold_label", "nearfold_cluster_label")
            is_number = cells.dtype.kind in "biuf" and not may_be_text
            query.obs[name] = cells.array if is_number else pd.Categorical(cells.map(str, "ignore"))
        return query

    def transform(self, query: Any, *, adapt: bool | None = None, **reading: Any) -> pd.DataFrame:
        """Each row's coordinates in the space where neighbours are sought: `dim1`, `dim2`, …"""
        ready, source = self._query(query, adapt, reading)
        with self.model.threads():
            placed = _placed(ready, source)
        frame = (
            pd.DataFrame.sparse.from_spmatrix(placed)
            if sparse.issparse(placed)
            else pd.DataFrame(placed)
        )
        frame.columns = [f"dim{at + 1}" for at in range(placed.shape[1])]
        return frame.set_axis(_index_of(source, len(frame)))

    def neighbors(
        self, query: Any, k: int | None = None, *, adapt: bool | None = None, **reading: Any
    ) -> pd.DataFrame:
        """The `k` reference rows most like each row of `query`, nearest first; 10 by default.

        Returns
        -------
        DataFrame
            A line for each pair: the row's `id`, the `rank` from 1, the `neighbor`'s id, its
            `neighbor_row` in the reference from 0, the `distance`, and its `neighbor_label` or
            `neighbor_value` if the reference has answers.
        """
        facts, head = self.model.provenance, self.model.head
        k = min(_NEIGHBORS, len(facts.ids)) if k is None else k
        options_of(Choices)["k"].check("k", k)
        if k > len(facts.ids):
            raise InputError(
                f"{argument('k', k)} is more than the reference's {len(facts.ids):,} rows. "
                "Ask for fewer."
            )
        ready, source = self._query(query, adapt, reading)
        with self.model.threads():
            distances, found = ready.model.voters.index.nearest(_placed(ready, source), k)
        rows, found = np.repeat(np.arange(len(found)), k), found.ravel()
        columns = {
            "id": np.concatenate([chunk.ids for chunk in source])[rows],
            "rank": np.tile(np.arange(1, k + 1), len(distances)),
            "neighbor": facts.ids[found],
            "neighbor_row": facts.origins[found],
            "distance": distances.ravel(),
        }
        if isinstance(head, ClassHead):
            columns["neighbor_label"] = head.classes[head.answers[found]]
        elif head.option:
            columns["neighbor_value"] = head.answers[found]
        return pd.DataFrame(columns, index=_index_of(source, len(distances))[rows])

    def importance(self) -> pd.Series:
        """How much each feature counts, largest first, as shares that add up to 1.

        For a table it is how much worse held-out rows are answered once the feature is shuffled.
        For cells it is how much of a gene's variance lies between the classes.
        """
        self.model.head.require()
        with self.model.threads():
            shares = shares_of(self.model.importance())
        names = pd.Index(self.model.projection.features.titles, name="feature")
        return pd.Series(shares, names, name="importance").sort_values(
            ascending=False, kind="stable"
        )

    def summary(self, query: Any = None, **options: Any) -> str:
        """The shared features, each choice made, the cross-validated error and the outcome.

        `options` are those of `predict`. With no `query`, it describes the fit alone.
        """
        if query is None:
            sort_arguments(options, Trust, Reading)
            with self.model.threads():
                return "\n".join(describe_model(self.model, self._notes))
        return "\n".join(describe_labelled(self._results(query, options, Extras(), False).labelled))

    def save(self, path: PathLike) -> None:
        """Write a model file, which `nearfold.load` reads. A table's holds its rows' features."""
        write_model(self.model, path)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in _non_defaults(self))
        return f"Reference({', '.join(given)})"

    @property
    def model(self) -> LabelModel:
        """For nearfold's own use. It may change in any release."""
        if "_model" not in vars(self):
            raise NotFittedError("This Reference has no rows yet. Call fit first.")
        return self._model

    @classmethod
    def of_model(cls, model: LabelModel) -> Self:
        """For nearfold's own use."""
        reference = cls(**vars(model.given))
        reference._model = model
        return reference

    def _source(self, query: Any, options: ReadOptions, clusters: str | None = None) -> RowSource:
        facts = self.model.provenance
        refuse_several(query, "query")
        check_inputs([query], options)
        options = replace(options, id=options.id or facts.id_column).ignoring(facts.group, clusters)
        # The one input is the query, so a table of labels is its own.
        header = self.model.projection.features.header
        return RowSource(query, header, self.model.answer_columns, replace(options, query=options))

    def _results(
        self, query: Any, options: dict[str, Any], extras: Extras, warn: bool = True
    ) -> Results:
        address = (options := dict(options)).pop("scheduler", None)
        trust, reading = sort_arguments(options, Trust, Reading)
        # By name, since one that is given at its default is as mistaken.
        self.model.head.require([name for name in options_of(Trust) if options.get(name)])
        source = self._source(query, ReadOptions.of(**vars(reading)), trust.clusters)
        with connected(address) as mapper:
            results = Results(self.model, self._notes, source, trust, extras, None, mapper)
        if warn:
            results.warn(stacklevel=3)
        return results

    def _query(
        self, query: Any, adapt: bool | None, reading: dict[str, Any]
    ) -> tuple[Query, RowSource]:
        source, (trust,) = (
            self._source(query, ReadOptions.of(**reading)),
            sort_arguments({"adapt": adapt}, Trust),
        )
        if adapt:
            self.model.head.require(["adapt"])
        with self.model.threads():
            return Query.of(self.model, source, trust, Extras()), source


def choices_of(holder: Choices) -> Choices:
    """A copy of its choices alone, which later changes to it do not reach."""
    return Choices(**{name: getattr(holder, name) for name in options_of(Choices)})


def _non_defaults(choices: Choices) -> Iterator[tuple[str, Any]]:
    values = ((name, getattr(choices, name)) for name in options_of(Choices))
    return ((name, value) for name, value in values if value != getattr(Choices, name))


def _placed(query: Query, source: RowSource) -> Matrix:
    return stack([query.model.transform(query.gather(chunk).values) for chunk in source])


def _index_of(source: RowSource, n_rows: int) -> pd.Index:
    if source.first.index is None:
        return pd.RangeIndex(n_rows)
    first, *rest = (chunk.index for chunk in source)
    return first.append(rest) if rest else first  # type: ignore[union-attr]


def _whole(frames: Iterator[pd.DataFrame], first: Table) -> pd.DataFrame:
    parts = list(frames)
    return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=first.index is None)
