"""Several samples side by side."""

from typing import Any

from nearfold import figures
from nearfold.errors import InputError
from nearfold.figures import Axes
from nearfold.plot.inputs import reference_in, wrong_kind
from nearfold.views import Mixes
from nearfold.workflows import named_samples, survey


def mixes(reference: Any, samples: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Label several samples, and draw each one's shares of the classes as a stacked bar.

    For numbers, each sample gets a box of its predictions.

    Parameters
    ----------
    reference : Reference, AutoNeighborsClassifier or AutoNeighborsRegressor
        Already fitted.
    samples : list or dict of AnnData, DataFrame, array or path
        A dict names them.
    ax : matplotlib Axes, optional
    **options
        The keyword arguments of `Reference.predict`.

    Returns
    -------
    matplotlib Axes
    """
    if (model := reference_in(reference)) is None:
        raise wrong_kind("mixes", "a fitted Reference and its samples", reference)
    if not (named := named_samples(samples)):
        raise InputError("plot.mixes compares samples. Give them in a list, or by name in a dict.")
    found = Mixes.of(model.model, [sample.mix for sample, _ in survey(model, named, options)])
    return figures.mixes(figures.axes(ax, figures.mixes_size(found)), found)
