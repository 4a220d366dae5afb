"""Fitting one model on one fold, with groups handed to its inner folds."""

from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from agriweed._base.folds import Fold, make_folds
from agriweed._base.pipelines import final_estimator
from agriweed.evaluation._problem import Problem, take_rows


@dataclass(frozen=True)
class FoldData:
    """One fold's inputs, as they stand after the steps that have been applied so far."""

    X_train: Any
    X_test: Any
    y_train: NDArray[Any]
    groups: NDArray[np.intp] | None
    fit_seconds: float = 0.0


@dataclass(frozen=True)
class FoldResult:
    """A model's answers for one fold's test rows; columns follow the sorted classes."""

    predicted: NDArray[np.intp]
    class_scores: NDArray[np.float64]
    has_probabilities: bool
    fit_seconds: float
    n_parameters: float


def split_fold(problem: Problem, fold: Fold) -> FoldData:
    train, test = fold
    groups = None if problem.groups is None else problem.groups[train]
    return FoldData(
        take_rows(problem.X, train), take_rows(problem.X, test), problem.y[train], groups
    )


def fit_copy(model: Any, X: Any, y: NDArray[Any], groups: NDArray[Any] | None) -> Any:
    """Fit a clone of `model`, so that every fold inside it keeps groups whole."""
    model = clone(model)
    with config_context(enable_metadata_routing=False):
        model.fit(X, y, **_hand_over_groups(model, y, groups))
    return model


def apply_step(step: Any, data: FoldData) -> FoldData:
    """Fit a clone of a transformer on the training rows, and pass both sides through it."""
    step, started = clone(step), perf_counter()
    options = _hand_over_groups(step, data.y_train, data.groups)
    with config_context(enable_metadata_routing=False):
        if hasattr(step, "fit_transform"):
            X_train = step.fit_transform(data.X_train, data.y_train, **options)
        else:
            X_train = step.fit(data.X_train, data.y_train, **options).transform(data.X_train)
    seconds = data.fit_seconds + perf_counter() - started
    return FoldData(X_train, step.transform(data.X_test), data.y_train, data.groups, seconds)


def fit_and_predict(model: Any, data: FoldData, classes: NDArray[Any]) -> FoldResult:
    started = perf_counter()
    model = fit_copy(model, data.X_train, data.y_train, data.groups)
    seconds = data.fit_seconds + perf_counter() - started
    labels = np.ravel(model.predict(data.X_test))
    if not np.isin(labels, classes).all():
        raise ValueError("The model predicted values that are not classes; pass a classifier.")
    return FoldResult(
        predicted=np.searchsorted(classes, labels),
        class_scores=_class_scores(model, data.X_test, (len(labels), len(classes))),
        has_probabilities=hasattr(model, "predict_proba"),
        fit_seconds=seconds,
        n_parameters=getattr(final_estimator(model), "n_parameters_", np.nan),
    )


def _class_scores(model: Any, X: Any, shape: tuple[int, int]) -> NDArray[np.float64]:
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
    else:
        scores = None
    # One-against-one decision values have a column per pair, and rank no class.
    return (
        np.array(scores, dtype=np.float64) if np.shape(scores) == shape else np.full(shape, np.nan)
    )


def _hand_over_groups(
    model: Any, y: NDArray[Any] | None, groups: NDArray[Any] | None
) -> dict[str, Any]:
    """Return the ``fit`` arguments that carry groups to each step that takes them.

    A scikit-learn tuner that was given only a number of folds would ignore groups, so its ``cv``
    is replaced in place. That needs its exact rows: `y` is None inside another tuner.
    """
    if groups is None or not hasattr(model, "fit"):
        return {}
    if isinstance(model, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in model.steps
            for key, value in _hand_over_groups(step, y, groups).items()
        }
    if has_fit_parameter(model, "groups"):
        return {"groups": groups}
    searched = getattr(model, "param_grid", getattr(model, "param_distributions", None))
    cv = getattr(model, "cv", None)
    if cv is None and searched is not None:
        cv = 5
    options = {}
    if y is not None and isinstance(cv, Integral):
        model.set_params(cv=make_folds(cv, y, groups, random_state=0))
    elif y is not None and hasattr(cv, "split"):
        model.set_params(cv=make_folds(cv, y, groups))
    if searched is not None:
        # A step that the search swaps out might be replaced by one that takes no groups.
        swapped = tuple(
            f"{name}__"
            for grid in ([searched] if isinstance(searched, dict) else searched)
            for name in grid
        )
        inner = _hand_over_groups(model.estimator, None, groups)
        options = {
            key: value
            for key, value in inner.items()
            if "__" in key and not key.startswith(swapped)
        }
    return options
