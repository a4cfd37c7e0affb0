"""A file to each embedding or metric learner, and the routines that they share."""

from nearfold.methods.classical_mds import ClassicalMDS
from nearfold.methods.discriminant_routes import Route
from nearfold.methods.dissimilarity import distances_to
from nearfold.methods.identical import RowLookup
from nearfold.methods.isomap import Isomap
from nearfold.methods.itml import ITML
from nearfold.methods.kernel_functions import Kernel
from nearfold.methods.kernel_pca import KernelPCA
from nearfold.methods.landmarks import choose_landmarks
from nearfold.methods.lda import LinearDiscriminantAnalysis
from nearfold.methods.lle import LocallyLinearEmbedding
from nearfold.methods.lmnn import LMNN
from nearfold.methods.mds import MDS
from nearfold.methods.nca import NeighborhoodComponentsAnalysis
from nearfold.methods.pca import PCA

__all__ = [
    "ITML",
    "LMNN",
    "MDS",
    "PCA",
    "ClassicalMDS",
    "Isomap",
    "Kernel",
    "KernelPCA",
    "LinearDiscriminantAnalysis",
    "LocallyLinearEmbedding",
    "NeighborhoodComponentsAnalysis",
    "Route",
    "RowLookup",
    "choose_landmarks",
    "distances_to",
]
