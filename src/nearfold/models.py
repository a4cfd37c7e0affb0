"""`save` and `load`: the classes that a model file may hold."""

from pathlib import Path
from typing import Any

from nearfold.errors import InputError
from nearfold.reference import saved, saved_embedding
from nearfold.reference.placing import TableEmbedding
from nearfold.reference.reference import Reference
from nearfold.storage.estimators import estimator_of, record_of_estimator
from nearfold.storage.record import PathLike, Record, parts_of, read_record, write_record


def save(model: Any, path: PathLike) -> None:
    """Write a fitted `Reference`, embedding or learned metric to a file that `load` reads.

    The file holds numbers and text only, so a model that has a callable as an argument is refused.
    Apart from the linear maps, a model contains its training rows.
    """
    if type(model) is Reference:
        model.save(path)
    elif type(model) is TableEmbedding:
        write_record(saved_embedding.record_of_embedding(model), path)
    else:
        write_record(record_of_estimator(model), path)


def load(path: PathLike) -> Any:
    """The model in a file written by `save`, `nearfold fit` or `nearfold embed --save`.

    No code from the file is run. One that is damaged, or of a newer format, raises `InputError`.
    """
    return read_record(path, _build)


def load_reference(path: Path, label: str | None, target: str | None) -> Reference:
    """The model for `nearfold label`. `label` and `target` may repeat what it was fitted to."""
    model = load(path)
    if not isinstance(model, Reference):
        raise InputError(
            f"{path} holds an embedding, which has no labels. Use it with `nearfold embed "
            "--model`, or make a model for labelling with `nearfold fit`."
        )
    library = model._fitted_library()
    own = ("--label" if library.examples.has_classes else "--target", library.column)
    for flag, column in (("--label", label), ("--target", target)):
        if column is not None and (flag, column.strip().casefold()) != (own[0], own[1].casefold()):
            raise InputError(
                f"{path} was fitted with {own[0]} {own[1]!r}. Drop {flag}, or fit another model."
            )
    return model


def load_embedding(path: Path) -> TableEmbedding:
    """The model for `nearfold embed --model`."""
    model = load(path)
    if isinstance(model, Reference):
        raise InputError(
            f"{path} holds a reference, for `nearfold label`. "
            "Make a model for embedding with `nearfold embed --save`."
        )
    return model if isinstance(model, TableEmbedding) else saved_embedding.around(model, str(path))


def _build(record: Record) -> Any:
    name, arguments, _ = parts_of(record)
    if name == saved_embedding.NAME:
        return saved_embedding.embedding_of(record)
    if name != saved.NAME:
        return estimator_of(record)
    reference = Reference(**arguments)
    reference._library = saved.library_of(record, vars(reference))
    return reference
