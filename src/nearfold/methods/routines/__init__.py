"""The numerics that the methods are recipes over. A method calls most through their module."""

from nearfold.methods.routines.chunks import ClassMoments
from nearfold.methods.routines.descent import Narrator
from nearfold.methods.routines.discriminants import Classes
from nearfold.methods.routines.dissimilarity import distances_to
from nearfold.methods.routines.goodness import Pairs
from nearfold.methods.routines.identical import RowLookup
from nearfold.methods.routines.kernel_functions import Kernel
from nearfold.methods.routines.landmarks import choose_landmarks
from nearfold.methods.routines.routes import Route, Solution
from nearfold.methods.routines.scaling import Problem
from nearfold.methods.routines.spectral import Comparison
from nearfold.methods.routines.standard import Standard
from nearfold.methods.routines.stress import Anchors, State

__all__ = [
    "Anchors",
    "ClassMoments",
    "Classes",
    "Comparison",
    "Kernel",
    "Narrator",
    "Pairs",
    "Problem",
    "Route",
    "RowLookup",
    "Solution",
    "Standard",
    "State",
    "choose_landmarks",
    "distances_to",
]
