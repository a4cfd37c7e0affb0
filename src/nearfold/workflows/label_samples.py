"""Labelling several samples' files in a call, one at a time, so that a bad one spoils no other."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nearfold import figures
from nearfold.catalogue import Choices, Columns, Reading, Trust, given_in
from nearfold.errors import InputError, argument, explain
from nearfold.labelling import Extras
from nearfold.models import is_model
from nearfold.report import Origin, Sample, describe_labelled, describe_model, samples_page
from nearfold.tables import (
    ReadOptions,
    RowSource,
    check_length,
    listing,
    share_options,
    spooling,
    write_table,
)
from nearfold.views import Mixes
from nearfold.workflows.cluster import connected
from nearfold.workflows.label import Results
from nearfold.workflows.label_files import _fitted, label_file, opened_model
from nearfold.workflows.outputs import Outputs, without_folders
from nearfold.workflows.reference import Reference
from nearfold.workflows.report import checksums_of
from nearfold.workflows.sample_names import named_samples, short_names
from nearfold.workflows.samples import Stack, sample_of

_UNUSABLE = (InputError, OSError, MemoryError)
_PIPE = Path("-")


def label_samples(
    known: Path,
    queries: list[Path],
    outputs: Outputs,
    columns: Columns,
    choices: Choices,
    trust: Trust,
    reading: Reading,
    probabilities: bool = False,
    map: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Like `label_file`, for one query or several. Bad ones are an error once the rest are done."""
    samples = named_samples(queries) or {}
    names = dict(zip(samples.values(), short_names(samples), strict=True))
    with outputs.in_folder():
        if len(queries) == 1:
            own = outputs._replace(result=outputs.result_of(names[queries[0]]))
            rest = columns, choices, trust, reading, probabilities, map, scheduler
            return label_file(known, queries[0], own, *rest)
        options = ReadOptions.of_flags(**vars(reading)).ignoring(trust.clusters)
        inputs = [known, *queries, *options.files]
        _check(outputs, inputs, list(names.values()), map)
        asked = [name for name, value in given_in(trust).items() if value is not False]
        asked += ["probabilities"] * probabilities
        if outputs.cluster_table is not None:
            asked.append("cluster_table")
            trust = replace(trust, find_clusters=trust.find_clusters or trust.clusters is None)
        extras = Extras(probabilities, outputs.explain is not None)
        with connected(scheduler) as mapper, _stacks(outputs) as stacks:
            study = _Study(known, names, outputs, options, trust, extras, mapper, stacks)
            reference = study.open(columns, choices, asked)
            with reference.model.threads():
                summary = describe_model(reference.model, without_folders(reference._notes, inputs))
            outputs.tell("\n".join(summary))
            for path in names:
                if path not in study.failed:
                    study.label(reference, path, summary)
            if study.done:
                study.write(reference, summary, inputs)
        study.require_all()


def _check(outputs: Outputs, inputs: list[Path], names: list[str], map: str | None) -> None:
    if map is not None:
        raise InputError(
            f"The picture of several samples compares their mixes, and has no map. Drop "
            f"{argument('map')}, or label one sample."
        )
    if inputs.count(_PIPE) > 1:
        raise InputError("Only one input can be standard input. Give the others as files.")
    if outputs.result is not None and outputs.result.suffix.lower() == ".h5ad":
        raise InputError(
            f"An .h5ad output is a copy of one sample. For a copy of each, give "
            f"{argument('output', 'FOLDER/')} {argument('format', 'h5ad')}."
        )
    for result in dict.fromkeys(outputs.result_of(name) for name in names):
        outputs._replace(result=result).check(inputs)


@contextmanager
def _stacks(outputs: Outputs) -> Iterator[dict[str, Stack]]:
    """For each output that is one table of all the samples. The result is the last."""
    files = {"cluster_table": outputs.cluster_table, "explain": outputs.explain}
    files = {name: path for name, path in files.items() if path is not None}
    files |= {} if outputs.folder else {"result": outputs.result}
    with ExitStack() as spools:
        yield {name: Stack(spools.enter_context(spooling(path))) for name, path in files.items()}


@dataclass
class _Study:
    """Of a sample that is finished, only its counts stay in memory."""

    known: Path
    names: dict[Path, str]
    outputs: Outputs
    options: ReadOptions
    trust: Trust
    extras: Extras
    mapper: Any
    stacks: dict[str, Stack]
    done: dict[Path, Sample] = field(default_factory=dict)
    failed: list[Path] = field(default_factory=list)
    # The sample that was read beside the reference. A pipe could not be opened again.
    _opened: dict[Path, RowSource] = field(default_factory=dict)

    def open(self, columns: Columns, choices: Choices, asked: list[str]) -> Reference:
        """A reference is read beside a sample, which may show that it holds cells."""
        if is_model(self.known.expanduser()):
            reference = opened_model(self.known, columns, choices)
            reference.model.head.require(asked)
            return reference
        held: dict[Path, Exception] = {}
        for path in self.names:
            try:
                pair = _fitted(self.known, path, columns, choices, self.options, asked)
            except _UNUSABLE as error:
                # A fault that another sample does not change is the reference's, or the call's.
                if str(error) in map(str, held.values()) or self.known == _PIPE:
                    raise
                held[path] = error.with_traceback(None)
                continue
            # The others get another chance: they may have lacked only a column that a flag names.
            if _PIPE in held:
                self._skip(_PIPE, held[_PIPE])
            reference, self._opened[path] = pair
            return reference
        raise InputError("\n".join(map(explain, held.values())))

    def label(self, reference: Reference, path: Path, said: list[str]) -> None:
        """`said` are the lines of the summary that all the samples share."""
        outputs, stacks = self.outputs, self.stacks
        result = outputs.result_of(self.names[path])
        with spooling(result) as spool:
            try:
                source = self._opened.pop(path, None) or reference._source(path, self._of(path))
                how = self.trust, self.extras, spool, self.mapper
                results = Results(reference.model, (), source, *how)
                check_length(result, results.labelled.tally.n_rows)
                clusters = [results.clusters.table()] if outputs.cluster_table else []
                if outputs.folder:
                    write_table(results.tables(), result, source)
            except _UNUSABLE as error:
                return self._skip(path, error)
            lines = (line for line in describe_labelled(results.labelled) if line not in said)
            outputs.tell("\n".join(["", *lines]))
            results.warn()
            frames = {"result": results.tables(), "explain": results.explanations()}
            for name, stack in stacks.items():
                stack.add(str(path), frames.get(name, clusters))
            self.done[path] = sample_of(self.names[path], results)

    def write(self, reference: Reference, summary: list[str], inputs: list[Path]) -> None:
        outputs, samples = self.outputs, list(self.done.values())
        if outputs.report is not None:
            checksums = outputs.origin([self.known, *self.options.files]).checksums
            checksums += [x for path in self.done for x in checksums_of(self.names[path], path)]
            origin = Origin(outputs.command(inputs), checksums)
            failed = [self.names[path] for path in self.failed]
            samples_page(reference.model, samples, failed, summary, origin).save(outputs.report)
        if outputs.plot is not None:
            mixes = Mixes.of(reference.model, [each.mix for each in samples])
            with figures.saving(outputs.plot, figures.mixes_size(mixes)) as ax:
                figures.mixes(ax, mixes)
        # A pipe's reader that stops early must not hide a bad sample.
        with suppress(*[BrokenPipeError] * bool(self.failed)):
            for name, stack in self.stacks.items():
                write_table(stack, getattr(outputs, name))

    def require_all(self) -> None:
        if self.failed:
            outcome = "The others' results were" if self.done else "Nothing was"
            raise InputError(
                f"{len(self.failed):,} of {len(self.names):,} samples could not be labelled, for "
                f"the reasons above: {listing(list(map(str, self.failed)), 20)}. {outcome} written."
            )

    def _of(self, path: Path) -> ReadOptions:
        """As they would be for this sample alone."""
        if is_model(self.known.expanduser()):
            return self.options
        return share_options(self.known, path, self.options).for_query()

    def _skip(self, path: Path, error: Exception) -> None:
        self.failed.append(path)
        self.outputs.tell(f"\nSkipped {path}: {explain(error)}")
