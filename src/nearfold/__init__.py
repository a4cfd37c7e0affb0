"""Fast, exact learning from nearest neighbours."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Each name loads on first use, so that importing the package, or asking the command for help,
# does not wait for Numba, scikit-learn or pandas.
_HOMES = {
    "AutoNeighborsClassifier": "workflows",
    "AutoNeighborsRegressor": "workflows",
    "ClassicalMDS": "methods",
    "ITML": "methods",
    "InputError": "errors",
    "Isomap": "methods",
    "KNeighborsClassifier": "neighbors",
    "KNeighborsClassifierCV": "neighbors",
    "KNeighborsRegressor": "neighbors",
    "KNeighborsRegressorCV": "neighbors",
    "KNeighborsTransformer": "neighbors",
    "KernelPCA": "methods",
    "KrigingMetric": "methods",
    "LMNN": "methods",
    "LinearDiscriminantAnalysis": "methods",
    "LocallyLinearEmbedding": "methods",
    "MDS": "methods",
    "NearestNeighbors": "neighbors",
    "NearfoldWarning": "errors",
    "NeighborhoodComponentsAnalysis": "methods",
    "PCA": "methods",
    "Reference": "workflows",
    "Report": "workflows",
    "UMAP": "methods",
    "compare": "workflows",
    "embed": "workflows",
    "load": "workflows",
    "save": "workflows",
}
__all__ = [*_HOMES, "diagnostics", "plot"]

if TYPE_CHECKING:
    from nearfold import diagnostics as diagnostics
    from nearfold import plot as plot
    from nearfold.errors import InputError as InputError
    from nearfold.errors import NearfoldWarning as NearfoldWarning
    from nearfold.methods import ITML as ITML
    from nearfold.methods import LMNN as LMNN
    from nearfold.methods import MDS as MDS
    from nearfold.methods import PCA as PCA
    from nearfold.methods import UMAP as UMAP
    from nearfold.methods import ClassicalMDS as ClassicalMDS
    from nearfold.methods import Isomap as Isomap
    from nearfold.methods import KernelPCA as KernelPCA
    from nearfold.methods import KrigingMetric as KrigingMetric
    from nearfold.methods import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from nearfold.methods import LocallyLinearEmbedding as LocallyLinearEmbedding
    from nearfold.methods import (
        NeighborhoodComponentsAnalysis as NeighborhoodComponentsAnalysis,
    )
    from nearfold.neighbors import KNeighborsClassifier as KNeighborsClassifier
    from nearfold.neighbors import KNeighborsClassifierCV as KNeighborsClassifierCV
    from nearfold.neighbors import KNeighborsRegressor as KNeighborsRegressor
    from nearfold.neighbors import KNeighborsRegressorCV as KNeighborsRegressorCV
    from nearfold.neighbors import KNeighborsTransformer as KNeighborsTransformer
    from nearfold.neighbors import NearestNeighbors as NearestNeighbors
    from nearfold.workflows import AutoNeighborsClassifier as AutoNeighborsClassifier
    from nearfold.workflows import AutoNeighborsRegressor as AutoNeighborsRegressor
    from nearfold.workflows import Reference as Reference
    from nearfold.workflows import Report as Report
    from nearfold.workflows import load as load
    from nearfold.workflows import save as save
    from nearfold.workflows.compare import compare as compare
    from nearfold.workflows.embed import embed as embed


def __getattr__(name: str) -> Any:
    if name in ("diagnostics", "plot"):
        return import_module(f"nearfold.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'nearfold' has no attribute {name!r}")
    return getattr(import_module(f"nearfold.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
