"""`save` and `load`."""

from dataclasses import replace
from typing import Any

from nearfold.labelling import LabelModel, fit_model
from nearfold.models import EmbeddingParts, PathLike, UnfittedReference, read_model, write_model
from nearfold.workflows.placing import TableEmbedding
from nearfold.workflows.reference import Reference


def save(model: Any, path: PathLike) -> None:
    """Write a fitted `Reference`, embedding or learned metric to a file that `load` reads.

    The file holds numbers and text only, so a model that has a callable as an argument is refused.
    """
    write_model(model.model if type(model) is Reference else model, path)


def load(path: PathLike) -> Any:
    """The model in a file written by `save`, `nearfold fit` or `nearfold embed --save`.

    No code from the file is run. One that is damaged, or of a newer format, raises `InputError`.
    """
    return read_model(path, _for_users)


def _for_users(model: Any) -> Any:
    if isinstance(model, EmbeddingParts):
        model = TableEmbedding(*model)
        model.check()
    if isinstance(model, UnfittedReference):
        fitted = fit_model(model.table, model.columns, model.given, model.chosen)
        model = replace(fitted, provenance=replace(fitted.provenance, n_left_out=model.n_left_out))
    return Reference.of_model(model) if isinstance(model, LabelModel) else model
