"""Fast, exact learning from nearest neighbours."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package, or asking the command for help,
# does not wait for Numba, scikit-learn or pandas.
_HOMES = {
    "ClassicalMDS": "embedding.classical_mds",
    "ITML": "metric.itml",
    "InputError": "errors",
    "Isomap": "embedding.isomap",
    "KNeighborsClassifier": "neighbors.classifier",
    "KNeighborsClassifierCV": "neighbors.selection",
    "KNeighborsRegressor": "neighbors.regressor",
    "KNeighborsRegressorCV": "neighbors.selection",
    "KNeighborsTransformer": "neighbors.transformer",
    "KernelPCA": "embedding.kernel_pca",
    "LMNN": "metric.lmnn",
    "LinearDiscriminantAnalysis": "embedding.lda",
    "LocallyLinearEmbedding": "embedding.lle",
    "MDS": "embedding.mds",
    "NearestNeighbors": "neighbors.nearest",
    "NearfoldWarning": "errors",
    "NeighborhoodComponentsAnalysis": "metric.nca",
    "PCA": "embedding.pca",
    "Reference": "reference.reference",
    "Report": "report.public",
    "load": "models",
    "save": "models",
}
__all__ = [*_HOMES, "diagnostics"]

if TYPE_CHECKING:
    from nearfold import diagnostics as diagnostics
    from nearfold.embedding.classical_mds import ClassicalMDS as ClassicalMDS
    from nearfold.embedding.isomap import Isomap as Isomap
    from nearfold.embedding.kernel_pca import KernelPCA as KernelPCA
    from nearfold.embedding.lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from nearfold.embedding.lle import LocallyLinearEmbedding as LocallyLinearEmbedding
    from nearfold.embedding.mds import MDS as MDS
    from nearfold.embedding.pca import PCA as PCA
    from nearfold.errors import InputError as InputError
    from nearfold.errors import NearfoldWarning as NearfoldWarning
    from nearfold.metric.itml import ITML as ITML
    from nearfold.metric.lmnn import LMNN as LMNN
    from nearfold.metric.nca import (
        NeighborhoodComponentsAnalysis as NeighborhoodComponentsAnalysis,
    )
    from nearfold.models import load as load
    from nearfold.models import save as save
    from nearfold.neighbors.classifier import KNeighborsClassifier as KNeighborsClassifier
    from nearfold.neighbors.nearest import NearestNeighbors as NearestNeighbors
    from nearfold.neighbors.regressor import KNeighborsRegressor as KNeighborsRegressor
    from nearfold.neighbors.selection import KNeighborsClassifierCV as KNeighborsClassifierCV
    from nearfold.neighbors.selection import KNeighborsRegressorCV as KNeighborsRegressorCV
    from nearfold.neighbors.transformer import KNeighborsTransformer as KNeighborsTransformer
    from nearfold.reference.reference import Reference as Reference
    from nearfold.report.public import Report as Report


def __getattr__(name: str) -> Any:
    if name == "diagnostics":
        return import_module("nearfold.diagnostics")
    if name not in _HOMES:
        raise AttributeError(f"module 'nearfold' has no attribute {name!r}")
    return getattr(import_module(f"nearfold.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
