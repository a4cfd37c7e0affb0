"""A file to each embedding or metric learner, and the routines that they share."""

from nearfold.methods.base import Embedding, LinearMap, RowEmbedding
from nearfold.methods.classical_mds import ClassicalMDS
from nearfold.methods.isomap import Isomap
from nearfold.methods.itml import ITML
from nearfold.methods.kernel_pca import KernelPCA
from nearfold.methods.kriging_metric import KrigingMetric
from nearfold.methods.lda import LinearDiscriminantAnalysis
from nearfold.methods.lle import LocallyLinearEmbedding
from nearfold.methods.lmnn import LMNN
from nearfold.methods.mds import MDS
from nearfold.methods.nca import NeighborhoodComponentsAnalysis
from nearfold.methods.pca import PCA
from nearfold.methods.routines import Kernel, RowLookup, choose_landmarks, distances_to
from nearfold.methods.umap import UMAP

__all__ = [
    "ITML",
    "LMNN",
    "MDS",
    "PCA",
    "UMAP",
    "ClassicalMDS",
    "Embedding",
    "Isomap",
    "Kernel",
    "KernelPCA",
    "KrigingMetric",
    "LinearDiscriminantAnalysis",
    "LinearMap",
    "LocallyLinearEmbedding",
    "NeighborhoodComponentsAnalysis",
    "RowEmbedding",
    "RowLookup",
    "choose_landmarks",
    "distances_to",
]
