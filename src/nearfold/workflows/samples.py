"""Several samples from Python, each answered on its own; and their tables made into one."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from nearfold.errors import InputError, NearfoldWarning
from nearfold.labelling import Extras
from nearfold.report import Sample, doubts_about
from nearfold.tables import Spool
from nearfold.views import Mix
from nearfold.workflows.label import Results
from nearfold.workflows.sample_names import short_names

if TYPE_CHECKING:
    from nearfold.workflows.reference import Reference


class Stack:
    """Samples' frames, which wait in `spool` or in memory, as one table with a last `source`."""

    def __init__(self, spool: Spool[tuple[str, pd.DataFrame]] | None = None) -> None:
        self._frames: Spool[Any] | list[Any] = [] if spool is None else spool
        self._types: dict[str, set[Any]] = defaultdict(set)

    def add(self, source: str, frames: Iterable[pd.DataFrame]) -> None:
        for frame in frames:
            self._frames.append((source, frame))
            for name, cells in frame.items():
                self._types[name].add(cells.dtype)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        # One sample's ids may be numbers and another's text, and a file's column has one type.
        mixed = {name: object for name, types in self._types.items() if len(types) > 1}
        return (frame.astype(mixed).assign(source=source) for source, frame in self._frames)


def predict_samples(
    reference: "Reference", samples: dict[str, Any], options: dict[str, Any]
) -> pd.DataFrame:
    stack = Stack()
    for source, data in samples.items():
        results = _results(reference, source, data, options)
        is_numbered = results.source.first.index is None
        stack.add(source, [pd.concat(results.tables(), ignore_index=is_numbered)])
    return pd.concat(stack)


def survey(
    reference: "Reference", samples: dict[str, Any], options: dict[str, Any]
) -> Iterator[tuple[Sample, Results]]:
    """What a picture needs of each in turn."""
    for name, (source, data) in zip(short_names(samples), samples.items(), strict=True):
        results = _results(reference, source, data, options)
        yield sample_of(name, results), results


def sample_of(name: str, results: Results) -> Sample:
    return Sample.of(Mix.of(name, results.labelled, results._parts), results.labelled)


def _results(reference: "Reference", source: str, data: Any, options: dict[str, Any]) -> Results:
    """Its errors and warnings say which sample they are about."""
    try:
        results = reference._results(data, options, Extras(), warn=False)
    except InputError as error:
        raise InputError(f"In {source!r}: {error}") from None
    for doubt in doubts_about(results.labelled):
        is_named = results.labelled.query.source == source
        warnings.warn(doubt if is_named else f"In {source!r}: {doubt}", NearfoldWarning, 4)
    return results
