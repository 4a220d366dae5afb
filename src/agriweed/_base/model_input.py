"""What a fitted model expects as input."""

from typing import Any

from agriweed._base.axis import Axis
from agriweed._base.pipelines import steps_of


def input_wavelengths(model: Any) -> Axis | None:
    """Give the axis that a fitted model was trained on; None if its first step kept none."""
    first = steps_of(model)[0]
    if (axis := getattr(first, "wavelengths_", None)) is not None:
        return axis
    return next(
        (axis for axis in map(input_wavelengths, _members(first)) if axis is not None), None
    )


def _members(wrapper: Any) -> list[Any]:
    """List the fitted estimators that a wrapper hands its whole input to."""
    if hasattr(wrapper, "calibrated_classifiers_"):
        members = [wrapper.calibrated_classifiers_[0].estimator]
    elif hasattr(wrapper, "transformer_list"):
        members = [member for _, member in wrapper.transformer_list]
    elif hasattr(wrapper, "named_estimators_"):
        members = wrapper.estimators_
    else:
        members = [getattr(wrapper, "estimator_", None)]
    return [member for member in members if hasattr(member, "fit")]
