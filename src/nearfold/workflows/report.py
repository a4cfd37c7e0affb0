"""What the page of `nearfold label` needs worked out; and `Report`, any page from Python."""

import os
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from nearfold.errors import InputError
from nearfold.labelling import Answers, ClassHead, Extras
from nearfold.report import (
    Checksum,
    Origin,
    Page,
    describe_model,
    label_page,
    of_table,
    of_values,
    samples_page,
)
from nearfold.runtime import progress
from nearfold.tables import check_destination
from nearfold.views import largest_classes
from nearfold.workflows.label import Results
from nearfold.workflows.outputs import files_among, without_folders
from nearfold.workflows.reference import Reference
from nearfold.workflows.sample_names import is_file, named_samples
from nearfold.workflows.samples import survey
from nearfold.workflows.viewing import Viewing

# Each class that is left out costs a fit. A share of this many rows is within five points or so.
_CLASSES_LEFT_OUT, _ROWS_OF_A_MISSING_CLASS = 10, 100


class Report:
    """One self-contained page about a model's results. It shows itself in a notebook.

    Parameters
    ----------
    model : Reference, or one of nearfold's embeddings or learned metrics
        Already fitted.
    data : AnnData, DataFrame, array or path
        The query for a `Reference`, or the rows that an embedding was fitted to. Several queries,
        in a list or by name in a dict, get a page that compares their mixes.
    label : str or array-like of shape (n_samples,), optional
        For an embedding: a column of `data`, or a value for each row, to colour the rows by.
    map : str, optional
        For a `Reference`: coordinates that it has, or else the query, as "obsm/X_umap" or two
        columns, "x,y". "query:obsm/X_umap" takes the query's where both have them.
    **options
        For a `Reference`: the keyword arguments of `Reference.predict`.

    Examples
    --------
    >>> Report(Reference().fit(labelled, label="cell_type"), query).save("labels.html")
    >>> Report(Isomap().fit(X), X, label=y)
    """

    def __init__(
        self, model: Any, data: Any, *, label: Any = None, map: str | None = None, **options: Any
    ) -> None:
        samples = named_samples(data) if isinstance(model, Reference) else None
        self._inputs = files_among(*samples.values()) if samples else files_among(data)
        self._others = files_among(*(options.get(x) for x in ("gene_map", "labels", "features")))
        if isinstance(model, Reference):
            if label is not None:
                raise InputError("A Reference has its labels from fit. Drop label=.")
            model.model.head.require()
            # The reader's notes call the reference by its path, and a page is passed on.
            notes = without_folders(model._notes, files_among(*model._sources))
            if samples:
                self._page = _samples_report(model, samples, notes, map, options)
                return
            results = model._results(data, options, Extras(report=True))
            results.labelled = results.labelled._replace(reference_notes=notes)
            given = options if map is None else {"map": map, **options}
            theirs = Origin.of_command(*self._inputs).checksums or [of_table(results.source.first)]
            self._page = label_report(Viewing(model, results, map), _origin(model, given, theirs))
        elif unused := [*options, *["map"] * (map is not None)]:
            raise InputError(f"{unused[0]}= goes with a Reference, not an embedding. Drop it.")
        else:
            from nearfold.workflows.embed import estimator_report

            self._page = estimator_report(model, data, label, self._inputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all, to a file whose name ends in .html."""
        check_destination(Path(path), [*self._inputs, *self._others], (".html", ".htm"))
        self._page.save(Path(path))

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<iframe title="nearfold report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{escape(self._page.html)}">'
            "</iframe>"
        )


def _origin(reference: Reference, given: dict[str, Any], theirs: list[Checksum]) -> Origin:
    arguments = "".join(f", {name}={_shown(name, value)}" for name, value in given.items())
    source, positions = reference.model.projection.features.source, reference.model.positions
    ours = of_values(f"{source} (its rows' positions in the model)", positions)
    return Origin(f"nearfold.Report(reference, query{arguments})", [ours, *theirs])


def checksums_of(sample: str, path: Path) -> list[Checksum]:
    """Under the sample's name, since files of one name may be in several folders."""
    return [x._replace(name=f"{sample}: {x.name}") for x in Origin.of_command(path).checksums]


def _samples_report(
    reference: Reference,
    samples: dict[str, Any],
    notes: tuple[str, ...],
    map: str | None,
    options: dict[str, Any],
) -> Page:
    if map is not None:
        raise InputError("The page of several samples has no map. Drop map=, or give one sample.")
    found, theirs = [], []
    surveyed = survey(reference, samples, options)
    for (sample, results), data in zip(surveyed, samples.values(), strict=True):
        found.append(sample)
        if is_file(data):
            theirs += checksums_of(sample.mix.name, Path(data))
        else:
            theirs.append(of_table(replace(results.source.first, source=sample.mix.name)))
    with reference.model.threads():
        summary = describe_model(reference.model, notes)
    return samples_page(reference.model, found, (), summary, _origin(reference, options, theirs))


def _shown(name: str, value: object) -> str:
    """A table that was passed is not spelled out, and a file goes without its folder."""
    if name not in ("gene_map", "labels"):
        return repr(value)
    return repr(Path(value).name) if isinstance(value, str | os.PathLike) else "…"


def label_report(viewing: Viewing, origin: Origin) -> Page:
    results, view = viewing.results, viewing.view
    with view.model.threads():
        clusters = (viewing.clusters.table(), viewing.are_all_clustered) if view.legends else None
        return label_page(view, results._parts, origin, _without_each_class(results), clusters)


def _without_each_class(results: Results) -> dict[int, Answers]:
    """By class, for the largest: the answers that its rows would get if the model lacked it."""
    query, answers = results.labelled.query, {}
    model = query.plain or query.model
    head = model.head
    if not isinstance(head, ClassHead) or model.held_out is None or len(head.classes) == 1:
        return {}
    if model.coarsest is not model:
        # Novelty is the trunk's, which one class among thousands does not change.
        return {}
    classes = largest_classes(model, _CLASSES_LEFT_OUT)
    with progress("Leaving out each class", len(classes)) as advance:
        for code in classes.tolist():
            rest, values = model.without_class(code, _ROWS_OF_A_MISSING_CLASS)
            answers[code] = rest.answer(values, query.trust)
            advance(1)
    return answers
