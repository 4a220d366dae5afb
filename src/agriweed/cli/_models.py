"""From a command's arguments to its model."""

from argparse import Namespace
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline

import agriweed as aw
from agriweed._base.model_input import input_wavelengths
from agriweed._base.pipelines import steps_of
from agriweed.cli._inputs import given


def build_model(options: Namespace, spectra: bool, *, probabilities: bool = False) -> Any:
    """Build the unfitted model that the options name."""
    if not spectra:
        chosen = given(options, "weights")
        if options.model is not None:
            chosen["backbone"] = options.model
        return aw.TransferImageClassifier(**chosen, random_state=options.seed)
    model = aw.recipes.pipeline(options.model or "ensemble", random_state=options.seed)
    if probabilities and not hasattr(model, "predict_proba"):
        model.set_params(model=CalibratedClassifierCV(model[-1], cv=options.cv, ensemble=False))
    if options.range or options.exclude:
        start, stop = options.range or (None, None)
        model.steps.insert(0, ("bands", aw.BandRange(start, stop, options.exclude or ())))
    return model


def plain_model(model: Any) -> Any:
    """Take a model out of its CautiousClassifier, if it is in one."""
    return model.estimator_ if isinstance(model, aw.CautiousClassifier) else model


def takes_photos(model: Any) -> bool:
    first = steps_of(plain_model(model))[0]
    return isinstance(first, aw.TransferImageClassifier | aw.ImageEmbedder)


class _Abstaining(BaseEstimator):
    """Predicts "not sure" where a fitted CautiousClassifier is not."""

    def __init__(self, cautious: Any) -> None:
        self.cautious = cautious
        self.classes_ = cautious.classes_
        self.wavelengths_ = input_wavelengths(cautious)

    def fit(self) -> None:
        """Exist, because scikit-learn tells estimators by this method."""

    def predict(self, X: Any) -> NDArray[Any]:
        answers = self.cautious.assess(X)
        return np.where(answers["not_sure"], "not sure", answers["class"].astype(object))


def abstaining(model: Any) -> Any:
    """Make a model predict "not sure", leaving a first BandRange where a map can see it."""
    if not isinstance(model, aw.CautiousClassifier):
        raise ValueError("--not-sure needs a model from agriweed train, or a CautiousClassifier.")
    first, *rest = steps_of(model.estimator_)
    if not isinstance(first, aw.BandRange):
        return _Abstaining(model)
    model = copy(model)
    model.estimator_ = make_pipeline(*rest)
    return make_pipeline(first, _Abstaining(model))
