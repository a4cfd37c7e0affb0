"""Models to and from files, with migrations."""

from nearfold.models.archive import check_model_path, is_model
from nearfold.models.files import PathLike, read_model, write_model
from nearfold.models.version_1 import EmbeddingParts, UnfittedReference

__all__ = [
    "EmbeddingParts",
    "PathLike",
    "UnfittedReference",
    "check_model_path",
    "is_model",
    "read_model",
    "write_model",
]
