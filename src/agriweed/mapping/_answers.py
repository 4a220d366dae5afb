"""What a map shows for a plant: the model's best guess, or "not sure"."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray


def answering(model: Any, part: Any, not_sure: bool) -> Callable[[Any], NDArray[Any]]:
    """Return the function that names plants, where `part` is the steps of `model` to run."""
    if not not_sure:
        return part.predict
    if not hasattr(model, "assess"):
        raise ValueError("not_sure=True needs a CautiousClassifier, as agriweed train saves.")
    cautious = copy(model)
    cautious.estimator_ = part

    def predict(X: Any) -> NDArray[Any]:
        answers = cautious.assess(X)
        return np.where(answers["not_sure"], "not sure", answers["class"].astype(object))

    return predict
