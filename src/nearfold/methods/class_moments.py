"""What discriminant analysis keeps of labelled rows that come in chunks."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.multiclass import unique_labels

from nearfold.errors import InputError
from nearfold.linalg import Moments, merge_moments, moments_of
from nearfold.runtime import Array, Matrix, dense


class ClassMoments(NamedTuple):
    """`head` holds the rows that class order would put first, one for each feature and class.

    They decide the axes' signs. While the rows are too few for a covariance, they are all of them.
    """

    labels: Array  # sorted
    moments: Moments
    head: Array
    head_groups: Array
    apart: bool  # whether each class has products of its own


def class_moments_of(X: Matrix, y: Array, apart: bool, fourths: bool) -> ClassMoments:
    labels, groups = np.unique(y, return_inverse=True)
    moments = moments_of(X, "LinearDiscriminantAnalysis", groups, apart=apart, fourths=fourths)
    return _with_head(labels, moments, X, groups, apart)


def merge_class_moments(first: ClassMoments, second: ClassMoments) -> ClassMoments:
    """Those of the first's rows followed by the second's. Each may lack classes of the other."""
    if (first.apart, len(first.moments.products)) != (second.apart, len(second.moments.products)):
        raise InputError(
            "The earlier chunks were summed for other priors or another shrinkage. "
            "Start again with a new estimator."
        )
    labels = unique_labels(first.labels, second.labels)
    placed, groups = [], []
    for each in (first, second):
        places = np.searchsorted(labels, each.labels)
        placed.append(each.moments.among(places, len(labels), each.apart))
        groups.append(places[each.head_groups])
    rows = np.vstack([first.head, second.head])
    return _with_head(labels, merge_moments(*placed), rows, np.concatenate(groups), first.apart)


def _with_head(
    labels: Array, moments: Moments, rows: Matrix, groups: Array, apart: bool
) -> ClassMoments:
    chosen = np.sort(np.argsort(groups, kind="stable")[: rows.shape[1] + len(labels)])
    return ClassMoments(labels, moments, dense(rows[chosen]), groups[chosen], apart)
