"""How a model did: its error against k, and the classes that it confuses."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from nearfold import figures
from nearfold.errors import InputError
from nearfold.figures import Axes
from nearfold.labelling import UNASSIGNED, ClassHead, class_codes, spelling
from nearfold.plot.inputs import last_step, n_axes, reference_in, split_label, wrong_kind
from nearfold.runtime import Array
from nearfold.views import MOST_CLASSES, Confusion, ErrorByK, looks_of
from nearfold.workflows import Reference, labelled_table


def error_by_k(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated error against the number of neighbours, and mark the k in use.

    Parameters
    ----------
    model : KNeighborsClassifierCV, KNeighborsRegressorCV, GridSearchCV or Reference
        Already fitted. A search gets a line for each setting of its other arguments. A regressor's
        search, or one with its own `scoring`, shows that score, where higher is better.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if (reference := reference_in(model)) is None:
        found = _of_search(model)
        return figures.error_by_k(figures.axes(ax), found)
    reference.model.head.require()
    with reference.model.threads():
        own = ErrorByK.of(reference.model)
    if own is None:
        raise InputError(
            "This reference has no k to choose, as it has kriging weights or held no rows out. "
            "Fit it with weights='distance' or weights='uniform'."
        )
    return figures.error_by_k(figures.axes(ax), own)


def confusion(
    model: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw how many rows of each true class got each label. Blue is right, and orange wrong.

    It takes any of these, and shows the 50 largest classes:

    - `confusion(reference)`, for the reference's held-out rows;
    - `confusion(reference, query)`, for a query that has the column of labels, or with `y`;
    - `confusion(classifier, X, y)`;
    - `confusion(y_true, y_pred)`.

    Parameters
    ----------
    model : Reference, classifier, or array-like of shape (n_samples,)
    data : AnnData, DataFrame, array or path, optional
    y : str or array-like of shape (n_samples,), optional
        A column of `data`, or each row's true class.
    ax : matplotlib Axes, optional
    **options
        For a `Reference` and a query: the keyword arguments of `Reference.predict`.

    Returns
    -------
    matplotlib Axes
    """
    reference = reference_in(model)
    if options and (reference is None or data is None):
        raise InputError(f"{next(iter(options))}= goes with a Reference and a query. Drop it.")
    if reference is not None and (data is None or model is reference):
        found = _of_reference(reference, data, y, options)
    elif hasattr(model, "predict") and is_classifier(model):
        if data is None or y is None:
            raise InputError("A classifier needs rows and their classes: confusion(model, X, y).")
        rows, truth = split_label(data, y)
        found = _of_labels(truth, model.predict(rows))
    elif n_axes(model) == 1 and y is None:
        found = _of_labels(model, data)
    else:
        raise wrong_kind("confusion", "a Reference, a classifier, or two lists of labels", model)
    return figures.confusion(figures.axes(ax, figures.confusion_size(found)), found)


def _of_search(model: Any) -> ErrorByK:
    search = last_step(model)[0]
    if not hasattr(search, "cv") or not hasattr(search, "refit"):
        wanted = "a search over n_neighbors, such as KNeighborsClassifierCV, or a Reference"
        raise wrong_kind("error_by_k", wanted, search)
    check_is_fitted(search, "cv_results_")
    results = search.cv_results_
    ks = [name for name in results["params"][0] if name.endswith("n_neighbors")]
    if len(ks) != 1:
        raise InputError("This search does not vary one n_neighbors. Add that to its grid.")
    scorers = [x.removeprefix("mean_test_") for x in results if x.startswith("mean_test_")]
    scorer = search.refit if search.refit in scorers else scorers[0]
    measure = scorer if scorer != "score" else search.scoring
    measure = measure or ("accuracy" if is_classifier(search) else "R²")
    tried = pd.DataFrame(results["params"])
    counts, scores = tried.pop(ks[0]), pd.Series(results[f"mean_test_{scorer}"])
    varied = [name for name in tried if tried[name].map(str).nunique() > 1]
    names = [", ".join(str(each.get(name)) for name in varied) for each in results["params"]]
    if measure == "accuracy":
        scores, measure = 1 - scores, "Error"
    table = scores.groupby([counts, pd.Series(names)]).mean().unstack()
    chosen = getattr(search, "best_params_", {}).get(ks[0])
    curves = {name: curve.to_numpy() for name, curve in table.items()}
    return ErrorByK(
        table.index.tolist(), curves, chosen, measure if isinstance(measure, str) else "Score"
    )


def _of_reference(reference: Reference, query: Any, y: Any, options: dict[str, Any]) -> Confusion:
    model = reference.model
    if not isinstance(model.head, ClassHead):
        raise InputError("Confusion is between classes. Fit the reference with label=.")
    if query is None:
        if model.held_out is None:
            raise InputError("This reference held no rows out. Give a query that has labels.")
        return Confusion.held_out(model)
    table, column = labelled_table(query, model.answer_columns[-1] if y is None else y)
    truth, result = table.column(str(column)), reference.predict(query, **options)
    given = result["best_label"].astype(object).mask(result["status"] == "novel", UNASSIGNED)
    return _of_labels(truth.where(class_codes(truth, model.provenance.blanks)[0] >= 0), given)


def _of_labels(truth: Any, given: Any) -> Confusion:
    if np.ndim(truth) != 1 or np.shape(truth) != np.shape(given):
        raise InputError(
            f"The true classes have the shape {np.shape(truth)}, and the labels {np.shape(given)}. "
            "Give one of each for every row."
        )
    both = pd.Series(np.concatenate([np.asarray(each, object) for each in (truth, given)]))
    codes, classes = class_codes(both.map(spelling, na_action="ignore"))
    pairs: Array = codes.reshape(2, -1)
    if not (pairs := pairs[:, (pairs >= 0).all(axis=0)]).size:
        raise InputError(
            "No row has both a true class and a label, so there is nothing to compare."
        )
    largest = np.argsort(-np.bincount(pairs.ravel()), kind="stable")[:MOST_CLASSES]
    largest = largest[np.lexsort((looks_of(classes[largest])[1], classes[largest] == UNASSIGNED))]
    return Confusion.of(pairs[0], pairs[1], largest, classes[largest].tolist()).trimmed()
